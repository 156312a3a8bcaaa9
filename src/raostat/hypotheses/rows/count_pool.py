"""A control test's pools of counts: for the default statistic, and for a classical one."""

from typing import Any

import numpy as np

from raostat.data.tables import Table
from raostat.hypotheses.rows.like_controls import LikeControls
from raostat.hypotheses.rows.pool import Pool, as_controls
from raostat.laws.thinning import thinned
from raostat.learning.denoise import denoise
from raostat.learning.manifold import Manifold
from raostat.learning.ordering import category_ranks, fingerprints, row_order
from raostat.runtime.arrays import TINY, Array, normalised, row_blocks
from raostat.runtime.seeds import stream
from raostat.statistics.base import Known, Statistic
from raostat.statistics.controls.cohort import KNOWN, MOST_FITTED, Cohort
from raostat.statistics.controls.count_traits import CountTraits, pooled_shares
from raostat.statistics.controls.from_centre import FromCentre, mean_profile
from raostat.statistics.controls.unlike import Unlike

SLOW_CELLS = 200_000  # of the fitted rows
CHANCE_OF_TIE = 1e-4  # below this chance, a sample with a control's counts is that control
MOST_VIEWED = 5_000  # categories. Traits are dense: 50 MB each, for the rows of a fit
MOST_DENOISED = 300  # categories. Wider tables take long, and have few components to drop
CONTROL_FOLDS = 10  # so that each centre is of nearly all the controls


class CountPool(Pool):
    """Rows and categories are in an order that their contents and the seed decide.

    Attributes:
        counts: A CSR array, with a row for each of the cohort's.
        ranks: Where each of the user's categories is among its columns.
    """

    subsamples = 5

    def __init__(self, hypothesis: LikeControls, seed: int) -> None:
        from scipy import sparse

        samples, controls, cases = hypothesis.samples, hypothesis.controls, hypothesis.cases
        both = sparse.vstack([sparse.csr_array(own.values) for own in (samples, controls)], "csr")
        plain, rng = np.arange(samples.width), stream(seed)
        table = Table(both, columns=samples.columns)
        self.seed, self.ranks = seed, plain if hypothesis.space.axes else category_ranks(table)
        both = _reordered(both, self.ranks)

        def is_telling(row: int) -> bool:
            # Stirling's formula for the greatest multinomial probability that the counts can have.
            cells = 2 * np.pi * both.data[both.indptr[row] : both.indptr[row + 1]]
            chance = np.exp((np.log(cells.sum()) - np.log(cells).sum()) / 2)
            return chance * len(samples) * len(controls) < CHANCE_OF_TIE

        contents = zip(fingerprints(Table(both), plain).tolist(), table.sizes.tolist(), strict=True)
        as_control = as_controls(hypothesis, list(contents), is_telling)
        rows, known = [both[np.flatnonzero(as_control < 0)], both[len(samples) :]], plain[:0]
        if cases:
            known = rng.permutation(row_order(cases.reference, self.ranks))[:MOST_FITTED]
            rows.append(_as_samples(cases, known, self.ranks, hypothesis.ceiling, rng))
        pool = Table(sparse.vstack(rows, "csr"))
        order = rng.permutation(row_order(pool, plain))
        super().__init__(hypothesis, as_control, known, pool.sizes, order)
        self.counts = pool.values[order]
        self.is_slow = pool.width * min(len(pool), 3 * MOST_FITTED) > SLOW_CELLS

    def subsampled(self, cohort: Cohort) -> Any:
        """The counts of the cohort at one total."""
        return thinned(self.counts[cohort.sources], cohort.total, stream(self.seed, cohort.total))


