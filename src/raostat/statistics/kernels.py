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


@kernel()
def log_mean_exp(logs: Array, weights: Array, means: Array) -> None:
    """``log(weights @ exp(logs))`` for finite logs, to 1e-9.

    NumPy's exponential is five times slower than this series unless the processor has AVX-512.
    Vector lanes run across the samples, so each one's sum is taken in the same order.
    """
    tops, totals = np.empty(len(means)), np.zeros(len(means))
    for sample in range(len(means)):
        tops[sample] = logs[0, sample]
    for row in range(len(weights)):
        for sample in range(len(means)):
            tops[sample] = max(tops[sample], logs[row, sample])
    for row in range(len(weights)):
        weight = weights[row]
        for sample in range(len(means)):
            x = max(logs[row, sample] - tops[sample], -40.0) * (1 / 64)
            y = x * x
            x = (1 + x) + y * ((1 / 2 + x * (1 / 6)) + y * (1 / 24 + x * (1 / 120) + y * (1 / 720)))
            for _ in range(6):
                x *= x
            totals[sample] += weight * x
    for sample in range(len(means)):
        means[sample] = tops[sample] + math.log(totals[sample])


@kernel()
def replace_by_log_gamma(values: Array) -> None:
    """In place."""
    for at in range(len(values)):
        values[at] = math.lgamma(values[at])
