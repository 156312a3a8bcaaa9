"""Fast multinomial and hypergeometric draws, from one kernel.

Independent Poisson counts are multinomial given their sum, and independent binomial counts are
hypergeometric given theirs. So each category is drawn from its own alias table, aiming a little
under the total, and the rest is drawn one observation at a time: about k + sqrt(n) look-ups.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from raostat.laws.thinning import thinned
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.jit import kernel

CountSampler = Callable[[int, np.random.Generator], Array]


def multinomial_sampler(probabilities: Array, total: int, order: Array) -> CountSampler:
    """Draws batches of counts of ``total`` independent observations, by categories in ``order``."""
    shares = probabilities[order]
    if _too_large_for_tables(total, len(shares)):
        return partial(_reordered, partial(_library_multinomial, normalised(shares), total), order)
    tables = _alias_tables(_aim(total, len(shares)) * shares, 0.0, shares, total)
    return partial(_sample, tables, np.empty(0, np.int64), total, order)


def hypergeometric_sampler(pool: Array, total: int, order: Array) -> CountSampler:
    """The same for ``total`` observations taken from ``pool``."""
    size, ordered = int(pool.sum()), np.array(pool[order], np.int64)
    if 2 * total > size:
        return partial(_complement, pool, hypergeometric_sampler(pool, size - total, order))
    if _too_large_for_tables(total, len(pool)):
        return partial(_reordered, partial(_thinned_copies, ordered, total), order)
    aim = _aim(total, len(pool))
    odds = aim / (size - aim)
    tables = _alias_tables(ordered * odds, odds, ordered / size, total)
    return partial(_sample, tables, ordered, total, order)


def _too_large_for_tables(total: int, width: int) -> bool:
    # Drawing sqrt(n) single observations then costs more than a binomial draw per category.
    return total > (20 * width) ** 2 or total * width > 10**10


def _aim(total: int, width: int) -> float:
    """The mean of the independent counts' sum: 0 where drawing one at a time is quicker."""
    # With few categories an overshoot is cheap to draw again.
    shortfall = min(1.3, np.sqrt(width) / 4 - 0.2) * np.sqrt(total)
    return total - shortfall if total > 1.1 * width + shortfall else 0.0


def _alias_tables(rates: Array, odds: float, shares: Array, total: int) -> tuple[Array, ...]:
    """Tables for counts with P(x + 1) / P(x) = (rate - odds x) / (x + 1), then for ``shares``."""
    rates = np.array(rates, float) if rates.any() else np.empty(0)
    lows, starts = np.empty(len(rates), np.int64), np.zeros(len(rates) + 2, np.int64)
    _lay_out(rates, float(odds), int(total), len(shares), lows, starts)
    weights, (cuts, aliases, stack) = np.empty(starts[-1]), np.empty((3, starts[-1]), np.int64)
    weights[-len(shares) :] = shares
    _fill_tables(rates, float(odds), lows, starts, weights, cuts, aliases, stack)
    return lows, starts.view(np.uint64), (cuts | aliases << 33).view(np.uint64)


@kernel(nogil=False)  # handing over the GIL would take longer than the work
def _lay_out(rates: Array, odds: float, total: int, width: int, lows: Array, starts: Array) -> None:
    for table in range(len(rates)):
        mean = rates[table] / (1 + odds)
        reach = 7 * np.sqrt(mean) + 8  # leaves out less than the tables' resolution, 2^-32
        high = min(mean + reach, total, rates[table] / odds + 0.5 if odds else total)
        lows[table] = int(max(mean - reach, 0.0))
        starts[table + 1] = starts[table] + int(high) - lows[table] + 1
    starts[-1] = starts[-2] + width


