"""Logarithms and roots of counts whose means do not depend on a row's total.

A deep row shows more of its rare categories than a shallow one, so every ordinary transformation
of counts drifts with depth. The chance that a category appears among ``j`` of a row's observations
does not: its mean is ``1 - (1 - p)^j`` at every total from ``j`` up. Summed over ``j = m, m/3,
m/9, ...`` these chances grow as ``log(1 + m p)``, and weighted by ``j^-1/2``, as ``sqrt(p)``. So
rows are rarefied to depth ``m`` in expectation, with nothing drawn and nothing thrown away.
"""

import numpy as np

from raostat.geometry.gram import CACHED_CELLS
from raostat.runtime.arrays import TINY, Array, row_blocks
from raostat.runtime.parallel import map_threads

DEPTH_RATIO = 3  # between depths: the sums then ripple by under 1% of a step
CELLS_PER_ENTRY = 8  # small counts are looked up, in a table this much shorter than their rows


def rarefied(counts: Array, totals: Array, depth: float) -> tuple[Array, Array]:
    """The logarithms and the roots of rows of counts, each of shape (rows, k).

    ``totals`` may include categories that ``counts`` leaves out. Counts that are not whole must be
    0 or at least 1. A row with under ``depth`` observations is taken whole.
    """
    depths = np.rint(
        depth / float(DEPTH_RATIO) ** np.arange(int(np.log(depth) / np.log(DEPTH_RATIO) + 1e-9) + 1)
    )
    weights = np.array([np.ones(len(depths)), depths**-0.5])
    weights[1, -1] /= 1 - DEPTH_RATIO**-0.5  # it stands for all smaller depths too
    found = np.empty((2, *counts.shape))

    def fill(part: slice) -> None:
        own, sizes, out = counts[part], totals[part], found[:, part]
        distinct, kinds = np.unique(sizes, return_inverse=True)
        room = own.size // len(distinct) // CELLS_PER_ENTRY
        most = min(int(own.max()), room) * (own.dtype.kind == "i")
        tables = weights @ _seen(np.arange(most + 1.0), distinct[:, None], depths)
        entries = np.minimum(own, most).astype(np.intp, copy=False)
        entries += (most + 1) * kinds[:, None]
        rest = np.flatnonzero(own > most)
        others = weights @ _seen(own.ravel()[rest], sizes[rest // own.shape[1]], depths)
        for view, table, values in zip(out, tables, others, strict=True):
            table.take(entries, out=view, mode="clip")
            view.ravel()[rest] = values

    map_threads(fill, row_blocks(len(counts), counts.shape[1], CACHED_CELLS))
    return found[0], found[1]


def _seen(counts: Array, totals: Array, depths: Array) -> Array:
    """``1 - C(total - count, j) / C(total, j)`` at each depth j: shape (depths, cells).

    The ratio is a product of min(count, j) factors, for each of which the middle one stands in.
    """
    counts, totals = (np.ravel(own).astype(float) for own in np.broadcast_arrays(counts, totals))
    fewer, more = np.minimum(counts, depths[:, None]), np.maximum(counts, depths[:, None])
    more /= np.maximum(totals + 0.5 - 0.5 * fewer, 0.5)
    factor = np.maximum(1 - more, TINY, out=more)
    # Past this the ratio is 0 to the last digit, and exp is slow where it underflows.
    return 1 - np.exp(np.maximum(np.log(factor, out=factor) * fewer, -40))
