"""Distances between probability vectors, whose square roots lie on a sphere."""

import numpy as np

from raostat.core.arrays import Array


def hellinger(p: Array, q: Array) -> Array:
    """``2 ||sqrt(p) - sqrt(q)||`` along the last axis (Trosset & Priebe, equation 1)."""
    gap = np.sqrt(p) - np.sqrt(q)
    return 2 * np.sqrt(np.einsum("...k,...k->...", gap, gap))


def arc_length(hellinger_distance: Array) -> Array:
    """The unrestricted information distance that spans a Hellinger distance."""
    # Equal to 2 arccos<√p, √q>, but arccos magnifies rounding
    # near 1, enough to split outcomes that are exactly tied.
    return 4 * np.arcsin(hellinger_distance / 4)
