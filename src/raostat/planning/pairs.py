"""The power of the two-sample test, whose critical value depends on the pool.

Given its pool, a pair is a split in which each observation leans to the sample that is likelier to
give it: Fisher's noncentral hypergeometric distribution. So one pool's trial serves many pairs, and
a few dozen pools do the work of thousands of tests.
"""

from typing import Any

import numpy as np

from raostat.calibration.far_tails import tail_bounds
from raostat.calibration.methods import FEWER_DRAWS
from raostat.calibration.trials import Trial
from raostat.laws.counts import CountLaw
from raostat.planning.design import Design
from raostat.planning.regions import region_at
from raostat.runtime.arrays import Array, normalised, row_blocks, safe_log
from raostat.runtime.parallel import map_threads
from raostat.runtime.seeds import stream
from raostat.statistics.base import Pooled

# The least pools; and for each, the hits expected among its null draws, and the splits from the
# alternative, which add about as much error. The test's own draws add about 0.003 of power to this.
USUAL, ROUGH = (16, 20, 200), (8, 10, 100)
# Pools are drawn until the standard error is this small, or the work is spent.
POOLS_ERROR, EXACT_POOLS_ERROR, MOST_POOLS = 0.005, 0.002, 2_000
# In the units of `Trial.cost`: all the pools, about 0.3 s; making a trial; a category of a split.
POOLS_WORK, TRIAL_WORK, SPLIT_WORK = 1e8, 5e5, 50
THREADED_WORK = 3e6  # for one pool; lighter ones would only queue for the interpreter
SMALL_POOL = 150  # observations; under this, more splits are drawn than are kept
SURE = 30  # log odds that leave no doubt which sample an observation is in


def pair_power(design: Design, first: Array, sizes: tuple[int, int]) -> tuple[float, float]:
    """The power and its standard error, where the second sample is from the design's null."""
    model, chances, spent = design.model, list[float](), 0.0
    sources = zip((first, design.null), sizes, strict=True)
    laws = [model.space.law(own, size).ranked(model.ranks) for own, size in sources]
    exact: dict[bytes, float] = {}
    least, hits, splits = USUAL if design.draws > FEWER_DRAWS else ROUGH

    def of_pool(number: int) -> tuple[float, float, bytes | None]:
        """The chance of a rejection, the work that it took, and the pool if that was exact."""
        rng = stream(design.seed, number)
        law = model.space.split(*(own.draw(1, rng)[0] for own in laws))[0]
        if (key := law.pool.tobytes()) in exact:
            return exact[key], 0, key
        trial = Trial.of(design.statistic, model, law, Pooled(law.pool))
        trial.check_work(least * splits)
        chance, scored, drawn = _given_pool(design, trial, first, hits, splits, rng)
        work = TRIAL_WORK + trial.cost * (scored + drawn) + SPLIT_WORK * law.width * drawn
        return chance, work, None if drawn else key

    for start in range(0, MOST_POOLS, least):
        found = [of_pool(start)]
        each: Any = map_threads if found[0][1] > THREADED_WORK else map
        found += each(of_pool, range(start + 1, start + least))
        exact |= {key: chance for chance, _, key in found if key}
        chances += [chance for chance, _, _ in found]
        spent += sum(work for _, work, _ in found)
        # A few pools can agree by chance, so one more is counted as a little unlike them.
        error = float(np.sqrt((np.var(chances) + POOLS_ERROR / len(chances)) / (len(chances) - 1)))
        if error < (EXACT_POOLS_ERROR if exact else POOLS_ERROR) or spent > POOLS_WORK:
            break
    return float(np.mean(chances)), error


def _given_pool(
    design: Design, trial: Trial, first: Array, hits: int, splits: int, rng: np.random.Generator
) -> tuple[Any, int, int]:
    """The chance of a rejection, and how many splits it took under the null and the alternative."""
    law: Any = trial.law
    counted, sources = isinstance(law, CountLaw), np.array([first, design.null])
    if counted:
        pool, logs = law.pool, safe_log(sources)
    else:  # each observation is a category of its own
        pool = np.ones(len(law.pool), np.int64)
        logs = np.array([design.model.log_likelihood(law.pool[:, None], p[None]) for p in sources])
    odds = (logs[0] - logs[1] + np.log(law.sizes[0] / law.sizes[1])).clip(-SURE, SURE)

    def values(block: slice) -> Array:
        counts = _leaning(pool, odds, law.total, block.stop - block.start, rng)
        return trial.score(counts if counted else law.pool[np.argsort(-counts, axis=1)])

    blocks = map(values, row_blocks(splits, law.width))
    if design.method.falls_short(trial, design.alpha):
        return np.mean(tail_bounds(trial, np.hstack(list(blocks))) <= design.alpha), 0, splits
    region = region_at(design, trial, int(rng.integers(2**32)), round(hits / design.alpha) - 1)
    nulls = region.threshold.values
    if region.n_resamples or not counted:
        return region.chances(np.hstack(list(blocks))).mean(), len(nulls), splits
    logs = np.concatenate([own + batch @ odds for batch, own in law.outcomes()])
    return normalised(np.exp(logs - logs.max())) @ region.chances(nulls), len(nulls), 0


def _leaning(pool: Array, odds: Array, total: int, count: int, rng: np.random.Generator) -> Array:
    """First samples of ``total`` from a pool whose categories have these log odds of joining them.

    Observations choose their samples independently, and the least sure then mend the total. In
    a small pool that would cost 0.02 of power, so there the draws that need least mending are kept.
    """
    chances = 1 / (1 + np.exp(-odds))
    counts = rng.binomial(pool, chances, (count * (1 + SMALL_POOL // pool.sum()), len(pool)))
    counts = counts[np.abs(total - counts.sum(axis=1)).argsort(kind="stable")[:count]]
    while len(rows := np.flatnonzero(gaps := total - counts.sum(axis=1))):
        signs = np.sign(gaps[rows, None])
        movable = np.where(signs > 0, pool - counts[rows], counts[rows])
        weights = normalised(movable * np.where(signs > 0, chances, 1 - chances))
        counts[rows] += signs * np.minimum(rng.multinomial(np.abs(gaps[rows]), weights), movable)
    return counts