class ProfilePool(CountPool):
    """For the default statistic: with the distribution behind each fitted row."""

    def __init__(self, hypothesis: LikeControls, guard: bool, seed: int) -> None:
        super().__init__(hypothesis, seed)
        self.hypothesis, self.guard = hypothesis, guard
        merge = _merging(self.counts, hypothesis.space.axes > 0)
        self.counts, rows = (self.counts @ merge).sorted_indices(), self.cohort.fitted
        counts = thinned(self.counts[rows], hypothesis.ceiling, stream(seed, 0))
        known, width = self.cohort.roles[rows] == KNOWN, counts.shape[1]
        sizes, estimates = counts.sum(axis=1)[:, None], counts.toarray().astype(float)
        # With fewer rows than categories, a held-out row's own noise would return in a component.
        if 1 < width <= min(MOST_DENOISED, (~known).sum() / 1.5):
            roots = denoise(Table(counts[~known].toarray())).roots(slice(None))
            estimates[~known] = sizes[~known] * normalised(roots**2 + TINY)
        if known.any() and width <= MOST_DENOISED:
            roots = hypothesis.cases.denoised.roots(self.cohort.places[rows[known]])
            estimates[known] = sizes.max() * normalised(roots**2 @ merge[self.ranks] + TINY)
        # Half a count for each category that a usual row has, spread as the pool is.
        pseudocounts = pooled_shares(counts) * np.median(np.diff(counts.indptr)) / 2
        self.log_profiles = np.log(normalised(estimates + pseudocounts))

    def fit(self, cohort: Cohort) -> Unlike:
        space, counts = self.hypothesis.space, self.subsampled(cohort)
        traits = CountTraits(space, cohort, counts, self.log_profiles)
        return Unlike(cohort, traits, self.guard, self.hypothesis.alone)


class FoldPool(CountPool):
    """For a classical statistic: neither a row's centre nor its model has seen its fold."""

    def __init__(
        self, hypothesis: LikeControls, model: Any, statistic: Statistic, seed: int
    ) -> None:
        super().__init__(hypothesis, seed)
        units, controls, whole = self.cohort.units, self.controls, self.counts[:, self.ranks]
        seen = np.empty(len(units), int)
        seen[self.samples], seen[controls] = hypothesis.in_reference(model)
        used = np.union1d(units[controls], units[seen >= 0])
        self.folds = used.searchsorted(units) % CONTROL_FOLDS
        self.folds[~np.isin(units, used)] = CONTROL_FOLDS
        self.statistic, self.nulls = statistic, {}
        for fold in np.unique(self.folds).tolist():
            own, others = model.without(seen[self.folds == fold]), self.folds[controls] != fold
            self.nulls[fold] = own, own.nearest_null(mean_profile(whole[controls[others]]))

    def fit(self, cohort: Cohort) -> FromCentre:
        scorers = {
            fold: self.statistic.bind(model, model.space.law(centre, cohort.total), Known(centre))
            for fold, (model, centre) in self.nulls.items()
        }
        folds = self.folds[cohort.sources]
        return FromCentre(scorers, folds, self.subsampled(cohort), self.ranks, cohort.total)


def _merging(counts: Any, in_order: bool) -> Any:
    """A sparse matrix that keeps the categories that occur, and makes the very rarest one."""
    from scipy import sparse

    shares = 1 / counts.sum(axis=1) @ counts
    last = min(int(np.count_nonzero(shares)), MOST_VIEWED) - 1
    ranks = np.argsort(-shares, kind="stable").argsort().clip(max=last)
    ranks = np.arange(len(ranks)) if in_order else ranks
    return sparse.csr_array((np.ones(len(ranks), np.int64), ranks, np.arange(len(ranks) + 1)))


def _as_samples(
    cases: Manifold, rows: Array, ranks: Array, total: int, rng: np.random.Generator
) -> Any:
    """Reference rows as counts. Proportions are drawn from, as are rows far below the total."""
    from scipy import sparse

    table, parts = cases.reference, []
    for block in row_blocks(len(rows), table.width):
        values = table.batch(rows[block]).astype(float)
        drawn = np.full(len(values), not table.is_counts)
        if table.is_counts and (drawn := 4 * table.sizes[rows[block]] < total).any():
            values[drawn] = cases.denoised.roots(rows[block][drawn]) ** 2 + TINY
        values = values[:, ranks.argsort()]
        values[drawn] = rng.multinomial(total, normalised(values[drawn]))
        parts.append(sparse.csr_array(np.rint(values).astype(np.int64)))
    return sparse.vstack(parts, "csr")


def _reordered(rows: Any, ranks: Array) -> Any:
    rows = type(rows)((rows.data.copy(), ranks[rows.indices], rows.indptr.copy()), rows.shape)
    rows.eliminate_zeros()
    rows.sort_indices()
    return rows
