"""Damped Newton descent on many small problems at once. SciPy's solvers take one at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np

from raostat.geometry.differences import expansion, stencil_size
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.errors import ConvergenceError

# From points, shape (..., count, d), and the problems that they belong to, to shape (..., count).
Objective = Callable[[Array, Array], Array]
# From points, their problems and their damping, to steps and the fall that each step promises.
Proposal = Callable[[Array, Array, Array], tuple[Array, Array]]
# From points, their problems and their units, to the gradient (d, count) and the Hessian
# (d, d, count) in those units.
Derivatives = Callable[[Array, Array, Array], tuple[Array, ...]]

MOST_DESCENT_STEPS = (
    600  # a regular problem takes about ten, and a long curved valley some hundreds
)
NOISY_FALL = 1e-9  # a relative fall that an objective found by differences can show by chance
PATIENCE = 3  # steps in a row that gain nothing: near a regular minimum, fewer would have settled
LONGEST_STEP = 2.0  # in units over which the objective bends by 1: a quadratic holds no further
STUCK = 1e9  # so much damping that only rounding could be stopping the descent


def descend(
    objective: Objective,
    propose: Proposal,
    starts: Array,
    tolerance: float,
    floor: float,
    noise: float = 0.0,
) -> tuple[Array, Array]:
    """Local minima and their values. A start where the objective is not finite stays put.

    A descent ends where a step promises under ``tolerance`` times the value plus ``floor``, or
    where several in a row gain under ``noise``, as on a ridge that has no end.
    """
    points, (damping, idle) = starts.copy(), np.zeros((2, len(starts)))
    with np.errstate(all="ignore"):
        values = objective(points, np.arange(len(points)))
        active = np.flatnonzero(np.isfinite(values))
        for _ in range(MOST_DESCENT_STEPS):
            if not len(active):
                return points, np.where(np.isnan(values), np.inf, values)
            old, held = values[active], damping[active]
            steps, promised = propose(points[active], active, held)
            moved = points[active] + steps
            new = objective(moved, active)
            slack = tolerance * (np.abs(old) + floor) + noise**2
            settled = (np.abs(promised) <= slack) & (held <= 1e-3)
            # A shorter step costs far less than new derivatives.
            for share in (0.4, 0.1):
                if len(retry := np.flatnonzero(~(new < old) & ~settled & (promised > 0))):
                    moved[retry] = points[active[retry]] + share * steps[retry]
                    new[retry] = objective(moved[retry], active[retry])
            better = np.isfinite(new) & ((new < old) | (settled & (new <= old + slack)))
            points[active[better]], values[active[better]] = moved[better], new[better]
            damping[active] = np.where(better, held / 8 * (held > 1e-4), 6 * held + 1e-3)
            # A damped step, as at a kink, is short however far there is to go.
            least = NOISY_FALL * (np.abs(old) + floor) + np.where(held > 0, noise / 30, noise)
            gained = old - new > least
            idle[active] = np.where(gained, 0, idle[active] + better)
            active = active[~settled & (held < STUCK) & (idle[active] < PATIENCE)]
    raise ConvergenceError(f"A fit or a geodesic had not settled after {MOST_DESCENT_STEPS} steps.")


def minimise(
    objective: Objective,
    starts: Array,
    width: int,
    units: Array | float = 1.0,
    noise: float = 0.0,
    most: Array | float | None = None,
    derivatives: Derivatives | None = None,
) -> tuple[Array, Array]:
    """Unconstrained local minima, shape (count, d), and their values.

    Args:
        objective: It works on ``width`` cells for each problem.
        starts: Shape (count, d).
        width: See ``objective``.
        units: For each coordinate, the change over which the objective bends by about 1.
        noise: A gain that is too small to matter.
        most: With these limits, the units follow the objective's curvature from step to step.
        derivatives: A cheaper way to them than differences of the objective.
    """
    scales, reach = units * np.ones(starts.shape), np.full(len(starts), LONGEST_STEP)
    limits = None if most is None else most * np.ones(starts.shape)
    expand = derivatives or partial(_by_differences, objective)

    def newton(points: Array, rows: Array, damping: Array) -> tuple[Array, Array]:
        # Powers of two, by which points can be divided without rounding.
        own = np.exp2(np.rint(np.log2(scales[rows])))
        gradient, hessian = (part.T for part in expand(points, rows, own))
        if limits is not None:
            changes = np.nan_to_num(np.abs(hessian.diagonal(0, 1, 2)) ** -0.5).clip(0.1, 10)
            scales[rows] = np.minimum(own * changes, limits[rows])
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


def _by_differences(
    objective: Objective, points: Array, rows: Array, units: Array
) -> tuple[Array, ...]:
    return expansion(lambda at: objective(at * units, rows), points / units)[1:]
