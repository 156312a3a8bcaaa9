"""The departures that are plausible for measurements, with no reference.

A density that departs from another mostly does so smoothly: in location, then spread, then skew.
So the alternatives are smooth tilts, as Neyman's smooth test would have it, with less weight on
the higher polynomials.
"""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from raostat.runtime.arrays import Array
from raostat.spaces.base import Alternatives

# By the number of variables: the highest polynomial, and the tilts of each of two kinds.
DEGREE = {1: 4, 2: 3, 3: 2}
TILTS = {1: 24, 2: 48, 3: 64}
STRENGTH = 8  # size * squared distance of a tilt
ROUGH_SHARE = 0.05  # left for spikes and gaps


def smooth_tilts(cells: Any, centre: Array, size: float) -> Alternatives:
    """Tilts of ``centre`` that a sample of ``size`` can just show."""
    steps = _directions(cells, centre.tobytes()) * np.sqrt(min(STRENGTH / size, 2)) / 2
    # Exponential near the centre, but polynomial far out, so that no tail cell takes everything.
    return Alternatives(2 * np.arcsinh(steps), np.full(len(steps), (1 - ROUGH_SHARE) / len(steps)))


@lru_cache(maxsize=16)
def _directions(cells: Any, masses_bytes: bytes) -> Array:
    """Functions of unit variance: of the ranks for the middle, of normal scores for the tails."""
    masses, found = np.frombuffer(masses_bytes), []
    for tails, degree in ((1, DEGREE[cells.variables]), (5, 2)):
        contrasts, degrees = cells.contrasts(masses, degree, tails)
        found.append(_even_directions(tuple(degrees), TILTS[cells.variables] // 2) @ contrasts)
    return np.vstack([*found, *(-half for half in found)])


def prior_variances(degrees: Array) -> Array:
    """Shared out among the polynomials of each degree, and falling with it."""
    return 1 / degrees**2 / np.sqrt(np.bincount(degrees)[degrees])


@cache
def _even_directions(degrees: tuple[int, ...], count: int) -> Array:
    """Unit vectors that, with their opposites, stand for many drawn from the prior."""
    drawn = np.random.default_rng(0).standard_normal((40 * count, len(degrees)))
    drawn = _unit(drawn * np.sqrt(prior_variances(np.array(degrees, int))))
    centres = drawn[:count]
    for _ in range(5):  # Lloyd's algorithm
        cosines = drawn @ centres.T
        nearest = np.abs(cosines).argmax(axis=1)[:, None] == np.arange(count)
        centres = _unit((cosines * nearest).T @ drawn + 1e-9 * centres)
    return centres


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
