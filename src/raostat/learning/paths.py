"""Step 3: all shortest paths, with many sources relaxed at once across vector lanes.

Sources that lie together reach the other vertices in nearly the same order. Swept in that order,
Bellman-Ford settles in a few passes, and each relaxation is a few vector instructions.
"""

from typing import Any

import numpy as np

from raostat.learning.neighbors import products, squared_norms
from raostat.runtime.arrays import Array
from raostat.runtime.jit import kernel
from raostat.runtime.parallel import map_threads

LANES = 128
FAR = 2**30


def compact_order(points: Any) -> Array:
    """An order of the rows in which each run of `LANES` lies together."""
    size = points.shape[0]
    if size <= LANES:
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
    # Whole numbers relax twice as fast as floats. A path leaves each vertex at most once.
    unit = (np.maximum.reduceat(graph.data, graph.indptr[:-1]).sum() or 1) / (FAR - size)
    edges = graph.indptr.astype(np.int64), graph.indices.astype(np.uint32)
    lengths = np.rint(graph.data / unit).astype(np.int32)
    paths = np.empty((size, size), np.float32)
    firsts = np.arange(0, size, LANES)
    remoteness = norms - 2 * products(points[(firsts + LANES // 2).clip(max=size - 1)], points)

    def block(first: int) -> None:
        sources = np.arange(first, min(first + LANES, size))
        best, own = np.full((size, LANES), FAR, np.int32), np.full(LANES, FAR, np.int32)
        best[sources, sources - first] = 0
        order = np.argsort(remoteness[first // LANES]).astype(np.uint32)
        _relax(*edges, lengths, order, best, np.ones(size, np.uint8), own)
        out = paths[:, first : first + LANES]
        np.multiply(best[:, : len(sources)], unit, out=out, dtype=np.float32)

    map_threads(block, firsts.tolist())
    return paths


@kernel()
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
            last = starts[vertex + 1] - 1
            for one in range(starts[vertex], last + 1, 4):  # four edges to each pass over the lanes
                two, three, four = min(one + 1, last), min(one + 2, last), min(one + 3, last)
                a, b, c, d = ends[one], ends[two], ends[three], ends[four]
                to_a, to_b, to_c, to_d = lengths[one], lengths[two], lengths[three], lengths[four]
                for lane in range(len(own)):
                    first = min(np.int32(best[a, lane] + to_a), np.int32(best[b, lane] + to_b))
                    second = min(np.int32(best[c, lane] + to_c), np.int32(best[d, lane] + to_d))
                    own[lane] = min(own[lane], min(first, second))
            improved = np.int32(0)
            for lane in range(len(own)):
                improved = np.int32(improved | np.int32(own[lane] < best[vertex, lane]))
                best[vertex, lane], own[lane] = min(own[lane], best[vertex, lane]), FAR
            if improved:
                busy = True
                for edge in range(starts[vertex], last + 1):
                    stale[ends[edge]] = 1
            stale[vertex] = 0
        sweep += 1
