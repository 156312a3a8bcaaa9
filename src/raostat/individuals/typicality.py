"""Who fits no class: a conformal p-value within each class (Vovk's Mondrian form), and the largest.

A member of a class is ranked among that class's own held-out members, so the level holds in each
class, however rare or wide, and whether or not it is normal.
"""

import numpy as np

from raostat.individuals.closeness import Closeness
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.ties import tie_floor

# Held-out members of each class: enough to resolve a p-value of 0.001.
CALIBRATION_ROWS = 2_000
# The largest distances, from which the tail is estimated. More would reach into the bulk.
TAIL_ROWS = 20
# Hill's estimate for a normal class in some 40 variables. Ties would otherwise give 0.
LEAST_TAIL_INDEX = 0.1


def _nonconformity(closeness: Closeness, freedom: int) -> Array:
    """Distances of shape (classes, rows), had each row all ``freedom`` coordinates.

    Rows with missing values are matched by chi-squared quantile (Wilson and Hilferty).
    """
    if (closeness.freedom == freedom).all():
        return closeness.distance[0]
    seen = np.maximum(closeness.freedom, 1)
    deviate = (np.cbrt(closeness.distance[0] / seen) - 1 + 2 / (9 * seen)) * np.sqrt(seen)
    matched = np.maximum(deviate / np.sqrt(freedom) + 1 - 2 / (9 * freedom), 0) ** 3
    return np.where(closeness.freedom > 0, freedom * matched, 0)


def conformal_pvalues(found: Closeness, usual: list[Array], freedom: int) -> Array:
    """For each new row, the largest over the classes, given their `usual_distances`."""
    pairs = zip(usual, _nonconformity(found, freedom), strict=True)
    return np.max([_ranked(own, new) for own, new in pairs], axis=0)


def usual_distances(left_out: Closeness, labels: Array, freedom: int) -> list[Array]:
    """For each class, the sorted distances of its held-out members."""
    distances = _nonconformity(left_out, freedom)
    usual = [np.sort(own[labels == label]) for label, own in enumerate(distances)]
    # A class of one row has nobody to hold out, and is given the others' largest distance.
    largest = np.array([max((own[-1] for own in usual if len(own)), default=np.inf)])
    return [own if len(own) else largest for own in usual]


def _ranked(usual: Array, new: Array) -> Array:
    """The conformal p-value, continued past the largest distance so that a small class can reject.

    The continuation is Pareto's tail, with Hill's estimate of its index integrated out. It falls
    at least as 1 / distance, the heaviest tail with which a covariance could exist.
    """
    above = len(usual) - np.searchsorted(usual, tie_floor(new))
    # The two distances in a class of two rows are one number, which says nothing of a tail.
    top = np.log(np.clip(usual[::-1][: min((len(usual) + 1) // 2, TAIL_ROWS + 1)], 1e-3, 1 / TINY))
    excess, count = np.maximum(np.log(np.maximum(new, TINY)) - top[0], 0), len(top) - 1
    # A new row past them all would itself be the first, which moves each rank down by one.
    spacings = max(-np.diff(top) @ np.arange(2, count + 2), LEAST_TAIL_INDEX * max(count, 1))
    tail = np.minimum((1 + excess / spacings) ** -count, np.exp(-excess))
    return (1 + above) / (1 + len(usual)) * tail
