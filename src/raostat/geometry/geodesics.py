"""Geodesics, as the limit of chains of equal springs.

A chain's energy is minimised by Newton's method, whose Hessian is banded. The error in its length
is a series in 1 / links², so doubling the links and extrapolating converges very quickly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from raostat.geometry.differences import expansion, stencil_size
from raostat.geometry.optimise import LONGEST_STEP, descend
from raostat.geometry.sphere import arc_length
from raostat.runtime.arrays import TINY, Array, row_blocks
from raostat.runtime.errors import ConvergenceError

TOLERANCE = 1e-6  # between successive extrapolations, the later of which is far better
MOST_LINKS = 2**14  # a smooth path settles within a hundred; this is for one with corners
PATH_LINKS = 256  # a spline through so many nodes is right to about six digits


class Space(Protocol):
    """A manifold in coordinates. Chains have shape (count, links + 1, d)."""

    slack: float  # the share of its energy that a relaxed chain may still promise to lose

    @property
    def width(self) -> int:
        """Cells in one evaluation."""

    @property
    def inside(self) -> Callable[[Array, Array | float], Array]:
        """The usual coordinates of points, moved a margin away from any edge."""

    def squares(self, chains: Array) -> Array:
        """Each link's squared length, shape (count, links)."""

    def lengths(self, chains: Array) -> Array:
        """Each link's length, as well as it can be told."""

    def springs(self, chains: Array) -> tuple[Array, Array, Array]:
        """The energy's gradient at the inner nodes, and its Hessian's diagonal and upper blocks."""


@dataclass(frozen=True)
class RootSpace:
    """A surface of root densities: ``probabilities`` takes shape (..., d) to (..., k)."""

    probabilities: Callable[[Array], Array]
    inside: Callable[[Array, Array | float], Array]
    width: int
    slack = 1e-8

    def squares(self, chains: Array) -> Array:
        links = np.diff(np.sqrt(self.probabilities(chains)), axis=1)
        return 4 * np.einsum("...k,...k->...", links, links)

    def lengths(self, chains: Array) -> Array:
        return arc_length(np.sqrt(self.squares(chains)))

    def springs(self, chains: Array) -> tuple[Array, Array, Array]:
        # Probabilities are differenced, not their roots, which have a kink at 0.
        inner, slopes, bends = expansion(self.probabilities, chains[:, 1:-1])
        roots, ends = np.sqrt(inner), np.sqrt(self.probabilities(chains[:, [0, -1]]))
        pull = -np.diff(np.concatenate([ends[:, :1], roots, ends[:, 1:]], axis=1), 2, axis=1)
        halves = 0.5 / np.where(roots > 1e-14, roots, np.inf)
        slopes = np.moveaxis(slopes * halves, 0, 2)
        metric, gradient = slopes @ slopes.mT, slopes @ pull[..., None]

        def bending(force: Array) -> Array:
            force = force * halves
            direct = np.einsum("ijcnk,cnk->cnij", bends, force)
            return direct - 2 * (slopes * force[:, :, None]) @ slopes.mT

        # The pull along the surface bends the energy only through the coordinates, and would
        # make their folds attract. Its part is taken as positive; at a solution it vanishes.
        ridge = (1e-14 * metric.max(axis=(2, 3), keepdims=True) + 1e-100) * np.eye(len(bends))
        along = (np.linalg.solve(metric + ridge, gradient).mT @ slopes)[:, :, 0]
        amounts, axes = np.linalg.eigh(bending(along))
        diagonal = 2 * metric + bending(pull - along) + (axes * abs(amounts)[:, :, None]) @ axes.mT
        return 8 * gradient[..., 0], 8 * diagonal, -8 * slopes[:, :-1] @ slopes[:, 1:].mT


