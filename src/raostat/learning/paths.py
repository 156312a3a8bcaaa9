"""Step 3: all shortest paths, with many sources relaxed at once across vector lanes.

Sources that lie together reach the other vertices in nearly the same order. Swept in that order,
Bellman-Ford settles in a few passes, and each relaxation is a few vector instructions.
"""

from typing import Any

import numpy as np

from raostat.core.arrays import Array
from raostat.core.jit import kernel
from raostat.core.parallel import map_threads
from raostat.learning.neighbors import products, squared_norms

LANES = 64


def compact_order(points: Any) -> Array:
    """An order of the rows in which each run of `LANES` lies together."""
    size = points.shape[0]
    if size <= 2 * LANES:
        return np.arange(size)
    features = products(points, points[:: size // 12])

    def split(rows: Array) -> list[Array]:
        if len(rows) <= LANES:
            return [rows]
        own = features[rows]
        rows = rows[np.argsort(own[:, own.var(axis=0).argmax()], kind="stable")]
        half = LANES * -(-len(rows) // (2 * LANES))
        return split(rows[:half]) + split(rows[half:])

    return np.concatenate(split(np.arange(size)))


def shortest_paths(graph: Any, points: Any) -> Array:
    """Path lengths in float32, shape (m, m). Quickest for rows in `compact_order`."""
    size, norms = points.shape[0], squared_norms(points)
    edges = graph.indptr.astype(np.uint32), graph.indices.astype(np.uint32)
    lengths = graph.data.astype(np.float32)
    paths = np.empty((size, size), np.float32)
    firsts = np.arange(0, size, LANES)
    remoteness = norms - 2 * products(points[(firsts + LANES // 2).clip(max=size - 1)], points)

    def block(first: int) -> None:
        sources = np.arange(first, min(first + LANES, size))
        best = np.full((size, LANES), np.inf, np.float32)
        best[sources, sources - first] = 0
        order = np.argsort(remoteness[first // LANES]).astype(np.uint32)
        _relax(*edges, lengths, order, best, np.ones(size, np.uint8), np.empty(LANES, np.float32))
        paths[:, first : first + LANES] = best[:, : len(sources)]

    if size <= 4 * LANES:  # less work than starting threads
        for first in firsts.tolist():
            block(first)
    else:
        map_threads(block, firsts.tolist())
    return paths


@kernel(fastmath={"nnan", "nsz"})
def _relax(
    starts: Array, ends: Array, lengths: Array, order: Array, best: Array, stale: Array, own: Array
) -> None:
    sweep, busy = 0, True
    while busy:
        busy = False
        for turn in range(len(order)):
            vertex = order[len(order) - 1 - turn if sweep % 3 == 1 else turn]
            if not stale[vertex]:
                continue
            for lane in range(len(own)):
                own[lane] = best[vertex, lane]
            for edge in range(starts[vertex], starts[vertex + 1]):
                other, length = ends[edge], lengths[edge]
                for lane in range(len(own)):
                    through = best[other, lane] + length
                    own[lane] = through if through < own[lane] else own[lane]
            improved = False
            for lane in range(len(own)):
                improved |= own[lane] < best[vertex, lane]
                best[vertex, lane] = own[lane]
            if improved:
                busy = True
                for edge in range(starts[vertex], starts[vertex + 1]):
                    stale[ends[edge]] = 1
            stale[vertex] = 0
        sweep += 1
