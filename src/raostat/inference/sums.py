"""Statistics that are sums over categories, by table look-up where that is quicker."""

from functools import cached_property

import numpy as np

from raostat.core.arrays import Array
from raostat.inference.scoring import Term

MOST_TABLE_CELLS = 2**20


class CategorySum:
    """``sum_j term(x_j, j)`` for batches of counts that mostly lie near ``expected``."""

    def __init__(self, term: Term, expected: Array, most: Array | int) -> None:
        self.term = term
        reach = 6 * np.sqrt(expected) + 6
        self.lows = np.maximum(expected - reach, 0).astype(np.int64)
        self.sizes = np.minimum(expected + reach, most).astype(np.int64) - self.lows + 1
        self.cells = int(self.sizes.sum())

    def __call__(self, counts: Array) -> Array:
        if self.cells > min(MOST_TABLE_CELLS, counts.size):
            return self._direct(counts)
        from raostat.inference.kernels import sum_from_table

        sums = np.empty(len(counts))
        sum_from_table(np.ascontiguousarray(counts), self.lows, self.sizes, self._table, sums)
        missed = np.isnan(sums)
        if missed.any():
            sums[missed] = self._direct(counts[missed])
        return sums

    def _direct(self, counts: Array) -> Array:
        return self.term(counts.astype(float), np.arange(counts.shape[1])).sum(axis=1)

    @cached_property
    def _table(self) -> Array:
        columns = np.repeat(np.arange(len(self.sizes)), self.sizes)
        shifts = np.cumsum(self.sizes) - self.sizes - self.lows
        return self.term((np.arange(self.cells) - shifts[columns]).astype(float), columns)
