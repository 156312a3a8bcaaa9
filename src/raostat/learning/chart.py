"""A quadratic chart of the family around one distribution, fitted to the nearest rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from raostat.learning.denoised import Denoised
from raostat.runtime.arrays import TINY, Array

LEAST_NEIGHBORS = 8
CENTRE_ROWS = 24  # or a twentieth of a small table, whose mean would cut across its curve
MOST_NEIGHBORS = 256
CHART_AXES = 12
PRODUCTS = np.tril_indices(CHART_AXES)  # of coordinates, the leading ones first
MOST_DIRECTIONS = 256
WORKING_AXES = 32  # the neighbors' principal axes in which the fit is made
# A test loses about as much power as the share of a departure that its chart cannot show.
UNEXPLAINED = 0.03
ONE_SIDED = 0.6  # the mean of directions that fill a half plane has length 2 / pi


@dataclass(frozen=True, eq=False)
class Chart:
    """The root density at coordinates ``u`` is ``root + u @ tangents + pairs(u) @ curvature``.

    Coordinates are in units of information distance from the centre.

    Attributes:
        root: The centre's root density, shape (k,).
        tangents: Shape (d, k).
        curvature: One row for each product of two leading coordinates; on a curve, u² and u³.
        neighbors: Coordinates of the rows that were fitted, shape (rows, d).
        unexplained: The share of those rows' squared offsets, noise apart, that the chart misses.
        error: The standard error that the rows' noise gives that share.
    """

    root: Array
    tangents: Array
    curvature: Array
    neighbors: Array
    unexplained: float
    error: float = 0.0

    @property
    def dim(self) -> int:
        """The number of coordinates."""
        return len(self.tangents)

    def roots(self, coordinates: Array) -> Array:
        """Root densities, shape (count, k), up to scale."""
        # Beyond the rows, a parabola is guesswork: the chart goes straight on.
        reach = np.linalg.norm(self.neighbors, axis=1).max(initial=0)
        lengths = np.linalg.norm(coordinates, axis=1, keepdims=True)
        damping = np.minimum(1, reach / np.maximum(lengths, TINY))
        bend = _pairs(coordinates * damping, len(self.curvature)) / damping
        return np.maximum(self.root + coordinates @ self.tangents + bend @ self.curvature, 0)

    def project(self, shares: Array) -> Array:
        """One Fisher scoring step from the centre towards proportions, shape (count, d)."""
        return 2 * (shares - self.root**2) @ (self.tangents / np.maximum(self.root, 1e-3)).T

    def ring(self, radius: float) -> Array:
        """Coordinates at this distance, in a smoothed bootstrap of the rows' directions."""
        count, dim = self.neighbors.shape
        wanted = min(MOST_DIRECTIONS, 32 * 2 ** (dim - 1))
        lengths = np.linalg.norm(self.neighbors, axis=1)
        # A row well inside the ring is poor evidence that the family reaches it that way.
        shares = np.cumsum(np.minimum(lengths, radius) ** 2)
        picked = np.searchsorted(shares, (np.arange(wanted) + 0.5) / wanted * shares[-1])
        units = _unit(self.neighbors)[picked]
        # Rows on several sides show that the family goes on through the gaps between clusters.
        if np.linalg.norm(units.mean(axis=0)) < ONE_SIDED:
            units[::4] *= -1
        bandwidth = count ** (-1 / (dim + 4))  # Scott's rule
        return radius * _unit(units + bandwidth * _jitter()[:wanted, :dim] @ _root_moment(units))


