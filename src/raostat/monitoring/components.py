"""A series of batches as a few principal components, with weights for the batches' sizes."""

import numpy as np

from raostat.monitoring.innovations import CLIP
from raostat.runtime.arrays import TINY, Array

MOST_SERIES_COMPONENTS = 24
MEDIAN_ROWS = 7  # about an outlier: a regime of four rows is then left as it is


def components(features: Array, sizes: Array) -> tuple[Array, Array]:
    """The rows' components, in units of their noise, and the rows' weights.

    The axes do not depend on the order of the rows, so shuffles are like the series.
    """
    centred = features - np.ones(len(sizes)) @ features / len(sizes)
    weights = _weights(centred, sizes)
    weighted = centred * np.sqrt(weights)[:, None]
    wide = weighted.shape[1] > len(weighted)
    values, axes = np.linalg.eigh(weighted @ weighted.T if wide else weighted.T @ weighted)
    rank = int(np.count_nonzero(values > 1e-9 * values.max(initial=0)))
    axes = axes[:, -max(min(rank, MOST_SERIES_COMPONENTS, len(sizes) // 4), 1) :]
    rows = centred @ (weighted.T @ axes if wide else axes)
    # Steps between rows show the noise, and hardly the changes.
    steps = np.diff(rows, axis=0)
    units = np.sqrt(column_squares(steps) / (2 * len(steps))) + TINY
    rows /= units
    steps /= units
    _draw_in(rows, np.abs(steps, out=steps), CLIP / np.sqrt(weights))
    return rows, weights


def column_squares(rows: Array) -> Array:
    """The sum of squares of each column."""
    return np.einsum("ij,ij->j", rows, rows)


def _weights(centred: Array, sizes: Array) -> Array:
    """The inverse of each row's noise, which is linear in 1 / size, as squared steps show it."""
    if not np.ptp(sizes) or not (steps := column_squares(np.diff(centred, axis=0).T)).any():
        return np.ones(len(sizes))
    from scipy.optimize import nnls

    inverse = 1 / sizes
    terms = np.column_stack([np.full(len(steps), 2), inverse[1:] + inverse[:-1]])
    between, within = inverse.min(), 1
    # Each step's error is as large as its mean, or the smallest batches would decide.
    for _ in range(3):
        expected = terms @ [between, within]
        between, within = nnls(terms / expected[:, None], steps / expected)[0]
    noise = between + within * inverse
    return np.median(noise) / noise


def _draw_in(rows: Array, steps: Array, reach: Array) -> None:
    """Bring values beside a long step within ``reach`` of the median of the rows about them."""
    long = np.flatnonzero(steps > np.minimum(reach[1:], reach[:-1])[:, None])
    at, column = np.divmod(np.append(long, long + rows.shape[1]), rows.shape[1])
    places = np.pad(np.arange(len(rows)), MEDIAN_ROWS // 2, "reflect")
    around = rows[places[at[:, None] + np.arange(MEDIAN_ROWS)], column[:, None]]
    middle = np.sort(around)[:, MEDIAN_ROWS // 2]
    rows[at, column] = rows[at, column].clip(middle - reach[at], middle + reach[at])
