"""Matrices of distances between all pairs."""

from collections.abc import Callable

import numpy as np

from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_PAIRS
from raostat.runtime.parallel import map_threads


def pairwise(rows: int, columns: int, block: Callable[[slice, Array], object]) -> Array:
    """A matrix that ``block(rows, out)`` fills, on all cores."""
    if rows * columns > MAX_PAIRS:
        raise InputError(f"There are {rows * columns:,} pairs; the limit is {MAX_PAIRS:,}.")
    matrix = np.empty((rows, columns))
    map_threads(lambda part: block(part, matrix[part]), row_blocks(rows, columns))
    return matrix


def euclidean(first: Array, second: Array) -> Array:
    """From differences, so that the matrix is exactly symmetric and copies are at distance 0."""
    from scipy.spatial.distance import cdist

    return pairwise(len(first), len(second), lambda rows, out: cdist(first[rows], second, out=out))
