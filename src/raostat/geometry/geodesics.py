"""Geodesics, as the limit of chains of equal springs.

The error in a relaxed chain's length is a series in 1 / links², so doubling the links and
extrapolating converges very quickly.
"""

from abc import ABC, abstractmethod

import numpy as np

from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.errors import ConvergenceError

MOST_LINKS = 2**14  # a smooth path settles within a hundred; this is for one with corners


class Space(ABC):
    """A model in its d free coordinates. Chains have shape (count, links + 1, d)."""

    width: int  # cells that it takes to measure one link
    tolerance = 1e-6  # between successive extrapolations, the later of which is far better
    path_links = 256  # a spline through so many nodes is right to about six digits

    @abstractmethod
    def lengths(self, chains: Array) -> Array:
        """Each link's length, as well as it can be told, shape (count, links)."""

    @abstractmethod
    def relaxed(self, chains: Array) -> Array:
        """The chains of least energy near these, with the same ends."""

    def inside(self, places: Array, margin: Array | float) -> Array:
        """The usual coordinates of the same points, moved a margin away from any edge."""
        return places

    def links(self, starts: Array, ends: Array) -> Array:
        """For each path, how many to begin with."""
        return np.full(len(starts), 2)

    def guess(self, starts: Array, ends: Array, links: int) -> Array:
        """Chains from which to relax."""
        return straight(starts, ends, links)

    def distances(self, starts: Array, ends: Array) -> Array:
        """Row by row."""
        links, found = self.links(starts, ends), np.empty(len(starts))
        for count in np.unique(links).tolist():
            alike = np.flatnonzero(links == count)
            for block in row_blocks(len(alike), 4 * count * self.width):
                rows = alike[block]
                found[rows] = self._extrapolated(self.guess(starts[rows], ends[rows], count))
        return found

    def path(self, start: Array, end: Array, times: Array) -> Array:
        """Points at ``times`` from 0 to 1 along one geodesic, at even speed."""
        from scipy.interpolate import CubicSpline

        chains = self.relaxed(self.guess(start, end, int(self.links(start, end)[0])))
        while chains.shape[1] <= self.path_links:
            chains = self.relaxed(self._doubled(chains))
        return CubicSpline(np.linspace(0, 1, chains.shape[1]), chains[0])(times)

    def _extrapolated(self, chains: Array) -> Array:
        found, active = np.empty(len(chains)), np.arange(len(chains))
        earlier = np.empty((0, len(chains)))
        while chains.shape[1] <= MOST_LINKS + 1:
            chains = self.relaxed(chains)
            links = self.lengths(chains)
            table = [links.sum(axis=1)]
            for order, coarser in enumerate(earlier[:3], 1):  # Romberg's table
                table.append(table[-1] + (table[-1] - coarser) / (4**order - 1))
            found[active] = table[-1]
            change = np.abs(table[-1] - earlier[-1]) if len(earlier) else np.inf
            # One long link means that the chain has jumped a fold instead of following the surface.
            even = links.max(axis=1) <= 1.5 * links.mean(axis=1) + 1e-7
            unsettled = ~(even & (change <= self.tolerance * table[-1] + 1e-12))
            if not unsettled.any():
                return found
            active, earlier = active[unsettled], np.array(table)[:, unsettled]
            chains = self._doubled(chains[unsettled])
        raise ConvergenceError(
            f"A geodesic's length had not settled to {self.tolerance:g} with {MOST_LINKS} links. "
            "The Hellinger distance and the likelihood ratio need no geodesics."
        )

    def _doubled(self, chains: Array) -> Array:
        chains = self.inside(chains, 0)
        finer = np.repeat(chains, 2, axis=1)[:, :-1]
        links = chains[:, 1:] - chains[:, :-1]
        turns = links[:, 1:] - links[:, :-1]
        turns = np.concatenate([turns[:, :1], turns, turns[:, -1:]], axis=1)
        # Cubic interpolation, held back at a corner, where it would overshoot.
        bulge = ((turns[:, 1:] + turns[:, :-1]) / 16).clip(-np.abs(links) / 4, np.abs(links) / 4)
        finer[:, 1::2] += links / 2 - bulge
        return finer


def straight(starts: Array, ends: Array, links: int) -> Array:
    """Chains that are straight in the coordinates."""
    return starts[:, None] + np.linspace(0, 1, links + 1)[:, None] * (ends - starts)[:, None]
