"""Array aliases, and the helpers that every layer needs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Cells of one working block: 2 MiB of float64, so that memory does not grow with the job.
BLOCK_CELLS = 2**18
# Stands in for 0 under a logarithm or as a divisor. It is below any probability that matters,
# yet its reciprocal can be multiplied by 1e8 before float64 overflows.
TINY = 1e-300


def normalised(weights: Array) -> Array:
    """Weights scaled to sum to 1 along the last axis."""
    # einsum adds short rows several times faster than sum does.
    return weights / np.einsum("...k->...", weights)[..., None]


def completed(shares: Array) -> Array:
    """Shares along the last axis, with the one that brings them to 1."""
    return np.concatenate([shares, 1 - shares.sum(axis=-1, keepdims=True)], axis=-1)


def safe_log(values: Array) -> Array:
    """A logarithm that stays finite at 0, so that ``0 * safe_log(0)`` is 0."""
    return np.log(np.maximum(values, TINY))


def row_blocks(rows: int, width: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Slices that cut ``rows`` rows of ``width`` cells into blocks of about ``cells``."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def dense(values: Any) -> Array:
    """A block of an array or of a SciPy sparse array, as an array."""
    return values if isinstance(values, np.ndarray) else values.toarray()


def group_equal(*keys: Array) -> list[Array]:
    """Indices grouped by equal values of all the keys."""
    if len(keys[0]) == 1:
        return [np.zeros(1, np.intp)]
    order = np.lexsort(keys)
    return np.split(order, np.flatnonzero(np.diff(np.array(keys)[:, order]).any(axis=0)) + 1)
