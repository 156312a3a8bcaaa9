"""From the rows of a study to views of them: arrays of features, with a row for each.

No view may look at the labels, and each has a mean that does not depend on a row's total.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from raostat.data.labels import Labels
from raostat.data.measurements import Measurements
from raostat.data.tables import Table
from raostat.laws.thinning import NUMPY_LIMIT
from raostat.runtime.arrays import TINY, Array, dense
from raostat.runtime.caching import cached_property
from raostat.runtime.seeds import stream
from raostat.statistics.groups.rarefied import rarefied

# From features of rows to a new array of the units' features, free of the nuisance.
Adjust = Callable[[Array], Array]

VIEW_CELLS = 50_000_000  # of one view: 400 MB. Past it, the rarest categories are left out.
DEEPEST = NUMPY_LIMIT - 1
SHALLOW = 10  # times the depth: a median total from here up points to failed samples
SINGLETONS = 3  # in a row, on average: larger counts seldom tie so often for least
MOMENTS = ("mean", "scale", "skewness", "tails")


class Views(ABC):
    """What a comparison of groups needs of any kind of row.

    Attributes:
        names: Of the features that a result can name as drivers.
        features: Shape (rows, names): what is tested of each.
        levels: The same shape: what is shown of each, such as a category's share.
        totals: The observations in each row.
        depth: The total at which rows are compared.
    """

    names: Labels
    features: Array
    levels: Array
    totals: Array
    depth: float
    notes: tuple[str, ...] = ()
    are_shares = False

    @property
    def is_shallow(self) -> bool:
        """Whether a few rows hold the depth far under the usual total."""
        return bool(SHALLOW * self.depth <= np.median(self.totals))

    @abstractmethod
    def main(self, adjust: Adjust) -> list[Array]:
        """The views that are combined, with equal weight."""

    @abstractmethod
    def scales(self, adjust: Adjust) -> Iterator[Array]:
        """Views on each of which a difference in location must show, if spreads differ."""

    @abstractmethod
    def equalised(self) -> Views:
        """Of rows subsampled to the depth, so that their noise does not depend on their totals."""


@dataclass(frozen=True, eq=False)
class FeatureViews(Views):
    """Rows that are features already, on one scale, such as the moments of some ``samples``."""

    names: Labels
    features: Array
    levels: Array
    totals: Array
    depth: float = np.inf
    samples: Measurements | None = None

    def main(self, adjust: Adjust) -> list[Array]:
        return [adjust(self.features), standardised(adjust(self.features))]

    def scales(self, adjust: Adjust) -> Iterator[Array]:
        yield adjust(self.features)
        yield standardised(adjust(self.levels), pooling=0)

    def equalised(self) -> FeatureViews:
        if self.samples is None:
            return self
        rng, own = stream(0), self.samples
        kept = [rng.permutation(sample)[: int(self.depth)] for sample in own.samples]
        return measured_views(Measurements(kept, own.variables, names=own.names))


@dataclass(frozen=True, eq=False)
class CountViews(Views):
    """Log-ratios, which weigh rare categories, and standardised roots, which weigh common ones."""

    names: Labels
    counts: Array
    totals: Array
    depth: float
    notes: tuple[str, ...] = ()
    are_shares = True

    @classmethod
    def of(cls, table: Table) -> CountViews:
        """At the least depth. Shares are taken as counts of their row's least positive value."""
        kept, notes = _kept_categories(table)
        names = table.columns or tuple(map(str, range(table.width)))
        counts = dense(table.values if len(kept) == table.width else table.values[:, kept])
        totals = table.sizes
        if not table.is_counts or _is_scaled(counts, totals):
            counts = counts.astype(float, copy=False)
            least = np.min(counts, axis=1, where=counts > 0, initial=np.inf).clip(max=totals)
            # A row with no zeros does not show its resolution, so it is given the finest.
            finest = (totals / least).max()
            depths = np.minimum(np.where(counts.all(axis=1), finest, totals / least), DEEPEST)
            counts, totals = counts * (depths / totals)[:, None], depths
        return cls(tuple(names[at] for at in kept), counts, totals, float(totals.min()), notes)

    @property
    def features(self) -> Array:  # type: ignore[override]
        return self._rarefied[0]

    @property
    def levels(self) -> Array:  # type: ignore[override]
        return self.counts / self.totals[:, None]

    @property
    def roots(self) -> Array:
        """Of the shares, in expectation at the common depth."""
        return self._rarefied[1]

    def main(self, adjust: Adjust) -> list[Array]:
        return [self._log_ratios(adjust), standardised(adjust(self.roots))]

    def scales(self, adjust: Adjust) -> Iterator[Array]:
        shares = self.levels
        means = shares.mean(axis=0)
        # Weights from the shares' own variances would favour the narrower group's categories,
        # and so would a rare category's own mean, which one wide row can set.
        yield adjust(shares) / np.sqrt(means + means.mean())
        yield self._log_ratios(adjust)

    def equalised(self) -> CountViews:
        # One stream for every call, so that an exact p-value does not change with the seed.
        counts, depth, rng = np.rint(self.counts).astype(np.int64), int(self.depth), stream(0)
        # Drawn in an order that the categories' counts decide, and not their places.
        order = np.argsort(rng.integers(2**31, size=len(counts)) @ counts)
        pools = np.column_stack([counts[:, order], np.rint(self.totals - counts.sum(axis=1))])
        for row, pool in enumerate(np.maximum(pools, 0).astype(np.int64)):
            if pool.sum() > DEEPEST:
                counts[row, order] = rng.multinomial(depth, pool / pool.sum())[:-1]
            elif pool.sum() > depth:
                counts[row, order] = rng.multivariate_hypergeometric(pool, depth)[:-1]
        return replace(self, counts=counts, totals=np.minimum(self.totals, depth))

    @cached_property
    def _rarefied(self) -> tuple[Array, Array]:
        return rarefied(self.counts, self.totals, self.depth)

    def _log_ratios(self, adjust: Adjust) -> Array:
        logs = adjust(self.features)
        logs -= logs.mean(axis=1, keepdims=True)
        return logs


