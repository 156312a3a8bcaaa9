"""The compiled loops of the statistics, apart so that only their users import numba."""

import math

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.jit import kernel


@kernel()
def sum_from_table(counts: Array, lows: Array, sizes: Array, table: Array, sums: Array) -> None:
    """Each row's sum of tabulated terms; NaN if a count is outside its category's window."""
    for row in range(len(counts)):
        total, start = 0.0, 0
        for column in range(len(lows)):
            slot = counts[row, column] - lows[column]
            inside = np.uint64(slot) < np.uint64(sizes[column])
            total += table[np.uint64(start + slot)] if inside else np.nan
            start += sizes[column]
        sums[row] = total


@kernel(fastmath=True)
def log_mean_exp(logs: Array, weights: Array, means: Array) -> None:
    """``log(exp(logs) @ weights)`` for finite logs, to 1e-9.

    NumPy's exponential is five times slower than this series unless the processor has AVX-512.
    Reordering the sum moves it by far less than the tolerance for ties.
    """
    for row in range(len(logs)):
        top = logs[row, 0]
        for column in range(len(weights)):
            top = max(top, logs[row, column])
        total = 0.0
        for column in range(len(weights)):
            x = max(logs[row, column] - top, -40.0) / 64
            x = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720)))))
            for _ in range(6):
                x *= x
            total += weights[column] * x
        means[row] = top + math.log(total)


def log_gamma(values: Array) -> Array:
    """As ``scipy.special.gammaln``, whose import takes longer than a small test."""
    flat = np.array(values, dtype=float, order="C").ravel()
    _log_gamma(flat)
    return flat.reshape(np.shape(values))


@kernel()
def _log_gamma(values: Array) -> None:
    for index in range(len(values)):
        values[index] = math.lgamma(values[index])