@dataclass(frozen=True)
class MetricSpace:
    """Coordinates with a metric: ``metric`` takes shape (..., d) to (..., d, d)."""

    metric: Callable[[Array], Array]
    places: Callable[[Array], Array]  # from a model's points to these coordinates
    members: Callable[[Array], Array]  # and back
    width: int = 128  # allows for a metric that is a short sum
    logarithmic: bool = False  # then the metric changes over steps of about 1
    costly: bool = False  # then many paths share a spline of the metric
    slack = 1e-4  # the Hessian is exact, so the last step squares this

    def inside(self, points: Array, margin: Array | float) -> Array:
        return points

    def squares(self, chains: Array) -> Array:
        links = chains[:, 1:] - chains[:, :-1]
        found = np.einsum("cni,cnij,cnj->cn", links, self.metric(chains[:, 1:] - links / 2), links)
        return np.where(found >= 0, found, np.nan)

    def lengths(self, chains: Array) -> Array:
        return np.sqrt(self.squares(chains))

    def springs(self, chains: Array) -> tuple[Array, Array, Array]:
        links = chains[:, 1:] - chains[:, :-1]
        middles = chains[:, 1:] - links / 2
        units = 1.0 if self.logarithmic else self.metric(middles).diagonal(0, 2, 3) ** -0.5
        metric, slopes, bends = expansion(self.metric, middles, units)
        cross = np.einsum("kcnij,cnj->cnki", slopes, links)
        stretch = 2 * np.einsum("cnij,cnj->cni", metric, links)
        drift = np.einsum("cnki,cni->cnk", cross, links) / 2
        bend = np.einsum("klcnij,cnij->cnkl", bends, links[..., None] * links[:, :, None]) / 4
        both, either = 2 * metric + bend, cross + cross.mT
        gradient = (drift + stretch)[:, :-1] + (drift - stretch)[:, 1:]
        # Less its Christoffel term, which is 0 at a solution, the Hessian always leads downhill.
        at_nodes, turning = metric[:, 1:] + metric[:, :-1], slopes[:, :, 1:] + slopes[:, :, :-1]
        uphill = np.linalg.solve(at_nodes + TINY * np.eye(len(slopes)), gradient[..., None])[..., 0]
        twist = np.einsum("icnjl,cnl->cnij", turning, uphill)
        christoffel = (twist + twist.mT - np.einsum("lcnij,cnl->cnij", turning, uphill)) / 2
        diagonal = (both + either)[:, :-1] + (both - either)[:, 1:] - christoffel
        return gradient, diagonal, (bend - 2 * metric + cross - cross.mT)[:, 1:-1]


def straight(starts: Array, ends: Array, links: int) -> Array:
    """Chains that are straight in the coordinates."""
    return starts[:, None] + np.linspace(0, 1, links + 1)[:, None] * (ends - starts)[:, None]


def geodesic_lengths(space: Space, chains: Array) -> Array:
    """The length of the geodesic into which each chain relaxes, shape (count,)."""
    blocks = row_blocks(len(chains), 4 * chains.shape[1] * _cells(space, chains), 2**21)
    return np.concatenate([[], *(_extrapolated(space, chains[block]) for block in blocks)])


def geodesic_points(space: Space, chain: Array, times: Array) -> Array:
    """Coordinates on one geodesic at ``times`` from 0 to 1, shape (times, d)."""
    from scipy.interpolate import CubicSpline

    chains = _relaxed(space, chain[None])
    while chains.shape[1] <= PATH_LINKS:
        chains = _relaxed(space, _doubled(space, chains))
    return CubicSpline(np.linspace(0, 1, chains.shape[1]), chains[0])(times)


def _extrapolated(space: Space, chains: Array) -> Array:
    found, active = np.empty(len(chains)), np.arange(len(chains))
    earlier = np.empty((0, len(chains)))
    while chains.shape[1] <= MOST_LINKS + 1:
        chains = _relaxed(space, chains)
        links = space.lengths(chains)
        table = [links.sum(axis=1)]
        for order, coarser in enumerate(earlier[:3], 1):  # Romberg's table
            table.append(table[-1] + (table[-1] - coarser) / (4**order - 1))
        found[active] = table[-1]
        change = np.abs(table[-1] - earlier[-1]) if len(earlier) else np.inf
        # One long link means that the chain has jumped a fold instead of following the surface.
        even = links.max(axis=1) <= 1.5 * links.mean(axis=1) + 1e-7
        unsettled = ~(even & (change <= TOLERANCE * table[-1] + 1e-12))
        if not unsettled.any():
            return found
        active, earlier = active[unsettled], np.array(table)[:, unsettled]
        chains = _doubled(space, chains[unsettled])
    raise ConvergenceError(
        f"A geodesic's length had not settled to {TOLERANCE:g} with {MOST_LINKS} links. "
        "The Hellinger distance and the likelihood ratio need no geodesics."
    )


