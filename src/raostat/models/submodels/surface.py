"""A submodel as a surface of root densities: best fits to it, and shortest paths on it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from raostat.geometry.geodesics import straight
from raostat.geometry.optimise import minimise
from raostat.geometry.springs import RootSpace
from raostat.models.submodels.domains import Box
from raostat.runtime.arrays import Array, row_blocks, safe_log
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import ConvergenceError

GRID_POINTS = 1100  # 33 by 33 in a plane; scoring them costs a sample about one Newton step
MOST_STARTS = 4  # peaks of the grid that are refined; more rarely come near the best
CURVE_LINKS = 2**13  # with Richardson's correction, a smooth curve's length is exact to rounding
# A path this much longer than the direct arc may have a rival on another side of the surface.
BENT = 1.1
BENT_LINKS = 16  # four for each leg of a path along the grid


@dataclass(frozen=True, eq=False)
class Surface(RootSpace):
    """Works in the free coordinates of ``domain``."""

    probabilities: Callable[[Array], Array]
    domain: Box
    width: int

    def inside(self, places: Array, margin: Array | float) -> Array:
        # On the first sheet of the folds.
        return self.domain.to_free(self.domain.from_free(places)).clip(margin, np.pi / 2 - margin)

    def members(self, places: Array) -> Array:
        return self.probabilities(self.domain.from_free(places))

    def roots(self, places: Array) -> Array:
        return np.sqrt(self.members(places))

    @cached_property
    def grid(self) -> tuple[Array, Array, Array]:
        """Points that cover the surface, their roots, and each one's nearest in coordinates."""
        from scipy.spatial import KDTree

        free = _unit_grid(len(self.domain.bounds)) * np.pi / 2
        count = min(3 ** free.shape[1] + 4 * (free.shape[1] > 1), 30)
        return free, self.roots(free), KDTree(free).query(free, count)[1]

    def fit(self, shares: Array, by_likelihood: bool) -> Array:
        """The global optimum for each row of proportions, from the best peaks on the grid."""
        weights = shares if by_likelihood else np.sqrt(shares)
        feature = safe_log if by_likelihood else np.asarray
        free, roots, _ = self.grid
        owners, peaks = self._peaks(weights, feature(roots))

        def loss(points: Array, rows: Array) -> Array:
            return -np.einsum("...k,...k->...", feature(self.roots(points)), weights[owners[rows]])

        points, losses = minimise(loss, free[peaks], self.width)
        # The grid runs outwards, so of equally good fits the most central comes first.
        least = np.full(len(shares), np.inf)
        np.minimum.at(least, owners, losses)
        order = np.lexsort((peaks, losses > least[owners] + 1e-12, owners))
        return points[order[np.searchsorted(owners[order], np.arange(len(shares)))]]

    def _peaks(self, weights: Array, features: Array) -> tuple[Array, Array]:
        """Samples, and grid points that are better for them than all their neighbors."""
        near, owners, peaks = self.grid[2], [], []
        for part in row_blocks(len(weights), len(features)):
            scores = features @ weights[part].T - 1e-14 * np.arange(len(features))[:, None]
            # Peaks far below the best could not be refined past it.
            top = scores.argmax(axis=0)
            drop = np.take_along_axis(scores, near[top].T, axis=0).min(axis=0)
            points, rows = np.nonzero(scores >= 2 * drop - scores.max(axis=0) - 0.01)
            for neighbors in near.T[1:]:
                higher = scores[points, rows] >= scores[neighbors[points], rows]
                points, rows = points[higher], rows[higher]
            order = np.lexsort((-scores[points, rows], rows))
            rank = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
            owners.append(part.start + rows[order[rank < MOST_STARTS]])
            peaks.append(points[order[rank < MOST_STARTS]])
        return np.concatenate(owners), np.concatenate(peaks)

    def distances(self, starts: Array, ends: Array) -> Array:
        # Many samples share an estimate, which the solver finds to about this many digits.
        pairs = np.hstack([starts, ends]).round(7)
        _, kept, back = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
        return super().distances(starts[kept], ends[kept])[back.ravel()]

    def links(self, starts: Array, ends: Array) -> Array:
        along, direct = (self._length(straight(starts, ends, links)) for links in (8, 1))
        return np.where(along > BENT * direct, BENT_LINKS, 2)

    def _length(self, chains: Array) -> Array:
        blocks = row_blocks(len(chains), chains.shape[1] * self.width)
        return np.concatenate([self.lengths(chains[block]).sum(axis=1) for block in blocks])

    def guess(self, starts: Array, ends: Array, links: int) -> Array:
        """If bent, the shorter of the straight chain and one along the grid's shortest path."""
        direct = straight(starts, ends, links)
        if links < BENT_LINKS:
            return direct
        free = self.grid[0]
        paths, corners = self._grid_paths, np.empty((len(starts), 5), np.intp)
        for part in row_blocks(len(starts), len(free)):
            for slot, points in ((0, starts), (4, ends)):
                corners[part, slot] = (2 * points[part] @ free.T - (free**2).sum(axis=1)).argmax(1)
            for left, slot, right in ((0, 2, 4), (0, 1, 2), (2, 3, 4)):
                detours = paths[corners[part, left]] ** 2 + paths[corners[part, right]] ** 2
                corners[part, slot] = detours.argmin(axis=1)
        stops = [starts, *free[corners.T[1:-1]], ends]
        legs = [straight(a, b, BENT_LINKS // 4)[:, :-1] for a, b in pairwise(stops)]
        guided = np.concatenate([*legs, ends[:, None]], axis=1)
        shorter = self._length(guided) < self._length(direct)
        return np.where(shorter[:, None, None], guided, direct)

    @cached_property
    def _grid_paths(self) -> Array:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        _, roots, near = self.grid
        lengths = np.array([np.linalg.norm(roots[own] - roots, axis=1) for own in near.T]).T + 1e-12
        starts = np.arange(len(near) + 1) * near.shape[1]
        return dijkstra(csr_array((lengths.ravel(), near.ravel(), starts)), directed=False)


class Curve(Surface):
    """A surface of one dimension, where one ruler measures every path."""

    def distances(self, starts: Array, ends: Array) -> Array:
        return np.abs(self._along(starts) - self._along(ends))

    def path(self, start: Array, end: Array, times: Array) -> Array:
        nodes, lengths = self._ruler
        wanted = self._along(start) * (1 - times) + self._along(end) * times
        return np.interp(wanted, lengths, nodes)[:, None]

    @cached_property
    def _ruler(self) -> tuple[Array, Array]:
        """Marks along a curve, and the arc length up to each."""
        ends = self.domain.to_free(self.domain.bounds.T)
        chain = straight(ends[:1], ends[1:], 2 * CURVE_LINKS)
        fine = self.lengths(chain).reshape(-1, 2).sum(axis=1)
        correction = (fine - self.lengths(chain[:, ::2])[0]) / 3
        if correction.sum() > 1e-4 * fine.sum():
            raise ConvergenceError(
                "psi bends too sharply to measure its length: narrow the bounds."
            )
        return chain[0, ::2, 0], np.append(0, np.cumsum(fine + correction))

    def _along(self, places: Array) -> Array:
        nodes, lengths = self._ruler
        below = (np.searchsorted(nodes, places[:, 0], "right") - 1).clip(0)
        return lengths[below] + self._length(np.stack([nodes[below, None], places], axis=1))


def _unit_grid(dim: int) -> Array:
    """Points inside the unit cube, from its centre outwards."""
    side = 257 if dim == 1 else int(GRID_POINTS ** (1 / dim) - 1) | 1
    if side < 5:
        spread = np.random.default_rng(0).uniform(0.01, 0.99, (2 * GRID_POINTS, dim))
        points = np.vstack([np.full(dim, 0.5), spread])
    else:
        points = (np.indices((side,) * dim).reshape(dim, -1).T + 0.5) / side
    return points[np.argsort(((points - 0.5) ** 2).sum(axis=1), kind="stable")]
