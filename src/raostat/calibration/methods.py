"""From a statistic to a p-value: enumeration, simulation or chi-squared."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from raostat.calibration.adjust import multipliers
from raostat.calibration.exact import exact_tail, is_quick
from raostat.calibration.trials import Plan, Trial
from raostat.laws.samples import Multinomial
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_DRAWS, fraction, whole_number
from raostat.runtime.parallel import map_tasks, serial_blas
from raostat.runtime.ties import tie_floor

DEFAULT_DRAWS = 9_999
SMALLEST_PVALUE = 1e-300  # 0 is kept for samples that the null cannot produce
# With this many expected in every category, chi-squared is nearer than the default simulation.
LARGE_EXPECTED = 1e5


@dataclass
class Tails:
    """The calibration of some samples: one entry for each in every array."""

    values: Array  # as the scorer compares them
    statistic: Array  # as users see them
    pvalue: Array
    draws: Array  # 0 where nothing was simulated
    hits: Array
    bound: Array  # what the p-value is known not to exceed
    method: Array  # an index into METHODS
    impossible: Array  # whether the null cannot produce the sample

    @property
    def standard_error(self) -> Array:
        """Of the simulation."""
        variance = self.pvalue * (1 - self.pvalue) / np.maximum(self.draws, 1)
        return np.where(self.draws > 0, np.sqrt(variance), 0)


METHODS = ("exact", "Monte Carlo", "chi-squared", "rank among controls")
EXACT, SIMULATED, ASYMPTOTIC, RANKED = range(4)


class Calibration(ABC):
    """What ``method=`` takes."""

    @abstractmethod
    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        """Set the p-values of one group of samples."""

    def refine(self, tails: Tails, plan: Plan, seed: int) -> None:  # noqa: B027
        """Improve p-values in the light of the whole table."""


@dataclass(frozen=True)
class Exact(Calibration):
    """The null probability of every outcome at least as extreme, ties included.

    Examples:
        >>> import raostat as rs
        >>> round(rs.one_sample_test([4, 1, 1], [1 / 3] * 3, method=rs.Exact()).pvalue, 3)
        0.383
    """

    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        tails.pvalue[:] = exact_tail(trial, _floors(tails.values, trial))
        tails.method[:] = EXACT


@dataclass(frozen=True)
class Asymptotic(Calibration):
    """The chi-squared limit. It rejects far too often in small samples.

    Examples:
        >>> import raostat as rs
        >>> test = rs.one_sample_test(
        ...     [11, 9], [0.5, 0.5], statistic="pearson", method=rs.Asymptotic()
        ... )
        >>> round(test.pvalue, 3)
        0.655
    """

    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        from scipy.special import chdtrc

        freedom = freedom_of(trial)
        scaled = np.maximum(trial.scorer.chi_squared(tails.values), 0)
        tails.pvalue[:] = chdtrc(freedom, scaled) if freedom else 1
        tails.method[:] = ASYMPTOTIC


@dataclass(frozen=True)
class MonteCarlo(Calibration):
    """``(1 + hits) / (1 + n_resamples)``, where a hit is a null draw at least as extreme.

    Examples:
        >>> import raostat as rs
        >>> rs.one_sample_test([30, 0, 0], [1 / 3] * 3, method=rs.MonteCarlo(999), rng=1).pvalue
        0.001
    """

    n_resamples: int = DEFAULT_DRAWS

    def __post_init__(self) -> None:
        draws = whole_number(self.n_resamples, "The number of draws", most=MAX_DRAWS)
        object.__setattr__(self, "n_resamples", draws)

    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        tails.hits[:] = trial.hits(_floors(tails.values, trial), self.n_resamples, seed)
        tails.draws[:] = self.n_resamples
        tails.pvalue[:] = (1 + tails.hits) / (1 + self.n_resamples)
        tails.method[:] = SIMULATED


@dataclass(frozen=True)
class Sequential(Calibration):
    """Monte Carlo in stages, so that a screen's draws go to its small p-values.

    A sample stops at the first stage that gives it 20 hits. The stages end once the simulation's
    floor is a tenth of what a discovery needs. Each stage draws afresh, and its size is settled
    before it is drawn, which keeps every p-value valid. With no hit at all, an averaged
    likelihood ratio also bounds the p-value by its reciprocal.

    Args:
        alpha: The level at which discoveries will be declared.
        adjust: The adjustment that will declare them: "bh", "by" or "holm".
        max_resamples: The most draws in one stage.

    Examples:
        >>> import raostat as rs
        >>> table = [[10, 10, 10]] * 999 + [[30, 0, 0]]
        >>> screen = rs.one_sample_test(table, [1 / 3] * 3, method=rs.Sequential(), rng=1)
        >>> int((screen.adjusted("bh") <= 0.05).sum())
        1
    """

    alpha: float = 0.05
    adjust: str = "bh"
    max_resamples: int = 10_000_000

    ENOUGH_HITS = 20  # a relative error under a quarter
    FIRST_STAGE_DRAWS = 300_000  # over all groups

    def __post_init__(self) -> None:
        fraction(self.alpha, "alpha")
        multipliers(self.adjust, 1)
        whole_number(self.max_resamples, "max_resamples", most=MAX_DRAWS)

    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        share = max(self.FIRST_STAGE_DRAWS // len(plan.groups), 399)
        MonteCarlo(min(share, DEFAULT_DRAWS, self.max_resamples)).fill(tails, trial, plan, seed)
        if trial.scorer.is_likelihood_ratio:
            tails.bound[:] = np.exp(-np.maximum(tails.values, 0))

    def refine(self, tails: Tails, plan: Plan, seed: int) -> None:
        factors = multipliers(self.adjust, len(tails.pvalue))
        unsettled = (tails.draws > 0) & (tails.hits < self.ENOUGH_HITS) & (tails.values < np.inf)
        draws, stage = int(tails.draws.max()), 0
        last = draws >= min(10 * factors[0] / self.alpha, self.max_resamples)
        while unsettled.any() and not last:
            ceiling = self.ENOUGH_HITS / (1 + draws)
            needed = min(10 * factors[unsettled.sum() - 1] / self.alpha, self.max_resamples)
            last = needed <= 4 * draws
            draws, stage = int(np.clip(needed, draws, 4 * draws)), stage + 1
            groups = [(rows, unsettled[rows]) for rows in plan.groups if unsettled[rows].any()]
            jobs = [
                (rows, tails.values[rows[chosen]], draws, seed, stage) for rows, chosen in groups
            ]
            found = _map_groups(_stage_hits, plan, jobs)
            for (rows, chosen), hits in zip(groups, found, strict=True):
                tails.hits[rows[chosen]] = hits
            tails.draws[unsettled] = draws
            tails.pvalue[unsettled] = np.minimum((1 + tails.hits[unsettled]) / (1 + draws), ceiling)
            unsettled &= tails.hits < self.ENOUGH_HITS
        beyond = unsettled & (tails.hits == 0)
        tails.pvalue[beyond] = np.minimum(tails.pvalue[beyond], tails.bound[beyond])


class Automatic(Sequential):
    """What ``method=None`` means: exact if quick, chi-squared if harmless, else simulated."""

    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        if is_quick(trial, _floors(tails.values, trial)):
            Exact().fill(tails, trial, plan, seed)
        elif _is_large(trial):
            Asymptotic().fill(tails, trial, plan, seed)
        else:
            super().fill(tails, trial, plan, seed)


def freedom_of(trial: Trial) -> int:
    """The degrees of freedom of the statistic's chi-squared limit."""
    if trial.scorer.freedom is None:
        raise InputError("This statistic has no chi-squared limit: use MonteCarlo() or Exact().")
    return trial.scorer.freedom


