"""The baseline of a null that is a model, and the default statistics of counts against it."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from raostat.laws.base import Law
from raostat.laws.pairings import Pairings
from raostat.models.base import Model
from raostat.models.nesting import Nesting
from raostat.models.simplex import Simplex
from raostat.models.submodels.mixtures import Mixture
from raostat.runtime.arrays import TINY, Array
from raostat.statistics.base import Baseline, Estimator, Scorer, Statistic
from raostat.statistics.divergences import power_divergence

PLAIN_MISFIT = 0.001  # the level at which the larger model is taken not to fit
HOPELESS = 0.25  # a chi-squared bound above which a simulated p-value would be large too
INFLATION = 1.2  # a Poisson count's deviance has a mean of at most 1.16, however small the count


@dataclass(frozen=True, eq=False)
class Refitted(Baseline):
    """The null model's fit to each sample, real or simulated. ``observed`` is a batch of one."""

    nesting: Nesting
    observed: Array

    def points(self, model: Model, estimate: Estimator) -> Estimator:
        fit = self.nesting.estimator(estimate)
        return lambda batch: self.nesting.widened(fit(batch))

    def freedom(self, model: Model) -> int:
        whole, own = self.nesting.sizes(self.observed)
        return whole - own


class Improbability(Statistic):
    """``-2 log P(genotypes | alleles)``, which orders outcomes as PLINK does."""

    name = "probability"

    def bind(self, model: Model, law: Pairings, baseline: Baseline) -> Scorer:
        return Scorer(lambda batch: -2 * law.log_probabilities(batch).clip(max=0), tolerance=1e-9)


@dataclass(frozen=True)
class Deviance(Statistic):
    """The likelihood ratio of counts, less whatever the larger model's own misfit could explain.

    A distribution outside both models lies nearer to the larger, just because that has more room.
    If its deviance exceeds what noise would leave by ``e``, an error of that size in the profiles
    could account for a root likelihood ratio of ``sqrt(e)``. So the statistic is
    ``max(sqrt(ratio) - sqrt(e), 0)²``, which is the plain ratio wherever the larger model fits.

    Attributes:
        decisive: A chi-squared bound stands in for a p-value below this. With 0, it never does.
    """

    decisive: float
    name = "likelihood-ratio"

    def bind(self, model: Model, law: Law, baseline: Refitted) -> Scorer:
        from scipy.special import chdtrc

        nesting, freedom = baseline.nesting, baseline.freedom(model)

        def evaluate(batch: Array) -> Array:
            ratios, excess = deviance(nesting.null, batch)[0], np.zeros(1)
            if not isinstance(model, Simplex):
                left, excess = misfit(model, batch)
                ratios = np.where(ratios - left > 1e-7 * (1 + left), ratios - left, 0)
            return np.maximum(np.sqrt(ratios) - np.sqrt(excess), 0) ** 2

        tolerance = max(model.tie_tolerance, nesting.null.tie_tolerance)
        scorer = Scorer(evaluate, freedom=freedom, tolerance=tolerance)
        mixtures = isinstance(model, Mixture) and isinstance(nesting.null, Mixture)
        if mixtures:
            scorer = replace(scorer, freedom=_entering(nesting, baseline.observed))
        if not self.decisive:
            return scorer
        value = evaluate(baseline.observed)[0]
        # On the edge of a null, all of its parameters may be lost to the fit.
        most = scorer.freedom if mixtures else nesting.sizes(baseline.observed)[0]
        if chdtrc(most, value / INFLATION) <= self.decisive:
            return replace(scorer, freedom=most, chi_squared=lambda v: v / INFLATION, at_limit=True)
        return replace(scorer, at_limit=mixtures and chdtrc(most, value) > HOPELESS)


def deviance(model: Any, counts: Array) -> tuple[Array, Array]:
    """Of each sample from its most likely member, and those members."""
    fits = model.maximum_likelihood(counts)
    # A count that no member can give stays finite, so that two models can still be compared.
    expected = np.maximum(counts.sum(axis=1, keepdims=True) * model.probabilities(fits), TINY**0.5)
    with np.errstate(divide="ignore"):
        return power_divergence(counts, expected, 0).sum(axis=1).clip(0), fits


def misfit(model: Any, counts: Array) -> tuple[Array, Array]:
    """Each sample's deviance, and by how much that exceeds what noise would leave."""
    from scipy.special import chdtri

    left, fits = deviance(model, counts)
    used = np.count_nonzero(model.weights(fits), 1) - 1 if isinstance(model, Mixture) else model.dim
    freedom, back = np.unique(np.maximum(model.width - 1 - used, 1), return_inverse=True)
    return left, np.maximum(left - chdtri(freedom, PLAIN_MISFIT)[back], 0)


def _entering(nesting: Nesting, sample: Array) -> int:
    """The added profiles that the larger fit uses; or if more, its excess over the smaller fit.

    On the boundary, an added profile can bring in others that the null had no use for.
    """
    null, whole = nesting.null, cast(Mixture, nesting.whole)
    before, after = (own.weights(own.maximum_likelihood(sample))[0] > 0 for own in (null, whole))
    return int(max(after[list(nesting.added)].sum(), after.sum() - before.sum(), 1))
