"""The compiled loops of monitoring, apart so that only their users import numba."""

import math

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.jit import kernel

LARGEST_LOG_RATIO = 300.0  # of a sum or a ratio, so that their product cannot overflow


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
    logs, cap = np.empty(weights.shape[1]), math.exp(LARGEST_LOG_RATIO)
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
                ratio = math.exp(max(min(logs[at], LARGEST_LOG_RATIO), -LARGEST_LOG_RATIO))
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
            gain = 0.0
            for at in range(sums.shape[1]):
                gain += _cusum(sums, totals, start, split, stop, at) ** 2
            variance = _cusum_variance(totals, start, split, stop)
            if gain > (best[0] + penalty) * variance:
                best = gain / variance - penalty, start, split, stop
        half -= max(half // 3, 1)
    return best


@kernel()
def cusum_profile(sums: Array, totals: Array, spread: Array, low: int, high: int) -> Array:
    """The squared CUSUM of each split from ``low + 2`` to ``high - 2``, in units of ``spread``."""
    gains, precision = np.empty(high - low - 3), 1 / spread**2
    for split in range(low + 2, high - 1):
        gain = 0.0
        for at in range(sums.shape[1]):
            gain += precision[at] * _cusum(sums, totals, low, split, high, at) ** 2
        gains[split - low - 2] = gain / _cusum_variance(totals, low, split, high)
    return gains


@kernel()
def segment_moments(
    rows: Array, roots: Array, sums: Array, totals: Array, low: int, high: int
) -> Array:
    """Shape (3, d): the products, at lags 0 to 2, of the weighted residuals of ``low:high``."""
    found, rows, roots = np.empty((3, rows.shape[1])), rows[low:high], roots[low:high]
    for at in range(rows.shape[1]):
        mean = (sums[high, at] - sums[low, at]) / (totals[high] - totals[low])
        square = one = two = last = before = 0.0
        for row in range(len(rows)):
            own = roots[row] * (rows[row, at] - mean)
            square, one, two = square + own * own, one + own * last, two + own * before
            before, last = last, own
        found[0, at], found[1, at], found[2, at] = square, one, two
    return found


@kernel()
def shuffled(rows: Array, orders: Array) -> tuple[Array, Array, Array]:
    """For the rows in each order: their `segment_moments`; each column's squared CUSUM in the
    `best_window`; and that window's length."""
    (draws, count), dim = orders.shape, rows.shape[1]
    moments, cusums, spans = np.empty((draws, 3, dim)), np.empty((draws, dim)), np.empty(draws)
    mixed, sums, totals = np.empty((count, dim)), np.zeros((count + 1, dim)), np.arange(count + 1.0)
    for draw in range(draws):
        for place in range(count):
            for at in range(dim):
                mixed[place, at] = rows[orders[draw, place], at]
                sums[place + 1, at] = sums[place, at] + mixed[place, at]
        own = segment_moments(mixed, np.ones(count), sums, totals, 0, count)
        _, start, split, stop = best_window(sums, totals, 0, count, np.inf)
        variance, spans[draw] = _cusum_variance(totals, start, split, stop), stop - start
        for at in range(dim):
            cusums[draw, at] = _cusum(sums, totals, start, split, stop, at) ** 2 / variance
            for lag in range(3):
                moments[draw, lag, at] = own[lag, at]
    return moments, cusums, spans


@kernel(inline="always")
def _cusum(sums: Array, totals: Array, start: int, split: int, stop: int, at: int) -> float:
    """The difference between a column's means on the two sides, times both of their weights."""
    # Unsigned, or every index would be tested for counting from the end.
    first, middle, last = np.uint64(start), np.uint64(split), np.uint64(stop)
    left, right = totals[middle] - totals[first], totals[last] - totals[middle]
    here = sums[middle, at]
    return (here - sums[first, at]) * right - (sums[last, at] - here) * left


@kernel(inline="always")
def _cusum_variance(totals: Array, start: int, split: int, stop: int) -> float:
    left, right = totals[split] - totals[start], totals[stop] - totals[split]
    return left * right * (left + right)
