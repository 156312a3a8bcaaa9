"""The power of the two-sample test, whose critical value depends on the pool."""

from dataclasses import dataclass

import numpy as np

from raostat.calibration.exact import QUICK_OUTCOMES
from raostat.calibration.methods import DEFAULT_DRAWS, MonteCarlo, threshold_draws
from raostat.calibration.plans import Plan
from raostat.calibration.sequential import Sequential
from raostat.calibration.trials import Trial
from raostat.data.tables import Table
from raostat.hypotheses.base import Hypothesis
from raostat.laws.base import Split
from raostat.laws.counts import CountLaw
from raostat.planning.design import Design
from raostat.planning.regions import region_at
from raostat.runtime.arrays import Array, safe_log
from raostat.runtime.seeds import stream
from raostat.statistics.base import Pooled

# Pairs are drawn in batches, until the standard error is this small or there are so many.
BATCH, MOST_PAIRS, PRECISION = 50, 2_000, 0.005
LEAST_EXPECTED = 5  # in every category, for all pools to share a null distribution
HITS = 40  # expected at the level among a pair's draws; the test's own have under 0.01 more power


def pair_power(
    design: Design, first: Array, sizes: tuple[int, int], aim: float | None = None
) -> tuple[float, float]:
    """The power and its standard error, where the second sample is from the design's null.

    It stops early once the power is plainly above or below ``aim``.
    """
    space, chances, nulls = design.model.space, [], np.empty(0)
    known: dict[bytes, float] = {}
    sources = zip((first, design.null), sizes, strict=True)
    laws = [space.law(own, size).ranked(design.model.ranks) for own, size in sources]
    tilt = safe_log(first) - safe_log(design.null)
    for start in range(0, MOST_PAIRS, BATCH):
        pairs = (law.draw(BATCH, stream(design.seed, start, arm)) for arm, law in enumerate(laws))
        splits = [space.split(*pair) for pair in zip(*pairs, strict=True)]
        if _reaches_level(design) and not start:
            nulls = _shared_nulls(design, [law for law, _ in splits])
        for law, batch in splits:
            if (key := law.pool.tobytes()) in known:
                chances.append(known[key])
            elif isinstance(law, CountLaw) and law.n_outcomes <= QUICK_OUTCOMES:
                chances.append(
                    known.setdefault(key, _given_pool(design, _trial(design, law), tilt))
                )
            elif len(nulls):
                trial = _trial(design, law)
                hits = len(nulls) - nulls.searchsorted(trial.floors(trial.score(batch))[0])
                chances.append(float(hits < design.alpha * len(nulls)))
            else:
                chances.append(_rejects(design, law, batch))
        # One more pair is counted as unlike the rest, in case a few agree by chance.
        count, mean = len(chances), float(np.mean(chances))
        error = float(np.sqrt((np.var(chances) + 0.25 / count) / count))
        if error < PRECISION or (aim is not None and abs(mean - aim) > 3 * error):
            break
    return mean, error


def _reaches_level(design: Design) -> bool:
    """Whether the test draws enough for its level that any good calibration can stand in for it."""
    method = design.method
    if not isinstance(method, Sequential) or method.max_resamples * design.alpha < HITS:
        return False
    return method.alpha <= design.alpha or design.alpha * (DEFAULT_DRAWS + 1) >= 1


def _trial(design: Design, law: Split) -> Trial:
    return Trial.of(design.statistic, design.model, law, Pooled(law.pool))


def _shared_nulls(design: Design, laws: list[Split]) -> Array:
    """Sorted draws of the null distribution, which pools of many observations all but share."""
    law = laws[0]
    sparse = isinstance(law, CountLaw) and law.centre.min() * min(law.sizes) < LEAST_EXPECTED
    if sparse or law.n_outcomes <= QUICK_OUTCOMES:
        return np.empty(0)
    each = threshold_draws(design.alpha) // len(laws)
    draws = (block for law in laws for block in _trial(design, law).simulate(each, design.seed))
    return np.sort(np.concatenate(list(draws)))


def _given_pool(design: Design, trial: Trial, tilt: Array) -> float:
    """Given the pool, splits follow Fisher's noncentral hypergeometric distribution."""
    batch, logs = map(np.concatenate, zip(*trial.law.outcomes(), strict=True))
    logs = logs + batch @ tilt
    weights = np.exp(logs - logs.max())
    return float(weights @ region_at(design, trial).rejects(batch) / weights.sum())


@dataclass(eq=False)
class _Drawn(Hypothesis):
    """One simulated pair."""

    split: Split
    actual: Array
    samples = Table(np.ones((1, 1)))

    def law(self, rows: Array, index: int) -> Split:
        return self.split

    def baseline(self, rows: Array, law: Split) -> Pooled:
        return Pooled(law.pool)

    def batch(self, rows: Array) -> Array:
        return self.actual


def _rejects(design: Design, law: Split, batch: Array) -> float:
    plan = Plan(_Drawn(law, batch), design.model, design.statistic)
    method = design.method
    if _reaches_level(design):
        # Seven hits among the first few draws leave next to no chance of a rejection.
        few = MonteCarlo(max(round(1 / design.alpha), 8))
        if few.calibrate(plan, design.seed).hits[0] > 6:
            return 0.0
        method = MonteCarlo(round(HITS / design.alpha) - 1)
    return float(method.calibrate(plan, design.seed).pvalue[0] <= design.alpha)
