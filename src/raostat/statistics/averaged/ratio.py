"""The likelihood ratio averaged over the alternatives that a model supplies.

By the Neyman-Pearson lemma, this statistic has the greatest power averaged over the same
alternatives. The weight that the model leaves goes to what its sample space finds plausible, and
the rest to the guard. None of them depends on which outcome was observed.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from raostat.laws.base import Law, Tiltable
from raostat.laws.counts import DECIMALS, CountLaw, Multinomial
from raostat.models.base import Model, Prior, Regular, needs
from raostat.runtime.arrays import Array, normalised, row_blocks
from raostat.runtime.errors import InputError
from raostat.spaces.base import Alternatives
from raostat.statistics.averaged.guard import Guard, guard_of
from raostat.statistics.averaged.rings import ring_alternatives, ring_scorer
from raostat.statistics.base import Baseline, Scorer, Statistic

# From this many categories, alternatives are kept to a rank that is several times a chart's.
WIDE, RANK = 1000, 63


@dataclass(frozen=True)
class AveragedLikelihood(Statistic):
    """The default on a learnt manifold: the log of the likelihood ratio averaged over it.

    Within a submodel or a family, the average is over rings of members about the null. A family
    has no guard.

    Args:
        guard: Whether part of the average goes to departures that leave the family.

    Examples:
        >>> import raostat as rs
        >>> manifold = rs.learn_manifold([[0.2, 0.3, 0.5], [0.3, 0.3, 0.4], [0.4, 0.3, 0.3]])
        >>> def pvalue(guard):
        ...     chosen = rs.AveragedLikelihood(guard=guard)
        ...     test = rs.one_sample_test(
        ...         [6, 26, 8], [0.3, 0.3, 0.4], within=manifold, statistic=chosen
        ...     )
        ...     return test.pvalue
        >>> pvalue(guard=True) < 0.001 < 0.05 < pvalue(guard=False)
        True
    """

    guard: bool = True
    name = "averaged-likelihood"

    def alternatives(self, model: Model, law: Tiltable) -> Alternatives:
        """The model's own, then its sample space's. The guard has the weight that they leave."""
        supply = (
            model.alternatives if isinstance(model, Prior) else partial(ring_alternatives, model)
        )
        own = supply(law.centre, law.effective_size, law.share)
        if self.guard or not len(own.weights):
            own = own.followed_by(model.space.alternatives(law.centre, law.effective_size))
        if self.guard:
            return own
        if not len(own.weights):
            raise InputError(
                "Without its guard, the averaged likelihood needs reference rows that differ: "
                "pass within=learn_manifold(reference), or choose another statistic."
            )
        return Alternatives(own.tilts, normalised(own.weights))

    def mixture(self, model: Model, law: Tiltable) -> "Mixture":
        """The alternatives, as their likelihood ratios to this law."""
        tilts, weights = self.alternatives(model, law)
        guard = guard_of(law, max(1 - weights.sum(), 1e-12)) if self.guard else None
        if law.width < WIDE or len(weights) < 2 * RANK or not isinstance(law, CountLaw):
            return Mixture(law.log_ratios(tilts), weights, guard)
        loadings, basis = _low_rank(law, tilts)
        return Mixture(loadings @ basis, weights, guard, (loadings, basis))

    def bind(self, model: Model, law: Law, baseline: Baseline) -> Scorer:
        if not isinstance(law, Tiltable):
            return ring_scorer(needs(model, Regular, "alternatives to average over"), law, baseline)
        return Scorer(self.mixture(model, law), is_likelihood_ratio=isinstance(law, CountLaw))


@dataclass(frozen=True, eq=False)
class Mixture:
    """``log sum_a weights[a] exp(slopes[a] @ counts)``, with the guard's term if there is one.

    ``factors`` are matrices whose product is the slopes, and which multiply counts sooner.
    """

    slopes: Array
    weights: Array
    guard: Guard | None = None
    factors: tuple[Array, ...] = ()

    def __call__(self, counts: Array) -> Array:
        from raostat.statistics.kernels import log_mean_exp

        values = np.full(len(counts), -np.inf)
        for rows in row_blocks(len(counts) if len(self.weights) else 0, len(self.weights), 2**17):
            logs = counts[rows, : self.slopes.shape[1]].astype(float).T
            for factor in reversed(self.factors or (self.slopes,)):
                logs = factor @ logs
            log_mean_exp(logs, self.weights, values[rows])
        return np.logaddexp(values, self.guard(counts)) if self.guard else values

    def draw(self, null: Multinomial, count: int, rng: np.random.Generator) -> Array:
        """Samples from the mixture whose likelihood ratio to ``null`` this is."""
        picked = np.searchsorted(self.weights.cumsum(), rng.random(count))
        if self.guard is None:
            picked = picked.clip(max=len(self.weights) - 1)
        picked = picked[picked < len(self.weights)]
        members = (null.centre * np.exp(self.slopes[picked]))[:, null.order]
        if self.guard is not None:
            members = np.vstack([members, self.guard.members(count - len(picked), rng)])
        counts = np.empty((count, null.width), np.int64)
        counts[:, null.order] = rng.multinomial(null.total, normalised(members.round(DECIMALS)))
        return counts


def _low_rank(law: CountLaw, tilts: Array) -> tuple[Array, Array]:
    """Factors of the slopes of the nearest tilts that a few fixed mixes of them span."""
    tilts = np.where(law.centre > 0, tilts - (tilts @ law.centre)[:, None], 0)
    basis = np.random.default_rng(0).standard_normal((RANK, len(tilts))) @ tilts
    weighted = basis * law.centre
    loadings = np.linalg.lstsq(weighted @ basis.T, weighted @ tilts.T, rcond=1e-10)[0].T
    nearby = loadings @ basis
    constants = law.log_ratios(nearby)[:, :1] - nearby[:, :1]
    return np.hstack([loadings, constants]), np.vstack([basis, np.ones(law.width)])
