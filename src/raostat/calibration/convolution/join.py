"""The compiled meet in the middle behind `sum_tail`.

A *side* is the joint law of the subtotal and the partial sum of some categories. For each
subtotal from ``low`` it has one sorted list, at ``starts[i]:starts[i + 1]`` of ``values`` and
``weights``; ``above`` holds each list's weights summed from its end. A list ends with an infinite
value, which takes the weight of all partial sums that already reach the highest floor. Only
positive numbers are ever added, so small tails keep their relative accuracy.
"""

import math

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.jit import kernel

Side = tuple[int, Array, Array, Array, Array]  # low, starts, values, weights, above

# Sums this close differ by rounding. Pooling them keeps the lists short under a uniform null.
SAME_SUM = 1 + 1e-13

# Kernels that only other kernels call compile sooner without wrappers.
_inner = kernel(inline="always")


@_inner
def _window(mean: float, total: int, depth: float) -> tuple[int, int]:
    """The counts outside which each tail is under ``exp(-depth)``, by Bernstein's inequality."""
    spread = 2 * depth * mean
    high = mean + depth / 3 + math.sqrt(depth * depth / 9 + spread)
    return int(max(mean - math.sqrt(spread), 0.0)), min(int(high), total)


@kernel()
def windows(means: Array, total: int, depth: float) -> tuple[Array, Array]:
    """Each category's first count, and where its counts start in a table of them all."""
    firsts, starts = np.empty(len(means), np.int64), np.empty(len(means) + 1, np.int64)
    starts[0] = 0
    for rank in range(len(means)):
        firsts[rank], high = _window(means[rank], total, depth)
        starts[rank + 1] = starts[rank] + high - firsts[rank] + 1
    return firsts, starts


@kernel()
def cells(firsts: Array, starts: Array, order: Array) -> tuple[Array, Array]:
    """The count and the category of each cell of that table."""
    counts, columns = np.empty(starts[-1]), np.empty(starts[-1], np.int64)
    for rank in range(len(order)):
        for cell in range(starts[rank], starts[rank + 1]):
            counts[cell], columns[cell] = firsts[rank] + cell - starts[rank], order[rank]
    return counts, columns


@kernel()
def meet(
    table: tuple[Array, Array, Array, Array, Array],
    total: int,
    depth: float,
    split: int,
    floors: Array,
) -> Array:
    """The tail at each of the ascending ``floors``. The table's terms are overwritten."""
    means, firsts, starts, terms, chances = table
    # With every term starting from 0, a partial sum that reaches a floor stays there.
    goals = _copied(floors, len(floors), len(floors))
    for rank in range(len(means)):
        least = np.inf
        for cell in range(starts[rank], starts[rank + 1]):
            least = min(least, terms[cell])
        for cell in range(starts[rank], starts[rank + 1]):
            terms[cell] -= least
        for floor in range(len(goals)):
            goals[floor] -= least

    bounds, values, weights = np.empty(2, np.int64), np.empty(2), np.empty(2)
    bounds[0], values[0], weights[0] = 0, 0.0, 1.0
    bounds[1], values[1], weights[1] = 2, np.inf, 0.0
    searched = side = nothing = (np.int64(0), bounds, values, weights, weights)
    mean = 0.0
    for rank in range(len(means) - 1):
        own, mean = slice(starts[rank], starts[rank + 1]), mean + means[rank]
        low, high = _window(mean, total, depth)
        side = _extended(side, firsts[rank], terms[own], chances[own], low, high, goals[-1])
        if rank + 1 == split:
            searched, side, mean = side, nothing, 0.0
    own = slice(starts[-2], starts[-1])
    return _joined(searched, side, total - firsts[-1], terms[own], chances[own], goals)


@_inner
def _extended(
    side: Side, first: int, terms: Array, chances: Array, low: int, high: int, cap: float
) -> Side:
    """The side with one more category, whose counts start at ``first``."""
    old_low, old_starts, old_values, old_weights, old_above = side
    starts = np.empty(high - low + 2, np.int64)
    runs = np.empty(len(terms) + 2, np.int64)
    room = len(old_values)
    keys, loads = np.empty(2 * room), np.empty(2 * room)
    values, weights = np.empty(8 * room + len(starts)), np.empty(8 * room + len(starts))
    size = starts[0] = runs[0] = np.int64(0)
    for subtotal in range(low, high + 1):
        offset = subtotal - first - old_low
        held, n_runs, beyond = np.int64(0), np.int64(0), 0.0
        for count in range(max(0, offset - len(old_starts) + 2), min(len(terms), offset + 1)):
            term, chance, entry = terms[count], chances[count], old_starts[offset - count]
            while old_values[entry] + term < cap:
                keys[held], loads[held] = old_values[entry] + term, old_weights[entry] * chance
                held, entry = held + 1, entry + 1
            beyond += old_above[entry] * chance
            if held > runs[n_runs]:
                n_runs += 1
                runs[n_runs] = held
        merged = _merge_runs(keys, loads, runs, n_runs)

        needed = size + held + high - subtotal + 1
        if needed > len(values):
            values, weights = _copied(values, size, 2 * needed), _copied(weights, size, 2 * needed)
        latest = -1.0
        for entry in range(merged, merged + held):
            if keys[entry] > latest * SAME_SUM:
                latest = values[size] = keys[entry]
                weights[size] = loads[entry]
                size += 1
            else:
                weights[size - 1] += loads[entry]
        values[size], weights[size] = np.inf, beyond
        size = starts[subtotal - low + 1] = size + 1

    above, mass = np.empty(size), 0.0
    for entry in range(size - 1, -1, -1):
        mass = above[entry] = weights[entry] + (mass if values[entry] < np.inf else 0.0)
    return low, starts, values[:size], weights[:size], above


