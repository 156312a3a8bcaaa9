"""Laws of counts: independent counts in each category, given their sum."""

import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from raostat.laws.base import Split, Tiltable
from raostat.laws.outcomes import count_outcomes, hypergeometric_outcomes, multinomial_outcomes
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property

# Probabilities that agree to this many decimals differ only by the order in which they were added.
DECIMALS = 13


class CountLaw(Tiltable):
    """Batches are int64, shape (count, k).

    Attributes:
        total: The sum of every sample.
        ranks: See `Law.ranked`.
    """

    total: int
    ranks: Array | None

    @property
    @abstractmethod
    def most(self) -> Array:
        """Each category's greatest count."""

    @abstractmethod
    def cells(self, counts: Array, columns: Array) -> list[tuple[Array, Array]]:
        """Each part's counts and expected counts, given the sample's counts in some columns."""

    @property
    def width(self) -> int:
        return len(self.centre)

    @property
    def n_outcomes(self) -> float:
        return count_outcomes(self.most, self.total)

    @cached_property
    def order(self) -> Array:
        """The order in which categories are drawn, which is the same however they were listed."""
        rounded = self.centre.round(DECIMALS)
        if self.ranks is None:
            return rounded.argsort(kind="stable")
        return np.lexsort((self.ranks, rounded))

    def ranked(self, ranks: Array | None) -> Self:
        return self if ranks is None else replace(self, ranks=ranks)  # type: ignore[type-var]


@dataclass(frozen=True, eq=False)
class Multinomial(CountLaw):
    """Counts of ``total`` independent observations: Poisson counts, given their sum."""

    probabilities: Array
    total: int
    ranks: Array | None = None
    share = 0.0

    @property
    def sizes(self) -> tuple[int]:
        return (self.total,)

    @property
    def centre(self) -> Array:
        return self.probabilities

    @property
    def most(self) -> Array:
        return np.where(self.probabilities > 0, self.total, 0)

    @cached_property
    def _sampler(self) -> Callable[[int, np.random.Generator], Array]:
        from raostat.laws.sampling import multinomial_sampler

        return multinomial_sampler(settled(self.probabilities), self.total, self.order)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self._sampler(count, rng)

    def outcomes(self) -> Iterator[tuple[Array, Array]]:
        return multinomial_outcomes(self.probabilities, self.total)

    def impossible(self, batch: Array) -> Array:
        return batch[:, self.probabilities == 0] > 0

    def cells(self, counts: Array, columns: Array) -> list[tuple[Array, Array]]:
        return [(counts, self.total * self.probabilities[columns])]

    def log_ratios(self, tilts: Array) -> Array:
        return tilts - np.log(np.exp(tilts) @ self.probabilities)[:, None]


@dataclass(frozen=True, eq=False)
class Hypergeometric(Split, CountLaw):
    """Counts of ``total`` observations taken from ``pool``: binomial counts, given their sum."""

    pool: Array
    total: int
    ranks: Array | None = None

    @cached_property
    def sizes(self) -> tuple[int, int]:
        return self.total, int(self.pool.sum()) - self.total

    @cached_property
    def centre(self) -> Array:
        return self.pool / sum(self.sizes)

    @property
    def most(self) -> Array:
        return self.pool

    @property
    def key(self) -> int:
        return zlib.crc32(self.pool[self.order].tobytes(), self.total % 2**32)

    @cached_property
    def _sampler(self) -> Callable[[int, np.random.Generator], Array]:
        from raostat.laws.sampling import hypergeometric_sampler

        return hypergeometric_sampler(self.pool, self.total, self.order)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self._sampler(count, rng)

    def parts(self, batch: Array) -> tuple[Array, Array]:
        return batch, self.pool - batch

    def outcomes(self) -> Iterator[tuple[Array, Array]]:
        return hypergeometric_outcomes(self.pool, self.total)

    def cells(self, counts: Array, columns: Array) -> list[tuple[Array, Array]]:
        pool = self.pool[columns]
        return [(counts, self.share * pool), (pool - counts, (1 - self.share) * pool)]

    def log_ratios(self, tilts: Array) -> Array:
        # A tilt is the log odds ratio of belonging to the first sample.
        odds = tilts - (tilts @ self.centre)[:, None]
        return odds - (np.log1p(self.share * np.expm1(odds)) @ self.pool / self.total)[:, None]

    def log_chances(self, counts: Array, columns: Array | None) -> Array:
        """Of the binomial counts in some columns; or with None, of their sum."""
        from scipy.special import betaln

        trials = sum(self.sizes) if columns is None else self.pool[columns]
        ways = -betaln(counts + 1, trials - counts + 1) - np.log1p(trials)
        return ways + counts * np.log(self.share) + (trials - counts) * np.log1p(-self.share)


def settled(probabilities: Array) -> Array:
    """Without the last few bits, on which a sampler's choices could otherwise turn."""
    fractions, exponents = np.frexp(probabilities)
    return np.ldexp(fractions.round(DECIMALS), exponents)
