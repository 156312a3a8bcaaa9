"""Shrinking noisy rows towards the table's leading directions in the Fisher metric.

Divided by the root of the mean profile, a row of total N has noise of variance 1 / N in every
direction. Random matrix theory then says which principal components are more than noise, and by
how much each is overstated (the spiked model: Baik, Ben Arous & Péché 2005; Paul 2007).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.data.tables import Table
from raostat.learning.denoised import Denoised
from raostat.learning.ordering import category_ranks, row_order
from raostat.runtime.arrays import Array, dense, normalised, row_blocks
from raostat.runtime.parallel import map_threads, serial_blas

MOST_AXES = 100
# Cells of the rows from which directions are estimated. More would not move them.
SAMPLE_CELLS = 2**22
# With fewer eigenvalues than this, a bulk of noise cannot be told from structure.
LEAST_BULK = 8


def denoise(table: Table) -> Denoised:
    """The rows of a table of counts, exact probabilities, or proportions with unknown totals."""
    with serial_blas():
        ranks = category_ranks(table)
        order = row_order(table, ranks)
        sizes, shares = table.sizes[order], table.values[np.ix_(order, ranks.argsort())]
        shares = shares / sizes[:, None]
        shares = shares if isinstance(shares, np.ndarray) else shares.tocsr()
        variances = 1 / sizes if table.is_counts else _implied_variances(shares)
        shrinkage = _Shrinkage.fit(shares, variances) if variances.any() else None

        def roots(rows: Array | slice) -> Array:
            if shrinkage is None:
                return np.sqrt(dense(shares[rows]))
            return np.sqrt(shrinkage.apply(shares[rows], variances[rows]))

        values, basis = _principal_axes(roots(_spread_rows(len(table), table.width)))
        basis = basis[values > 1e-13 * values[0]]
        coordinates = np.empty((len(table), len(basis)))
        blocks = row_blocks(len(table), min(table.width, 2**12))

        def project(rows: slice) -> None:
            coordinates[order[rows]] = roots(rows) @ basis.T

        map_threads(project, blocks)
    listed = coordinates, basis.take(ranks, axis=1), variances[order.argsort()]
    if shrinkage is None:
        return Denoised(*listed, np.empty((0, len(basis))), 0.0)
    noise = shrinkage.gains(np.median(variances))[:, None] * shrinkage.axes @ basis.T
    return Denoised(*listed, noise, shrinkage.error, shrinkage.dropped)


@dataclass(frozen=True)
class _Shrinkage:
    mean: Array  # (k,)
    axes: Array  # (components, k), orthonormal in the Fisher metric at the mean
    signals: Array  # true variance along each axis
    overlaps: Array  # squared cosine between each axis and the true one
    error: float
    dropped: float

    @classmethod
    def fit(cls, shares: Any, variances: Array) -> "_Shrinkage":
        # Precise rows count for more, but no few rows may stand in for the whole table.
        weights = normalised(1 / np.maximum(variances, np.median(variances) / 2))
        mean = weights @ shares
        values, axes = _spectrum(shares, weights, mean)
        noise_shares = weights * variances
        noise = noise_shares.sum()
        rows = noise**2 / (noise_shares**2).sum()
        free = max(int(np.count_nonzero(mean)) - 1, 1)
        spikes, overlaps = spikes_of(values / noise, noise_edge(rows, free), free / rows)
        shown = noise * spikes**2 / (spikes + 1) * overlaps**2
        error = free * (weights @ noise_shares) + shown @ (1 - overlaps)
        # What the kept axes do not hold of the rows' spread, less noise and two of its errors.
        dropped = weights @ _lengths(shares, mean) - noise * spikes @ overlaps
        dropped -= noise * (free + 2 * np.sqrt(2 * free / rows))
        axes = axes[: len(spikes)]
        return cls(mean, axes, noise * spikes, overlaps, float(error), max(float(dropped), 0))

    def apply(self, shares: Any, variances: Array) -> Array:
        root = np.sqrt(self.mean)
        scores = shares @ (self.axes * _inverse(root)).T
        gains = self.gains(variances[:, None])
        estimates = self.mean + (scores * gains) @ (self.axes * root)
        # A linear estimate can fall below zero, but a row of finite total cannot show that a
        # category is absent: nothing falls below half its own standard error.
        spread = (gains * variances[:, None]) @ self.axes**2 + self.error / len(root)
        margin = root * np.sqrt(spread) / 2
        return normalised(np.maximum(estimates, self.mean * margin * _inverse(self.mean + margin)))

    def gains(self, variances: Array | float) -> Array:
        """The share of a row's score on each axis that is kept."""
        return self.overlaps * self.signals / (self.signals + variances)


def spikes_of(ratios: Array, edge: float, aspect: float) -> tuple[Array, Array]:
    """Of the leading eigenvalues, as multiples of the noise, those that pass its ``edge``.

    The results are the true variance along each, in the same unit, and the squared cosine between
    its axis and the true one. A spike ``s`` shows as ``(1 + s)(1 + aspect / s)``, where
    ``aspect`` is the columns over the rows.
    """
    excess = ratios[ratios > edge] - 1 - aspect
    spikes = (excess + np.sqrt(excess**2 - 4 * aspect)) / 2
    return spikes, (1 - aspect / spikes**2) / (1 + aspect / spikes)


