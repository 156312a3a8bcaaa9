"""The departures that are plausible for measurements, with no reference.

A density that departs from another mostly does so smoothly: in location, then spread, then skew.
So the alternatives are smooth tilts, as Neyman's smooth test would have it, with less weight on
the higher polynomials. A few values far out move no polynomial of the ranks, so each extreme tail
is a direction too.
"""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from raostat.runtime.arrays import Array
from raostat.spaces.base import Alternatives
from raostat.spaces.cells.edges import MOST_TAIL

# By the number of variables: the highest polynomial, and the tilts of each of two kinds.
TILT_DEGREE = {1: 4, 2: 3, 3: 2}
TILTS = {1: 24, 2: 48, 3: 64}
STRENGTH = 8  # size * squared distance of a tilt
ROUGH_SHARE = 0.05  # left for spikes and gaps
TAIL_SHARE = 0.06  # costs under 0.005 of power against smooth departures
# For a tail that is a detached group. Beside a manifold it gets a small part of even this.
DETACHED_SHARE = 0.5
LEAST_GROUP = 1.2  # five values of two equal samples, the fewest whose split can be telling
# Observations expected in a tail: for one impossible value, and one, a few and a dozen outliers.
DEPTHS = (1e-9, 0.001, 0.3, 2.5)


def plausible_tilts(cells: Any, centre: Array, size: float) -> Alternatives:
    """Tilts of ``centre`` that a sample of ``size`` can just show."""
    steps = _directions(cells, centre.tobytes()) * np.sqrt(min(STRENGTH / size, 2)) / 2
    tails, detached = extreme_tails(cells, centre, size)
    expected = size * tails @ centre
    # Four more observations, and four standard deviations. A group is wholly in one sample.
    heights = np.log1p(4 * (1 + np.sqrt(expected)) / (expected + DEPTHS[0]))
    lifts = np.maximum(heights, 3 * detached)[:, None] * tails
    shares = TAIL_SHARE / max(len(tails), 1) + DETACHED_SHARE * detached / max(detached.sum(), 1)
    smooth = np.full(len(steps), (1 - ROUGH_SHARE - shares.sum()) / len(steps))
    # Exponential near the centre, but polynomial far out, so that no tail cell takes everything.
    tilts = np.vstack([2 * np.arcsinh(steps), lifts, -lifts])
    return Alternatives(tilts, np.concatenate([smooth, shares / 2, shares / 2]))


def extreme_tails(cells: Any, centre: Array, size: float) -> tuple[Array, Array]:
    """Nested tails of each variable, shape (count, width) in 0 and 1, and which are detached.

    A detached tail is an end cell that holds enough to show in a sample of ``size``, and either
    far more than the cell next to it, or a few values beyond all those of a reference.
    """
    tails, detached = [], []
    for axis, margin in enumerate(cells.margins(centre)):
        places = cells.places(axis)
        for masses, depths in ((margin, places), (margin[::-1], len(margin) - 1 - places)):
            totals = masses.cumsum()
            ends = np.flatnonzero((masses > 0) & (totals <= MOST_TAIL * (1 + 1e-6)))
            misses = np.abs(np.log(size * totals[ends, None] / DEPTHS))
            for end in np.unique(ends[misses.argmin(axis=0)]) if len(ends) else ():
                tails.append((depths <= end) & (places >= 0))
                beyond = cells.tails is not None and masses[0] < MOST_TAIL / 5
                apart = beyond or masses[0] > 2 * masses[1]
                detached.append(end == 0 and apart and size * masses[0] > LEAST_GROUP)
    return np.array(tails, float).reshape(-1, cells.width), np.array(detached, bool)


@lru_cache(maxsize=16)
def _directions(cells: Any, masses_bytes: bytes) -> Array:
    """Functions of unit variance: of the ranks for the middle, of normal scores for the tails."""
    masses, found = np.frombuffer(masses_bytes), []
    for tails, degree in ((1, TILT_DEGREE[cells.variables]), (5, 2)):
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
