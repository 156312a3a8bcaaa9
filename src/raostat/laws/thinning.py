"""Subsampling rows of counts."""

from typing import Any

import numpy as np

from raostat.runtime.arrays import Array

NUMPY_LIMIT = 10**9  # of its hypergeometric sampler


def thinned(counts: Any, total: Array | int, rng: np.random.Generator) -> Any:
    """``total`` of each row's observations without replacement, or all of a row that has fewer.

    ``counts`` is an array or a CSR array of shape (rows, k), and so is the result.
    """
    taken = counts.copy()
    if isinstance(counts, np.ndarray):
        bounds = np.append(0, np.count_nonzero(counts, axis=1).cumsum())
        taken[counts > 0] = _by_halves(counts[counts > 0], bounds, total, rng)
    else:
        taken.data = _by_halves(counts.data, counts.indptr, total, rng)
        taken.eliminate_zeros()
    return taken


def _by_halves(cells: Array, bounds: Array, total: Array | int, rng: np.random.Generator) -> Array:
    """Each run of cells shares its draws between its two halves, until runs are single cells."""
    sums, taken = np.append(0, cells.cumsum()), cells.copy()
    larger = np.diff(sums[bounds]) > total
    starts, stops = bounds[:-1][larger].astype(np.intp), bounds[1:][larger].astype(np.intp)
    wanted = np.broadcast_to(total, larger.shape)[larger]
    while len(starts):
        done = stops - starts == 1
        taken[starts[done]] = wanted[done]
        starts, stops, wanted = starts[~done], stops[~done], wanted[~done]
        middles = (starts + stops) // 2
        left = _hypergeometric(
            sums[middles] - sums[starts], sums[stops] - sums[middles], wanted, rng
        )
        starts, stops = np.append(starts, middles), np.append(middles, stops)
        wanted = np.append(left, wanted - left)
    return taken


def _hypergeometric(good: Array, bad: Array, wanted: Array, rng: np.random.Generator) -> Array:
    if (good + bad).max(initial=0) < NUMPY_LIMIT:
        return rng.hypergeometric(good, bad, wanted)
    # Keeping observations independently, then mending the gap in the same way, treats them all
    # alike, so the subset is uniform.
    counts = np.column_stack([good, bad])
    taken = np.zeros_like(counts)
    while len(rows := np.flatnonzero(gaps := wanted - taken.sum(axis=1))):
        gap = gaps[rows, None]
        movable = np.where(gap > 0, counts[rows] - taken[rows], taken[rows])
        moved = rng.binomial(movable, np.abs(gap) / movable.sum(axis=1, keepdims=True))
        taken[rows] += np.sign(gap) * moved
    return taken[:, 0]
