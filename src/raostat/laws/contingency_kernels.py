"""Random tables with fixed margins: by shuffling a sparse table, or else a cell at a time."""

import math
from typing import Any

import numpy as np

from raostat.laws.sampling import GOLDEN_STEP, HALF_BITS, LOW_HALF, split_mix
from raostat.runtime.arrays import Array
from raostat.runtime.jit import kernel

SHUFFLES_PER_CELL = 14  # that take as long as one hypergeometric draw
ABREAST = 128  # tables drawn side by side, so that no step waits for the one before
# The width of Stadlober's (1989) hat is HAT_SLOPE * sqrt(variance + 1/2) + HAT_MARGIN.
HAT_SLOPE, HAT_MARGIN = 2 * math.sqrt(2 / math.e), 3 - 2 * math.sqrt(3 / math.e)


@kernel()
def add_tables(
    state: np.uint64, totals: Array, pools: Array, logs: Array, places: Array, out: Array
) -> None:
    """Add a table for each stratum to each row of ``out``, with cell i, j at ``places[i, j]``."""
    for stratum in range(len(totals)):
        sizes, pool = totals[stratum], pools[stratum]
        if sizes[:-1].sum() <= SHUFFLES_PER_CELL * (len(sizes) - 1) * (len(pool) - 1):
            state = _by_shuffles(state, sizes, pool, places, out)
        else:
            for start in range(0, len(out), ABREAST):
                state = _by_cells(state, sizes, pool, logs, places, out[start : start + ABREAST])
    # The last group has what the others leave.
    last, left = places[-1].min(), np.empty(pools.shape[1], np.int64)
    pool = pools.sum(axis=0)[places[0].argsort()]
    for row in out:
        for column in range(len(pool)):
            left[column] = pool[column]
        for start in range(0, len(row), len(pool)):
            for column in range(len(pool)):
                left[column] -= row[np.uint64(start + column)]
        for column in range(len(pool)):
            row[last + np.uint64(column)] = left[column]


@kernel()
def _by_shuffles(state: np.uint64, sizes: Array, pool: Array, places: Array, out: Array) -> Any:
    """Groups take their observations in turn from a shuffled urn of categories."""
    urn = np.repeat(places[0] - places[0].min(), pool).astype(np.uint32)
    starts = np.repeat(places[:-1, 0] - (places[0, 0] - places[0].min()), sizes[:-1])
    picks = np.empty(len(starts), np.uint32)
    for row in out:
        for turn in range(len(picks)):  # apart from the next loop, so that it is vectorised
            bits = split_mix(state + np.uint64(turn + 1) * GOLDEN_STEP) >> HALF_BITS
            picks[turn] = np.uint64(turn) + (bits * np.uint32(len(urn) - turn) >> HALF_BITS)
        state += np.uint64(len(picks)) * GOLDEN_STEP
        for turn in range(len(picks)):
            at = picks[turn]
            urn[at], urn[turn] = urn[turn], (column := urn[at])
            row[starts[turn] + column] += 1
    return state


@kernel()
def _by_cells(
    state: np.uint64, sizes: Array, pool: Array, logs: Array, places: Array, out: Array
) -> Any:
    """Each cell is hypergeometric given those before it, and is drawn by ratio of uniforms."""
    lanes = len(out)
    left, pending = np.repeat(pool, lanes).reshape(-1, lanes), np.empty(lanes, np.uintp)
    whole_numbers, reals = np.empty((3, lanes), np.int64), np.empty((5, lanes))
    wanted, later, drawn = whole_numbers[0], whole_numbers[1], whole_numbers[2]
    centres, widths, peaks, heights, ratios = reals[0], reals[1], reals[2], reals[3], reals[4]
    for group in range(len(sizes) - 1):
        wanted[:], later[:] = sizes[group], sizes[group:].sum()
        for column in range(len(pool)):
            own, waiting = left[column], lanes if pool[column] and column < len(pool) - 1 else 0
            for lane in range(lanes):
                later[lane] -= own[lane]
                drawn[lane], pending[lane] = min(wanted[lane], own[lane]), lane
            for lane in range(waiting):
                n, good, whole = 1.0 * wanted[lane], 1.0 * own[lane], own[lane] + later[lane] + 0.0
                unit = 1 / max(whole, 2.0)
                variance = n * good * (whole - good) * (whole - n) * unit**2 / max(whole - 1, 1.0)
                centres[lane] = n * good / max(whole, 1.0) + 0.5
                widths[lane] = HAT_SLOPE * math.sqrt(variance + 0.5) + HAT_MARGIN
                peaks[lane] = (n + 1) * (good + 1) / (whole + 2)
            for lane in range(waiting):
                peaks[lane] = _rarity(logs, int(peaks[lane]), wanted[lane], own[lane], later[lane])
            while waiting:
                tried, waiting = waiting, 0
                for slot in range(tried):
                    bits = split_mix(state + np.uint64(slot + 1) * GOLDEN_STEP)
                    heights[slot] = u = (np.int64(bits >> HALF_BITS) + 0.5) / 2**32
                    ratios[slot] = (np.int64(bits & LOW_HALF) / 2**32 - 0.5) / u
                state += np.uint64(tried) * GOLDEN_STEP
                for slot in range(tried):
                    at, u = pending[slot], heights[slot]
                    x = int(centres[at] + widths[at] * ratios[slot] + 1) - 1
                    drawn[at] = count = max(min(x, wanted[at], own[at]), wanted[at] - later[at], 0)
                    gap = peaks[at] - _rarity(logs, count, wanted[at], own[at], later[at])
                    # 2 log u lies between these, which mostly settle it.
                    kept = gap >= (u - 1) * (3 - u)
                    if kept ^ (u * (u - gap) <= 1):
                        kept = gap >= 2 * math.log(u)
                    pending[waiting] = at
                    waiting += 1 - (kept & (count == x))
            for lane in range(lanes):
                out[lane, places[group, column]] += drawn[lane]
                own[lane] -= drawn[lane]
                wanted[lane] -= drawn[lane]
    return state


@kernel(inline="always")
def _rarity(logs: Array, count: int, wanted: int, good: int, bad: int) -> float:
    """Minus the log of a hypergeometric probability, up to a constant."""
    taken = logs[np.uint64(count)] + logs[np.uint64(wanted - count)]
    return taken + logs[np.uint64(good - count)] + logs[np.uint64(bad - wanted + count)]
