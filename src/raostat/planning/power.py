"""The probability that a test rejects."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from raostat.calibration.base import Calibration
from raostat.calibration.far_tails import importance_sampled
from raostat.calibration.methods import FEWER_DRAWS
from raostat.calibration.sequential import importance_draws
from raostat.calibration.trials import Trial
from raostat.laws.base import Law
from raostat.laws.counts import CountLaw
from raostat.models.base import Model
from raostat.planning.design import Design, design_of
from raostat.planning.pairs import pair_power
from raostat.planning.regions import CriticalRegion, region_at
from raostat.runtime.arrays import BLOCK_CELLS, Array, group_equal, row_blocks, safe_log
from raostat.runtime.limits import whole_number
from raostat.runtime.parallel import map_tasks, serial_blas
from raostat.runtime.progress import progress, tracked
from raostat.runtime.seeds import Seed, stream
from raostat.runtime.ties import tie_ceiling
from raostat.statistics.base import Statistic

CURVE_DRAWS = 200_000  # shared by many alternatives, unless the test itself makes more for each
FAR_RUNS, FAR_SAMPLES = 16, 200  # of the importance sampler, and the samples that each run judges


@dataclass(frozen=True, eq=False)
class Power:
    """The result of `power`.

    Attributes:
        power: For each alternative: a number for one, shape (m,) for a table.
        standard_error: Of simulating the critical value and the alternatives; 0 if nothing was.
        region: The critical region, with the test's true ``size``; None for two samples,
            whose region depends on their pool, and for a level that plain draws do not reach.
        seed: Pass it as ``rng`` to repeat the run.
    """

    power: Any
    standard_error: Any
    region: CriticalRegion | None = field(repr=False)
    seed: int

    @property
    def size(self) -> float:
        """The probability of rejecting a true null; NaN if there is no ``region``."""
        return self.region.size if self.region else np.nan


@progress("Power")
def power(
    alternatives: Any,
    null: Any = None,
    *,
    versus: Any = None,
    n: int | tuple[int, int],
    alpha: float = 0.05,
    within: Model | None = None,
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    randomized: bool = False,
    rng: Seed = None,
) -> Power:
    """The probability that a test rejects, for samples from each alternative.

    For `one_sample_test` it is ``P(T > c) + gamma P(T = c)``, for the c and gamma of
    `critical_region`, whose other arguments these are.

    Args:
        alternatives: Distributions in the form of the null: shape (k,), or (m, k).
        null: As in `one_sample_test`.
        versus: In place of a null, the distribution of the second sample of `two_sample_test`.
        n: The size of each sample, or with ``versus`` a pair of sizes.

    Examples:
        >>> import raostat as rs
        >>> model = rs.hardy_weinberg()
        >>> found = rs.power(
        ...     [0.25, 0.5, 0.25],
        ...     [0.09, 0.42, 0.49],
        ...     n=20,
        ...     within=model,
        ...     statistic="information",
        ...     method=rs.Exact(),
        ...     randomized=True,
        ... )
        >>> round(found.power, 6)
        0.673951
    """
    design, table = design_of(
        alternatives, null, n, alpha, within, statistic, method, randomized, rng, versus
    )
    if versus is None:
        found = power_of(design, table.values, whole_number(n, "n"))
    else:
        first, second = n if isinstance(n, tuple | list) and len(n) == 2 else (n, n)
        sizes = whole_number(first, "n"), whole_number(second, "n")
        found = power_of_pairs(design, table.values, sizes)
    if table.single:
        return replace(found, power=found.power.item(), standard_error=found.standard_error.item())
    return found


def power_of_pairs(design: Design, alternatives: Array, sizes: tuple[int, int]) -> Power:
    """Of the two-sample test."""
    if design.is_at_limit(min(sizes)):
        return replace(_in_limit(design, alternatives, min(sizes), max(sizes)), region=None)
    with serial_blas():
        rows = tracked(alternatives, len(alternatives))
        found = np.array([pair_power(design, own, sizes) for own in rows])
    return Power(found[:, 0], found[:, 1], None, design.seed)


def power_of(design: Design, alternatives: Array, size: int) -> Power:
    """Of the one-sample test."""
    if design.is_at_limit(size):
        return _in_limit(design, alternatives, size)
    with serial_blas():
        if design.stated is None:
            return _power_of(design, alternatives, size)
        # The test reads a rounded zero by the sample, so alternatives may have different nulls.
        designs = [design.against(own, size) for own in alternatives]
        found = np.empty((2, len(designs)))
        for rows in group_equal(*np.array([own.null for own in designs]).T):
            part = _power_of(designs[rows[0]], alternatives[rows], size)
            found[:, rows] = part.power, part.standard_error
    return replace(part, power=found[0], standard_error=found[1])


def _power_of(design: Design, alternatives: Array, size: int) -> Power:
    trial = design.trial(size)
    if design.method.falls_short(trial, design.alpha):
        laws = [design.model.space.law(row, size) for row in alternatives]
        found = np.array([_far_power(design, trial, law) for law in tracked(laws, len(laws))])
        return Power(found[:, 0], found[:, 1], None, design.seed)
    region = region_at(design, trial, design.seed)
    if not region.n_resamples:
        exact = _exact(region, design.null, alternatives)
        return Power(exact, np.zeros(len(exact)), region, design.seed)
    by_luck = region.n_resamples < design.draws and region.threshold.is_quantile
    rule = (
        _over_seeds(design, region) if by_luck and not design.randomized else _at_threshold(region)
    )
    draws = max(
        region.n_resamples, FEWER_DRAWS, min(design.draws, CURVE_DRAWS // len(alternatives))
    )
    region.trial.check_work(draws * len(alternatives))
    laws = [design.model.space.law(row, size) for row in alternatives]
    # Tasks of about one block each: part of one alternative's draws, or several alternatives.
    parts = [(row, own) for row, law in enumerate(laws) for own in row_blocks(draws, law.width)]
    step = max(1, min(BLOCK_CELLS // 4 // (draws * laws[0].width), 64))
    tasks = [parts[start : start + step] for start in range(0, len(parts), step)]
    rejections = np.concatenate(list(map_tasks(_rejections, (region, laws, rule), tasks)))
    rows = [row for row, _ in parts]
    shares, low, high = (np.bincount(rows, own) / draws for own in rejections.T)
    variances = shares * (1 - shares).clip(0) / draws + ((low - high) / 2) ** 2
    return Power(shares.clip(0, 1), np.sqrt(variances), region, design.seed)


def _far_power(design: Design, trial: Trial, law: Law) -> tuple[float, float]:
    """With its error, at a level that the test reaches only by importance sampling, if at all."""
    if not (draws := importance_draws(trial)) and not isinstance(law, CountLaw):
        return 0.0, 0.0
    shares, rng = [], stream(design.seed)
    for seed in rng.integers(2**32, size=FAR_RUNS).tolist():
        batch = law.draw(FAR_SAMPLES, rng)
        rejected = np.asarray(trial.law.impossible(batch).any(axis=1))
        if draws and len(batch := batch[~rejected]):
            pvalues = importance_sampled(trial, trial.score(batch), batch, draws, seed)[0]
            rejected[~rejected] = pvalues <= design.alpha
        shares.append(rejected.mean())
    return float(np.mean(shares)), float(np.std(shares, ddof=1) / np.sqrt(FAR_RUNS))


class _Rule(NamedTuple):
    """The chance of a rejection rises by ``steps`` as the statistic passes each of ``cuts``.

    Its three columns are for the critical value, and one standard error to either side of it.
    """

    cuts: Array
    steps: Array


def _at_threshold(region: CriticalRegion) -> _Rule:
    threshold, tolerance = region.threshold, region.trial.scorer.tolerance
    above = tie_ceiling(np.array([threshold.value, *threshold.spread]), tolerance)
    steps = np.vstack([np.diag([1 - region.gamma, 1, 1]), [region.gamma, 0, 0]])
    return _Rule(np.append(above, region.trial.floors(np.array(threshold.value))), steps)


def _over_seeds(design: Design, region: CriticalRegion) -> _Rule:
    """A test of few draws rejects by luck: if a binomial number of them reach its statistic."""
    from scipy.special import bdtr

    most = int(design.alpha * (region.n_resamples + 1) + 1e-9) - 1
    if most < 0:
        return _at_threshold(region)
    nulls = np.sort(np.concatenate(list(region.trial.simulate(design.draws, design.seed))))
    # Past these, six standard deviations too many draws would reach it.
    nulls = nulls[-int(design.draws * (most + 6 * np.sqrt(most) + 15) / region.n_resamples) :]
    tails = np.arange(len(nulls))[::-1, None] / design.draws
    errors = np.sqrt(tails * (1 - tails) / design.draws) * [0, -1, 1]
    chances = bdtr(most, region.n_resamples, (tails + errors).clip(0, 1))
    cuts = tie_ceiling(nulls, region.trial.scorer.tolerance)
    return _Rule(cuts, np.diff(chances, axis=0, prepend=0))


def _rejections(
    job: tuple[CriticalRegion, list[Law], _Rule], parts: list[tuple[int, slice]]
) -> Array:
    """Of each part's draws, shape (parts, 3)."""
    region, laws, rule = job
    rng = stream(region.seed, parts[0][0], parts[0][1].start)
    batches = [laws[row].draw(block.stop - block.start, rng) for row, block in parts]
    starts, batch = np.cumsum([*map(len, batches[:-1])], dtype=int), np.concatenate(batches)
    # A sample that the null cannot produce is rejected by any rule. Here it is NaN.
    values = region.trial.score(batch)
    values = np.where(region.trial.law.impossible(batch).any(axis=1), np.nan, values)
    found = []
    for own in np.split(values, starts):
        possible = np.sort(own[~np.isnan(own)])
        passing = len(possible) - possible.searchsorted(rule.cuts, "right")
        found.append(passing @ rule.steps + len(own) - len(possible))
    return np.array(found)


