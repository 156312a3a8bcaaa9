"""A distribution's probability of each cell."""

from functools import cache

import numpy as np

from raostat.data.distributions import Distribution
from raostat.runtime.arrays import TINY, Array, normalised, row_blocks
from raostat.runtime.errors import InputError
from raostat.spaces.cells.edges import Edges

# An error this large in a test's chi-squared scale moves a level of 0.05 by under 0.002.
MASS_ERROR = 0.01
MOST_NODES = 2**21
LEAST_MASS_DRAWS, MOST_MASS_DRAWS = 2**16, 2**27


def cell_of(edges: Edges, points: Array) -> Array:
    """The cell of each observation. A value on an edge belongs to the cell below."""
    columns = points.reshape(len(points), -1).T
    cells = edges[0].searchsorted(columns[0])
    for cuts, column in zip(edges[1:], columns[1:], strict=True):
        cells = cells * (len(cuts) + 1) + cuts.searchsorted(column)
    return cells


def cell_masses(edges: Edges, distribution: Distribution, size: int) -> Array:
    """Probabilities, shape (cells,), whose error a sample of ``size`` cannot show."""
    if len(edges) == 1:
        return _differences(edges[0], distribution)
    coarser, nodes = None, 2
    while np.prod([nodes * (len(cuts) + 5) for cuts in edges]) <= MOST_NODES:
        masses = _integrated(edges, distribution, nodes)
        if masses is None:
            break
        if coarser is not None:
            # Lost mass that is spread evenly is put back by normalising.
            gap = 4 * ((np.sqrt(masses) - np.sqrt(coarser)) ** 2).sum()
            if size * (gap + (masses.sum() - 1) ** 2) < MASS_ERROR:
                return normalised(masses + TINY)
        coarser, nodes = masses, nodes + max(1, nodes // 2)
    return _simulated(edges, distribution, size)


def _differences(cuts: Array, distribution: Distribution) -> Array:
    below = np.diff(distribution.below(cuts), prepend=0, append=1)
    above = -np.diff(distribution.above(cuts), prepend=1, append=0)
    masses = np.where(np.cumsum(below) - below < 0.5, below, above)
    if masses.min() < -1e-6 or abs(masses.sum() - 1) > 1e-6:
        raise InputError(f"The cdf of {distribution.name} does not rise from 0 to 1.")
    # What is impossible is found value by value, so that underflow here rejects nothing.
    return normalised(np.maximum(masses, 1e-30))


def _integrated(edges: Edges, distribution: Distribution, nodes: int) -> Array | None:
    points, weights = zip(*(_rule(cuts, nodes) for cuts in edges), strict=True)
    grid = np.stack(np.meshgrid(*points, indexing="ij", copy=False), axis=-1)
    density = distribution.density(grid.reshape(-1, len(edges)))
    if density is None or not np.isfinite(density).all():
        return None
    masses = density.reshape(grid.shape[:-1])
    for matrix in weights:
        masses = np.tensordot(masses, matrix, (0, 0))
    return masses.ravel()


def _rule(cuts: Array, nodes: int) -> tuple[Array, Array]:
    """Points along one variable, and their weights in each of its cells."""
    inner, inner_weights = _gauss(nodes)
    outer, outer_weights = _gauss(3 * nodes)
    scale = np.ptp(cuts) / 4 or 1.0
    reach, stretch = scale * outer / (1 - outer), scale * outer_weights / (1 - outer) ** 2
    widths = np.diff(cuts)[:, None]
    points = [cuts[0] - reach, (cuts[:-1, None] + widths * inner).ravel(), cuts[-1] + reach]
    weights = np.concatenate([stretch, (widths * inner_weights).ravel(), stretch])
    cells = np.repeat(np.arange(len(cuts) + 1), [3 * nodes, *[nodes] * len(widths), 3 * nodes])
    return np.concatenate(points), weights[:, None] * np.eye(len(cuts) + 1)[cells]


@cache
def _gauss(nodes: int) -> tuple[Array, Array]:
    points, weights = np.polynomial.legendre.leggauss(nodes)
    return (points + 1) / 2, weights / 2


def _simulated(edges: Edges, distribution: Distribution, size: int) -> Array:
    """For a density with jumps, or none. The draws add ``size / draws`` to a test's variance."""
    draws = max(LEAST_MASS_DRAWS, round(2 * size / MASS_ERROR))
    if draws > MOST_MASS_DRAWS:
        raise InputError(
            f"The density of {distribution.name} is missing or too rough to integrate as finely "
            f"as a sample of {size:,} needs. Use two_sample_test with draws from it."
        )
    rng = np.random.default_rng(0)
    counts = np.full(np.prod([len(cuts) + 1 for cuts in edges]), 0.01)
    for block in row_blocks(draws, len(edges)):
        points = distribution.draw(block.stop - block.start, rng)
        counts += np.bincount(cell_of(edges, points), minlength=len(counts))
    return normalised(counts)
