"""Statistics that are sums over categories, by table look-up where that is quicker."""

import numpy as np

from raostat.laws.counts import CountLaw
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.statistics.base import Term

MOST_TABLE_CELLS = 2**20


class CategorySum:
    """``sum_j term(x_j, j)`` for batches of counts like those of a law."""

    def __init__(self, term: Term, law: CountLaw) -> None:
        self.term, self.law = term, law

    @cached_property
    def _windows(self) -> tuple[Array, Array]:
        return windows(self.law, 6)

    def __call__(self, counts: Array) -> Array:
        if len(counts) < 4 or self._windows[1].sum() > min(MOST_TABLE_CELLS, counts.size):
            return self._direct(counts)
        from raostat.statistics.kernels import sum_from_table

        sums = np.empty(len(counts))
        sum_from_table(np.ascontiguousarray(counts), *self._windows, self._table, sums)
        missed = np.isnan(sums)
        if missed.any():
            sums[missed] = self._direct(counts[missed])
        return sums

    def _direct(self, counts: Array) -> Array:
        return self.term(counts.astype(float), np.arange(counts.shape[1])).sum(axis=1)

    @cached_property
    def _table(self) -> Array:
        return self.term(*cells(*self._windows))


def windows(law: CountLaw, deviations: float) -> tuple[Array, Array]:
    """Each category's least count within about so many deviations, and how many there are."""
    expected = law.total * law.centre
    reach = deviations * np.sqrt(expected) + deviations**2 / 6
    lows = np.maximum(expected - reach, 0).astype(np.int64)
    return lows, np.minimum(expected + reach, law.most).astype(np.int64) - lows + 1


def cells(lows: Array, sizes: Array) -> tuple[Array, Array]:
    """The count and the category of every cell of those windows."""
    columns = np.repeat(np.arange(len(sizes)), sizes)
    shifts = np.cumsum(sizes) - sizes - lows
    return (np.arange(len(columns)) - shifts[columns]).astype(float), columns