def _in_limit(design: Design, alternatives: Array, size: int, other: float = np.inf) -> Power:
    """Noncentral chi-squared, by the squared information distance for each observation."""
    from scipy.special import chndtr

    region = region_at(design, design.trial(size), design.seed)
    distances = design.model.effect_size(alternatives, design.null[None])
    shifts = (distances**2 / (1 / size + 1 / other)).clip(max=1e6)
    found = 1 - chndtr(region.threshold.value, region.trial.scorer.freedom, shifts)
    return Power(found, np.zeros(len(found)), region, design.seed)


def _exact(region: CriticalRegion, null: Array, alternatives: Array) -> Array:
    """One less the chance of acceptance, as few outcomes are accepted and all are possible."""
    log_ratios = (safe_log(alternatives) - safe_log(null)).T
    accepted, start = np.zeros(len(alternatives)), 0
    for batch, log_null in region.trial.law.outcomes():
        chances = 1 - region.chances(region.threshold.values[start : (start := start + len(batch))])
        kept = np.flatnonzero(chances)
        for part in row_blocks(len(kept), len(alternatives)):
            rows = kept[part]
            logs = batch[rows] @ log_ratios + log_null[rows, None]
            accepted += chances[rows] @ np.exp(logs.clip(-700))
    return (1 - accepted).clip(0, 1)
