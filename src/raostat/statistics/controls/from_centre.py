"""A classical statistic in a control test: measured from the mean of the other controls."""

from typing import Any

import numpy as np

from raostat.runtime.arrays import Array, normalised, row_blocks
from raostat.statistics.base import Scorer


def mean_profile(counts: Any) -> Array:
    """With no row above the median's weight, and half a count so that nothing is impossible."""
    sizes = counts.sum(axis=1)
    if not len(sizes):
        return normalised(np.ones(counts.shape[1]))
    return normalised(np.minimum(sizes, np.median(sizes)) / sizes @ counts + 0.5)


class FromCentre:
    """Each row is scored by its fold's scorer.

    Args:
        counts: The cohort's rows as a CSR array, subsampled to at most ``total``.
        ranks: Where each of the scorers' categories is among its columns.
    """

    def __init__(
        self, scorers: dict[int, Scorer], folds: Array, counts: Any, ranks: Array, total: int
    ) -> None:
        self.scorers, self.folds, self.columns = scorers, folds, np.zeros(len(folds), int)
        self.counts, self.ranks, self.total = counts, ranks, total
        last = scorers[folds.max()]
        self.reported, self.tolerance = last.reported, last.tolerance

    def scores(self, rows: Array, columns: Array) -> Array:
        """Shape (rows, 1)."""
        found = np.empty((len(rows), 1))
        for fold, scorer in self.scorers.items():
            own = np.flatnonzero(self.folds[rows] == fold)
            for block in row_blocks(len(own), self.counts.shape[1]):
                # A smaller control is scaled up. It is then too noisy, which errs on the safe side.
                sums = self.counts[rows[own[block]]].toarray().cumsum(axis=1)
                sums = np.rint(sums * (self.total / sums[:, -1:])).astype(np.int64)
                scaled = np.diff(sums, axis=1, prepend=0).take(self.ranks, axis=1)
                found[own[block], 0] = scorer.evaluate(scaled)
        return found
