"""Laws of samples from one member of a model, which is fitted to each of them afresh."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from raostat.laws.base import Law
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property

# Order statistics that stand for a sample. Evenly spaced in their normal scores, so many give
# the power of them all, to within 0.005.
MOST_RANKS = 25


@dataclass(frozen=True, eq=False)
class Bootstrap(Law):
    """Another law, but with no expected counts of its own: each sample has those of its fit."""

    member: Law

    @property
    def width(self) -> int:
        return self.member.width

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.member.sizes

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.member.draw(count, rng)

    @property
    def n_outcomes(self) -> float:
        return self.member.n_outcomes

    def outcomes(self) -> Iterator[tuple[Array, Array]]:
        return self.member.outcomes()


@dataclass(frozen=True, eq=False)
class Ranks:
    """The order statistics that stand for samples of one size."""

    size: int

    @cached_property
    def places(self) -> Array:
        """Counted from 0. The extremes are among them."""
        from scipy.special import ndtr

        if self.size <= MOST_RANKS:
            return np.arange(self.size)
        scores = np.linspace(-1, 1, MOST_RANKS) * self._blom(np.array(self.size - 1))
        return np.unique(np.rint(ndtr(scores) * (self.size + 0.25) - 0.625).astype(np.intp))

    @cached_property
    def expected(self) -> Array:
        """Their means in a standard normal sample."""
        return self._blom(self.places)

    @cached_property
    def weights(self) -> Array:
        """The share of the sample that each stands for."""
        return np.gradient(self.places) / self.size

    @cached_property
    def covariance(self) -> Array:
        """Theirs in a standard normal sample, to first order."""
        levels = (self.places + 0.625) / (self.size + 0.25)
        slopes = np.sqrt(2 * np.pi / self.size) * np.exp(self.expected**2 / 2)
        bridge = np.minimum.outer(levels, levels) * (1 - np.maximum.outer(levels, levels))
        return bridge * np.outer(slopes, slopes)

    def _blom(self, places: Array) -> Array:
        from scipy.special import ndtri

        return ndtri((places + 0.625) / (self.size + 0.25))


@dataclass(frozen=True, eq=False)
class Residuals(Law):
    """Residuals ``F(x; fit)`` at some ranks. Batches have shape (count, ranks).

    Attributes:
        ranks: Which ones.
        member: The law of the samples.
        of_samples: From a batch of those to its residuals.
    """

    ranks: Ranks
    member: Law
    of_samples: Callable[[Array], Array]

    @property
    def width(self) -> int:
        return self.ranks.size

    @property
    def sizes(self) -> tuple[int]:
        return (self.ranks.size,)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.observed(self.member.draw(count, rng))

    def observed(self, samples: Array) -> Array:
        """Real samples, in the form of draws."""
        return self.of_samples(samples)


@dataclass(frozen=True, eq=False)
class LinearResiduals(Residuals):
    """In a large sample, a fit only moves the residuals' normal scores along ``slopes``.

    With those directions projected out, they are a normal sample's, whatever the fit was. A few
    order statistics of that are drawn directly, at a cost that does not grow with its size.
    """

    slopes: Array  # shape (ranks, parameters)

    @property
    def width(self) -> int:
        return len(self.slopes)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        gaps = np.diff(self.ranks.places, prepend=-1, append=self.ranks.size)
        sums = rng.standard_gamma(gaps, (count, len(gaps))).cumsum(axis=1)
        return self._projected(sums[:, :-1] / sums[:, -1:])

    def observed(self, samples: Array) -> Array:
        return self._projected(self.of_samples(samples))

    @cached_property
    def _projection(self) -> Array:
        whitening = np.linalg.inv(np.linalg.cholesky(self.ranks.covariance))
        return (self.slopes @ np.linalg.pinv(whitening @ self.slopes) @ whitening).T

    def _projected(self, levels: Array) -> Array:
        from scipy.special import ndtr, ndtri

        scores = ndtri(levels)
        return ndtr((scores - (scores - self.ranks.expected) @ self._projection).clip(-8, 8))


@dataclass(frozen=True, eq=False)
class TalliedResiduals(Residuals):
    """A large sample of counts is drawn as the number of copies of each possible value.

    Attributes:
        tallies: The law of those numbers.
        of_tallies: From a batch of them to its residuals.
    """

    tallies: Law
    of_tallies: Callable[[Array], Array]

    @property
    def width(self) -> int:
        return self.tallies.width * len(self.ranks.places)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.of_tallies(self.tallies.draw(count, rng))
