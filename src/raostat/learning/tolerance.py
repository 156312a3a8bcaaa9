"""How far a true member of the family can lie from what was learnt of it."""

from dataclasses import replace
from math import sqrt

import numpy as np

from raostat.learning.denoised import Denoised
from raostat.learning.fitting import nearest_members
from raostat.models.base import Tolerance
from raostat.runtime.arrays import normalised
from raostat.runtime.parallel import serial_blas

HELD_OUT = 16  # each costs a chart; they run from the middle of the table to its edge
GAP_MARGIN = 1.5  # on the largest of their gaps
SPARSE_ROWS = 32  # in a larger table the second largest counts, so that one stray row does not
# Noise moves the family most at its edges, where a regression has about five times its mean error.
EDGE_FACTOR = 5


def tolerance_of(denoised: Denoised) -> Tolerance:
    """Held-out rows show the error of interpolation, but not the noise that all rows share."""
    coordinates, width = denoised.coordinates, denoised.basis.shape[1]
    order = denoised.sorted_by(((coordinates - coordinates.mean(axis=0)) ** 2).sum(axis=1))
    gaps = []
    with serial_blas():
        for row in order[np.unique(np.linspace(0, len(order) - 1, HELD_OUT).astype(int))]:
            # Its copies go too.
            kept = np.abs(coordinates - coordinates[row]).max(axis=1) > 1e-9
            kept |= not kept.any()
            rest = replace(
                denoised, coordinates=coordinates[kept], variances=denoised.variances[kept]
            )
            shares = normalised(denoised.roots(np.array([row])) ** 2)
            gaps.append(2 * (np.sqrt(shares) - np.sqrt(nearest_members(rest, shares)))[0])
    rank = 1 if len(coordinates) <= SPARSE_ROWS else 2
    overall, single = (
        GAP_MARGIN * np.sort(np.linalg.norm(gaps, norm, axis=1))[-rank] for norm in (2, np.inf)
    )
    # A direction is missed while its variance is under this (Baik, Ben Arous & Péché 2005).
    unseen = np.median(denoised.variances) * np.sqrt(width / len(coordinates))
    shared = denoised.error + denoised.dropped + unseen
    # The square of a random unit vector's largest entry. It seldom comes with the worst edge too.
    largest = min(2 * np.log(2 * width) / width * EDGE_FACTOR / 2, EDGE_FACTOR)
    return Tolerance(sqrt(overall**2 + EDGE_FACTOR * shared), sqrt(single**2 + largest * shared))
