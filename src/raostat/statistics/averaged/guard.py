"""The likelihood ratio for departures that leave the family.

An alternative that is unknown shows as counts more dispersed than the null allows. The guard
averages two exact Bayes factors: every category a little overdispersed, which is locally
Pearson's test, and one category a lot.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from raostat.laws.base import Law
from raostat.laws.counts import Hypergeometric, Multinomial
from raostat.laws.subsets import Subset
from raostat.runtime.arrays import TINY, Array, normalised, safe_log
from raostat.runtime.caching import cached_property
from raostat.statistics.category_sum import CategorySum

# Departures of four standard deviations, in one count or in Pearson's statistic, are about the
# smallest that the guard's least share of the level can find.
DEVIATIONS = 4
# One category needs no more weight than this, as a departure in it soon outweighs any prior. So a
# guard with much weight, which says that the reference shows little, is nearly Pearson's test.
SINGLE_WEIGHT = 0.03


@dataclass(frozen=True, eq=False)
class Guard(ABC):
    """From a batch of counts to the log of ``weight`` times the Bayes factor."""

    law: Any
    weight: float

    @abstractmethod
    def everywhere(self, counts: Array, columns: Array) -> Array:
        """Each category's share of the log Bayes factor for overdispersion in all."""

    @abstractmethod
    def somewhere(self, counts: Array, columns: Array) -> Array:
        """The log Bayes factor for overdispersion in that category alone."""

    def members(self, count: int, rng: np.random.Generator) -> Array:
        """Distributions drawn from the prior of a one-sample guard, in the law's order."""
        raise NotImplementedError

    @property
    def single_weight(self) -> float:
        return min(self.weight / 2, SINGLE_WEIGHT)

    @cached_property
    def excess(self) -> float:
        """The extra variance of every count that moves Pearson's statistic by `DEVIATIONS`."""
        return DEVIATIONS * np.sqrt(2 / max(int(np.count_nonzero(self.law.centre)) - 1, 1))

    @cached_property
    def _sums(self) -> tuple[CategorySum, CategorySum]:
        # The cap keeps the sum finite; that far out the diffuse part has taken over.
        def single(counts: Array, columns: Array) -> Array:
            return np.exp(self.somewhere(counts, columns).clip(-600, 600))

        return CategorySum(self.everywhere, self.law), CategorySum(single, self.law)

    def __call__(self, counts: Array) -> Array:
        diffuse, single = self._sums
        return np.logaddexp(
            diffuse(counts) + np.log(self.weight - self.single_weight),
            np.log(single(counts)) + np.log(self.single_weight / self.law.width),
        )


class _AgainstNull(Guard):
    """Dirichlet priors. They add one observation, spread evenly, so that a single count in a
    category that is all but impossible is evidence too."""

    law: Multinomial

    @cached_property
    def _shapes(self) -> Array:
        null = self.law.probabilities
        return (self.law.total * null + 1 / np.count_nonzero(null)) * (null > 0) / self.excess

    def _single_shapes(self, columns: Array) -> tuple[Array, Array]:
        mean = self.law.total * self.law.probabilities[columns]
        return (mean + 1) / DEVIATIONS**2, (self.law.total - mean + 1) / DEVIATIONS**2

    def everywhere(self, counts: Array, columns: Array) -> Array:
        size, null = self.law.total, self.law.probabilities[columns]
        constant = _rising(self._shapes.sum(), size, size) / self.law.width
        shapes, expected = (
            np.where(null > 0, own, 1) for own in (self._shapes[columns], size * null)
        )
        return _rising(shapes, counts, expected) - constant

    def somewhere(self, counts: Array, columns: Array) -> Array:
        chance = self.law.probabilities[columns].clip(TINY, 1 - 1e-16)
        return _two_way(counts, self.law.total, *self._single_shapes(columns), chance)

    def members(self, count: int, rng: np.random.Generator) -> Array:
        order, singles = self.law.order, rng.binomial(count, self.single_weight / self.weight)
        places = rng.integers(len(order), size=singles)
        chosen = places[:, None] == np.arange(len(order))
        shares = rng.beta(*self._single_shapes(order[places]))[:, None]
        others = normalised(np.where(chosen, 0, self.law.probabilities[order]) + TINY)
        diffuse = rng.dirichlet(self._shapes[order].round(9), count - singles)
        return np.vstack([np.where(chosen, shares, (1 - shares) * others), diffuse])


