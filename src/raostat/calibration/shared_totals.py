"""Letting the samples of a very large screen share their draws.

Each distinct total has a null distribution of its own. A sample thinned at random to a slightly
smaller total is exactly a sample of that total, so a few hundred totals can serve them all.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from raostat.calibration.base import Tails
from raostat.calibration.exact import is_quick
from raostat.calibration.plans import Plan
from raostat.hypotheses.simple import Simple
from raostat.laws.counts import Multinomial
from raostat.laws.thinning import thinned
from raostat.learning.ordering import category_ranks, row_order
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.limits import MAX_CELLS
from raostat.runtime.seeds import stream

MOST_TOTALS = 600  # that are each simulated, in about a second
# Between totals. A sample loses 1% of its observations on average, and 0.004 of power.
COARSE_STEP = 1.02
# Where a total is cheap to simulate: this moves a p-value by less than the simulation does.
FINE_STEP = 1.002


def sharing_totals(calibrate: Callable[[Plan, int], Tails], plan: Plan, seed: int) -> Tails:
    """``calibrate``, on thinned samples if this is a screen of counts with very many totals."""
    hypothesis, sizes = plan.hypothesis, plan.hypothesis.samples.sizes
    if not isinstance(hypothesis, Simple) or not (step := _step(plan, hypothesis)):
        return calibrate(plan, seed)
    thin = _thinned_to(hypothesis, _rounded_down(sizes, step), seed)
    tails = calibrate(replace(plan, hypothesis=thin), seed)
    if step == FINE_STEP:  # a classical statistic, whose value users may check
        tails.statistic = plan.observed()
    note = f"To share their draws, samples were thinned by up to {100 * (step - 1):.2g}%"
    return replace(tails, notes=(f"{note} for their p-values.", *tails.notes))


def _step(plan: Plan, hypothesis: Simple) -> float | None:
    """The ratio between the totals that are worth sharing, if any are."""
    sizes = hypothesis.samples.sizes
    if len(sizes) <= MOST_TOTALS or (count := len(np.unique(sizes))) <= MOST_TOTALS:
        return None
    middling = plan.trial(sizes.argsort()[[len(sizes) // 2]])
    if not isinstance(middling.law, Multinomial) or len(sizes) * middling.law.width > MAX_CELLS:
        return None
    if middling.scorer.is_likelihood_ratio:
        return COARSE_STEP
    if middling.scorer.at_limit or is_quick(middling, np.zeros(1)):
        return None
    return FINE_STEP if 2 * len(np.unique(_rounded_down(sizes, FINE_STEP))) <= count else None


def _rounded_down(sizes: Array, step: float) -> Array:
    rungs = np.unique(step ** np.arange(np.log(sizes.max()) / np.log(step)) // 1)
    return rungs[rungs.searchsorted(sizes, "right") - 1].astype(np.int64)


def _thinned_to(hypothesis: Simple, totals: Array, seed: int) -> Simple:
    table = hypothesis.samples
    # A count that the null rules out must not be lost.
    totals = np.where(table.values @ (hypothesis.nulls[0] == 0) > 0, table.sizes, totals)
    ranks, values = category_ranks(table), np.empty(table.values.shape, np.int64)
    order, columns = row_order(table, ranks), ranks.argsort()
    for block in row_blocks(len(table), table.width):
        rows = order[block]
        counts = thinned(table.batch(rows)[:, columns], totals[rows], stream(seed, block.start))
        values[rows] = counts[:, ranks]
    return replace(hypothesis, samples=replace(table, values=values))
