"""Subsampling rows of counts."""

import numpy as np

from raostat.runtime.arrays import Array


def thinned(counts: Array, total: Array | int, rng: np.random.Generator) -> Array:
    """``total`` of each row's observations, taken without replacement. Shape (rows, k)."""
    taken = np.zeros_like(counts)
    unseen, wanted = counts.sum(axis=1), np.full(len(counts), total)
    if unseen.max() >= 10**9:  # NumPy's limit
        return _by_rounds(counts, total, rng)
    for column in np.flatnonzero(counts.any(axis=0)):
        unseen -= counts[:, column]
        taken[:, column] = rng.hypergeometric(counts[:, column], unseen, wanted)
        wanted -= taken[:, column]
    return taken


def _by_rounds(counts: Array, total: Array | int, rng: np.random.Generator) -> Array:
    # Keeping observations independently, then mending the gap in the same way, treats them all
    # alike, so the subset is uniform.
    taken = np.zeros_like(counts)
    while len(rows := np.flatnonzero(gaps := total - taken.sum(axis=1))):
        gap = gaps[rows, None]
        movable = np.where(gap > 0, counts[rows] - taken[rows], taken[rows])
        moved = rng.binomial(movable, np.abs(gap) / movable.sum(axis=1, keepdims=True))
        taken[rows] += np.sign(gap) * moved
    return taken
