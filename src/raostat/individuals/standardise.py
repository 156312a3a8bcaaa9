"""A mixed table as numbers without units, ready for one multivariate normal family."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raostat.geometry.gram import CACHED_CELLS
from raostat.individuals.individuals import Individuals
from raostat.runtime.arrays import Array, row_blocks

# The commonest categories of a column get an indicator each, and the others share one.
MOST_INDICATORS = 100


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Numbers as shares of their range, then the categories' indicators.

    The range, not the standard deviation, is the unit because shrinkage treats units alike: a
    column that is nearly always the same would otherwise make its rare values decisive.

    Attributes:
        numeric: The numeric columns that vary.
        centres: The middles of their ranges.
        ranges: Their ranges.
        indicators: For each categorical column that varies, the indicator of each level: NaN if
            the table lacks it, as is the last, which stands for a missing value.
    """

    numeric: Array
    centres: Array
    ranges: Array
    indicators: dict[int, Array]

    @classmethod
    def of(cls, rows: Individuals) -> Standardiser:
        """Learn the units of a table."""
        low = high = rows.cells[0]
        for block in row_blocks(len(rows.cells), len(low), CACHED_CELLS):
            columns = np.asfortranarray(rows.cells[block])  # short rows reduce slowly
            low = np.fmin(low, np.fmin.reduce(columns))
            high = np.fmax(high, np.fmax.reduce(columns))
        varies = high - low > 1e-14 * np.abs(high)
        ranks = {c: _ranks(rows.cells[:, c], len(own)) for c, own in sorted(rows.levels.items())}
        varies[list(ranks)] = False
        ranges = (high - low)[varies]
        indicators = {column: own for column, own in ranks.items() if (own > 0).any()}
        return cls(np.flatnonzero(varies), low[varies] + ranges / 2, ranges, indicators)

    def __call__(self, cells: Array) -> Array:
        """Shape (rows, coordinates), with NaN where a value is missing."""
        every = len(self.numeric) == cells.shape[1]
        parts = [(cells if every else cells[:, self.numeric]) - self.centres]
        parts[0] /= self.ranges
        for column, lookup in self.indicators.items():
            ranks = lookup[np.nan_to_num(cells[:, [column]], nan=-1).astype(np.intp)]
            # Two categories need one indicator. More keep one each, so that none is special.
            last = np.nanmax(lookup)
            parts.append((ranks == np.arange(last + (last > 1))) + 0 * ranks)
        return np.hstack(parts) if self.indicators else parts[0]


def _ranks(codes: Array, levels: int) -> Array:
    """Of the levels, from the commonest. Those seen once share a rank."""
    counts = np.bincount(codes[codes == codes].astype(np.intp), minlength=levels + 1)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    last = min(int(np.count_nonzero(counts > 1)), MOST_INDICATORS)
    return np.where(counts > 0, np.minimum(ranks, last), np.nan)
