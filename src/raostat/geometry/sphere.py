"""Distances between probability vectors, whose square roots lie on a sphere."""

import numpy as np

from raostat.runtime.arrays import Array, normalised


def hellinger(p: Array, q: Array) -> Array:
    """``2 ||sqrt(p) - sqrt(q)||`` along the last axis (Trosset & Priebe, equation 1)."""
    gap = np.sqrt(p) - np.sqrt(q)
    return 2 * np.sqrt(np.einsum("...k,...k->...", gap, gap))


def arc_length(hellinger_distance: Array) -> Array:
    """The unrestricted information distance that spans a Hellinger distance."""
    # Equal to 2 arccos<√p, √q>, but arccos magnifies rounding
    # near 1, enough to split outcomes that are exactly tied.
    return 4 * np.arcsin(hellinger_distance / 4)


def great_circle(start: Array, end: Array, times: Array) -> Array:
    """The unrestricted geodesic between two probability vectors, shape (times, k)."""
    angle = arc_length(hellinger(start, end)) / 2
    shares = np.stack([1 - times, times], axis=1)
    weights = shares * np.sinc(shares * angle / np.pi)
    return normalised((weights @ np.sqrt(np.vstack([start, end]))) ** 2)
