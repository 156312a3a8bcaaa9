"""The compiled loops of enumeration, apart so that counting outcomes does not import numba."""

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.jit import kernel


@kernel()
def count_weights(rates: Array, odds: float, lows: Array, starts: Array) -> Array:
    """Laws with ``P(x + 1) / P(x) = (rate - odds x) / (x + 1)``: Poisson, or binomial.

    Law ``j`` fills ``starts[j]:starts[j + 1]``, from count ``lows[j]``. Ratios taken outward from
    the mean stay accurate at totals where log-gamma differences cancel.
    """
    weights = np.empty(starts[-1])
    for law in range(len(rates)):
        rate, shift = rates[law], starts[law] - lows[law]
        centre = min(int(rate / (1 + odds)) + shift, starts[law + 1] - 1)
        weights[centre] = mass = 1.0
        for cell in range(centre + 1, starts[law + 1]):
            weights[cell] = weights[cell - 1] * (
                (rate - odds * (cell - shift - 1)) / (cell - shift)
            )
            mass += weights[cell]
        for cell in range(centre, starts[law], -1):
            weights[cell - 1] = weights[cell] * (
                (cell - shift) / (rate - odds * (cell - shift - 1))
            )
            mass += weights[cell - 1]
        for cell in range(starts[law], starts[law + 1]):
            weights[cell] /= mass
    return weights


@kernel()
def fill_outcomes(
    counts: Array, caps: Array, lows: Array, starts: Array, logs: Array, batch: Array, sums: Array
) -> tuple[int, bool]:
    """Write outcomes in dictionary order from ``counts``, which is left at the next one.

    Returns how many were written, and whether any remain.
    """
    last = len(counts) - 1
    for row in range(len(batch)):
        total = 0.0
        for column in range(len(counts)):
            batch[row, column] = counts[column]
            slot = np.uint64(counts[column] - lows[column])
            inside = slot < np.uint64(starts[column + 1] - starts[column])
            total += logs[np.uint64(starts[column]) + slot] if inside else -np.inf
        sums[row] = total

        raised, spare = last, 0
        while raised >= 0 and (spare == 0 or counts[raised] == caps[raised]):
            spare += counts[raised]
            raised -= 1
        if raised < 0:
            return row + 1, False
        counts[raised] += 1
        spare -= 1
        for column in range(last, raised, -1):
            counts[column] = min(spare, caps[column])
            spare -= counts[column]
    return len(batch), True
