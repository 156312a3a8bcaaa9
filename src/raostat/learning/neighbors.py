"""Nearest rows: BLAS forms the products a block at a time, and a loop picks from them."""

from typing import Any

import numpy as np

from raostat.runtime.arrays import Array, dense, row_blocks
from raostat.runtime.jit import kernel
from raostat.runtime.parallel import map_threads

# Squared distances closer than this are tied, and the earlier row wins. Otherwise rounding, which
# varies with a sample's place in its batch, would choose.
TIE = 1e-14
NARROW = 12  # with so few columns, storing the products costs more than forming them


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

    narrow = points.shape[1] <= NARROW
    across = np.ascontiguousarray(-2 * dense(points).T) if narrow else np.empty((0, 0))

    def block(rows: slice) -> None:
        own = (
            np.ascontiguousarray(dense(queries[rows]))
            if narrow
            else products(queries[rows], points)
        )
        _select(own, across, norms, np.empty(len(norms)), found[rows], gaps[rows])

    cells = 2**22 if narrow and len(found) > len(norms) else max(2**18, 64 * len(norms))
    map_threads(block, row_blocks(len(found), len(norms), cells))
    return found, gaps


@kernel(fastmath={"contract"})
def _select(
    rows: Array, across: Array, norms: Array, own: Array, found: Array, gaps: Array
) -> None:
    """``rows`` are queries to multiply by ``across``; or, if that is empty, their products."""
    last, width = found.shape[1] - 1, len(across)
    for row in range(len(rows)):
        if not width:
            for point in range(len(own)):
                own[point] = norms[point] - 2 * rows[row, point]
        else:
            for point in range(len(own)):
                own[point] = norms[point]
        for a in range(0, width, 4):
            b, c, d = min(a + 1, width - 1), min(a + 2, width - 1), min(a + 3, width - 1)
            w, x, y, z = (
                rows[row, a],
                rows[row, b] * (b > a),
                rows[row, c] * (c > b),
                rows[row, d] * (d > c),
            )
            for point in range(len(own)):
                part = w * across[a, point] + x * across[b, point] + y * across[c, point]
                own[point] = own[point] + part + z * across[d, point]
        # The last query's neighbors bound this one's, which spares most of the insertions.
        worst = -np.inf if row else np.inf
        for slot in range(last + 1):
            worst = max(worst, own[found[max(row - 1, 0), slot]] + 100 * TIE)
        for point in range(len(own)):
            gap = own[point]
            if gap < worst:
                slot = last
                while slot > 0 and gap < gaps[row, slot - 1] - TIE:
                    gaps[row, slot], found[row, slot] = gaps[row, slot - 1], found[row, slot - 1]
                    slot -= 1
                gaps[row, slot], found[row, slot] = gap, point
                worst = min(worst, gaps[row, last] - TIE)
