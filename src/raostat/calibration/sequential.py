"""Simulation in stages, and the default calibration."""

import math
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from raostat.calibration.adjust import ADJUSTMENTS, multipliers
from raostat.calibration.base import Calibration, Tails, map_groups
from raostat.calibration.exact import is_quick
from raostat.calibration.far_tails import importance_sampled, tail_bounds
from raostat.calibration.methods import (
    DEFAULT_DRAWS,
    ENUMERATED_SUMS,
    FEWER_DRAWS,
    Asymptotic,
    Exact,
    MonteCarlo,
    quickest_threshold,
    simulated_pvalues,
    threshold_draws,
)
from raostat.calibration.plans import Plan
from raostat.calibration.shared_totals import sharing_totals
from raostat.calibration.thresholds import Threshold
from raostat.calibration.trials import Trial
from raostat.laws.counts import Multinomial
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_DRAWS, fraction, whole_number

FIRST_STAGE_DRAWS, FEWEST_DRAWS = 300_000, 399  # over all groups, and for each
IMPORTANCE_CELLS = 2**20  # each costs about ten plain ones, so wide samples get fewer draws
GROWTH = 4  # of the draws, from one stage to the next
# For the chosen adjustment, and then for the others: the hits at which a sample stops, and how many
# times lower than a discovery's p-value the floor must go. 20 hits is an error under a quarter.
ENOUGH_HITS, HEADROOM = 20, 10
FEW_HITS, LEAST_HEADROOM = 5, 3
# For those others, plain simulation may do this many times the work so far, or this many cells.
MOST_GROWTH, MOST_CELLS = 4, 3e8
PLAINLY_LARGE = 0.1  # a p-value that `FEWER_DRAWS` know to a tenth of itself
TOO_COSTLY = (
    "The draws were enough for the {} adjustment, but a stricter one may miss discoveries. "
    "Sequential(adjust='holm'), or --adjust holm, draws enough for it."
)


