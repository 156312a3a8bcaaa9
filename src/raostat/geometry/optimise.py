"""Damped Newton descent on many small problems at once. SciPy's solvers take one at a time."""

from collections.abc import Callable

import numpy as np

from raostat.geometry.differences import expansion, stencil_size
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.errors import ConvergenceError

# From points, shape (..., count, d), and the problems that they belong to, to shape (..., count).
Objective = Callable[[Array, Array], Array]
# From points, their problems and their damping, to steps and the fall that each step promises.
Proposal = Callable[[Array, Array, Array], tuple[Array, Array]]

MOST_STEPS = 600  # a regular problem takes about ten, and a long curved valley some hundreds
PATIENCE, NOISE = 30, 3e-8  # a relative fall of so little, in so many steps, is only rounding
LONGEST_STEP = 2.0  # in units over which the objective bends by 1: a quadratic holds no further
STUCK = 1e9  # so much damping that only rounding could be stopping the descent


def descend(
    objective: Objective,
    propose: Proposal,
    starts: Array,
    tolerance: float,
    floor: float,
    noise: float = NOISE,
) -> tuple[Array, Array]:
    """Local minima and their values. A start where the objective is not finite stays put."""
    points, damping = starts.copy(), np.zeros(len(starts))
    with np.errstate(all="ignore"):
        values = objective(points, np.arange(len(points)))
        active = np.flatnonzero(np.isfinite(values))
        earlier = values.copy()
        for count in range(1, MOST_STEPS + 1):
            if not len(active):
                return points, np.where(np.isnan(values), np.inf, values)
            old, held = values[active], damping[active]
            steps, promised = propose(points[active], active, held)
            moved = points[active] + steps
            new = objective(moved, active)
            slack = tolerance * (np.abs(old) + floor)
            settled = (np.abs(promised) <= slack) & (held <= 1e-3)
            # A shorter step costs far less than new derivatives.
            for share in (0.4, 0.1):
                if len(retry := np.flatnonzero(~(new < old) & ~settled & (promised > 0))):
                    moved[retry] = points[active[retry]] + share * steps[retry]
                    new[retry] = objective(moved[retry], active[retry])
            better = np.isfinite(new) & ((new < old) | (settled & (new <= old + slack)))
            points[active[better]], values[active[better]] = moved[better], new[better]
            damping[active] = np.where(better, held / 8 * (held > 1e-4), 6 * held + 1e-3)
            if count % PATIENCE == 0:
                # Where the objective is itself rounded, descent keeps finding falls that are noise.
                settled |= earlier[active] - values[active] < noise * (np.abs(old) + floor)
                earlier = values.copy()
            active = active[~settled & (held < STUCK)]
    raise ConvergenceError(f"A fit or a geodesic had not settled after {MOST_STEPS} steps.")


def minimise(
    objective: Objective,
    starts: Array,
    width: int,
    units: Array | float = 1.0,
    noise: float = NOISE,
) -> tuple[Array, Array]:
    """Unconstrained local minima, shape (count, d), and their values.

    The objective should bend by about 1 over ``units``, and works on ``width`` cells per problem.
    A long run of steps that gains less than ``noise`` counts as settled.
    """
    # Powers of two, by which points can be divided without rounding.
    scales = np.broadcast_to(np.exp2(np.rint(np.log2(units))), starts.shape)
    reach = np.full(len(starts), LONGEST_STEP)

    def newton(points: Array, rows: Array, damping: Array) -> tuple[Array, Array]:
        own = scales[rows]
        _, gradient, hessian = expansion(lambda at: objective(at * own, rows), points / own)
        gradient, hessian = gradient.T, hessian.T
        bends, axes = np.linalg.eigh(np.where(np.isfinite(hessian), hessian, 0))
        along = np.einsum("ijk,ij->ik", axes, gradient)
        # Absolute curvature turns a saddle into a way down; below the floor it is rounding.
        lengths = -along / (np.maximum(np.abs(bends), 1e-7) + damping[:, None])
        promised = -(lengths * along).sum(axis=1)
        excess = np.linalg.norm(lengths, axis=1) / reach[rows]
        lengths /= np.maximum(1, excess)[:, None]
        # A narrow valley is many units long, so steps grow while they keep succeeding.
        reach[rows] = np.where((excess > 1) & (damping == 0), 1.5 * reach[rows], LONGEST_STEP)
        return np.einsum("ijk,ik->ij", axes, lengths) * own, promised

    def propose(points: Array, rows: Array, damping: Array) -> tuple[Array, Array]:
        blocks = row_blocks(len(rows), width * stencil_size(points.shape[1]))
        steps, promised = zip(
            *(newton(points[b], rows[b], damping[b]) for b in blocks), strict=True
        )
        return np.concatenate(steps), np.concatenate(promised)

    return descend(objective, propose, starts, tolerance=1e-13, floor=1.0, noise=noise)
