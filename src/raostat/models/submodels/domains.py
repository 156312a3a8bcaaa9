"""Where a submodel's parameters live, and free coordinates in which solvers need no constraints.

Every free point maps into the domain, and the domain's edges become folds, where an optimum on
the boundary is an ordinary smooth minimum.
"""

from dataclasses import dataclass

import numpy as np

from raostat.runtime.arrays import Array, completed, normalised


@dataclass(frozen=True, eq=False)
class Box:
    """Each parameter between two bounds: ``low + (high - low) sin²(free)``."""

    bounds: Array

    def from_free(self, free: Array) -> Array:
        low, high = self.bounds.T
        return np.minimum(low + (high - low) * np.sin(free) ** 2, high)

    def to_free(self, parameters: Array) -> Array:
        low, high = self.bounds.T
        return np.arctan2(np.sqrt((parameters - low).clip(0)), np.sqrt((high - parameters).clip(0)))

    def room(self, parameters: Array) -> Array:
        """How far each parameter can move either way."""
        return np.minimum(parameters - self.bounds[:, 0], self.bounds[:, 1] - parameters)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.uniform(self.bounds[:, 0], self.bounds[:, 1], (count, len(self.bounds)))


class Shares(Box):
    """All but the last of some shares that sum to 1: the normalised squares of free shares."""

    def from_free(self, free: Array) -> Array:
        return normalised(completed(free) ** 2)[..., :-1]

    def to_free(self, parameters: Array) -> Array:
        return normalised(np.sqrt(completed(parameters).clip(0)))[..., :-1]

    def room(self, parameters: Array) -> Array:
        return np.minimum(parameters, completed(parameters)[..., -1:])

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.dirichlet(np.ones(len(self.bounds) + 1), count)[:, :-1]
