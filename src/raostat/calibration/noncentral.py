"""The noncentral chi-squared distribution in closed form, for whole screens at once.

SciPy's inverse in the noncentrality takes some hundred times longer, and more as that grows.
"""

import numpy as np

from raostat.runtime.arrays import Array


def normal_score(value: Array, freedom: Array, noncentrality: Array) -> Array:
    """The normal quantile of the distribution function at ``value`` (Sankaran 1963)."""
    mean, spread = freedom + noncentrality, freedom + 2 * noncentrality
    power = 1 - 2 / 3 * mean * (freedom + 3 * noncentrality) / spread**2
    ratio = spread / mean**2
    skew = (power - 1) * (1 - 3 * power) * ratio
    centre = 1 + power * ratio * (power - 1 - (2 - power) * skew / 2)
    scale = power * np.sqrt(2 * ratio) * (1 + skew / 2)
    return ((np.maximum(value, 0) / mean) ** power - centre) / scale


def root_noncentrality(value: Array, freedom: Array, score: Array | float) -> Array:
    """The root of the noncentrality at which ``value`` has this `normal_score`, or else 0."""
    low = np.zeros(np.shape(value))
    step = np.sqrt(np.maximum(value, 0) + freedom) + 2 * np.abs(score)
    for _ in range(24):
        step = step / 2
        low += step * (normal_score(value, freedom, (low + step) ** 2) > score)
    return low