@dataclass(frozen=True)
class Sequential(Calibration):
    """Monte Carlo in stages, so that a screen's draws go to its small p-values.

    A sample stops at the first stage that gives it 20 hits. The stages end once the simulation's
    floor is well under what a discovery needs, by every adjustment. Each stage draws afresh, and
    its size is settled before it is drawn, which keeps every p-value valid. A sample of counts
    against a null reaches any tail in one further stage, by importance sampling.

    Args:
        alpha: The level at which discoveries will be declared.
        adjust: The adjustment that gets the most precise p-values: "bh", "by" or "holm".
        max_resamples: The most draws in one stage. Under 9,999, there is only one.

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

    def __post_init__(self) -> None:
        fraction(self.alpha, "alpha")
        multipliers(self.adjust, 1)
        most = whole_number(self.max_resamples, "max_resamples", most=MAX_DRAWS)
        object.__setattr__(self, "max_resamples", most)

    def calibrate(self, plan: Plan, seed: int) -> Tails:
        return sharing_totals(super().calibrate, plan, seed)

    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        self._first_stage(plan).fill(tails, trial, plan, seed)

    def threshold(self, trial: Trial, alpha: float, seed: int, most: int = MAX_DRAWS) -> Threshold:
        draws = min(threshold_draws(min(alpha, self.alpha)), self.max_resamples, most)
        return Threshold.simulated(trial, alpha, draws, seed)

    def falls_short(self, trial: Trial, alpha: float) -> bool:
        floor = max(min(self.alpha, 1 / (1 + DEFAULT_DRAWS)), 1 / (1 + self.max_resamples))
        return self.max_resamples >= DEFAULT_DRAWS and alpha < floor

    def refine(self, tails: Tails, plan: Plan, seed: int) -> None:
        unsettled = (tails.draws > 0) & (tails.hits < ENOUGH_HITS) & (tails.values < np.inf)
        if self.max_resamples < DEFAULT_DRAWS or not unsettled.any():
            return
        first = draws = self._first_stage(plan).n_resamples
        hypothesis, spent = plan.hypothesis, first * len(plan.groups)
        cells = hypothesis.batch(plan.groups[0][:1]).size * hypothesis.effort
        for number in count(1):
            aim = self._aim(unsettled, draws)
            unsettled &= tails.hits < aim.hits
            groups = [(rows, own) for rows in plan.groups if len(own := rows[unsettled[rows]])]
            budget = max(MOST_GROWTH * spent, MOST_CELLS / cells) if aim.is_late else np.inf
            costly = aim.draws * len(groups) > budget
            more = 0 if costly or draws >= aim.draws else math.ceil(min(aim.draws, GROWTH * draws))
            if more or hypothesis.effort == 1:  # a costly law has no bounds to stand for draws
                stage = _Stage(number, more, first, aim, seed)
                jobs = [(stage, rows, own, tails.values[own]) for rows, own in groups]
                for (_, own), found in zip(groups, map_groups(_run_stage, plan, jobs), strict=True):
                    unsettled[own] = found.record(tails, own, ceiling=aim.hits / (1 + draws))
            if costly and unsettled.any():
                tails.notes = (TOO_COSTLY.format(ADJUSTMENTS[self.adjust]),)
            if not more or not unsettled.any():
                return
            draws, spent = more, spent + more * len(groups)

    def _aim(self, unsettled: Array, draws: int) -> "_Aim":
        """The chosen adjustment's until the draws reach it, and then the strictest one's."""
        tests, rank = len(unsettled), unsettled.sum() - 1
        chosen = HEADROOM * multipliers(self.adjust, tests)[rank] / self.alpha
        strictest = max(multipliers("by", tests)[rank], tests) * LEAST_HEADROOM / self.alpha
        if draws < (chosen := min(chosen, self.max_resamples)):
            return _Aim(chosen, ENOUGH_HITS, 1 / strictest, False)
        most = min(strictest, self.max_resamples)
        return _Aim(most, FEW_HITS, 1 / strictest, draws < most)

    def _first_stage(self, plan: Plan) -> MonteCarlo:
        budget = FIRST_STAGE_DRAWS if plan.hypothesis.effort == 1 else FIRST_STAGE_DRAWS // GROWTH
        share = max(budget // len(plan.groups), FEWEST_DRAWS)
        return MonteCarlo(min(share, DEFAULT_DRAWS, self.max_resamples))


class _Aim(NamedTuple):
    draws: float  # that put the floor well under what a discovery needs
    hits: int  # at which a sample stops
    negligible: float  # a p-value that is a discovery by any adjustment, with room to spare
    is_late: bool  # whether only the other adjustments still need draws


class _Stage(NamedTuple):
    number: int
    draws: int  # 0 where plain simulation has gone far enough
    first_draws: int
    aim: _Aim
    seed: int


@dataclass(frozen=True)
class _Findings:
    """What a stage found for some samples."""

    pvalues: Array  # NaN for nothing new
    errors: Array
    draws: Array
    hits: Array  # -1 for a sample that is settled

    def record(self, tails: Tails, rows: Array, ceiling: float) -> Array:
        """Write what is new, and say which samples go on."""
        new = ~np.isnan(self.pvalues)
        own = rows[new]
        tails.pvalue[own] = np.minimum(self.pvalues[new], ceiling)
        tails.standard_error[own], tails.hits[own] = self.errors[new], self.hits[new]
        tails.draws[own] += self.draws[new]
        return self.hits >= 0


def importance_draws(trial: Trial, first_draws: int = DEFAULT_DRAWS, is_late: bool = False) -> int:
    """How many a test draws from the alternatives, to reach a far tail; 0 if it cannot."""
    # They are sure to serve only a statistic that is like the alternatives' ratio.
    alike = trial.scorer.is_likelihood_ratio or trial.scorer.term
    if not (isinstance(trial.law, Multinomial) and (alike or is_late)):
        return 0
    draws = max(first_draws // GROWTH, FEWEST_DRAWS)
    return min(draws, max(IMPORTANCE_CELLS // trial.law.width, FEWEST_DRAWS // GROWTH))


def _run_stage(plan: Plan, job: tuple[_Stage, Array, Array, Array]) -> _Findings:
    stage, group, rows, values = job
    trial, size = plan.trial(group), len(values)
    if draws := importance_draws(trial, stage.first_draws, stage.aim.is_late):
        found = importance_sampled(trial, values, plan.hypothesis.batch(rows), draws, stage.seed)
        return _Findings(*found, np.full(size, draws), np.full(size, -1))
    bounds = tail_bounds(trial, values)
    going = bounds > min(stage.aim.negligible, 1 / (1 + stage.first_draws))
    findings = _Findings(
        np.where(going, np.nan, bounds), np.zeros(size), going * stage.draws, going - 1
    )
    if stage.draws and going.any():
        hits = trial.hits(trial.floors(values[going]), stage.draws, stage.seed, stage.number)
        findings.pvalues[going], findings.errors[going] = simulated_pvalues(hits, stage.draws)
        findings.hits[going] = hits
    return findings


class Automatic(Sequential):
    """What ``method=None`` means: exact if quick, chi-squared if harmless, else simulated."""

    def calibrate(self, plan: Plan, seed: int) -> Tails:
        enough = LEAST_HEADROOM * len(plan.hypothesis.samples) / self.alpha <= FEWER_DRAWS
        if enough and self.max_resamples > FEWER_DRAWS and plan.is_costly:
            return replace(self, max_resamples=FEWER_DRAWS).calibrate(plan, seed)
        return super().calibrate(plan, seed)

    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        if is_quick(trial, trial.floors(tails.values)):
            Exact().fill(tails, trial, plan, seed)
        elif trial.scorer.at_limit:
            Asymptotic().fill(tails, trial, plan, seed)
        elif not self._stops_early(tails, trial, plan, seed):
            super().fill(tails, trial, plan, seed)

    def takes_limit(self, trial: Trial) -> bool:
        return trial.scorer.at_limit

    def falls_short(self, trial: Trial, alpha: float) -> bool:
        # An exact sum over more outcomes gives a p-value, but no critical value.
        listable = trial.law.n_outcomes <= ENUMERATED_SUMS
        return super().falls_short(trial, alpha) and not (listable and is_quick(trial, np.zeros(1)))

    def _stops_early(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> bool:
        """Whether a few costly draws show a lone sample's p-value to be plainly large.

        Below `PLAINLY_LARGE` only the full simulation can reject, and above it only samples that
        these draws reject, so every level holds.
        """
        draws = min(self._first_stage(plan).n_resamples // GROWTH, FEWER_DRAWS)
        if plan.hypothesis.effort == 1 or len(tails.values) > 1 or draws <= ENOUGH_HITS:
            return False
        MonteCarlo(draws).fill(tails, trial, plan, seed)
        # With fewer hits than enough, a later stage would take the sample up again.
        return bool(tails.pvalue[0] > PLAINLY_LARGE and tails.hits[0] >= ENOUGH_HITS)

    def threshold(self, trial: Trial, alpha: float, seed: int, most: int = MAX_DRAWS) -> Threshold:
        most = min(most, self.max_resamples) if self.max_resamples < DEFAULT_DRAWS else most
        return quickest_threshold(trial, alpha, seed, most)


def choose_method(method: Any) -> Calibration:
    """What ``method=`` names."""
    if method is not None and not isinstance(method, Calibration):
        raise InputError(
            "method must be Exact(), MonteCarlo(n_resamples), Sequential(), Asymptotic() or None, "
            f"not {method!r}."
        )
    return method or Automatic()
