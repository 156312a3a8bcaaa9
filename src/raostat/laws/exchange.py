"""Labels exchanged among whole units, within strata."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb, exp, lgamma, prod

import numpy as np

from raostat.laws.base import Law
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.caching import cached_property

# Random bits to spare in a sorting key, so that fewer than one draw in 500 has any tie.
SPARE_BITS = 8
LARGEST_LOG = 700  # of a float64


@dataclass(frozen=True, eq=False)
class Exchange(Law):
    """Every distinct arrangement of ``labels`` within ``strata`` is equally likely.

    Both are codes from 0, shape (units,). Batches are such labels, shape (count, units).
    """

    labels: Array
    strata: Array

    @property
    def width(self) -> int:
        # Each block of draws reads all the rows' features, so it must not be only a few draws.
        return max(min(len(self.labels), 1024), len(self.labels) // 32)

    @property
    def sizes(self) -> tuple[int, ...]:
        return (len(self.labels),)

    @cached_property
    def n_outcomes(self) -> float:
        cells = np.unique(self.strata * len(self.labels) + self.labels, return_counts=True)[1]
        logarithm = _log_factorials(np.bincount(self.strata)) - _log_factorials(cells)
        return round(exp(logarithm)) * 1.0 if logarithm < LARGEST_LOG else np.inf

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        # Sorting keys of (stratum, random bits, label) shuffles every stratum in one call, and
        # several times faster than Generator.permuted does.
        fixed, random, label, places = self._keys
        cells = count * len(fixed)
        words = rng.bit_generator.random_raw(-(-cells * fixed.itemsize // 8))
        keys = words.view(fixed.dtype)[:cells].reshape(count, -1)
        keys &= random
        keys |= fixed
        keys.sort(axis=1)
        keys &= label
        labels = keys.view(f"i{fixed.itemsize}")
        return labels if places is None else labels.take(places, axis=1)

    def outcomes(self) -> Iterator[tuple[Array, Array]]:
        total, order = int(self.n_outcomes), np.argsort(self.strata, kind="stable")
        strata = np.split(order, np.cumsum(np.bincount(self.strata))[:-1])
        mixed = [units for units in strata if np.ptp(self.labels[units])]
        for part in row_blocks(total, self.width):
            ranks = np.arange(part.start, part.stop)
            batch = np.tile(self.labels, (len(ranks), 1))
            for units in mixed:
                kinds, counts = np.unique(self.labels[units], return_counts=True)
                ranks, own = np.divmod(ranks, _n_arrangements(counts))
                batch[:, units] = kinds[_arrangements(counts, own)]
            yield batch, np.full(len(batch), -np.log(total))

    @cached_property
    def _keys(self) -> tuple[Array, Array, Array, Array | None]:
        """The keys' fixed bits, the masks of random bits and label, and each unit's place."""
        low, high = (int(codes.max()).bit_length() for codes in (self.labels, self.strata))
        needed = 2 * int(np.bincount(self.strata).max()).bit_length() + SPARE_BITS
        bits = 32 if low + needed + high <= 32 else 64
        kind = np.dtype(f"u{bits // 8}")
        fixed = self.labels.astype(kind)
        places = None
        if high:
            fixed |= self.strata.astype(kind) << (bits - high)
            places = np.argsort(np.argsort(self.strata, kind="stable"))
        masks = np.array([2 ** (bits - high) - 2**low, 2**low - 1], kind)
        return fixed, masks[0], masks[1], places


def _log_factorials(counts: Array) -> float:
    return sum(map(lgamma, (counts[counts > 1] + 1).tolist()))


def _n_arrangements(counts: Array) -> int:
    return prod(map(comb, counts.cumsum().tolist(), counts.tolist()))


def _arrangements(counts: Array, ranks: Array) -> Array:
    """The arrangements of a multiset that have these ranks in dictionary order."""
    length, every = int(counts.sum()), np.arange(len(ranks))
    left = np.repeat(counts[:, None], len(ranks), axis=1)
    ways = np.full(len(ranks), _n_arrangements(counts))
    found = np.empty((length, len(ranks)), np.intp)
    for place in range(length):
        starting = ways * left // (length - place)  # the ways that start with each label
        ends = starting.cumsum(axis=0)
        found[place] = chosen = (ends <= ranks).sum(axis=0)
        ways = starting[chosen, every]
        ranks = ranks - ends[chosen, every] + ways
        left[chosen, every] -= 1
    return found.T
