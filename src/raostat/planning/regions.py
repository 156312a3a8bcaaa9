"""Critical regions: the samples on which a test rejects."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from raostat.calibration.exact import too_large
from raostat.calibration.methods import (
    DEFAULT_DRAWS,
    Asymptotic,
    Calibration,
    Exact,
    MonteCarlo,
    freedom_of,
)
from raostat.calibration.trials import Trial
from raostat.models.base import Model
from raostat.planning.design import Design, design_of
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.seeds import Seed
from raostat.runtime.ties import tie_ceiling, tie_floor
from raostat.statistics.classical import Statistic

# Unlike a p-value, a quantile needs all of the null distribution in memory.
MOST_VALUES = 30_000_000
QUICK_OUTCOMES = 50_000
QUICK_SUMS = 3_000_000


@dataclass(frozen=True, eq=False)
class CriticalRegion:
    """The test rejects above the critical value, and at it with probability ``gamma``.

    Attributes:
        critical_value: On the scale of the test's reported statistic.
        gamma: 0 unless the test is randomised.
        size: The probability of rejecting a true null.
        size_certain: The null probability of a statistic above the critical value.
        boundary_probability: That of a statistic equal to it.
        n_resamples: The draws behind those figures; 0 if they are exact.
        seed: Pass it as ``rng`` to repeat the run.
    """

    critical_value: float
    gamma: float
    size: float
    size_certain: float
    boundary_probability: float
    n_resamples: int
    seed: int
    trial: Trial = field(repr=False)
    threshold: float = field(repr=False)
    values: Array = field(repr=False)  # of the outcomes in order, or of the draws

    def sides(self, values: Array) -> tuple[Array, Array]:
        """Which of the scorer's values are above the threshold, and which are tied with it."""
        return _sides(values, self.threshold, self.trial)

    def chances(self, values: Array) -> Array:
        """The probability of rejecting at each of the scorer's values."""
        above, tied = self.sides(values)
        return above + self.gamma * tied

    def rejects(self, samples: Any) -> Array:
        """The probability of rejecting each of a batch of samples, shape (count,)."""
        batch = np.ascontiguousarray(samples)
        impossible = self.trial.law.impossible(batch).any(axis=1)
        return np.where(impossible, 1, self.chances(self.trial.score(batch)))

    def outcomes(self) -> tuple[Array, Array]:
        """The samples that are certainly rejected, and those on the boundary, as rows."""
        if self.n_resamples:
            raise InputError("A simulated region cannot list its outcomes: use method=Exact().")
        batches = np.vstack([batch for batch, _ in self.trial.law.outcomes()])
        above, tied = self.sides(self.values)
        return batches[above], batches[tied]


def critical_region(
    null: Any,
    *,
    n: int,
    alpha: float = 0.05,
    within: Model | None = None,
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    randomized: bool = False,
    rng: Seed = None,
) -> CriticalRegion:
    """The region ``T > c`` of `one_sample_test`, for the least c with ``P(T > c) <= alpha``.

    Args:
        null: As in `one_sample_test`.
        n: The size of the sample.
        alpha: The level.
        within: As in `one_sample_test`.
        statistic: As in `one_sample_test`.
        method: `Exact`, `MonteCarlo`, or None for the first if it is quick. With `Asymptotic`,
            c is the chi-squared quantile, and ``size`` tells how wrong that is.
        randomized: Whether to reject at ``T = c`` with the probability that makes the size alpha.
        rng: As in `one_sample_test`.

    Examples:
        >>> import raostat as rs
        >>> region = rs.critical_region(
        ...     [0.09, 0.42, 0.49], n=3, alpha=0.1, statistic="information", randomized=True
        ... )
        >>> round(region.gamma, 6), region.outcomes()[1]
        (0.026095, array([[0, 0, 3]]))
    """
    return region_of(
        design_of(null, null, n, alpha, within, statistic, method, randomized, rng)[0], n
    )


def region_of(design: Design, size: int) -> CriticalRegion:
    """The region of a design at one sample size."""
    trial, method = design.trial(size), design.method
    # The point of asking for chi-squared is to learn its true size, which is worth some seconds.
    cheap = trial.scorer.term or (isinstance(method, Asymptotic) and trial.scorer.tolerance < 1e-6)
    quick = trial.law.n_outcomes <= (QUICK_SUMS if cheap else QUICK_OUTCOMES)
    if isinstance(method, Exact) or (quick and not isinstance(method, MonteCarlo)):
        if trial.law.n_outcomes > MOST_VALUES:
            raise too_large(trial)
        draws, (values, weights) = 0, map(np.concatenate, zip(*trial.enumerate(), strict=True))
    else:
        default = max(DEFAULT_DRAWS, round(50 / design.alpha))
        draws = method.n_resamples if isinstance(method, MonteCarlo) else default
        if draws > MOST_VALUES:
            raise InputError(
                f"A critical region takes at most {MOST_VALUES:,} draws, not {draws:,}."
            )
        # As in a Monte Carlo p-value, the sample itself counts as one more draw.
        values = np.concatenate([*trial.simulate(draws, design.seed), [np.inf]])
        weights = np.full(draws + 1, 1 / (draws + 1))
    if isinstance(method, Asymptotic):
        threshold = _chi_squared_threshold(trial, design.alpha)
    else:
        order = np.argsort(-values)
        passed = np.searchsorted(weights[order].cumsum(), design.alpha * (1 + 1e-12), "right")
        threshold = float(values[order[min(int(passed), len(order) - 1)]])
    certain, boundary = (float(weights @ side) for side in _sides(values, threshold, trial))
    randomized = design.randomized and boundary and not isinstance(method, Asymptotic)
    gamma = max(design.alpha - certain, 0) / boundary if randomized else 0.0
    return CriticalRegion(
        critical_value=float(trial.scorer.reported(np.array(threshold))),
        gamma=gamma,
        size=certain + gamma * boundary,
        size_certain=certain,
        boundary_probability=boundary,
        n_resamples=draws,
        seed=design.seed,
        trial=trial,
        threshold=threshold,
        values=values,
    )


def _sides(values: Array, threshold: float, trial: Trial) -> tuple[Array, Array]:
    edge, tolerance = np.array(threshold), trial.scorer.tolerance
    above = values > tie_ceiling(edge, tolerance)
    return above, ~above & (values >= tie_floor(edge, tolerance))


def _chi_squared_threshold(trial: Trial, alpha: float) -> float:
    from scipy.optimize import brentq
    from scipy.special import chdtri

    quantile = chdtri(max(freedom_of(trial), 1), alpha)

    def gap(value: float) -> float:
        return float(trial.scorer.chi_squared(np.array(value))) - quantile

    return brentq(gap, 0, 2 * quantile, xtol=1e-14) if gap(2 * quantile) > 0 else 2 * quantile
