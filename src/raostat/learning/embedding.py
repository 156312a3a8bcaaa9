"""Step 4: coordinates whose distances match the path lengths, by least raw stress."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

import numpy as np

from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import ConvergenceError
from raostat.runtime.jit import kernel
from raostat.runtime.parallel import map_threads

# A pair's weight is its path length to minus this power.
WEIGHTS = {"equal": 0, "sammon": 1, "relative": 2}
PIVOTS = 64
MAJORIZATIONS = 2
MEMORY = 4
MOST_DESCENTS = 20_000
# The share of the stress that another step may still promise. Small maps can afford every digit.
FINE_STRESS, COARSE_STRESS, FINE_ROWS = 1e-11, 1e-5, 200
SINGLE_ERROR = 1e-13  # what single precision leaves of the gradient's square


@dataclass(frozen=True, eq=False)
class Stress:
    """``sum w (d - delta)²`` over pairs of rows, where a vertex stands for ``copies`` rows.

    ``w`` is the path length to minus ``power``, or ``given`` holds its sum for each two vertices.
    """

    paths: Array
    copies: Array
    power: int = 0
    given: Array | None = None

    @cached_property
    def weights(self) -> Array:
        """For each vertex, its weight on the others: one shared row if they are equal."""
        copies = self.copies.astype(np.float32)[None]
        if self.given is not None:
            return (self.given / copies.T).astype(np.float32)
        if not self.power:
            return copies
        # Near copies would otherwise take all the weight.
        weights = copies / np.maximum(self.paths, 1e-2 * self.paths.mean()) ** self.power
        np.fill_diagonal(weights, 0)
        return weights

    @cached_property
    def curvature(self) -> Array:
        """Of the majorizing function. With equal weights its minimum is Guttman's transform."""
        factor = 2 if len(self.weights) == 1 else 4
        return factor * self.copies * np.maximum(self.weights.sum(axis=1, dtype=float), 1e-30)

    @cached_property
    def scale(self) -> float:
        """``sum w delta²``."""
        return self(np.zeros((1, len(self.paths))))[0]

    def __call__(self, axes: Array) -> tuple[float, Array]:
        """The stress and its gradient at coordinates of shape (dim, m)."""
        single, size = np.ascontiguousarray(axes, np.float32), len(self.paths)
        sums, pulls, weights = np.empty(size), np.empty(axes.shape), self.weights

        def block(rows: slice) -> None:
            scratch = np.empty(size, np.float32)
            _pull(single, self.paths, weights, rows.start, rows.stop, scratch, sums, pulls)

        map_threads(block, row_blocks(size, size, 2**19))
        return float(sums @ self.copies) / 2, 2 * pulls * self.copies


def pivots(size: int) -> Array:
    """Evenly spread vertices: all of them in a small map."""
    return np.linspace(0, size - 1, min(size, PIVOTS)).round().astype(np.intp)


def classical_scaling(paths: Array, dim: int) -> Array:
    """Shape (dim, m). Exact on the pivots, from which Gower's formula places the rest."""
    chosen = pivots(len(paths))
    squares = paths[chosen].astype(float) ** 2
    squares -= squares[:, chosen].mean(axis=1, keepdims=True)
    squares -= squares.mean(axis=0)
    values, vectors = np.linalg.eigh(-squares[:, chosen] / 2)
    kept = np.flatnonzero(values > 1e-10 * values[-1])[::-1][:dim]
    axes = np.zeros((dim, len(paths)))
    axes[: len(kept)] = (vectors[:, kept] / np.sqrt(values[kept])).T @ squares / -2
    return axes


def embed(stress: Stress, start: Array, rough: bool = False) -> tuple[Array, float]:
    """Coordinates of least stress near ``start``, and that stress.

    Majorization takes the first steps, and any on which limited-memory BFGS fails to descend.
    """
    tolerance = COARSE_STRESS if rough or len(stress.paths) > FINE_ROWS else FINE_STRESS
    floor = 1e-4 * stress.scale  # below this a map is as good as perfect
    if not stress.paths.any():
        return start, 0.0
    axes, (value, gradient) = start, stress(start)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)
    earlier = np.inf
    for count in range(MOST_DESCENTS):
        if count % 100 == 0:
            # Where points coincide the stress has a kink, and its gradient never vanishes.
            if earlier - value <= 1e-6 * (value + floor):
                return axes, value
            earlier = value
        if count < MAJORIZATIONS:
            step = -gradient / stress.curvature
        else:
            step = _quasi_newton(gradient, stress.curvature, history)
        if -np.vdot(step, gradient) <= tolerance * (value + floor) + SINGLE_ERROR * stress.scale:
            return axes, value
        new_value, new_gradient = stress(axes + step)
        if new_value > value + 1e-6 * (value + floor):  # beyond single-precision rounding
            history.clear()
            step = -gradient / stress.curvature
            new_value, new_gradient = stress(axes + step)
        change = new_gradient - gradient
        if (bend := float(np.vdot(step, change))) > 0:
            history.append((step, change, bend))
        axes, value, gradient = axes + step, new_value, new_gradient
    raise ConvergenceError(f"The embedding had not settled after {MOST_DESCENTS:,} steps.")


def _quasi_newton(
    gradient: Array, curvature: Array, history: deque[tuple[Array, Array, float]]
) -> Array:
    # SciPy's L-BFGS-B takes no starting curvature, and the majorizer's is nearly right.
    direction, amounts = -gradient, []
    for step, change, bend in reversed(history):
        amounts.append(np.vdot(step, direction) / bend)
        direction -= amounts[-1] * change
    direction /= curvature
    if history:
        _, change, bend = history[-1]
        direction *= max(1, bend / np.vdot(change, change / curvature))
    for step, change, bend in history:
        direction += (amounts.pop() - np.vdot(change, direction) / bend) * step
    return direction


@kernel(fastmath=True)
def _pull(
    axes: Array,
    paths: Array,
    weights: Array,
    start: int,
    stop: int,
    scratch: Array,
    sums: Array,
    pulls: Array,
) -> None:
    size, zero = len(scratch), np.float32(0)
    for row in range(start, stop):
        for other in range(size):
            scratch[other] = np.float32(1e-30)
        for axis in range(len(axes)):
            own = axes[axis, row]
            for other in range(size):
                scratch[other] += (own - axes[axis, other]) * (own - axes[axis, other])
        total, weighed = zero, min(row, len(weights) - 1)
        for other in range(size):
            distance = np.sqrt(scratch[other])
            excess = distance - paths[row, other]
            total += weights[weighed, other] * excess * excess
            scratch[other] = weights[weighed, other] * excess / distance
        sums[row] = total
        for axis in range(len(axes)):
            own, total = axes[axis, row], zero
            for other in range(size):
                total += scratch[other] * (own - axes[axis, other])
            pulls[axis, row] = total
