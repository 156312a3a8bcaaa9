"""Nearest rows: BLAS forms the products a block at a time, and a loop picks from them."""

from typing import Any

import numpy as np

from raostat.runtime.arrays import Array, dense, row_blocks
from raostat.runtime.jit import kernel
from raostat.runtime.parallel import map_threads

# Squared distances closer than this are tied, and the earlier row wins. Otherwise rounding, which
# varies with a sample's place in its batch, would choose.
TIED_GAP = 1e-14
RUN = 32  # points that are ruled out at once, across vector lanes


def squared_norms(points: Any) -> Array:
    """Of the rows of an array or a sparse array."""
    return np.asarray((points * points).sum(axis=1))


def products(queries: Any, points: Any) -> Array:
    """Inner products of rows, shape (queries, points)."""
    return np.ascontiguousarray(dense(queries @ points.T))


def nearest(queries: Any, points: Any, count: int) -> tuple[Array, Array]:
    """Each query's nearest points, and its squared distances less its own squared norm.

    Both have shape (queries, count), nearest first.
    """
    norms = squared_norms(points)
    found = np.zeros((queries.shape[0], count), np.int64)
    gaps = np.full(found.shape, np.inf)

    def block(rows: slice) -> None:
        _select(products(queries[rows], points), norms, found[rows], gaps[rows])

    map_threads(block, row_blocks(len(found), len(norms), max(2**19, 64 * len(norms))))
    return found, gaps


@kernel()
def _select(inner: Array, norms: Array, found: Array, gaps: Array) -> None:
    """Insertion into each query's sorted list, given its inner products with the points."""
    last = found.shape[1] - 1
    for row in range(len(inner)):
        # The last query's neighbors bound this one's, which spares most of the insertions.
        worst = -np.inf if row else np.inf
        for point in found[max(row - 1, 0)]:
            worst = max(worst, norms[point] - 2 * inner[row, point] + 100 * TIED_GAP)
        for start in range(0, len(norms), RUN):
            own, sizes, near = inner[row, start : start + RUN], norms[start : start + RUN], 0
            for at in range(len(own)):
                near += sizes[at] - 2 * own[at] < worst
            for at in range(len(own) if near else 0):
                gap = sizes[at] - 2 * own[at]
                if gap < worst:
                    slot = last
                    while slot > 0 and gap < gaps[row, slot - 1] - TIED_GAP:
                        gaps[row, slot] = gaps[row, slot - 1]
                        found[row, slot] = found[row, slot - 1]
                        slot -= 1
                    gaps[row, slot], found[row, slot] = gap, start + at
                    worst = min(worst, gaps[row, last] - TIED_GAP)