class _BetweenSamples(Guard):
    """Beta priors on the first sample's share of each category's pool."""

    law: Hypergeometric

    def _dispersed(self, counts: Array, columns: Array, excess: float) -> Array:
        share, pool = self.law.share, self.law.pool[columns]
        weight = np.maximum(pool, 1) / excess
        return _two_way(counts, pool, weight * share, weight * (1 - share), share)

    def everywhere(self, counts: Array, columns: Array) -> Array:
        return self._dispersed(counts, columns, self.excess)

    def somewhere(self, counts: Array, columns: Array) -> Array:
        return self._dispersed(counts, columns, DEVIATIONS**2)


@dataclass(frozen=True, eq=False)
class SumGuard:
    """Normal priors on the mean of features: of one a lot, or of many a little."""

    law: Subset
    weight: float

    def singles(self, deviances: Array) -> Array:
        """The log of each feature's Bayes factor times its chance, shape (count, features)."""
        variance = DEVIATIONS**2
        chances = safe_log(self.law.spread.singles) - np.log1p(variance) / 2
        return deviances * (variance / (1 + variance) / 2) + chances

    def deviances(self, sums: Array) -> Array:
        """Like squared z-scores, but of binomial counts, so that rare values weigh rightly."""
        law, last = self.law, slice(-len(self.law.spread.singles), None)
        steps, trials = (own[last] for own in law.binomials)
        inside, outside = law.share * trials, (1 - law.share) * trials
        excess = (sums[:, last] - law.total * law.centre[last]) / steps
        within = excess.clip(-inside * (1 - 1e-15), outside * (1 - 1e-15))
        found = (inside + within) * np.log1p(within / inside)
        found += (outside - within) * np.log1p(-within / outside)
        # A sum that is not quite a count may pass the count's range.
        return 2 * found + (excess**2 - within**2) / (inside * (1 - law.share))

    def __call__(self, sums: Array) -> Array:
        _, chances, shapes, freedoms = self.law.spread
        deviances, excess = self.deviances(sums), DEVIATIONS * np.sqrt(2 / freedoms)
        many = freedoms / 2 * (deviances @ shapes.T * excess / (1 + excess) - np.log1p(excess))
        logs = np.hstack([self.singles(deviances), many + np.log(chances)])
        top = logs.max(axis=1)
        return top + np.log(np.exp(logs - top[:, None]).sum(axis=1) * self.weight)


@singledispatch
def guard_of(law: Law, weight: float) -> Any:
    """The guard whose priors are conjugate to this law."""
    return _BetweenSamples(law, weight)


guard_of.register(Multinomial, _AgainstNull)
guard_of.register(Subset, SumGuard)


def _two_way(
    counts: Array, trials: Array | int, a: Array, b: Array, chance: Array | float
) -> Array:
    """The log ratio of beta-binomial to binomial probabilities."""
    rest = trials - counts
    return _rising(a, counts, chance) + _rising(b, rest, 1 - chance) - _rising(a + b, trials, 1)


def _rising(start: Array, steps: Array | int, unit: Array | float) -> Array:
    """``log(start (start + 1) ... / unit^steps)``, over ``steps`` factors."""
    return _log_gamma(start + steps) - _log_gamma(start) - steps * np.log(unit)


def _log_gamma(values: Any) -> Array:
    """As SciPy's gammaln, whose import takes longer than a small test."""
    from raostat.statistics.kernels import replace_by_log_gamma

    values = np.array(values, float, order="C")
    replace_by_log_gamma(values.reshape(-1))
    return values
