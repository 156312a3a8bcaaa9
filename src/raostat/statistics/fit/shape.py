"""Does a sample have the shape of a family's members? The default statistics of that question."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.random import default_rng

from raostat.laws.base import Law
from raostat.laws.bootstrap import Ranks, Residuals
from raostat.models.base import Model
from raostat.runtime.arrays import Array, row_blocks
from raostat.statistics.base import Scorer, Statistic
from raostat.statistics.fit.refitted import Refitted

PILOT_DRAWS = 4000  # with half as many, their noise costs up to 0.01 of power
ORDER, DECAY = 6, 0.4  # of the smooth departures, and of their prior variance with each degree
TAPER = 3  # normal scores are taken as they are to about here, and count for less beyond
KNOTS = np.array([-2.2, -1.2, 0, 1.2, 2.2])  # normal scores at which the pilot's quantiles are kept
SHRINKAGE = 0.8  # departures have a prior deviation of 2, where tests begin to show them
# The first component, the second, both, a departure anywhere, and one in the tails.
PRIOR = np.array([0.25, 0.1, 0.2, 0.2, 0.25])


class Shape(Statistic):
    """The log of a likelihood ratio averaged over five kinds of departure from the fit.

    Smooth changes of the quantile function have two leading components that the fit cannot absorb
    (Durbin, Knott and Taylor 1975): skewness and kurtosis for a normal, but spread first for an
    exponential. For all the rest there is the likelihood ratio of each order statistic, summed
    evenly as by Anderson and Darling, and with weight on the tails as in Zhang's (2002) Z_A.

    A pilot simulation, which never sees the data, finds the components and makes each measure a
    normal score. Small samples need that: their null laws are far from symmetric.
    """

    name = "averaged-likelihood"

    def bind(self, model: Model, law: Residuals, baseline: Refitted) -> Scorer:
        from scipy.special import ndtri

        # Seeded draws tell continuous laws apart, even those of users' own functions.
        key = law if baseline.nesting.null.discrete else law.draw(2, default_rng(0)).tobytes()
        ranks, (components, quantiles) = law.ranks, pilot(_Keyed((law.ranks.size, key), law))

        def evaluate(residuals: Array) -> Array:
            measures = np.hstack([ndtri(residuals) @ components, _sums(residuals, ranks)])
            scores = _normal_scores(measures, quantiles)
            scores[:, 2:] = np.maximum(scores[:, 2:], 0)
            logs = (SHRINKAGE * scores**2 + np.log(1 - SHRINKAGE)) / 2
            # A prior on one side of 0 has twice the density there.
            kinds = np.vstack([logs.T[:2], logs[:, 0] + logs[:, 1], logs.T[2:] + np.log(2)])
            return np.log(PRIOR @ np.exp(kinds - (top := kinds.max(axis=0)))) + top

        return Scorer(evaluate, tolerance=1e-7)


class InformationMatrix(Statistic):
    """White's (1982) test, for vectors: is the covariance of the scores the Fisher information?

    It is ``n |mean(s s') - I|²`` for whitened scores. In a multivariate normal family those are the
    third and fourth moments of Mardia's tests.
    """

    name = "information-matrix"

    def bind(self, model: Model, law: Law, baseline: Refitted) -> Scorer:
        family, size = baseline.nesting.null, law.sizes[0]

        def block(batch: Array) -> Array:
            fits = family.maximum_likelihood(batch)
            scores, information = family.scores(batch, fits), family.fisher_information(fits)
            gaps = np.linalg.solve(information, scores.mT @ scores / size - information)
            return size * np.einsum("cij,cji->c", gaps, gaps)

        def evaluate(batch: Array) -> Array:
            width = family.size(batch.shape[-1])
            parts = row_blocks(len(batch), width * (size + width))
            with np.errstate(all="ignore"):
                return np.concatenate([block(batch[rows]) for rows in parts])

        return Scorer(evaluate, tolerance=1e-7)


@dataclass(frozen=True)
class _Keyed:
    key: Hashable
    law: Residuals = field(compare=False)


@lru_cache(64)
def pilot(keyed: _Keyed) -> tuple[Array, Array]:
    """The components and each measure's quantiles, remembered for later samples of the law."""
    from scipy.special import ndtr, ndtri

    law, rng = keyed.law, default_rng(0)
    blocks = row_blocks(PILOT_DRAWS, law.width)
    drawn = np.vstack([law.draw(block.stop - block.start, rng) for block in blocks])
    smooth = _smooth_departures(law.ranks)
    departures = ndtri(drawn) @ smooth
    leading = np.linalg.eigh(np.cov(departures, rowvar=False))[1][:, :-3:-1]
    measures = np.hstack([departures @ leading, _sums(drawn, law.ranks)])
    # The quantiles of counts can coincide.
    return smooth @ leading, np.quantile(measures, ndtr(KNOTS), axis=0) + 1e-3 * KNOTS[:, None]


def _smooth_departures(ranks: Ranks) -> Array:
    """Weights on normal scores, shape (ranks, degrees), that would be uncorrelated with no fit."""
    from scipy.special import ndtr

    degree = min(ORDER, len(ranks.places) - 1)
    basis = np.polynomial.legendre.legvander(2 * ndtr(ranks.expected / TAPER) - 1, degree)
    basis *= ranks.weights[:, None]
    whitening = np.linalg.inv(np.linalg.cholesky(basis.T @ ranks.covariance @ basis))
    return basis @ whitening.T * DECAY ** (np.arange(degree + 1) / 2)


def _sums(residuals: Array, ranks: Ranks) -> Array:
    """The logs of the two sums of binomial likelihood ratios, shape (count, 2)."""
    seen = (ranks.places + 0.5) / ranks.size
    weights = np.array([ranks.weights, ranks.weights / (seen * (1 - seen))])
    sides = (seen, residuals), (1 - seen, 1 - residuals)
    sums = sum(np.log(share / level) @ (share * weights).T for share, level in sides)
    return np.log(np.maximum(sums, 1e-15))


def _normal_scores(values: Array, quantiles: Array) -> Array:
    """Linear between the knots, and beyond them."""
    pieces = (values[:, None] > quantiles[1:-1]).sum(axis=1)
    slopes = np.diff(KNOTS)[:, None] / np.diff(quantiles, axis=0)
    columns = np.arange(values.shape[1])
    return KNOTS[pieces] + (values - quantiles[pieces, columns]) * slopes[pieces, columns]