def fit_chart(denoised: Denoised, root: Array, radius: float) -> Chart:
    """The chart through ``root`` that serves out to information distance ``radius``.

    More rows average out more noise, but a parabola fits only so far, and needs spurious
    dimensions beyond. So the neighborhood, at first the nearer two thirds of the table, is halved
    where that saves a dimension.
    """
    centre = denoised.basis @ root
    outside = root - centre @ denoised.basis
    height = np.linalg.norm(outside)
    frame = np.vstack([denoised.basis, outside / max(height, TINY)]) / 2
    lengths = 2 * np.sqrt(((denoised.coordinates - centre) ** 2).sum(axis=1) + height**2)
    order = denoised.sorted_by(lengths)
    order = order[lengths[order] > 1e-5]  # the centre itself points nowhere
    if not len(order):
        return Chart(root, frame[:0], frame[:0], np.empty((0, 0)), 1.0)
    least = max(LEAST_NEIGHBORS, int(np.count_nonzero(lengths[order] < radius)))
    noise = np.pad(denoised.noise, ((0, 0), (0, 1)))

    def fit(count: int, most_dimensions: int) -> Chart:
        rows = order[: count : -(-count // MOST_NEIGHBORS)]
        offsets = np.column_stack(
            [denoised.coordinates[rows] - centre, np.full(len(rows), -height)]
        )
        return _fit(2 * offsets, denoised.variances[rows], noise, most_dimensions)

    count = min(len(order), max(least, 2 * len(order) // 3))
    chart, failures = fit(count, CHART_AXES), 0
    while chart.dim > 1 and count > least and failures < 2:
        count = max(count // 2, least)
        smaller = fit(count, chart.dim - 1)
        # Halving cuts a parabola's share of error at least fourfold; a real dimension's stays.
        clearly = smaller.unexplained + smaller.error < UNEXPLAINED / 4
        chart, failures = (smaller, 0) if clearly else (chart, failures + 1)
    return replace(
        chart, root=root, tangents=chart.tangents @ frame, curvature=chart.curvature @ frame
    )


def chart_at_row(denoised: Denoised, row: int, radius: float) -> Chart:
    """The chart centred on one reference row, once its neighbors have corrected its noise."""

    def fit() -> Chart:
        root = denoised.roots(np.array([row]))[0]
        return fit_chart(denoised, _onto_family(denoised, root) if denoised.noisy else root, radius)

    return denoised.remembered((row, radius), fit)


def _onto_family(denoised: Denoised, root: Array) -> Array:
    """A chart through a point off the family would have to spend its dimensions on that error."""
    squares = ((denoised.coordinates - denoised.basis @ root) ** 2).sum(axis=1)
    count = min(CENTRE_ROWS, 1 + len(squares) // 20)
    near = denoised.roots(denoised.sorted_by(squares)[:count]).mean(axis=0)
    return near / np.linalg.norm(near)


def _fit(offsets: Array, variances: Array, noise: Array, most_dimensions: int) -> Chart:
    """Adds the leading direction of what is left, until the parabola explains the offsets."""
    squares = (offsets**2).sum(axis=1)
    # Far rows would otherwise decide the tangents, and noisy rows their errors.
    weights = 1 / np.sqrt(squares + np.median(squares))
    if variances.any():
        weights /= np.sqrt(variances + np.median(variances))
    target, noise = offsets * weights[:, None], noise * np.sqrt(weights**2 @ variances)
    values, vectors = _eigh(target.T @ target - noise.T @ noise)
    working = vectors[:, ::-1][:, :WORKING_AXES]
    energy, beyond = (target**2).sum(), values[:-WORKING_AXES].sum()
    offsets, target, noise = offsets @ working, target @ working, noise @ working
    axes, terms, leading = offsets[:0], 0, np.eye(working.shape[1])[0]
    for dim in range(1, min(most_dimensions, working.shape[1]) + 1):
        if dim * (dim + 3) <= len(offsets):  # two rows for each coefficient
            terms = dim * (dim + 1) // 2 + (dim == 1 and len(offsets) >= LEAST_NEIGHBORS)
        axes = np.vstack([axes, leading])
        for _ in range(2):  # again, with the fitted tangents as axes
            coordinates = offsets @ axes.T
            design = np.hstack([coordinates, _pairs(coordinates, terms)]) * weights[:, None]
            fitted = _least_squares(design, target)
            axes = np.linalg.qr(fitted[:dim].T)[0].T
        residual, noise = target - design @ fitted, noise - noise @ axes.T @ axes
        left = residual.T @ residual - noise.T @ noise
        unexplained = float(max(np.trace(left) + beyond, 0) / energy)
        if unexplained < UNEXPLAINED:
            break
        leading = _eigh(left)[1][:, -1]
    fitted = fitted @ working.T
    error = float(np.linalg.norm(noise.T @ noise) * np.sqrt(2 / len(offsets)) / energy)
    return Chart(
        np.zeros(len(working)), fitted[:dim], fitted[dim:], coordinates, unexplained, error
    )


def _least_squares(design: Array, target: Array) -> Array:
    gram = design.T @ design
    gram.flat[:: len(gram) + 1] += 1e-8 * gram.diagonal() + 1e-14 * gram[0, 0]
    return np.linalg.solve(gram, design.T @ target)


def _pairs(coordinates: Array, terms: int) -> Array:
    if coordinates.shape[1] == 1:  # a curve can afford a cubic term too
        return coordinates ** np.arange(2, 2 + terms)
    first, second = PRODUCTS
    return coordinates[:, first[:terms]] * coordinates[:, second[:terms]]


@cache
def _jitter() -> Array:
    """Fixed, symmetric and heavy-tailed, so that a direction with no row still gets a share."""
    rng = np.random.default_rng(0)
    count = MOST_DIRECTIONS // 2
    half = rng.standard_normal((count, 1, CHART_AXES))
    half /= np.sqrt(rng.chisquare(2, (count, 1, 1)) / 2)
    return np.hstack([half, -half]).reshape(MOST_DIRECTIONS, CHART_AXES)


def _root_moment(units: Array) -> Array:
    values, vectors = _eigh(units.T @ units / len(units))
    return np.sqrt(np.abs(values))[:, None] * vectors.T


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), TINY)


def _eigh(matrix: Array) -> tuple[Array, Array]:
    """With signs that rounding cannot flip, as they choose the directions of the ring."""
    values, vectors = np.linalg.eigh(matrix)
    return values, vectors * np.where(np.sqrt(np.arange(2, len(values) + 2)) @ vectors < 0, -1, 1)
