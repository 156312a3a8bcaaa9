"""A mixed table as numbers without units, ready for one multivariate normal family."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raostat.individuals.individuals import Individuals
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.parallel import map_threads

# The commonest categories of a column get an indicator each, and the others share one.
MOST_INDICATORS = 100


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Numbers centred and divided by their range, then the categories' indicators.

    The range, not the standard deviation, is the unit because shrinkage treats units alike: a
    column that is nearly always the same would otherwise make its rare values decisive.

    Attributes:
        numeric: The numeric columns that vary.
        centres: Their means.
        ranges: Their ranges.
        indicators: For each categorical column that varies, the indicator of each level.
    """

    numeric: Array
    centres: Array
    ranges: Array
    indicators: dict[int, Array]

    @classmethod
    def of(cls, rows: Individuals) -> Standardiser:
        """Learn the units of a table."""

        def summary(block: slice) -> tuple[Array, ...]:
            cells = np.ascontiguousarray(rows.cells[block].T)
            seen = cells == cells
            extremes = np.fmin.reduce(cells, axis=1), np.fmax.reduce(cells, axis=1)
            return *extremes, np.where(seen, cells, 0).sum(axis=1), seen.sum(axis=1)

        parts = map_threads(summary, row_blocks(*rows.cells.shape))
        lows, highs, sums, counts = np.swapaxes(parts, 0, 1)
        low, high = np.fmin.reduce(lows), np.fmax.reduce(highs)
        varies = high - low > 1e-14 * np.abs(high)
        indicators = {c: _indicators(rows.cells[:, c]) for c in sorted(rows.levels) if varies[c]}
        varies[list(rows.levels)] = False
        return cls(
            np.flatnonzero(varies),
            sums.sum(axis=0)[varies] / counts.sum(axis=0)[varies],
            (high - low)[varies],
            {column: lookup for column, lookup in indicators.items() if np.ptp(lookup)},
        )

    @property
    def used(self) -> set[int]:
        """The columns that matter."""
        return {*self.numeric.tolist(), *self.indicators}

    @property
    def width(self) -> int:
        """The number of coordinates."""
        return len(self.numeric) + sum(map(_indicator_count, self.indicators.values()))

    def __call__(self, cells: Array) -> Array:
        """Shape (rows, width), with NaN where a value is missing."""
        result = np.empty((len(cells), self.width))
        columns = self.numeric if len(self.numeric) < cells.shape[1] else slice(None)

        def fill(block: slice) -> None:
            start = len(self.numeric)
            numbers = result[block, :start]
            np.subtract(cells[block, columns], self.centres, out=numbers)
            numbers /= self.ranges
            for column, lookup in self.indicators.items():
                codes, count = cells[block, column], _indicator_count(lookup)
                table = np.vstack([np.eye(lookup.max() + 1, count)[lookup], [np.nan] * count])
                result[block, start : start + count] = table[
                    np.nan_to_num(codes, nan=-1).astype(int)
                ]
                start += count

        map_threads(fill, row_blocks(*result.shape))
        return result


def _indicators(codes: Array) -> Array:
    counts = np.bincount(codes[codes == codes].astype(np.intp))
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return np.minimum(ranks, min(int(np.count_nonzero(counts > 1)), MOST_INDICATORS))


def _indicator_count(lookup: Array) -> int:
    """Two categories need one indicator. More keep one each, so that none is special."""
    return 1 if lookup.max() == 1 else int(lookup.max()) + 1