def noise_edge(rows: float, columns: int, margin: float = 3) -> float:
    """What the largest eigenvalue of unit noise exceeds about once in 500 (Johnstone 2001).

    With a ``margin`` of 2, that is once in 100.
    """
    centre = np.sqrt(rows) + np.sqrt(columns)
    return centre * (centre + margin * (rows**-0.5 + columns**-0.5) ** (1 / 3)) / rows


def _implied_variances(shares: Any) -> Array:
    """Each row's noise, judged by what the leading directions leave of it; zeros if exact."""
    count = shares.shape[0]
    weights = np.full(count, 1 / count)
    mean = weights @ shares
    free = int(np.count_nonzero(mean)) - 1
    exact = np.zeros(count)
    if min(count - 1, free) < LEAST_BULK:
        return exact
    values, axes = _spectrum(shares, weights, mean)
    inverse_root, lengths = _inverse(np.sqrt(mean)), _lengths(shares, mean)
    # Peel off components until the largest one left is no more than noise of the size left.
    ranks = np.arange(min(len(values), (min(count - 1, free) + 1) // 2))
    left = lengths.mean() - (np.cumsum(values) - values)[ranks]
    noise = left * count / ((free - ranks) * (count - 1 - ranks))
    # Unequal totals widen the bulk beyond the edge for equal ones, hence half the rows.
    flat = (values[ranks] < noise * noise_edge(count / 2, free)) & (left > 1e-9 * lengths.mean())
    # Those of an exact, curved family keep falling, so that their median is far under their mean.
    rest = values[: min(count - 1, free)]
    medians = (rest[(ranks + len(rest) - 1) // 2] + rest[(ranks + len(rest)) // 2]) / 2
    flat &= medians > 0.3 * rest[::-1].cumsum()[::-1][ranks] / (len(rest) - ranks)
    if not flat.any() or (flat[0] and count < 3 * LEAST_BULK):
        return exact
    rank = int(flat.argmax())
    loadings = (axes[: len(rest)] * inverse_root).T
    if rank and _is_curvature(shares[:: 1 + count // 500] @ loadings - mean @ loadings, rank):
        return exact
    scores = shares @ loadings[:, :rank]
    residuals = np.maximum(lengths - (scores**2).sum(axis=1), 0)
    return noise[rank] * np.maximum(residuals / residuals.mean(), 0.01)


def _is_curvature(scores: Array, rank: int) -> bool:
    """Whether neighbors in the leading scores share the rest too, as noise would not."""
    leading, rest = scores[:, :rank], scores[:, rank:]
    norms = (leading**2).sum(axis=1)
    squares = norms[:, None] + norms - 2 * leading @ leading.T
    squares[squares < 1e-12 * norms.max()] = np.inf  # itself, and its copies
    return bool((rest * rest[squares.argmin(axis=1)]).sum() > 0.5 * (rest**2).sum())


def _lengths(shares: Any, mean: Array) -> Array:
    """Each row's squared distance from the mean, in the Fisher metric there."""
    return (shares * shares) @ _inverse(mean) - 1


def _spectrum(shares: Any, weights: Array, mean: Array) -> tuple[Array, Array]:
    """Principal variances and axes of the rows in the Fisher metric at their mean."""
    scaled = shares * _inverse(np.sqrt(mean)) * np.sqrt(weights)[:, None]
    scaled = scaled if isinstance(scaled, np.ndarray) else scaled.tocsr()
    # The root of the mean is an uncentred axis of variance 1, so dropping it centres the rows.
    return _principal_axes(scaled, without=np.sqrt(mean))


def _principal_axes(rows: Any, without: Array | None = None) -> tuple[Array, Array]:
    """Leading eigenvalues and eigenvectors (as rows) of ``rows.T @ rows``, less one unit axis."""
    count, width = rows.shape
    known = np.zeros(width) if without is None else without
    span = None
    if width > 2 * MOST_AXES or width > 2 * count:
        # Subspace iteration from a fixed start, which never makes sparse rows dense.
        span = np.random.default_rng(0).standard_normal((width, min(count, MOST_AXES + 10)))
        for _ in range(2):
            span = rows.T @ np.linalg.qr(rows @ span)[0]
            span -= np.outer(known, known @ span)
        span = np.linalg.qr(span)[0]
        rows, known = rows @ span, known @ span
    values, vectors = np.linalg.eigh(dense(rows.T @ rows) - np.outer(known, known))
    values, vectors = values[::-1][:MOST_AXES], vectors[:, ::-1][:, :MOST_AXES]
    return values, np.ascontiguousarray((vectors if span is None else span @ vectors).T)


def _spread_rows(count: int, width: int) -> Array:
    wanted = max(SAMPLE_CELLS // width, 3 * MOST_AXES)
    return np.sort(np.random.default_rng(0).permutation(count)[:wanted])


def _inverse(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