def _doubled(space: Space, chains: Array) -> Array:
    chains = space.inside(chains, 0)
    finer = np.repeat(chains, 2, axis=1)[:, :-1]
    links = chains[:, 1:] - chains[:, :-1]
    turns = links[:, 1:] - links[:, :-1]
    turns = np.concatenate([turns[:, :1], turns, turns[:, -1:]], axis=1)
    # Cubic interpolation, held back at a corner, where it would overshoot.
    bulge = ((turns[:, 1:] + turns[:, :-1]) / 16).clip(-np.abs(links) / 4, np.abs(links) / 4)
    finer[:, 1::2] += links / 2 - bulge
    return finer


def _relaxed(space: Space, chains: Array) -> Array:
    def propose(own: Array, _: Array, damping: Array) -> tuple[Array, Array]:
        steps, promised = np.zeros(own.shape), np.empty(len(own))
        for part in row_blocks(len(own), own.shape[1] * _cells(space, own), 2**20):
            gradient, diagonal, upper = space.springs(own[part])
            stiffness = np.abs(np.diagonal(diagonal, axis1=2, axis2=3))
            stiffness += 1e-6 * stiffness.mean(axis=1, keepdims=True) + 1e-100
            stiffness *= damping[part, None, None] / own.shape[1] + 1e-12
            diagonal += stiffness[..., None] * np.eye(own.shape[2])
            steps[part, 1:-1] = -_solve_chains(diagonal, upper, gradient)
            promised[part] = -(steps[part, 1:-1] * gradient).sum(axis=(1, 2))
            # A far step could find a place where a link's midpoint understates its length.
            moves = np.einsum("cni,cnij,cnj->cn", steps[part, 1:-1], diagonal, steps[part, 1:-1])
            steps[part] /= (
                np.sqrt(np.abs(moves).max(axis=1) / 4).clip(LONGEST_STEP)[:, None, None]
                / LONGEST_STEP
            )
        return steps, promised

    def energy(own: Array, _: Array) -> Array:
        return space.squares(own).sum(axis=1)

    # On an edge the gradient is 0 whether or not a node belongs there.
    chains = chains.copy()
    reach = np.linalg.norm(chains[:, -1:] - chains[:, :1], axis=2, keepdims=True)
    chains[:, 1:-1] = space.inside(chains[:, 1:-1], 0.1 * reach / chains.shape[1])
    return descend(energy, propose, chains, tolerance=space.slack, floor=1e-16)[0]


def _solve_chains(diagonal: Array, upper: Array, sides: Array) -> Array:
    """Every chain's block tridiagonal system, end to end as one banded matrix."""
    from scipy.linalg import solve_banded

    count, nodes, dim = sides.shape
    # One chain's NaN would spread to those after it.
    sound = np.isfinite(diagonal.sum(axis=(1, 2, 3)) + sides.sum(axis=(1, 2)))
    if not sound.all():
        solution = np.full(sides.shape, np.nan)
        if sound.any():
            solution[sound] = _solve_chains(diagonal[sound], upper[sound], sides[sound])
        return solution
    reach = 2 * dim - 1
    bands = np.zeros((2 * reach + 1, count, nodes, dim))
    rows, columns = np.indices((dim, dim))
    bands[reach + rows - columns, :, :, columns] = diagonal.transpose(2, 3, 0, 1)
    bands[reach - dim + rows - columns, :, 1:, columns] = upper.transpose(2, 3, 0, 1)
    bands[reach + dim + rows - columns, :, :-1, columns] = upper.transpose(3, 2, 0, 1)
    flat = bands.reshape(len(bands), -1)
    return solve_banded((reach, reach), flat, sides.ravel(), check_finite=False).reshape(
        sides.shape
    )


def _cells(space: Space, chains: Array) -> int:
    return space.width * stencil_size(chains.shape[2])
