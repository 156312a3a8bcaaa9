"""Rows of counts or shares, as logarithms and roots at one depth."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from raostat.data.labels import Labels
from raostat.data.tables import Table
from raostat.laws.thinning import thinned
from raostat.runtime.arrays import Array, dense
from raostat.runtime.seeds import stream
from raostat.spaces.views.base import Adjust, Depth, Views, standardised
from raostat.spaces.views.rarefied import rarefied

VIEW_CELLS = 50_000_000  # of one view: 400 MB. Past it, the rarest categories are left out.
DEEPEST = 10**9  # the total that shares are taken to have at most, however fine their steps
SINGLETONS = 3  # in a row, on average: larger counts seldom tie so often for least


@dataclass(eq=False)
class CountViews(Views):
    """The features are logarithms, which weigh rare categories, and the coordinates are roots."""

    names: Labels
    counts: Array
    totals: Array
    depth: float
    notes: tuple[str, ...] = ()
    are_shares = True

    def __post_init__(self) -> None:
        self.features, self.coordinates = rarefied(self.counts, self.totals, self.depth)

    @classmethod
    def of(cls, table: Table, depth: Depth) -> CountViews:
        """Shares are taken as counts of their row's least positive value."""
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
        return cls(tuple(names[at] for at in kept), counts, totals, float(depth(totals)), notes)

    @property
    def levels(self) -> Array:
        return self.counts / self.totals[:, None]

    def equalised(self) -> CountViews:
        counts, depth, rng = np.rint(self.counts).astype(np.int64), int(self.depth), stream(0)
        # Drawn in an order that the categories' counts decide, and not their places.
        order = np.argsort(rng.integers(2**31, size=len(counts)) @ counts)
        left_out = np.rint(self.totals - counts.sum(axis=1)).clip(0).astype(np.int64)
        pools = np.column_stack([counts[:, order], left_out])
        counts[:, order] = thinned(pools, depth, rng)[:, :-1]
        return replace(self, counts=counts, totals=np.minimum(self.totals, depth))

    def main(self, adjust: Adjust) -> list[Array]:
        return [self._log_ratios(adjust), standardised(adjust(self.coordinates))]

    def scales(self, adjust: Adjust) -> Iterator[Array]:
        shares = self.levels
        means = shares.mean(axis=0)
        # Weights from the shares' own variances would favour the narrower group's categories,
        # and so would a rare category's own mean, which one wide row can set.
        yield adjust(shares) / np.sqrt(means + means.mean())
        yield self._log_ratios(adjust)

    def _log_ratios(self, adjust: Adjust) -> Array:
        logs = adjust(self.features)
        logs -= logs.mean(axis=1, keepdims=True)
        return logs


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
