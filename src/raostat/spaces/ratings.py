"""Counts over categories that are in order, such as ratings and grades."""

from dataclasses import dataclass

import numpy as np

from raostat.data.labels import Tallied
from raostat.data.tables import Table
from raostat.runtime.arrays import Array
from raostat.spaces.base import Alternatives
from raostat.spaces.categories import Categories

SHIFT_STRENGTH = 8  # size * squared distance of a tilt
# The weights of a shift and of polarisation, each in the ranks and in the levels' numbers. More
# on polarisation would cost over 0.02 of Mann-Whitney's power against shifts.
TILT_WEIGHTS = np.array([0.7, 0.03, 0.2, 0.045])


@dataclass(frozen=True)
class Ratings(Categories):
    """The categories run from lowest to highest."""

    axes = 1

    def scores(self, centre: Array) -> Array:
        return (_polynomials(centre) * np.sqrt(TILT_WEIGHTS)[:, None]).T

    def alternatives(self, centre: Array, size: float) -> Alternatives:
        # Exponential near the centre, but polynomial far out, so that no rare level takes all.
        tilts = 2 * np.arcsinh(_polynomials(centre) * np.sqrt(min(SHIFT_STRENGTH / size, 2)) / 2)
        return Alternatives(np.vstack([tilts, -tilts]), np.tile(TILT_WEIGHTS / 2, 2))

    def _check_order(self, *tables: Table) -> None:
        # Nobody lists a null in the order in which counting happened to leave the levels.
        super()._check_order(*(own for own in tables if not isinstance(own.columns, Tallied)))


def standardised(values: Array, masses: Array) -> Array:
    """Of mean 0 and variance 1 under ``masses``; or all 0, if they do not vary."""
    values = values - masses @ values
    variance = masses @ values**2
    return values / np.sqrt(variance) if variance > 1e-20 else 0 * values


def midranks(masses: Array) -> Array:
    """Wilcoxon's scores, standardised."""
    return standardised(masses.cumsum() - masses / 2, masses)


def _polynomials(masses: Array) -> Array:
    """Shape (4, k): in the order of `TILT_WEIGHTS`."""
    found = []
    for line in (midranks(masses), standardised(np.arange(len(masses)), masses)):
        found += [line, standardised(line**2 - (masses @ line**3) * line, masses)]
    return np.array(found)
