"""A classical statistic in a control test: measured from the mean of the other controls."""

from typing import Any

import numpy as np

from raostat.models.base import CountModel
from raostat.runtime.arrays import Array, normalised, row_blocks
from raostat.statistics.base import Known, Scorer, Statistic
from raostat.statistics.controls.cohort import Cohort

FOLDS = 10


def mean_profile(counts: Any) -> Array:
    """With no row above the median's weight, and half a count so that nothing is impossible."""
    sizes = counts.sum(axis=1)
    if not len(sizes):
        return normalised(np.ones(counts.shape[1]))
    return normalised(np.minimum(sizes, np.median(sizes)) / sizes @ counts + 0.5)


class FromCentre:
    """Each row is scored without its fold, in the centre and in the model.

    Args:
        seen: `Model.seen` for each row of the cohort.
        whole: The cohort's counts, for the centres.
        ranks: Where each category is among the columns of ``counts``.
        models: Each fold's model, once it is found. The fits at all totals share them.
        counts: The same rows, subsampled to at most ``total``.
    """

    def __init__(
        self,
        statistic: Statistic,
        model: CountModel,
        seen: Array,
        whole: Any,
        ranks: Array,
        models: dict[int, Any],
        cohort: Cohort,
        counts: Any,
        total: int,
    ) -> None:
        self.counts, self.total, self.columns = counts, total, np.zeros(len(cohort.units), int)
        self.ranks, controls, units = ranks, cohort.controls, cohort.units
        used = np.union1d(units[controls], units[: len(seen)][seen >= 0])
        self.folds = np.where(np.isin(units, used), used.searchsorted(units) % FOLDS, FOLDS)
        self.scorers: dict[int, Scorer] = {}
        for fold in np.unique(self.folds).tolist():
            own = models.setdefault(fold, model.without(seen[self.folds[: len(seen)] == fold]))
            centre = own.nearest_null(mean_profile(whole[controls[self.folds[controls] != fold]]))
            self.scorers[fold] = statistic.bind(own, own.space.law(centre, total), Known(centre))
        self.reported, self.tolerance = self.scorers[fold].reported, self.scorers[fold].tolerance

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
