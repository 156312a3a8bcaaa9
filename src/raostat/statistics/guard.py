"""The likelihood ratio for departures that leave the family.

An alternative that is unknown shows as counts more dispersed than the null allows. The guard
averages two exact Bayes factors: every category a little overdispersed, which is locally
Pearson's test, and one category a lot.
"""

from collections.abc import Callable

import numpy as np

from raostat.laws.samples import Split
from raostat.runtime.arrays import Array
from raostat.statistics.base import Term
from raostat.statistics.category_sum import CategorySum
from raostat.statistics.kernels import log_gamma

# Departures of four standard deviations, in one count or in Pearson's statistic, are about the
# smallest that the guard's share of the level can find.
DEVIATIONS = 4


def guard_against(null: Array, size: int) -> Callable[[Array], Array]:
    """The log Bayes factor of batches of counts against a null."""
    possible = null > 0
    width = np.count_nonzero(possible)
    expected = size * np.where(possible, null, 1)

    # The prior is Dirichlet. It adds one observation, spread evenly, so that a single count in a
    # category that is all but impossible is evidence too.
    shapes = np.where(possible, expected + 1 / width, 1) / _diffuse(width)
    constant = -_rising(shapes[possible].sum(), size, size)

    def everywhere(counts: Array, columns: Array) -> Array:
        return _rising(shapes[columns], counts, expected[columns]) + constant / len(null)

    def somewhere(counts: Array, columns: Array) -> Array:
        mean = size * null[columns]
        inside, outside = (mean + 1) / DEVIATIONS**2, (size - mean + 1) / DEVIATIONS**2
        return _two_way(counts, size, inside, outside, null[columns].clip(1e-300, 1 - 1e-16))

    return _either(everywhere, somewhere, size * null, size)


def guard_between(split: Split) -> Callable[[Array], Array]:
    """The same for a first sample's counts, each near binomial given its category's pool."""
    share, pool = split.share, np.maximum(split.pool, 1)

    def dispersed(excess: float) -> Term:
        def term(counts: Array, columns: Array) -> Array:
            weight = pool[columns] / excess
            return _two_way(
                counts, split.pool[columns], weight * share, weight * (1 - share), share
            )

        return term

    everywhere = dispersed(_diffuse(np.count_nonzero(split.pool)))
    return _either(everywhere, dispersed(DEVIATIONS**2), share * split.pool, split.pool)


def _diffuse(width: int | np.intp) -> float:
    """The extra variance of every count that moves Pearson's statistic by `DEVIATIONS`."""
    return DEVIATIONS * np.sqrt(2 / max(int(width) - 1, 1))


def _either(
    everywhere: Term, somewhere: Term, expected: Array, most: Array | int
) -> Callable[[Array], Array]:
    diffuse = CategorySum(everywhere, expected, most)
    # The cap keeps the sum finite; that far out the diffuse part has taken over.
    single = CategorySum(lambda *cell: np.exp(somewhere(*cell).clip(-600, 600)), expected, most)
    return lambda counts: (
        np.logaddexp(diffuse(counts), np.log(single(counts) / len(expected))) - np.log(2)
    )


def _two_way(
    counts: Array, trials: Array | int, a: Array, b: Array, chance: Array | float
) -> Array:
    """The log ratio of beta-binomial to binomial probabilities."""
    rest = trials - counts
    return _rising(a, counts, chance) + _rising(b, rest, 1 - chance) - _rising(a + b, trials, 1)


def _rising(start: Array, steps: Array | int, unit: Array | float) -> Array:
    """``log(start (start + 1) ... / unit^steps)``, over ``steps`` factors."""
    return log_gamma(start + steps) - log_gamma(start) - steps * np.log(unit)
