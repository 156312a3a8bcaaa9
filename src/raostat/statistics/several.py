"""Any statistic, carried over to a table of several groups that may be summed over strata."""

from dataclasses import dataclass

import numpy as np

from raostat.laws.base import Law
from raostat.laws.contingency import Contingency, Regrouping
from raostat.laws.counts import Hypergeometric
from raostat.models.base import Model
from raostat.runtime.arrays import Array
from raostat.spaces.base import SampleSpace
from raostat.spaces.ratings import SHIFT_STRENGTH, midranks
from raostat.statistics.averaged.ratio import AveragedLikelihood
from raostat.statistics.base import Baseline, Scorer, Statistic

INVERTED_CELLS = 1000  # whose covariance is inverted, in about a second with the default draws
SHIFTS = 0.7  # the weight of shifts alone: more costs power against a change of spread


@dataclass(frozen=True)
class AmongGroups(Statistic):
    """Over strata, Pearson's statistic becomes Cochran, Mantel and Haenszel's.

    Any other is that of the summed table, less what the strata alone would put there. Raw
    observations have no such table, so a family adds up the evidence of each stratum.
    """

    statistic: Statistic
    name: str
    stratified: bool
    estimates = True

    @classmethod
    def of(cls, statistic: Statistic, model: Model, stratified: bool, cells: int) -> "AmongGroups":
        """For a summed table of so many cells."""
        quadratic = not model.restricted and statistic.name in ("pearson", "score", "wald")
        if stratified and quadratic and cells <= INVERTED_CELLS:
            statistic = MantelHaenszel()
        return cls(statistic, statistic.name, stratified)

    def bind(self, model: Model, law: Law, baseline: Baseline) -> Scorer:
        if isinstance(law, Regrouping) and self.stratified:
            # Every row is measured from the whole pool, which adds what lies between the strata.
            laws = law, Regrouping(law.strata, law.strata, law.pool)
            rows, strata = (self.statistic.bind(model, own, baseline) for own in laws)
            between = strata.evaluate(law.strata[None])
            return Scorer(
                rows.evaluate,
                lambda values: rows.reported((values - between).clip(0)),
                tolerance=rows.tolerance,
            )
        if not isinstance(law, Contingency) or isinstance(self.statistic, MantelHaenszel):
            return self.statistic.bind(model, law, baseline)
        if not self.stratified:
            return self._summed(model, law, baseline)
        summed = Contingency(np.array([law.sizes]), law.pool[None], law.ranks)
        scorer, shift = self._summed(model, summed, baseline), confounding(model.space, law)
        return Scorer(
            lambda batch: scorer.evaluate((batch - shift).clip(0, summed.most)),
            scorer.reported,
            tolerance=scorer.tolerance,
        )

    def _summed(self, model: Model, law: Contingency, baseline: Baseline) -> Scorer:
        if not isinstance(self.statistic, AveragedLikelihood):
            return self.statistic.bind(model, law, baseline)
        # Each group is as likely as not to depart from the rest, in a way of its own.
        splits = {size: Hypergeometric(law.pool, size, law.ranks) for size in law.sizes}
        ratios = {size: self.statistic.mixture(model, own) for size, own in splits.items()}

        def apart(batch: Array) -> Array:
            parts = zip(law.parts(batch), law.sizes, strict=True)
            return np.sum([np.logaddexp(ratios[n](part), 0) - np.log(2) for part, n in parts], 0)

        if model.restricted or model.space.axes != 1:
            return Scorer(apart)
        # Or all shift, by normal random effects, whose likelihood ratio rises with Kruskal-Wallis.
        ranks, freedom = midranks(law.pool / law.total), len(law.sizes) - 1
        variance, sizes = SHIFT_STRENGTH / np.sqrt(freedom), np.maximum(law.sizes, 1)

        def evaluate(batch: Array) -> Array:
            squares = (batch.reshape(-1, len(ranks)) @ ranks).reshape(len(batch), -1) ** 2
            shifts = squares @ (variance / (1 + variance) / sizes) - freedom * np.log1p(variance)
            return np.logaddexp(shifts / 2 + np.log(SHIFTS), apart(batch) + np.log(1 - SHIFTS))

        return Scorer(evaluate)


class MantelHaenszel(Statistic):
    """The statistic of general association (Landis, Heyman and Koch 1978), uncorrected."""

    name = "cochran-mantel-haenszel"

    def bind(self, model: Model, law: Contingency, baseline: Baseline) -> Scorer:
        sizes, covariance = law.totals.sum(axis=1), np.zeros((law.width, law.width))
        for size, *margins in zip(sizes.astype(float), law.totals, law.pools, strict=True):
            rows, columns = (np.diag(own) - np.outer(own / size, own) for own in margins)
            covariance += np.kron(rows, columns) / max(size - 1, 1)
        scales = np.maximum(covariance.diagonal(), 1e-9) ** -0.5
        values, axes = np.linalg.eigh(covariance * scales * scales[:, None])
        kept = values > 1e-9
        whitening = scales[:, None] * axes[:, kept] / np.sqrt(values[kept])

        def evaluate(batch: Array) -> Array:
            scores = (batch - law.total * law.centre) @ whitening
            return np.einsum("ij,ij->i", scores, scores)

        return Scorer(evaluate, freedom=int(kept.sum()))


def confounding(space: SampleSpace, law: Contingency) -> Array:
    """The whole counts that the strata alone add to each cell of the summed table."""
    excess = law.total * law.centre - np.outer(law.sizes, law.pool / law.total).ravel()
    # Rounding running sums keeps the rows' totals, and any smooth score of ordered categories.
    order = np.arange(len(law.pool)) if space.axes else law.order
    sums = np.rint(excess.reshape(len(law.sizes), -1)[:, order].cumsum(axis=1)).astype(np.int64)
    return np.diff(sums, prepend=0)[:, order.argsort()].ravel()
