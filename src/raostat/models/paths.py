"""Distances and shortest paths in a model that has parameters, where no formula gives them."""

from abc import abstractmethod
from contextlib import suppress

import numpy as np

from raostat.geometry.geodesics import Space, straight
from raostat.geometry.sphere import arc_length
from raostat.models.base import Regular
from raostat.runtime.arrays import Array
from raostat.runtime.errors import ConvergenceError

# Of a line that stands in for a geodesic. Each is short up to a length of about 3, or of 15.
NEAR_LINKS, FAR_LINKS = 8, 32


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
        starts, ends = np.broadcast_arrays(self.to_free(first), self.to_free(second))
        arcs = arc_length(self.hellinger_distance(first, second))
        links = NEAR_LINKS if (arcs < 2).all() else FAR_LINKS
        chains = self.from_free(straight(starts, ends, links))
        nodes = (part.reshape(-1, chains.shape[2]) for part in (chains[:, :-1], chains[:, 1:]))
        along = arc_length(self.hellinger_distance(*nodes)).reshape(-1, links).sum(axis=1)
        # From a fit far along a ridge, the line is a long detour. The tangent from one end's root
        # density to the ray of the other's is longer than a geodesic that does not double back.
        return np.minimum(along, 2 * np.abs(np.tan(arcs / 2)))
