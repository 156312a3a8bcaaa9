"""Observations shared out at random among several groups, within strata."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from math import lgamma

import numpy as np

from raostat.laws.counts import CountLaw, Multinomial
from raostat.laws.exchange import LARGEST_LOG, Exchange
from raostat.laws.thinning import thinned
from raostat.runtime.arrays import BLOCK_CELLS, Array
from raostat.runtime.caching import cached_property

MOST_FACTORIALS = 2**23  # tabulated for the sampler: 64 MB
MOST_SUMS = 10**6  # over strata, which unlike single tables are all in memory at once


@dataclass(frozen=True, eq=False)
class Contingency(CountLaw):
    """The sum of a table for each stratum, with fixed margins. Batches are (count, groups * k).

    Attributes:
        totals: The rows' sums, shape (strata, groups).
        pools: The columns' sums, shape (strata, k).
    """

    totals: Array
    pools: Array
    ranks: Array | None = None
    share = 0.0

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(self.totals.sum(axis=0).tolist())

    @cached_property
    def total(self) -> int:  # type: ignore[override]
        return sum(self.sizes)

    @cached_property
    def pool(self) -> Array:
        """Of all the strata."""
        return self.pools.sum(axis=0)

    @cached_property
    def centre(self) -> Array:
        return (self.totals.T / self.totals.sum(axis=1) @ self.pools).ravel() / self.total

    @property
    def most(self) -> Array:
        return np.minimum.outer(self.sizes, self.pool).ravel()

    @property
    def effective_size(self) -> float:
        return _between(self.sizes)

    @cached_property
    def order(self) -> Array:
        return np.lexsort([*([] if self.ranks is None else [self.ranks]), self.pool])

    @cached_property
    def _sorted(self) -> tuple[Array, Array, Array]:
        """The margins in an order that owes nothing to the table's, and the groups in it."""
        groups = np.argsort(self.sizes, kind="stable")
        totals, pools = self.totals[:, groups], self.pools[:, self.order]
        strata = np.lexsort(np.hstack([totals, pools]).T) if len(totals) > 1 else [0]
        return totals[strata], pools[strata], groups

    @cached_property
    def key(self) -> int:
        return zlib.crc32(self._sorted[0].tobytes() + self._sorted[1].tobytes())

    def parts(self, batch: Array) -> tuple[Array, ...]:
        return tuple(map(np.ascontiguousarray, np.split(batch, len(self.sizes), axis=1)))

    def cells(self, counts: Array, columns: Array) -> list[tuple[Array, Array]]:
        return [(counts, self.total * self.centre[columns])]

    def log_ratios(self, tilts: Array) -> Array:
        return Multinomial(self.centre, self.total).log_ratios(tilts)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        from raostat.laws.contingency_kernels import add_tables

        totals, pools, groups = self._sorted
        places = groups[:, None] * len(self.pool) + self.order
        batch = np.zeros((count, self.width), np.int64)
        if (most := int(totals.sum(axis=1).max())) < MOST_FACTORIALS:
            state, logs = np.uint64(rng.bit_generator.random_raw()), _logs(most.bit_length())
            add_tables(state, totals, pools, logs, places.view(np.uintp), batch)
            return batch
        for sizes, pool in zip(totals, pools, strict=True):
            left = np.tile(pool, (count, 1))
            for size, cells in zip(sizes, places, strict=True):
                batch[:, cells] += (taken := thinned(left, size, rng))
                left -= taken
        return batch

    @cached_property
    def n_outcomes(self) -> float:
        """Good's (1976) estimate; or for many strata, the values that their sum can take."""
        count = sum(map(_log_tables, self.totals.tolist(), self.pools.tolist()))
        if len(self.totals) > 1:
            rows, columns = (
                np.minimum(own, own.sum(axis=1, keepdims=True) - own) for own in self._sorted[:2]
            )
            spans = sum(map(np.minimum.outer, rows[:, :-1], columns[:, :-1]))
            # Convolving a stratum costs a pass over the sums for each of its own outcomes.
            count = min(count, np.log1p(spans).sum() + np.log1p(np.sum(spans)) / 2)
            count = count if count < np.log(MOST_SUMS) else np.inf
        return float(np.exp(count)) if count < LARGEST_LOG else np.inf

    def outcomes(self) -> Iterator[tuple[Array, Array]]:
        blocks = _tables(self.totals[0], self.pools[0])
        for margins in zip(self.totals[1:], self.pools[1:], strict=True):
            blocks = iter([_convolved(list(blocks), list(_tables(*margins)))])
        return blocks


