"""Derivatives of batched functions by central differences.

A function takes points of shape (..., d) and returns shape (..., *output). A whole stencil goes
in one call, along a new first axis. Derivatives come back with their own axes first.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from raostat.runtime.arrays import TINY, Array

Function = Callable[[Array], Array]
DIFFERENCE_STEP = 1e-4  # in units over which the function changes by about 1


def stencil_size(dim: int) -> int:
    """Evaluations that `expansion` makes for each point."""
    return 1 + dim * (dim + 1)


def expansion(function: Function, points: Array, units: Array | float = 1.0) -> tuple[Array, ...]:
    """The value, the gradient (d, ...) and the Hessian (d, d, ...)."""
    offsets, pairs = _stencil(dim := points.shape[-1])
    steps = _exact(DIFFERENCE_STEP * units, points)
    values = function(points + _leading(offsets, points) * steps)
    up, down = (values[1:] - values[0]).reshape(2, len(values) // 2, *values.shape[1:])
    first, scale = up[:dim] - down[:dim], _per_axis(steps, values)
    up += down
    if not np.isfinite(up.sum()):  # a stencil that leaves the domain gives no derivative
        scale = np.where(np.isfinite(up).all(axis=0), scale, np.nan)
    bends = up[pairs]
    for axis in range(dim):
        bends[axis] -= up[:dim] + up[axis]
        bends[axis, axis] = 2 * up[axis]
    bends /= 2 * scale
    bends /= scale[:, None]
    return values[0], first / (2 * scale), bends


def slopes(function: Function, points: Array, units: Array | float = 1.0) -> Array:
    """The gradient alone, shape (d, ...), to about twelve digits."""
    dim = points.shape[-1]
    steps = _exact(10 * DIFFERENCE_STEP * units, points)
    offsets = np.vstack([reach * np.eye(dim) for reach in (1, -1, 2, -2)])
    values = function(points + _leading(offsets, points) * steps)
    up, down, far_up, far_down = np.split(values, 4)
    return (8 * (up - down) - (far_up - far_down)) / (12 * _per_axis(steps, values))


def natural_units(
    function: Function, points: Array, guess: Array | float = 1.0, most: Array | float = np.inf
) -> Array:
    """For each coordinate, the change over which a scalar function bends by about 1."""
    units = guess * np.ones(points.shape)
    axes = _leading(np.eye(points.shape[-1]), points)
    with np.errstate(all="ignore"):
        middle = function(points[None])
        for _ in range(12):
            steps = axes * _exact(units / 100, points)
            bends = function(points + steps) + function(points - steps) - 2 * middle
            factors = np.nan_to_num(0.01 / np.sqrt(np.abs(bends)), nan=0).clip(1e-2, 1e2)
            earlier, units = units, np.clip(units * np.moveaxis(factors, 0, -1), TINY, most)
            if not (np.abs(np.log(units / earlier)) >= 2).any():
                break
    return units


def _exact(steps: Array | float, points: Array) -> Array:
    """Steps that rounding does not change, however far the points are from 0."""
    sizes = np.abs(points)
    return (sizes + np.maximum(steps, np.spacing(sizes) * (np.asarray(steps) > 0))) - sizes


def _leading(offsets: Array, points: Array) -> Array:
    return offsets.reshape(len(offsets), *[1] * (points.ndim - 1), -1)


def _per_axis(steps: Array, values: Array) -> Array:
    moved = steps.transpose(-1, *range(steps.ndim - 1))
    return moved.reshape(moved.shape + (1,) * (values.ndim - moved.ndim))


@cache
def _stencil(dim: int) -> tuple[Array, Array]:
    """Offsets along each axis and each pair of axes, and which of them belongs to each pair."""
    rows, columns = np.triu_indices(dim, 1)
    unit, pairs = np.eye(dim), np.diag(np.arange(dim))
    half = np.vstack([unit, unit[rows] + unit[columns]])
    pairs[rows, columns] = pairs[columns, rows] = np.arange(dim, len(half))
    return np.vstack([np.zeros(dim), half, -half]), pairs
