"""Bray-Curtis dissimilarities, from the overlap of each pair of rows."""

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.jit import kernel
from raostat.runtime.parallel import map_threads

TILE = 96  # rows that each other row meets at once, few enough to stay in the cache


def bray_curtis(shares: Array) -> Array:
    """``1 - sum min(p, q)`` between all rows that sum to 1, shape (rows, rows)."""
    count, cells = len(shares), np.flatnonzero(shares > 0)
    starts = np.searchsorted(cells, shares.shape[1] * np.arange(count + 1))
    columns, values = cells % shares.shape[1], shares.ravel()[cells]
    matrix = np.empty((count, count))

    def fill(start: int) -> None:
        stop = min(start + TILE, count)
        tile = np.ascontiguousarray(shares[start:stop].T)
        found = _dissimilarities(starts[start:], columns, values, tile)
        square = np.tril(found[: stop - start], -1)
        found[: stop - start] = square + square.T
        matrix[start:, start:stop], matrix[start:stop, start:] = found, found.T

    map_threads(fill, range(0, count, TILE))
    return matrix


@kernel()
def _dissimilarities(starts: Array, columns: Array, values: Array, tile: Array) -> Array:
    """A row's zeros overlap with nothing, so only its other cells are visited."""
    sums = np.zeros((len(starts) - 1, tile.shape[1]))
    for row in range(len(sums)):
        own, cell, stop = sums[row], starts[row], starts[row + 1]
        while cell + 4 <= stop:  # four at a time, to load and store the sums less often
            a, b, c, d = values[cell], values[cell + 1], values[cell + 2], values[cell + 3]
            p, q = tile[columns[cell]], tile[columns[cell + 1]]
            r, s = tile[columns[cell + 2]], tile[columns[cell + 3]]
            for at in range(len(own)):
                own[at] += (min(a, p[at]) + min(b, q[at])) + (min(c, r[at]) + min(d, s[at]))
            cell += 4
        for last in range(cell, stop):
            a, p = values[last], tile[columns[last]]
            for at in range(len(own)):
                own[at] += min(a, p[at])
        for at in range(len(own)):
            own[at] = max(1 - own[at], 0.0)
    return sums
