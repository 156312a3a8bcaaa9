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
    temper: float,
    prior: tuple[Array, Array, Array, Array, Array, Array, Array],
    state: tuple[Array, Array, Array, Array],
) -> tuple[Array, Array]:
    """Each row's evidence, and the likeliest start of a change. See `Ladder` for the terms.

    Every row takes the same steps, so that rounding does not depend on how a stream is cut up.
    """
    centre, rungs, slopes, singles, offsets, weights, pseudo = prior
    sums, peaks, starts, recent = state
    stored, width, count = slopes.shape
    evidence, since = np.zeros(len(rows)), clock + np.arange(len(rows))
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
            logs[-1], recent[rung, width] = temper * learnt, fading * recent[rung, width] + size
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
def best_window(
    sums: Array, totals: Array, low: int, high: int, enough: float
) -> tuple[float, int, int, int]:
    """Of the seeded windows in rows ``low:high``, the best: its score, start, split and stop.

    ``sums`` and ``totals`` are the running sums, from 0, of weighted rows and of their weights.
    A window's halves have every length in steps of 1.5, and it slides by a third of that. Its
    score is its squared CUSUM, less twice the log of how many such windows the series holds.
    The longest come first, and shorter ones are left out once a score is ``enough``.
    """
    best, half = (-np.inf, low, low, high), (high - low + 1) // 2
    while half >= 2 and best[0] < enough:
        whole = 2 * half >= high - low
        penalty = 2 * math.log((len(totals) - 1) / min(2 * half, high - low))
        for split in range(low + 2, high - 1, 1 if whole else max(half // 3, 1)):
            start, stop = max(split - half, low), min(split + half, high)
            start, stop = (low, high) if whole else (start, stop)
            left, right = 1 / (totals[split] - totals[start]), 1 / (totals[stop] - totals[split])
            gain = 0.0
            for at in range(sums.shape[1]):
                middle = sums[split, at]
                gain += ((middle - sums[start, at]) * left - (sums[stop, at] - middle) * right) ** 2
            if gain > (best[0] + penalty) * (left + right):
                best = gain / (left + right) - penalty, start, split, stop
        half -= max(half // 3, 1)
    return best


@kernel()
def lagged_products(rows: Array, mean: Array, roots: Array, found: Array) -> None:
    """Add up the products, at lags 0 to 2, of each column of ``roots * (rows - mean)``."""
    last, before = np.zeros(len(mean)), np.zeros(len(mean))
    for row in range(len(rows)):
        for at in range(len(mean)):
            own = roots[row] * (rows[row, at] - mean[at])
            found[0, at] += own * own
            found[1, at] += own * last[at]
            found[2, at] += own * before[at]
            before[at], last[at] = last[at], own


@kernel()
def shuffled(rows: Array, orders: Array) -> Array:
    """For the rows in each order, shape (orders, 5, d): their `lagged_products`;
    each column's squared CUSUM in the `best_window`; and that window's length."""
    (count, dim), found = rows.shape, np.zeros((len(orders), 5, rows.shape[1]))
    sums, totals = np.zeros((count + 1, dim)), np.arange(count + 1.0)
    mixed = np.empty_like(rows)
    for draw, order in enumerate(orders):
        for place, row in enumerate(order):
            for at in range(dim):
                mixed[place, at] = rows[row, at]
                sums[place + 1, at] = sums[place, at] + rows[row, at]
        lagged_products(mixed, sums[0], np.ones(count), found[draw])
        _, start, split, stop = best_window(sums, totals, 0, count, np.inf)
        left, right = 1 / (split - start), 1 / (stop - split)
        for at in range(dim):
            middle = sums[split, at]
            gap = (middle - sums[start, at]) * left - (sums[stop, at] - middle) * right
            found[draw, 3, at], found[draw, 4, at] = gap**2 / (left + right), stop - start
    return found
