"""Members of a model around a sample's fit, along rays, for a confidence region to test."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

import numpy as np

from raostat.geometry.differences import expansion, natural_units
from raostat.learning.chart import fit_chart
from raostat.learning.manifold import Manifold
from raostat.models.base import Model
from raostat.models.families.family import Family
from raostat.models.submodels.submodel import Submodel
from raostat.runtime.arrays import Array, normalised

# From distances along every ray, shape (steps,), to rows in the form of the null, (rays, steps, k).
Rays = Callable[[Array], Array]
MOST_AXES = 12


@singledispatch
def rays_around(model: Model, batch: Array, radius: float) -> Rays:
    """With no restriction: towards and away from each of the largest categories."""
    root = np.sqrt(normalised(batch[0]))
    axes = np.zeros((min(len(root), 2 * MOST_AXES), len(root)))
    axes[range(len(axes)), np.argsort(-root, kind="stable")[: len(axes)]] = 1
    axes -= np.outer(axes @ root, root)
    tangents = _both_ways(axes)
    return lambda steps: normalised((root + steps[:, None] * tangents[:, None] / 2).clip(0) ** 2)


@rays_around.register
def _(model: Manifold, batch: Array, radius: float) -> Rays:
    root = np.sqrt(model.maximum_likelihood(batch).probabilities[0])
    chart = fit_chart(model.denoised.sketch, root, radius)
    directions = _directions(np.eye(chart.dim)) if chart.dim else np.zeros((1, 0))

    def rays(steps: Array) -> Array:
        return normalised(
            np.array([chart.roots(np.outer(steps, way)) ** 2 + 1e-12 for way in directions])
        )

    return rays


@rays_around.register
def _(model: Submodel, batch: Array, radius: float) -> Rays:
    domain, fit = model.domain, model.maximum_likelihood(batch)
    root = np.sqrt(model.probabilities(fit))

    def halved_square(free: Array) -> Array:
        return 2 * ((model.surface.roots(free) - root) ** 2).sum(axis=-1)

    rays = _whitened(halved_square, domain.free(fit), longest=1 / radius)
    return lambda steps: model.surface.members(rays(steps))


@rays_around.register
def _(model: Family, batch: Array, radius: float) -> Rays:
    def loss(free: Array) -> Array:
        return -model.log_likelihood(batch, model.from_free(free)) / batch.shape[1]

    rays = _whitened(loss, model.to_free(model.maximum_likelihood(batch)), longest=np.inf)
    return lambda steps: model.from_free(rays(steps))


def _whitened(loss: Any, centre: Array, longest: float) -> Rays:
    """Rays on which a unit step is a unit of information distance, to second order."""
    units = natural_units(loss, centre).clip(max=longest)
    hessian = expansion(loss, centre, units)[2][..., 0] * units * units.T
    bends, axes = np.linalg.eigh(hessian)
    factor = axes / np.sqrt(np.maximum(bends, 1e-3)) * units.T
    ways = (_directions(factor) @ factor.T).clip(-longest, longest)
    return lambda steps: centre + steps[:, None] * ways[:, None]


def _directions(factor: Array) -> Array:
    """Unit vectors: those that take each parameter furthest and, in a plane, a ring."""
    ways = factor[:MOST_AXES]
    if len(factor) == 2:
        angles = np.pi * (np.arange(6) + 0.5) / 6
        ways = np.vstack([ways, np.column_stack([np.cos(angles), np.sin(angles)])])
    return _both_ways(ways)


def _both_ways(vectors: Array) -> Array:
    units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    return np.vstack([units, -units])
