"""The law of a sum of features over a random subset of a pool."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from raostat.laws.base import Split, Tiltable
from raostat.laws.observations import Permutation
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.caching import cached_property

MOST_TRIALS = 1e9  # a count of so many is normal


class Spread(NamedTuple):
    """Where a departure that no model foresees may lie, among the last features.

    Attributes:
        singles: Shape (d,): the chance that each moves alone.
        chances: Shape (ways,): of each way in which many may move at once.
        shapes: Shape (ways, d): the features' shares in it.
        freedoms: Shape (ways,): of the chi-squared law that fits their weighted mean square.
    """

    singles: Array
    chances: Array
    shapes: Array
    freedoms: Array

    @classmethod
    def of(cls, singles: Array, chances: Array, shapes: Array, rows: int) -> "Spread":
        """From shapes of any scale, over components that were learnt from so many rows."""
        # The squares of a full set of components have a fixed sum, which leaves less to vary.
        totals, squares = shapes.sum(axis=1) + TINY, (shapes**2).sum(axis=1) + TINY
        freedoms = totals**2 / np.maximum(squares - totals**2 / (rows - 1), squares / 50)
        return cls(singles, chances, shapes / totals[:, None], np.maximum(freedoms, 1))


@dataclass(frozen=True, eq=False)
class Subset(Split, Tiltable):
    """Two samples' blocks of individuals, of which the first sample takes as many at random.

    A block is its sums of features, the first of which is 1 for each individual, and so is a
    sample. Those that a model tilts come next, and have unit covariance; but for the last of
    them, an offset that needs no normalising.
    """

    blocks: tuple[Array, Array]
    spread: Spread
    contents: int

    @cached_property
    def pool(self) -> Array:  # type: ignore[override]
        return np.concatenate(self.blocks)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(len(own) * int(own[0, 0]) for own in self.blocks)

    @property
    def total(self) -> int:  # type: ignore[override]
        return self.sizes[0]

    @property
    def width(self) -> int:
        return self.pool.shape[1]

    @property
    def key(self) -> int:
        return self.contents

    @cached_property
    def centre(self) -> Array:
        return self.pool.sum(axis=0) / sum(self.sizes)

    @cached_property
    def binomials(self) -> tuple[Array, Array]:
        """The step and the trials of the binomial count that has each sum's variance and skewness.

        For a rare indicator they are 1 and its total. A constant's step is infinite.
        """
        gaps = self.pool - self.centre * self.pool[0, 0]
        squares = np.einsum("ij,ij->j", gaps, gaps)
        varies = squares > 1e-18 * len(gaps) * self.pool[0, 0] ** 2 * (1 + self.centre**2)
        squares = np.where(varies, squares, 1)
        steps = np.einsum("ij,ij,ij->j", gaps, gaps, gaps) / squares
        steps = np.copysign(np.maximum(np.abs(steps), np.sqrt(squares / MOST_TRIALS)), steps)
        return np.where(varies, steps, np.inf), squares / steps**2

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        from raostat.laws.subset_kernels import subset_sums

        return subset_sums(self.pool, rng.random((count, len(self.blocks[0]))))

    def log_ratios(self, tilts: Array) -> Array:
        # Those of the normal limit. The count of individuals carries the constant term.
        tilts = tilts[:, : self.width - 1]
        constants = tilts @ self.centre[1 : 1 + tilts.shape[1]]
        constants += (1 - self.share) * (tilts[:, :-1] ** 2).sum(axis=1) / 2
        return np.column_stack([-constants, tilts])

    @property
    def n_outcomes(self) -> float:
        return self._orders.n_outcomes

    def outcomes(self) -> Iterator[tuple[Array, Array]]:
        for orders, chances in self._orders.outcomes():
            yield self.pool[self._orders.parts(orders)[0]].sum(axis=1), chances

    @cached_property
    def _orders(self) -> Permutation:
        return Permutation(np.arange(len(self.pool)), len(self.blocks[0]))
