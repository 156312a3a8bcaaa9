"""Where a submodel's parameters live, and free coordinates in which solvers need no constraints.

Every free point maps into the domain, and the domain's edges become folds, where an optimum on
the boundary is an ordinary smooth minimum.
"""

from dataclasses import dataclass

import numpy as np

from raostat.runtime.arrays import Array, completed, normalised

GRID_POINTS = 1100  # 33 by 33 in a plane; scoring them costs a sample about one Newton step


def _unit_grid(dim: int) -> Array:
    """Points inside the unit cube, with its centre first."""
    side = 257 if dim == 1 else int(GRID_POINTS ** (1 / dim) - 1) | 1
    if side < 5:
        spread = np.random.default_rng(0).uniform(0.01, 0.99, (2 * GRID_POINTS, dim))
        points = np.vstack([np.full(dim, 0.5), spread])
    else:
        points = (np.indices((side,) * dim).reshape(dim, -1).T + 0.5) / side
    return points[np.argsort(((points - 0.5) ** 2).sum(axis=1), kind="stable")]


@dataclass(frozen=True, eq=False)
class Box:
    """Each parameter between two bounds: ``low + (high - low) sin²(free)``."""

    bounds: Array

    def parameters(self, free: Array) -> Array:
        low, high = self.bounds.T
        return np.minimum(low + (high - low) * np.sin(free) ** 2, high)

    def free(self, parameters: Array) -> Array:
        low, high = self.bounds.T
        return np.arctan2(np.sqrt((parameters - low).clip(0)), np.sqrt((high - parameters).clip(0)))

    def inside(self, free: Array, margin: Array | float) -> Array:
        """The same points on the first sheet of the folds, at least ``margin`` from the edges."""
        return self.free(self.parameters(free)).clip(margin, np.pi / 2 - margin)

    def room(self, parameters: Array) -> Array:
        """How far each parameter can move either way."""
        return np.minimum(parameters - self.bounds[:, 0], self.bounds[:, 1] - parameters)

    def grid(self) -> Array:
        """Free points that cover the domain, from its middle outwards."""
        return _unit_grid(len(self.bounds)) * np.pi / 2

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.uniform(self.bounds[:, 0], self.bounds[:, 1], (count, len(self.bounds)))


class Shares(Box):
    """All but the last of some shares that sum to 1: the normalised squares of free shares."""

    def parameters(self, free: Array) -> Array:
        return normalised(completed(free) ** 2)[..., :-1]

    def free(self, parameters: Array) -> Array:
        return normalised(np.sqrt(completed(parameters).clip(0)))[..., :-1]

    def inside(self, free: Array, margin: Array | float) -> Array:
        return normalised(np.maximum(normalised(np.abs(completed(free))), margin))[..., :-1]

    def room(self, parameters: Array) -> Array:
        return np.minimum(parameters, completed(parameters)[..., -1:])

    def grid(self) -> Array:
        dim = len(self.bounds)
        points = np.vstack(
            [np.full(dim, 1 / (dim + 1)), self.draw(GRID_POINTS, np.random.default_rng(0))]
        )
        return points[np.argsort(((completed(points) - points[0, 0]) ** 2).sum(axis=1))]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.dirichlet(np.ones(len(self.bounds) + 1), count)[:, :-1]