@_inner
def _copied(array: Array, size: int, room: int) -> Array:
    larger = np.empty(room)
    for entry in range(size):
        larger[entry] = array[entry]
    return larger


@_inner
def _merge_runs(keys: Array, loads: Array, runs: Array, n_runs: int) -> int:
    """Merge sorted runs, to and fro between the arrays' halves. Returns where they end up."""
    source, target, one = np.uint64(0), np.uint64(len(keys) // 2), np.uint64(1)
    while n_runs > 1:
        runs[n_runs + 1] = runs[n_runs]
        out = target
        for pair in range(0, n_runs, 2):
            left, right = source + np.uint64(runs[pair]), source + np.uint64(runs[pair + 1])
            middle, end = right, source + np.uint64(runs[pair + 2])
            while left < middle and right < end:
                # Arithmetic, since a branch here would be mispredicted half the time.
                later = np.uint64(keys[right] < keys[left])
                taken = left + later * (right - left)
                keys[out], loads[out] = keys[taken], loads[taken]
                left, right, out = left + one - later, right + later, out + one
            if left == middle:
                left, middle = right, end
            while left < middle:
                keys[out], loads[out] = keys[left], loads[left]
                left, out = left + one, out + one
            runs[pair // 2] = runs[pair]
        runs[(n_runs + 1) // 2] = runs[n_runs]
        n_runs, source, target = (n_runs + 1) // 2, target, source
    return int(source)


@_inner
def _joined(
    searched: Side, walked: Side, rest: int, terms: Array, chances: Array, floors: Array
) -> Array:
    """The tail at each of the ascending ``floors``, from two sides and one last category.

    ``rest`` is the total less that category's first count.
    """
    low, starts, values, _, above = searched
    other_low, other_starts, other_values, other_weights, other_above = walked
    # certain[f] is the weight of outcomes that need no look-up to reach the first f floors.
    tails, certain = np.zeros(len(floors)), np.zeros(len(floors) + 1)
    buckets = np.empty(2 * len(values) + 2, np.int64)
    for own in range(len(starts) - 1):
        start, end = starts[own], starts[own + 1] - 1
        least, last = values[start], 2 * (end - start)
        scale = last / max(values[end - 1] - least, 1e-200) if end > start + 1 else 0.0
        # Buckets of equal width leave a search only a step or two.
        bucket = 0
        for entry in range(start, end + 1):
            reached = int((values[entry] - least) * scale) if entry < end else last + 1
            while bucket <= reached:
                buckets[bucket] = entry
                bucket += 1

        offset, sure = rest - low - own - other_low, 0.0
        for count in range(max(0, offset - len(other_starts) + 2), min(len(terms), offset + 1)):
            first, floor = other_starts[offset - count], len(floors) - 1
            while floor >= 0 and other_values[first] + least + terms[count] < floors[floor]:
                goal, entry, mass = floors[floor] - terms[count], first, 0.0
                while goal - other_values[entry] > least:
                    needed = goal - other_values[entry]
                    slot = np.uint64(min((needed - least) * scale, last))
                    left, right = buckets[slot], buckets[slot + np.uint64(1)]
                    while right - left > 1:
                        middle = (left + right) >> 1
                        if values[middle] < needed:
                            left = middle + 1
                        else:
                            right = middle
                    left += values[np.uint64(left)] < needed
                    mass += other_weights[entry] * above[np.uint64(left)]
                    entry += 1
                tails[floor] += chances[count] * (mass + other_above[entry] * above[start])
                floor -= 1
            if floor == len(floors) - 1:
                sure += chances[count] * other_above[first]
            else:
                certain[floor + 1] += chances[count] * other_above[first] * above[start]
        certain[-1] += sure * above[start]

    mass = 0.0
    for floor in range(len(floors) - 1, -1, -1):
        mass += certain[floor + 1]
        tails[floor] += mass
    for floor in range(len(floors)):
        tails[floor] /= mass + certain[0]
    return tails
