"""Distances and shortest paths in a model that has parameters, where no formula gives them."""

from abc import abstractmethod
from contextlib import suppress

import numpy as np

from raostat.geometry.geodesics import Space, straight
from raostat.geometry.sphere import arc_length
from raostat.models.base import Regular
from raostat.runtime.arrays import Array
from raostat.runtime.errors import ConvergenceError

STAND_IN_LINKS = 32  # of a path that stands in for a geodesic: each is short up to a length of 15


class Charted(Regular):
    """A model whose geodesics a solver finds."""

    @abstractmethod
    def _space(self, points: Array) -> Space:
        """In which to join points like these."""

    @abstractmethod
    def _is_quick(self, points: Array) -> bool:
        """Whether the distance between such points takes only milliseconds."""

    def information_distance(self, first: Array, second: Array) -> Array:
        ends = np.broadcast_arrays(self.to_free(first), self.to_free(second))
        return self._space(first).distances(*ends)

    def geodesic(self, start: Array, end: Array, times: Array) -> Array:
        return self.from_free(
            self._space(start).path(self.to_free(start), self.to_free(end), times)
        )

    def effect_size(self, first: Array, second: Array) -> Array:
        """The distance if it is quick, or else along a line in free coordinates.

        That needs no solver. It is longer, but agrees to second order.
        """
        if self._is_quick(first):
            with suppress(ConvergenceError):
                return self.information_distance(first, second)
        ends = np.broadcast_arrays(self.to_free(first), self.to_free(second))
        chains = self.from_free(straight(ends[0], ends[1], STAND_IN_LINKS))
        nodes = (part.reshape(-1, chains.shape[2]) for part in (chains[:, :-1], chains[:, 1:]))
        return arc_length(self.hellinger_distance(*nodes)).reshape(-1, STAND_IN_LINKS).sum(axis=1)
