"""One category's share of the classical statistics, given its count and its expected count.

Each is convex, least near the expected count, and free of cancellation at large totals.
"""

import numpy as np

from raostat.runtime.arrays import Array


def power_divergence(counts: Array, expected: Array, power: float) -> Array:
    """Cressie and Read's family: Pearson at power 1, the likelihood ratio at 0."""
    gap = counts - expected
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if power == 1:
            terms = gap * gap / expected
        elif power == -0.5:
            terms = 4 * (np.sqrt(counts) - np.sqrt(expected)) ** 2
        elif power == -1:
            terms = power_divergence(expected, counts, 0)
        else:
            log_ratio = np.log1p(gap / expected)
            growth = np.expm1(power * log_ratio) / power if power else log_ratio
            at_zero = 0 if power > -1 else -np.inf
            terms = 2 / (power + 1) * (np.where(counts > 0, counts * growth, at_zero) - gap)
    return terms if expected.all() else np.where(expected > 0, terms, np.where(counts, np.inf, 0))


def improbability(counts: Array, expected: Array) -> Array:
    """Sums to ``-2 log(P(counts) / P(expected))``, which orders outcomes by their probability."""
    return power_divergence(counts, expected, 0) + 2 * (_stirling(counts) - _stirling(expected))


def _stirling(counts: Array) -> Array:
    """``log x! - (x log x - x)``, by its series where the difference would cancel."""
    from scipy.special import gammaln, xlogy

    large = np.maximum(counts, 100)
    series = np.log(2 * np.pi * large) / 2 + 1 / (12 * large) - 1 / (360 * large**3)
    direct = gammaln(counts + 1) - xlogy(counts, counts) + counts
    return np.where(counts < 100, direct, series)
