"""The compiled loops of monitoring, apart so that only their users import numba."""

import math

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.jit import kernel

LARGEST_LOG = 300.0  # a sum and a ratio are each held below its exponential, so none overflows


@kernel()
def advance(
    rows: Array,
    sizes: Array,
    inflows: Array,
    clock: int,
    limit: float,
    prior: tuple[Array, Array, Array, Array, Array, Array, Array],
    state: tuple[Array, Array, Array, Array],
) -> tuple[Array, Array]:
    """Each row's evidence, and the likeliest start of a change. See `Ladder` for the terms.

    Every row takes the same steps, so that rounding does not depend on how a stream is cut up.
    """
    centre, rungs, slopes, singles, offsets, weights, pseudo = prior
    sums, peaks, starts, recent = state
    stored, width, count = slopes.shape
    evidence, since = np.zeros(len(rows)), np.zeros(len(rows), np.int64)
    logs, cap = np.empty(weights.shape[1]), math.exp(LARGEST_LOG)
    for row in range(len(rows)):
        size, total, highest = sizes[row], 0.0, -1.0
        for rung in range(len(rungs)):
            if inflows[row, rung] == 0 and recent[rung, width] == 0:
                continue
            source = min(rung, stored - 1)
            scale, fading = math.sqrt(rungs[source] / rungs[rung]), math.exp(-size / rungs[rung])
            seen, learnt = pseudo[rung] + recent[rung, width], 0.0
            for at in range(len(logs)):
                logs[at] = -size * offsets[rung, at]
            for column in range(width):
                x, past = rows[row, column], recent[rung, column]
                recent[rung, column] = fading * past + x
                if not len(centre):
                    learnt += past / seen * (x - past / seen / 2)
                if x == 0:
                    continue
                if len(centre):
                    learnt += x * math.log((pseudo[rung] + past / centre[column]) / seen)
                logs[count + column] += x * singles[rung, column]
                logs[count + width + column] += x * singles[rung, width + column]
                step, line = x * scale, slopes[source, column]
                for at in range(count):
                    logs[at] += step * line[at]
            logs[-1], recent[rung, width] = learnt, fading * recent[rung, width] + size
            for at in range(len(logs)):
                inflow = inflows[row, rung] * weights[rung, at]
                if weights[rung, at] == 0:
                    continue
                ratio = math.exp(max(min(logs[at], LARGEST_LOG), -LARGEST_LOG))
                sums[rung, at] = min((sums[rung, at] + inflow) * ratio, cap)
                starts[rung, at] = clock + row if inflow > peaks[rung, at] else starts[rung, at]
                peaks[rung, at] = min(max(peaks[rung, at], inflow) * ratio, cap)
                total += sums[rung, at]
                if peaks[rung, at] > highest:
                    highest, since[row] = peaks[rung, at], starts[rung, at]
        evidence[row] = total
        if total >= limit:
            sums[:], peaks[:], recent[:] = 0.0, 0.0, 0.0
    return evidence, since


@kernel()
def best_window(sums: Array, totals: Array, low: int, high: int) -> tuple[float, int]:
    """The greatest squared CUSUM among the seeded windows of rows ``low:high``, and its split.

    ``sums`` and ``totals`` are the running sums, from 0, of weighted rows and of their weights.
    A window's halves have every length in steps of 1.5, and it slides by a third of that.
    """
    best, place, half = 0.0, -1, 2
    while True:
        whole = 2 * half >= high - low
        for split in range(low + 2, high - 1, 1 if whole else max(half // 3, 1)):
            start, stop = (
                (low, high) if whole else (max(split - half, low), min(split + half, high))
            )
            left, right = 1 / (totals[split] - totals[start]), 1 / (totals[stop] - totals[split])
            first, middle, last, gain = sums[start], sums[split], sums[stop], 0.0
            for at in range(len(middle)):
                gain += ((middle[at] - first[at]) * left - (last[at] - middle[at]) * right) ** 2
            if gain > best * (left + right):
                best, place = gain / (left + right), split
        if whole:
            return best, place
        half += half // 2


@kernel()
def shuffled_gains(rows: Array, orders: Array) -> Array:
    """`best_window` of the rows in each of some orders."""
    sums, totals = np.zeros((len(rows) + 1, rows.shape[1])), np.arange(len(rows) + 1.0)
    gains = np.empty(len(orders))
    for draw, order in enumerate(orders):
        for place, row in enumerate(order):
            for at in range(rows.shape[1]):
                sums[place + 1, at] = sums[place, at] + rows[row, at]
        gains[draw] = best_window(sums, totals, 0, len(rows))[0]
    return gains
