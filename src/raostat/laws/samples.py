"""The law of a whole sample of one size: what a calibration draws from or enumerates."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError

if TYPE_CHECKING:
    from raostat.laws.sampling import CountSampler


class Law(ABC):
    """Samples come in batches, one per row of the first axis."""

    @property
    @abstractmethod
    def width(self) -> int:
        """Numbers in one sample, which sets how many samples make a block."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """A batch of ``count`` independent samples."""

    @property
    def n_outcomes(self) -> float:
        """How many samples are possible."""
        return np.inf

    def outcomes(self) -> Iterator[tuple[Array, Array]]:
        """Every possible sample once, as batches with their log probabilities."""
        raise InputError("Measurements cannot be enumerated: use MonteCarlo() instead of Exact().")

    def impossible(self, batch: Array) -> Array:
        """For each cell that cannot be seen, whether it was: shape (count, such cells)."""
        return np.zeros((len(batch), 0), bool)


@dataclass(frozen=True, eq=False)
class Multinomial(Law):
    """Counts of ``total`` independent observations. Batches are int64, shape (count, k)."""

    probabilities: Array
    total: int

    @property
    def width(self) -> int:
        return len(self.probabilities)

    @cached_property
    def _sampler(self) -> CountSampler:
        from raostat.laws.sampling import multinomial_sampler

        return multinomial_sampler(self.probabilities, self.total)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self._sampler(count, rng)

    @property
    def n_outcomes(self) -> float:
        from raostat.laws.outcomes import count_outcomes

        return count_outcomes(np.where(self.probabilities > 0, self.total, 0), self.total)

    def outcomes(self) -> Iterator[tuple[Array, Array]]:
        from raostat.laws.outcomes import multinomial_outcomes

        return multinomial_outcomes(self.probabilities, self.total)

    def impossible(self, batch: Array) -> Array:
        return batch[:, self.probabilities == 0] > 0


@dataclass(frozen=True, eq=False)
class Split(Law):
    """A ``pool`` dealt at random into a first sample of ``total`` observations and a second."""

    pool: Array
    total: int

    @property
    @abstractmethod
    def rest(self) -> int:
        """The size of the second sample."""

    @property
    def share(self) -> float:
        """The first sample's share of the pool."""
        return self.total / (self.total + self.rest)

    @property
    def effective_size(self) -> float:
        """The size of one sample that would be as informative against a known null."""
        return self.rest * self.share

    @abstractmethod
    def halves(self, batch: Array) -> tuple[Array, Array]:
        """The batch of first samples and the batch of second samples."""


class Hypergeometric(Split):
    """Counts of ``total`` observations taken from ``pool`` without replacement."""

    @cached_property
    def rest(self) -> int:
        return int(self.pool.sum()) - self.total

    @property
    def width(self) -> int:
        return len(self.pool)

    @cached_property
    def _sampler(self) -> CountSampler:
        from raostat.laws.sampling import hypergeometric_sampler

        return hypergeometric_sampler(self.pool, self.total)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self._sampler(count, rng)

    def halves(self, batch: Array) -> tuple[Array, Array]:
        return batch, self.pool - batch

    @property
    def n_outcomes(self) -> float:
        from raostat.laws.outcomes import count_outcomes

        return count_outcomes(self.pool, self.total)

    def outcomes(self) -> Iterator[tuple[Array, Array]]:
        from raostat.laws.outcomes import hypergeometric_outcomes

        return hypergeometric_outcomes(self.pool, self.total)


class Permutation(Split):
    """Pooled measurements in random order, of which the leading ``total`` are the first sample."""

    @property
    def rest(self) -> int:
        return len(self.pool) - self.total

    @property
    def width(self) -> int:
        return self.pool.size

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.pool[rng.permuted(np.tile(np.arange(len(self.pool)), (count, 1)), axis=1)]

    def halves(self, batch: Array) -> tuple[Array, Array]:
        return batch[:, : self.total], batch[:, self.total :]


@dataclass(frozen=True, eq=False)
class Independent(Law):
    """``size`` independent observations from ``sample(shape, rng)``."""

    sample: Callable[[tuple[int, int], np.random.Generator], Array]
    size: int
    variables: int = 1

    @property
    def width(self) -> int:
        return self.size * self.variables

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.sample((count, self.size), rng)