def choose_method(method: Any) -> Calibration:
    """What ``method=`` names."""
    if method is not None and not isinstance(method, Calibration):
        raise InputError(
            "method must be Exact(), MonteCarlo(n_resamples), Sequential(), Asymptotic() or None, "
            f"not {method!r}."
        )
    return method or Automatic()


def calibrate(plan: Plan, method: Calibration, seed: int) -> Tails:
    """The statistic and p-value of every sample of a plan."""
    # One exact test uses no BLAS, and takes little longer than setting the limit would.
    with nullcontext() if isinstance(method, Exact) else serial_blas():
        parts = list(
            _map_groups(_calibrate_group, plan, [(rows, method, seed) for rows in plan.groups])
        )
        tails = parts[0] if len(parts) == 1 else _merged(parts, plan.groups)
        method.refine(tails, plan, seed)
    tails.pvalue = np.where(tails.impossible, 0, tails.pvalue.clip(SMALLEST_PVALUE, 1))
    return tails


def unfilled(values: Array, statistic: Array) -> Tails:
    """The tails of these statistics, before any calibration."""
    ones, zeros = np.ones(len(values)), np.zeros(len(values), np.int64)
    return Tails(values, statistic, ones, zeros, zeros.copy(), ones.copy(), zeros.copy(), zeros > 0)


def _merged(parts: list[Tails], groups: list[Array]) -> Tails:
    order = np.argsort(np.concatenate(groups))
    columns = ([getattr(part, field.name) for part in parts] for field in fields(Tails))
    return Tails(*(np.concatenate(column)[order] for column in columns))


def _calibrate_group(plan: Plan, job: tuple[Array, Calibration, int]) -> Tails:
    rows, method, seed = job
    trial = plan.trial(rows)
    values = trial.observe(plan.fetch, rows)
    tails = unfilled(values, trial.scorer.reported(values))
    method.fill(tails, trial, plan, seed)
    for row in np.flatnonzero(np.isinf(values)):
        tails.impossible[row] = trial.law.impossible(plan.fetch(rows[[row]])).any()
    return tails


def _stage_hits(plan: Plan, job: tuple[Array, Array, int, int, int]) -> Array:
    rows, values, draws, seed, stage = job
    trial = plan.trial(rows)
    return trial.hits(_floors(values, trial), draws, seed, stage)


def _map_groups(function: Callable[..., Any], plan: Plan, jobs: Sequence[Any]) -> Iterable[Any]:
    """Many groups are shared among the workers; a few are taken in turn, sharing their draws."""
    if len(jobs) >= 8:
        return map_tasks(function, plan, jobs)
    return [function(plan, job) for job in jobs]


def _floors(values: Array, trial: Trial) -> Array:
    return tie_floor(values, trial.scorer.tolerance)


def _is_large(trial: Trial) -> bool:
    law = trial.law
    if trial.scorer.term is None or not isinstance(law, Multinomial):
        return False
    return bool(law.total * law.probabilities[law.probabilities > 0].min() >= LARGE_EXPECTED)