@dataclass(frozen=True, eq=False)
class Regrouping(Exchange):
    """The same for a ``pool`` of raw observations, where each stratum has labels of its own."""

    pool: Array

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(np.bincount(self.labels).tolist())

    @property
    def width(self) -> int:
        return self.pool.size

    @property
    def effective_size(self) -> float:
        return _between(self.sizes)

    def parts(self, batch: Array) -> tuple[Array, ...]:
        ordered = self.pool[batch.argsort(axis=1, kind="stable")]
        return tuple(np.split(ordered, np.cumsum(self.sizes[:-1]), axis=1))


def _between(sizes: tuple[int, ...]) -> float:
    """The weight of all pairs of groups, so that a reported distance is a typical pair's."""
    return (sum(sizes) - sum(size**2 for size in sizes) / sum(sizes)) / 2


@cache
def _logs(bits: int) -> Array:
    """Of the factorials."""
    return np.log(np.arange(2**bits).clip(1)).cumsum()


def _log_tables(totals: list[int], pool: list[int]) -> float:
    def ways(total: int, cells: int) -> float:
        return lgamma(total + cells) - lgamma(total + 1) - lgamma(cells)

    rows, columns = (list(filter(None, own)) for own in (totals, pool))
    apart = sum(ways(n, len(columns)) for n in rows) + sum(ways(n, len(rows)) for n in columns)
    return apart - ways(sum(rows), len(rows) * len(columns))


def _tables(totals: Array, pool: Array) -> Iterator[tuple[Array, Array]]:
    """Blocks of every table with these margins, and log probabilities, by branching on each cell.

    A partial table holds what is left of each column in its last row, and of each row in its last
    column, so choosing a cell moves counts round a rectangle.
    """
    from scipy.special import gammaln

    start = np.zeros((len(totals), len(pool), 1), np.int64)
    start[-1, :, 0], start[:-1, -1, 0] = pool, totals[:-1]
    start[-1, -1] -= totals[:-1].sum()
    constant = gammaln(np.append(totals, pool) + 1).sum() - gammaln(totals.sum() + 1)
    free = [(i, j) for i in np.flatnonzero(totals[:-1]) for j in np.flatnonzero(pool[:-1])]
    pending = [(0, start)]
    while pending:
        done, tables = pending.pop()
        if done == len(free):
            cells = tables.reshape(start.size, -1)
            small = pool.max() < cells.size
            logs = _logs(int(pool.max()).bit_length())[cells] if small else gammaln(cells + 1)
            yield np.ascontiguousarray(cells.T), constant - logs.sum(axis=0)
            continue
        i, j = free[done]
        # The rest of the row must fit in what the later columns have left.
        low = np.maximum(-tables[-1, j + 1 :].sum(axis=0) - totals[i + 1 : -1].sum(), 0)
        ways = np.minimum(tables[i, -1], tables[-1, j]) - low + 1
        if len(ways) > 1 and ways.sum() * start.size > BLOCK_CELLS:
            pending += [(done, half) for half in np.array_split(tables, 2, axis=2)]
            continue
        tables = tables.repeat(ways, axis=2)
        tables[i, j] = chosen = np.arange(ways.sum()) - (ways.cumsum() - ways - low).repeat(ways)
        tables[i, -1] -= chosen
        tables[-1, j] -= chosen
        tables[-1, -1] += chosen
        pending.append((done + 1, tables))


def _convolved(*laws: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The distinct sums of two independent outcomes, and their log probabilities."""
    (first, logs), (second, more) = (map(np.concatenate, zip(*own, strict=True)) for own in laws)
    sums = (first[:, None] + second).reshape(-1, first.shape[1])
    order = np.lexsort(sums.T)
    starts = np.flatnonzero(np.diff(sums[order], axis=0, prepend=-1).any(axis=1))
    return sums[order[starts]], np.logaddexp.reduceat(np.add.outer(logs, more).flat[order], starts)
