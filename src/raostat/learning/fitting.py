"""The member of a learnt family that best fits a sample: a row, refined on its chart."""

import numpy as np

from raostat.geometry.sphere import hellinger
from raostat.learning.chart import chart_at_row
from raostat.learning.denoised import Denoised
from raostat.runtime.arrays import Array, normalised, safe_log

# A fit strays from its row by less than the rows' spacing, so the chart can be very local.
RADIUS = 0.0


def most_likely_members(denoised: Denoised, counts: Array) -> Array:
    """Probabilities, shape (count, k)."""
    shares = normalised(counts)
    return _refined(denoised, denoised.most_likely(shares), shares, by_likelihood=True)


def nearest_members(denoised: Denoised, counts: Array) -> Array:
    """Probabilities of least Hellinger distance from each sample, shape (count, k)."""
    from raostat.learning.neighbors import nearest

    shares = normalised(counts)
    anchors = nearest(np.sqrt(shares) @ denoised.basis.T, denoised.coordinates, 1)[0][:, 0]
    return _refined(denoised, anchors, shares, by_likelihood=False)


def _refined(denoised: Denoised, anchors: Array, shares: Array, by_likelihood: bool) -> Array:
    fits = np.empty(shares.shape)
    for anchor in np.unique(anchors).tolist():
        rows = np.flatnonzero(anchors == anchor)
        chart, own = chart_at_row(denoised, anchor, RADIUS), shares[rows]
        if by_likelihood:
            step = chart.project(own)
        else:
            step = 4 * (np.sqrt(own) - chart.root) @ chart.tangents.T
        # A full step can overshoot where counts are sparse.
        roots = np.stack([chart.roots(step * length) for length in (1, 0.5, 0)])
        members = normalised(roots**2 + 1e-12)
        if by_likelihood:
            losses = -(own * safe_log(members)).sum(axis=2)
        else:
            losses = hellinger(own, members)
        fits[rows] = members[losses.argmin(axis=0), np.arange(len(rows))]
    return fits
