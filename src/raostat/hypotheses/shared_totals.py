"""Letting the samples of a very large screen share their draws.

Each distinct total has a null distribution of its own. A sample thinned at random to a slightly
smaller total is exactly a sample of that total, so a few hundred totals can serve them all.
"""

from dataclasses import replace

import numpy as np

from raostat.data.tables import Table
from raostat.hypotheses.base import Hypothesis
from raostat.hypotheses.simple import Simple
from raostat.laws.thinning import thinned
from raostat.learning.ordering import category_ranks, row_order
from raostat.runtime.arrays import row_blocks
from raostat.runtime.limits import MAX_CELLS
from raostat.runtime.seeds import stream

MOST_TOTALS = 600  # that are each simulated, in about a second
TOTAL_STEP = 1.02  # so that a sample loses 1% of its observations on average, and 0.004 of power
# Where a total is cheap to simulate: this moves a p-value by less than the simulation does.
FINE_STEP = 1.002
NOTE = "To share their draws, samples were thinned by up to {:.2g}% for their p-values."


def with_shared_totals(hypothesis: Hypothesis, seed: int, step: float = TOTAL_STEP) -> Hypothesis:
    """The hypothesis itself, unless it is a screen of counts with very many totals."""
    table = hypothesis.samples
    if not (isinstance(hypothesis, Simple) and isinstance(table, Table)):
        return hypothesis
    few = len(table) <= MOST_TOTALS or len(np.unique(table.sizes)) <= MOST_TOTALS
    if few or len(table) * table.width > MAX_CELLS:
        return hypothesis
    rungs = np.unique(step ** np.arange(np.log(table.sizes.max()) / np.log(step)) // 1)
    totals = rungs[rungs.searchsorted(table.sizes, "right") - 1].astype(np.int64)
    if step < TOTAL_STEP and 2 * len(np.unique(totals)) > len(np.unique(table.sizes)):
        return hypothesis
    # A count that the null rules out must not be lost.
    totals = np.where(table.values @ (hypothesis.nulls[0] == 0) > 0, table.sizes, totals)
    ranks, values = category_ranks(table), np.empty(table.values.shape, np.int64)
    order, columns = row_order(table, ranks), ranks.argsort()
    for block in row_blocks(len(table), table.width):
        rows = order[block]
        counts = thinned(table.batch(rows)[:, columns], totals[rows], stream(seed, block.start))
        values[rows] = counts[:, ranks]
    notes = *hypothesis.notes, NOTE.format(100 * (step - 1))
    return replace(hypothesis, samples=replace(table, values=values), notes=notes)
