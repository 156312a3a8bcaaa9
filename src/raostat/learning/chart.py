"""A quadratic chart of the family around one distribution, fitted to the nearest rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from raostat.core.arrays import Array
from raostat.learning.cloud import Cloud

import os
P = lambda name, default: float(os.environ.get(name, default))
MOST_NEIGHBORS = int(P("NB", 150))
MOST_DIMENSIONS = 12
UNEXPLAINED = P("UN", 0.02)
SMOOTHING = P("SM", 0.6)
MOST_DIRECTIONS = int(P("ND", 384))


@dataclass(frozen=True, eq=False)
class Chart:
    """The root density at coordinates ``u`` is ``root + u @ tangents + pairs(u) @ curvature``.

    Coordinates are in units of information distance from the centre.

    Attributes:
        root: The centre's root density, shape (k,).
        tangents: Shape (d, k).
        curvature: One row for each product of two of the leading coordinates.
        neighbors: Coordinates of the rows that were fitted, shape (rows, d).
        unexplained: The share of those rows' squared offsets that the chart misses.
    """

    root: Array
    tangents: Array
    curvature: Array
    neighbors: Array
    unexplained: float

    def roots(self, coordinates: Array) -> Array:
        """Root densities, shape (count, k), up to scale."""
        # Beyond the rows, a parabola is guesswork: the chart goes straight on.
        reach = np.linalg.norm(self.neighbors, axis=1).max(initial=0)
        lengths = np.linalg.norm(coordinates, axis=1, keepdims=True)
        damping = np.minimum(1, reach / np.maximum(lengths, 1e-300))
        bend = _pairs(coordinates, len(self.curvature)) * damping
        return np.maximum(self.root + coordinates @ self.tangents + bend @ self.curvature, 0)

    def project(self, shares: Array) -> Array:
        """One Fisher scoring step from the centre towards proportions, shape (count, d)."""
        scores = np.divide(self.tangents, self.root, np.zeros_like(self.tangents), where=self.root > 0)
        return 2 * (shares - self.root**2) @ scores.T

    def directions(self) -> Array:
        """Unit vectors that leave the centre as the rows do: a smoothed bootstrap of theirs."""
        count, dim = self.neighbors.shape
        wanted = min(MOST_DIRECTIONS, 16 * 3 ** (dim - 1))
        units = _unit(self.neighbors)
        picked = units[np.arange(wanted) * count // wanted]
        spread = np.sqrt((units**2).mean(axis=0))
        return _unit(picked + SMOOTHING * spread * _jitter()[:wanted, :dim])


def fit_chart(cloud: Cloud, root: Array, radius: float) -> Chart:
    """The chart through ``root`` that serves out to information distance ``radius``."""
    centre = cloud.basis @ root
    outside = root - centre @ cloud.basis
    height = np.linalg.norm(outside)
    frame = np.vstack([cloud.basis, outside / max(height, 1e-300)]) / 2
    offsets = 2 * np.column_stack([cloud.coordinates - centre, np.full(len(cloud.coordinates), -height)])
    lengths = np.linalg.norm(offsets, axis=1)
    order = np.argsort(lengths, kind="stable")
    order = order[lengths[order] > 1e-5]
    wanted = max(min(MOST_NEIGHBORS, max(len(order) * P("FR", 0.3), P("MN", 12))), np.count_nonzero(lengths < radius))
    order = order[: int(wanted)]
    order = order[:: len(order) // (2 * MOST_NEIGHBORS) + 1]
    offsets, lengths = offsets[order], lengths[order]
    if not len(order):
        return Chart(root, frame[:0], frame[:0], np.empty((0, 0)), 1.0)
    weights = 1 / np.sqrt(lengths**2 + np.median(lengths) ** 2)
    if cloud.noisy:
        weights /= np.sqrt(cloud.variances[order] + np.median(cloud.variances))
    target = offsets * weights[:, None]
    energy = (target**2).sum()
    residual = target
    axes = np.empty((0, offsets.shape[1]))
    curvature = axes
    while len(axes) < MOST_DIMENSIONS:
        axes = np.vstack([axes, np.linalg.eigh(residual.T @ residual)[1][:, -1]])
        for refinement in range(int(P("RF", 2))):
            coordinates = offsets @ axes.T
            terms = len(axes) * (len(axes) + 1) // 2
            if 2 * (terms + len(axes)) > len(order):
                terms = len(curvature)
            design = np.hstack([coordinates, _pairs(coordinates, terms)]) * weights[:, None]
            fitted = np.linalg.lstsq(design, target, rcond=1e-6)[0]
            tangents, curvature = fitted[: len(axes)], fitted[len(axes) :]
            residual = target - design @ fitted
            axes = np.linalg.qr(tangents.T)[0].T
        unexplained = (residual**2).sum() / energy
        if unexplained < UNEXPLAINED:
            break
    return Chart(root, tangents @ frame, curvature @ frame, coordinates, float(unexplained))


def _pairs(coordinates: Array, terms: int) -> Array:
    first, second = _pair_indices()
    return coordinates[:, first[:terms]] * coordinates[:, second[:terms]]


@cache
def _pair_indices() -> tuple[Array, ...]:
    return np.tril_indices(MOST_DIMENSIONS)


@cache
def _jitter() -> Array:
    half = np.random.default_rng(0).standard_normal((MOST_DIRECTIONS // 2, 1, MOST_DIMENSIONS))
    return np.hstack([half, -half]).reshape(MOST_DIRECTIONS, MOST_DIMENSIONS)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
