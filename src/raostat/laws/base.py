"""The law of a whole sample of one size: what a calibration draws from or enumerates."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError


class Law(ABC):
    """Samples come in batches, one per row of the first axis."""

    @property
    @abstractmethod
    def width(self) -> int:
        """Numbers in one sample, which sets how many samples make a block."""

    @property
    @abstractmethod
    def sizes(self) -> tuple[int, ...]:
        """The observations in each of the parts that a statistic compares."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """A batch of ``count`` independent samples."""

    def parts(self, batch: Array) -> tuple[Array, ...]:
        """One batch for each of `sizes`."""
        return (batch,)

    @property
    def effective_size(self) -> float:
        """The size of one sample that would be as informative against a known null."""
        return self.sizes[0]

    @property
    def key(self) -> int:
        """Names the random streams, so that draws do not depend on what else is in a call."""
        return self.sizes[0]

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

    def ranked(self, ranks: Array | None) -> Self:
        """The same law, which draws equally likely categories in the order of these ranks."""
        return self


class Split(Law):
    """A ``pool`` divided at random into a first sample of ``total`` observations and a second."""

    pool: Array
    total: int

    @property
    def share(self) -> float:
        """The first sample's share of the pool."""
        return self.total / sum(self.sizes)

    @property
    def effective_size(self) -> float:
        return self.sizes[1] * self.share


class Tiltable(Law):
    """Samples are sums over observations, in which a tilt's log likelihood ratio is linear."""

    @property
    @abstractmethod
    def share(self) -> float:
        """The sample's share of the population that it is taken from: 0 if that is infinite."""

    @property
    @abstractmethod
    def centre(self) -> Array:
        """The mean of one observation."""

    @abstractmethod
    def log_ratios(self, tilts: Array) -> Array:
        """Slopes such that ``slopes[a] @ sample`` is the log likelihood ratio of tilt ``a``.

        They may stop short of the sample's last numbers.
        """