@kernel(nogil=False)
def _fill_tables(
    rates: Array,
    odds: float,
    lows: Array,
    starts: Array,
    weights: Array,
    cuts: Array,
    aliases: Array,
    stack: Array,
) -> None:
    """Vose's method: slot i yields i with chance cuts[i] / 2^32, and aliases[i] otherwise."""
    for table in range(len(starts) - 1):
        start, stop = starts[table], starts[table + 1]
        if table < len(lows):
            weights[start] = 1.0
            for slot in range(start, stop - 1):
                count = lows[table] + slot - start
                weights[slot + 1] = weights[slot] * (rates[table] - odds * count) / (count + 1)
        mass = 0.0
        for slot in range(start, stop):
            mass += weights[slot]
        light, heavy = start, stop
        for slot in range(start, stop):
            weights[slot] *= (stop - start) / mass
            cuts[slot], aliases[slot] = 1 << 32, 0
            if weights[slot] < 1:
                stack[light] = slot
                light += 1
            else:
                heavy -= 1
                stack[heavy] = slot
        while light > start and heavy < stop:
            small, large = stack[light - 1], stack[heavy]
            cuts[small], aliases[small] = int(weights[small] * 2.0**32), large - start
            weights[large] -= 1 - weights[small]
            if weights[large] < 1:
                stack[light - 1] = large
                heavy += 1
            else:
                light -= 1


def _sample(
    tables: tuple[Array, ...],
    pool: Array,
    total: int,
    order: Array,
    count: int,
    rng: np.random.Generator,
) -> Array:
    lows, starts, slots = tables
    counts = np.zeros((count, int(starts[-1] - starts[-2])), np.int64)
    state = np.uint64(rng.bit_generator.random_raw())
    _draw(state, total, lows, starts, slots, pool, order.view(np.uintp), counts)
    return counts


GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)
LOW_HALF = np.uint64(2**32 - 1)
HALF_BITS, _33 = np.uint64(32), np.uint64(33)


@kernel(inline="always")
def split_mix(state: np.uint64) -> np.uint64:
    """SplitMix64 (Steele, Lea & Flood 2014)."""
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> np.uint64(31)


@kernel(inline="always")
def _look_up(bits: np.uint64, slots: Array, start: np.uint64, size: np.uint64) -> np.uint64:
    slot = (bits >> HALF_BITS) * size >> HALF_BITS
    entry = slots[start + slot]
    alias = entry >> _33
    keep = np.uint64(bits & LOW_HALF < entry - (alias << _33))
    return alias + keep * (slot - alias)  # arithmetic, as a branch here is mispredicted


@kernel()
def _draw(
    state: np.uint64,
    total: int,
    lows: Array,
    starts: Array,
    slots: Array,
    pool: Array,
    order: Array,
    out: Array,
) -> None:
    last = starts[len(lows)]
    width = starts[len(lows) + 1] - last
    for row in range(len(out)):
        left = -1
        while left < 0:
            left = total
            for column in range(len(lows)):
                state += GOLDEN_STEP
                start = starts[column]
                drawn = _look_up(split_mix(state), slots, start, starts[column + 1] - start)
                count = lows[column] + np.int64(drawn)
                out[row, order[column]] = count
                left -= count
        while left > 0:
            state += GOLDEN_STEP
            chosen = _look_up(split_mix(state), slots, last, width)
            taken = np.int64(1)
            if len(pool):  # without replacement, an observation already taken is passed over
                state += GOLDEN_STEP
                taken = np.int64(
                    (split_mix(state) >> HALF_BITS) * 2.0**-32 * pool[chosen]
                    >= out[row, order[chosen]]
                )
            out[row, order[chosen]] += taken
            left -= int(taken)


def _library_multinomial(
    probabilities: Array, total: int, count: int, rng: np.random.Generator
) -> Array:
    return rng.multinomial(total, probabilities, count)


def _complement(pool: Array, sampler: CountSampler, count: int, rng: np.random.Generator) -> Array:
    return pool - sampler(count, rng)


def _thinned_copies(pool: Array, total: int, count: int, rng: np.random.Generator) -> Array:
    return thinned(np.tile(pool, (count, 1)), total, rng)


def _reordered(sampler: CountSampler, order: Array, count: int, rng: np.random.Generator) -> Array:
    return sampler(count, rng).take(order.argsort(), axis=1)
