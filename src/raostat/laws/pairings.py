"""Genotypes given their allele counts: every way of pairing the alleles is equally likely.

Genotypes are in the order 11, 12, ..., 22, 23, ..., and their law is Levene's (1949).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from raostat.laws.base import Law
from raostat.runtime.arrays import BLOCK_CELLS, Array, row_blocks
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError

PAIRS_PER_DRAW = 30  # of alleles, that can be shuffled in the time of one hypergeometric draw
MOST_SIMULATED = 5 * 10**8  # NumPy draws from under a billion alleles


def allele_counts(genotypes: Array, alleles: int) -> Array:
    """From shape (count, genotypes) to (count, alleles)."""
    counts = np.zeros((alleles, len(genotypes)), np.int64)
    for side in np.triu_indices(alleles):
        np.add.at(counts, side, genotypes.T)
    return counts.T


@dataclass(frozen=True, eq=False)
class Pairings(Law):
    """Of the genotypes that hold these ``alleles``."""

    alleles: Array

    @property
    def width(self) -> int:
        return len(self.alleles) * (len(self.alleles) + 1) // 2

    @property
    def sizes(self) -> tuple[int]:
        return (int(self.alleles.sum()) // 2,)

    @cached_property
    def _columns(self) -> tuple[Array, Array]:
        """The alleles seen, rarest first so that names do not matter, and their pairs' columns."""
        first, second = np.triu_indices(len(self.alleles))
        columns = np.empty((len(self.alleles),) * 2, np.intp)
        columns[first, second] = columns[second, first] = np.arange(self.width)
        order = np.argsort(self.alleles, kind="stable")[np.count_nonzero(self.alleles == 0) :]
        return self.alleles[order], columns[np.ix_(order, order)]

    def log_probabilities(self, batch: Array) -> Array:
        """``log(2^heterozygotes n! prod(a_i!) / ((2n)! prod(x_ij!)))``."""
        from raostat.laws.pairing_kernels import log_probabilities

        return log_probabilities(np.require(batch, np.int64, ["C", "W"]), self.alleles.copy())

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        from raostat.laws.pairing_kernels import pair_up

        (copies, columns), (size,) = self._columns, self.sizes
        batch = np.zeros((count, self.width), np.int64)
        if size >= MOST_SIMULATED:
            raise InputError(f"Genotypes are simulated for fewer than {MOST_SIMULATED:,} people.")
        if size > PAIRS_PER_DRAW * columns.size / 2:
            return self._by_alleles(batch, rng)
        pool = np.repeat(np.arange(len(copies)), copies)
        for rows in row_blocks(count, size):
            pair_up(pool, columns, rng.random((rows.stop - rows.start, size)), batch[rows])
        return batch

    def _by_alleles(self, batch: Array, rng: np.random.Generator) -> Array:
        """Each allele's homozygotes and then its partners, in turn (Huber et al. 2006)."""
        copies, columns = self._columns
        left = np.repeat(copies[:, None], len(batch), axis=1)
        for own, mine in enumerate(left):
            people = left[own:].sum(axis=0) // 2
            firsts = rng.hypergeometric(people, people, mine)
            batch[:, columns[own, own]] = rng.hypergeometric(firsts, people - firsts, mine - firsts)
            wanted, others = mine - 2 * batch[:, columns[own, own]], 2 * people - mine
            for other in range(own + 1, len(left)):
                others = others - left[other]
                batch[:, columns[own, other]] = taken = rng.hypergeometric(
                    left[other], others, wanted
                )
                left[other], wanted = left[other] - taken, wanted - taken
        return batch

    @property
    def n_outcomes(self) -> float:
        """At most: an allele's copies go to commoner alleles, or pair with each other."""
        from scipy.special import comb

        copies = self._columns[0]
        partners = np.arange(len(copies))[::-1]
        with np.errstate(over="ignore"):
            return float(comb(copies + partners, partners).prod())

    def outcomes(self) -> Iterator[tuple[Array, Array]]:
        copies = self._columns[0]
        for batch in self._completed(np.zeros((1, self.width), np.int64), copies[None], 0, 1):
            yield batch, self.log_probabilities(batch)

    def _completed(self, batch: Array, left: Array, own: int, other: int) -> Iterator[Array]:
        """Every way to fill the cells from this one on, given the copies that are left."""
        columns = self._columns[1]
        if other == len(columns):
            batch, left = (part[left[:, own] % 2 == 0] for part in (batch, left))
            batch[:, columns[own, own]] = left[:, own] // 2
            if len(batch):
                last = own + 1 == len(columns)
                yield from [batch] if last else self._completed(batch, left, own + 1, own + 2)
            return
        choices = np.minimum(left[:, own], left[:, other]) + 1
        ends = choices.cumsum()
        for block in row_blocks(ends[-1], self.width, BLOCK_CELLS // 4):
            numbers = np.arange(block.start, block.stop)
            rows = ends.searchsorted(numbers, side="right")
            grown, rest = batch[rows], left[rows]
            grown[:, columns[own, other]] = taken = numbers - (ends - choices)[rows]
            rest[:, [own, other]] -= taken[:, None]
            yield from self._completed(grown, rest, own, other + 1)