def measured_views(samples: Measurements) -> FeatureViews:
    """Each sample's L-moments, and the covariances of its variables, on the pooled normal scores.

    L-moments are the coordinates of a quantile function, and are unbiased at every sample size.
    """
    from scipy.special import ndtri

    pooled = np.concatenate(samples.samples).reshape(-1, samples.variables)
    scores = np.empty_like(pooled)
    for at, values in enumerate(pooled.T):
        _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
        scores[:, at] = ndtri((ties.cumsum() - ties / 2) / len(values))[places]
    many = samples.variables > 1
    names = [f"{own} of {name}" if many else own for name in samples.names for own in MOMENTS]
    names += [f"covariance of {a} and {b}" for a, b in combinations(samples.names, 2)]
    # The weights of an orthonormal basis, in which distance is Wasserstein's.
    weights = np.ones(len(names))
    weights[: samples.variables * len(MOMENTS)] = np.sqrt([1, 3, 5, 7] * samples.variables)
    features, levels = (_moments(own, samples.sizes) for own in (scores, pooled))
    return FeatureViews(tuple(names), weights * features, levels, samples.sizes, samples=samples)


def histograms(samples: Measurements) -> Table:
    """Counts between the pooled quantiles, in as many cells as the root of a sample's size."""
    pooled = np.concatenate(samples.samples).reshape(-1, samples.variables)
    bins = max(2, round(np.median(samples.sizes) ** (0.5 / samples.variables)))
    cells = np.repeat(np.arange(len(samples)), samples.sizes)
    for values in pooled.T:
        cells = cells * bins + np.searchsorted(
            np.quantile(values, np.arange(1, bins) / bins), values
        )
    counts = np.bincount(cells, minlength=len(samples) * bins**samples.variables)
    return Table(counts.reshape(len(samples), -1))


def standardised(view: Array, pooling: float = 1) -> Array:
    """A centred view, divided in place by each feature's sd, moderated by the mean variance."""
    variances = np.einsum("ij,ij->j", view, view)
    view *= (variances + pooling * variances.mean() + TINY) ** -0.5
    return view


def _moments(pooled: Array, sizes: Array) -> Array:
    """A sample too short for one of them is given the others' mean."""
    variables, starts = pooled.shape[1], sizes.cumsum() - sizes
    first, second = np.triu_indices(variables, 1)
    found = np.full((len(sizes), variables * len(MOMENTS) + len(first)), np.nan)
    legendre = np.array([[1, 0, 0, 0], [-1, 2, 0, 0], [1, -6, 6, 0], [-1, 12, -30, 20]])
    for size in np.unique(sizes):
        rows, ranks = np.flatnonzero(sizes == size), np.arange(size)
        batch = pooled[starts[rows, None] + ranks]
        steps = [(ranks - order) / max(size - 1 - order, 1) for order in range(len(MOMENTS) - 1)]
        weights = legendre @ np.cumprod([np.ones(size), *steps], axis=0) / size
        moments = (weights @ np.sort(batch, axis=1)).transpose(0, 2, 1)
        moments[..., size:] = np.nan
        batch -= batch.mean(axis=1, keepdims=True)
        products = (batch[..., first] * batch[..., second]).sum(axis=1) / (size - 1 or np.nan)
        found[rows] = np.hstack([moments.reshape(len(rows), -1), products])
    known = ~np.isnan(found)
    return np.where(known, found, np.nansum(found, axis=0) / np.maximum(known.sum(axis=0), 1))


def _is_scaled(counts: Array, totals: Array) -> bool:
    """Whether whole numbers are rounded shares, such as counts per million.

    Their totals agree, and in many rows what were the singletons share a least value above 1.
    """
    if np.ptp(totals) > counts.shape[1]:
        return False
    least = np.min(counts, axis=1, where=counts > 0, initial=counts.max(), keepdims=True)
    repeats = (counts == least).sum(axis=1) * (least[:, 0] > 1)
    return bool(repeats.mean() >= SINGLETONS and not counts.all())


def _kept_categories(table: Table) -> tuple[Array, tuple[str, ...]]:
    """Those that were seen; of a table too large to hold dense, those in the most rows."""
    seen, most = np.flatnonzero(table.values.sum(axis=0)), VIEW_CELLS // len(table)
    if len(seen) <= most:
        return seen, ()
    prevalence = np.asarray((table.values > 0).sum(axis=0))
    mass = np.asarray(table.values.sum(axis=0))
    kept = np.sort(np.lexsort((mass, prevalence))[-most:])
    return kept, (f"Of {len(seen):,} categories, the {most:,} seen in the most rows were used.",)
