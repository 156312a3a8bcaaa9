"""Chains that relax by Newton's method, whose Hessian is banded."""

from abc import abstractmethod

import numpy as np

from raostat.geometry.differences import expansion, stencil_size
from raostat.geometry.geodesics import Space
from raostat.geometry.optimise import LONGEST_STEP, descend
from raostat.geometry.sphere import arc_length
from raostat.runtime.arrays import Array, row_blocks


class SmoothSpace(Space):
    """A space whose energy has derivatives."""

    slack: float  # the share of its energy that a relaxed chain may still promise to lose

    @abstractmethod
    def squares(self, chains: Array) -> Array:
        """Each link's squared length, shape (count, links)."""

    @abstractmethod
    def springs(self, chains: Array) -> tuple[Array, Array, Array]:
        """The energy's gradient at the inner nodes, and its Hessian's diagonal and upper blocks."""

    def relaxed(self, chains: Array) -> Array:
        def propose(own: Array, _: Array, damping: Array) -> tuple[Array, Array]:
            steps, promised = np.zeros(own.shape), np.empty(len(own))
            cells = own.shape[1] * self.width * stencil_size(own.shape[2])
            for part in row_blocks(len(own), cells, 2**20):
                gradient, diagonal, upper = self.springs(own[part])
                stiffness = np.abs(np.diagonal(diagonal, axis1=2, axis2=3))
                stiffness += 1e-6 * stiffness.mean(axis=1, keepdims=True) + 1e-100
                stiffness *= damping[part, None, None] / own.shape[1] + 1e-12
                diagonal += stiffness[..., None] * np.eye(own.shape[2])
                steps[part, 1:-1] = -_solve_chains(diagonal, upper, gradient)
                promised[part] = -(steps[part, 1:-1] * gradient).sum(axis=(1, 2))
                # A far step could find a place where a link's midpoint understates its length.
                moves = np.einsum(
                    "cni,cnij,cnj->cn", steps[part, 1:-1], diagonal, steps[part, 1:-1]
                )
                steps[part] /= (
                    np.sqrt(np.abs(moves).max(axis=1) / 4).clip(LONGEST_STEP)[:, None, None]
                    / LONGEST_STEP
                )
            return steps, promised

        def energy(own: Array, _: Array) -> Array:
            return self.squares(own).sum(axis=1)

        # On an edge the gradient is 0 whether or not a node belongs there.
        chains = chains.copy()
        reach = np.linalg.norm(chains[:, -1:] - chains[:, :1], axis=2, keepdims=True)
        chains[:, 1:-1] = self.inside(chains[:, 1:-1], 0.1 * reach / chains.shape[1])
        return descend(energy, propose, chains, tolerance=self.slack, floor=1e-16)[0]


class RootSpace(SmoothSpace):
    """A surface of root probabilities."""

    slack = 1e-8

    @abstractmethod
    def members(self, places: Array) -> Array:
        """Probabilities, from shape (..., d) to (..., k)."""

    def squares(self, chains: Array) -> Array:
        links = np.diff(np.sqrt(self.members(chains)), axis=1)
        return 4 * np.einsum("...k,...k->...", links, links)

    def lengths(self, chains: Array) -> Array:
        return arc_length(np.sqrt(self.squares(chains)))

    def springs(self, chains: Array) -> tuple[Array, Array, Array]:
        # Probabilities are differenced, not their roots, which have a kink at 0.
        inner, slopes, bends = expansion(self.members, chains[:, 1:-1])
        roots, ends = np.sqrt(inner), np.sqrt(self.members(chains[:, [0, -1]]))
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
