"""The statistics. Each says once how it scores one sample and how it scores a pair."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from raostat.geometry.sphere import arc_length
from raostat.laws.samples import Split
from raostat.models.base import CountModel, Model, Points, Regular, needs
from raostat.models.simplex import Simplex
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed
from raostat.statistics.base import Scorer, Term
from raostat.statistics.category_sum import CategorySum
from raostat.statistics.controls import Controls
from raostat.statistics.divergences import improbability, power_divergence


class Statistic(ABC):
    """A choice of statistic, before it meets a model and data."""

    name: str

    @abstractmethod
    def one_sample(self, model: Model, null: Array, size: int) -> Scorer:
        """Scores samples of ``size`` observations against the null."""

    @abstractmethod
    def two_sample(self, model: Model, split: Split) -> Scorer:
        """Scores the ways of dealing pooled observations into two samples."""

    def among_controls(self, model: CountModel, controls: Controls, size: int) -> Scorer:
        """Scores how unlike the controls a sample of ``size`` is."""
        return self.one_sample(model, model.nearest_null(controls.centre), size)


class Classical(Statistic):
    """A statistic with a chi-squared limit.

    Within a model it compares estimates. With no restriction the estimate is the sample itself,
    and the statistic becomes a sum over categories, which has faster calibrations.
    """

    @abstractmethod
    def term(self, counts: Array, expected: Array) -> Array:
        """One category's share of the unrestricted statistic."""

    @abstractmethod
    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        """The restricted statistic of each sample, on the chi-squared scale."""

    def one_sample(self, model: Model, null: Array, size: int) -> Scorer:
        freedom = model.degrees_of_freedom(null)
        if isinstance(model, Simplex):
            expected = size * null

            def term(counts: Array, columns: Array) -> Array:
                return self.term(counts, expected[columns])

            return Scorer(CategorySum(term, expected, size), freedom=freedom, term=term)
        point = model.locate(null[None])
        return Scorer(
            lambda samples: self.departure(model, samples, point, size),
            freedom=freedom,
            tolerance=model.tie_tolerance,
        )

    def two_sample(self, model: Model, split: Split) -> Scorer:
        freedom = model.degrees_of_freedom(split.pool)
        if isinstance(model, Simplex):
            term = self.pair_term(split)
            return Scorer(CategorySum(term, split.share * split.pool, split.pool), freedom=freedom)
        contrast = self.contrast(model, split)
        return Scorer(
            lambda batch: contrast(*split.halves(batch)),
            freedom=freedom,
            tolerance=model.tie_tolerance,
        )

    def pair_term(self, split: Split) -> Term:
        """One category's share of the unrestricted statistic of a pair."""

        def term(counts: Array, columns: Array) -> Array:
            pool = split.pool[columns]
            first = self.term(counts, split.share * pool)
            return first + self.term(pool - counts, (1 - split.share) * pool)

        return term

    def pooled(self, model: Model, split: Split) -> Points:
        """The estimate from both samples together."""
        return model.maximum_likelihood(split.pool[None])

    def contrast(self, model: Model, split: Split) -> Callable[[Array, Array], Array]:
        """The restricted statistic of pairs: how far each sample is from the pooled estimate."""
        pooled = self.pooled(model, split)
        return lambda first, second: (
            self.departure(model, first, pooled, split.total)
            + self.departure(model, second, pooled, split.rest)
        )


@dataclass(frozen=True)
class CressieRead(Classical):
    """The power divergence ``2 / (λ (λ + 1)) sum x ((x / e)^λ - 1)``.

    Within a model of counts, ``x`` is the fitted counts of the most likely member.

    Args:
        power: λ. Pearson's statistic is 1; Cressie and Read recommend 2/3.

    Examples:
        >>> import raostat as rs
        >>> test = rs.one_sample_test([4, 1, 1], [1 / 3] * 3, statistic=rs.CressieRead(2 / 3))
        >>> round(test.statistic, 3)
        2.897
    """

    power: float = 2 / 3

    def __post_init__(self) -> None:
        if not isinstance(self.power, Real) or not abs(self.power) <= 10:
            raise InputError(f"The power must be a number from -10 to 10, not {self.power!r}.")

    @property
    def name(self) -> str:  # type: ignore[override]
        return "pearson" if self.power == 1 else f"cressie-read({self.power:.3g})"

    def term(self, counts: Array, expected: Array) -> Array:
        return power_divergence(counts, expected, self.power)

    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        model = needs(model, CountModel, f"categories, which the {self.name} statistic needs")
        fitted = model.probabilities(model.maximum_likelihood(samples))
        return self.term(size * fitted, size * model.probabilities(null)).sum(axis=1)


class LikelihoodRatio(Classical):
    """``2 log(L(estimate) / L(null))``."""

    name = "likelihood-ratio"

    def term(self, counts: Array, expected: Array) -> Array:
        return power_divergence(counts, expected, 0)

    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        best = model.log_likelihood(samples, model.maximum_likelihood(samples))
        return 2 * _excess(best, model.log_likelihood(samples, null))


class HellingerDeviance(Classical):
    """Simpson's ``n (h²(sample, null) - h²(sample, estimate))``."""

    name = "hellinger-deviance"

    def term(self, counts: Array, expected: Array) -> Array:
        return power_divergence(counts, expected, -0.5)

    def pooled(self, model: Model, split: Split) -> Points:
        return model.minimum_hellinger(split.pool[None])

    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        least = model.misfit(samples, model.minimum_hellinger(samples))
        return size * _excess(model.misfit(samples, null), least)


class Wald(Classical):
    """``n (estimate - null)' I(null) (estimate - null)``: Pearson's when unrestricted."""

    name = "wald"

    def term(self, counts: Array, expected: Array) -> Array:
        return power_divergence(counts, expected, 1)

    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        information = _information_at(model, null)
        gaps = model.maximum_likelihood(samples) - null
        return size * ((gaps @ information) * gaps).sum(axis=1)


class Score(Wald):
    """Rao's ``s' (n I)⁻¹ s`` at the null, which is Miñarro and Oller's simple test."""

    name = "score"

    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        information = _information_at(model, null)
        scores = needs(model, Regular, "score").total_score(samples, null)
        return (np.linalg.solve(information, scores.T).T * scores).sum(axis=1) / size


class Probability(Classical):
    """Orders outcomes by their probability under the null; for two samples, Fisher's test."""

    name = "probability"

    def term(self, counts: Array, expected: Array) -> Array:
        return improbability(counts, expected)

    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        raise InputError("Ordering by probability ignores the alternatives: leave out within=.")


class Hellinger(Classical):
    """The Hellinger distance from the null to the minimum Hellinger distance estimate."""

    name = "hellinger"

    def distance(self, model: Model, first: Points, second: Points) -> Array:
        return model.hellinger_distance(first, second)

    def term(self, counts: Array, expected: Array) -> Array:
        return power_divergence(counts, expected, -0.5)

    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        return size * self.distance(model, model.minimum_hellinger(samples), null) ** 2

    def pair_term(self, split: Split) -> Term:
        def term(counts: Array, columns: Array) -> Array:
            second = (split.pool[columns] - counts) / split.rest
            return 4 * split.effective_size * (np.sqrt(counts / split.total) - np.sqrt(second)) ** 2

        return term

    def contrast(self, model: Model, split: Split) -> Callable[[Array, Array], Array]:
        estimate = model.minimum_hellinger
        return lambda first, second: (
            split.effective_size * self.distance(model, estimate(first), estimate(second)) ** 2
        )

    def one_sample(self, model: Model, null: Array, size: int) -> Scorer:
        return self.as_distance(super().one_sample(model, null, size), model, size)

    def two_sample(self, model: Model, split: Split) -> Scorer:
        return self.as_distance(super().two_sample(model, split), model, split.effective_size)

    def as_distance(self, scorer: Scorer, model: Model, size: float) -> Scorer:
        return replace(scorer, reported=lambda values: np.sqrt(values / size))


class Information(Hellinger):
    """The geodesic distance, within the model, from the null to that same estimate."""

    name = "information"

    def distance(self, model: Model, first: Points, second: Points) -> Array:
        return model.information_distance(first, second)

    def as_distance(self, scorer: Scorer, model: Model, size: float) -> Scorer:
        if not isinstance(model, Simplex):
            return super().as_distance(scorer, model, size)

        # The arc orders samples as its chord does, and only the chord is a sum over categories.
        def arc(values: Array) -> Array:
            return np.where(
                np.isinf(values), values, arc_length(np.minimum(values / size, 8) ** 0.5)
            )

        return replace(scorer, reported=arc, chi_squared=lambda values: size * arc(values) ** 2)


@dataclass(frozen=True)
class AveragedLikelihood(Statistic):
    """The default on a learnt manifold: the log of the likelihood ratio averaged over it.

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

    def one_sample(self, model: Model, null: Array, size: int) -> Scorer:
        from raostat.statistics.averaged import against_null

        if model.space.ordered:
            from raostat.statistics.ordered import smoothly_against

            return smoothly_against(model, null, size, self.guard)
        return against_null(model, null, size, self.guard)

    def two_sample(self, model: Model, split: Split) -> Scorer:
        from raostat.statistics.averaged import between_samples

        if model.space.ordered:
            from raostat.statistics.ordered import smoothly_between

            return smoothly_between(model, split, self.guard)
        return between_samples(model, split, self.guard)

    def among_controls(self, model: CountModel, controls: Controls, size: int) -> Scorer:
        from raostat.statistics.novelty import unlike_controls

        if model.space.ordered:
            from raostat.statistics.ordered import smoothly_unlike

            return smoothly_unlike(model, controls, size, self.guard)
        return unlike_controls(model, controls, size, self.guard)


NAMED = {
    statistic.name: statistic
    for statistic in (
        AveragedLikelihood(),
        Information(),
        Hellinger(),
        Wald(),
        LikelihoodRatio(),
        HellingerDeviance(),
        CressieRead(1),
        Probability(),
        Score(),
    )
}


def choose_statistic(statistic: Any, model: Model) -> Statistic:
    """What ``statistic=`` names."""
    if isinstance(statistic, Statistic):
        return statistic
    if not isinstance(statistic, str) or statistic not in ("auto", *NAMED):
        raise InputError(
            f"There is no statistic {statistic!r}. Choose from {listed(['auto', *NAMED], 20)}, "
            "or CressieRead(power)."
        )
    return NAMED[model.default_statistic if statistic == "auto" else statistic]


def _excess(larger: Array, smaller: Array) -> Array:
    """A difference that is 0, and so tied, where only rounding parts the two."""
    gap = larger - smaller
    return np.where(
        gap > 1e-14 * np.abs(smaller), gap, np.where(np.isnan(gap) | np.isposinf(gap), gap, 0)
    )


def _information_at(model: Model, point: Points) -> Array:
    information = needs(
        model, Regular, "parameters, which Wald and score statistics need"
    ).fisher_information(point)[0]
    if not np.isfinite(information).all() or np.linalg.matrix_rank(information) < len(information):
        raise InputError(
            "The Fisher information is singular at the null or pooled estimate, as on the edge "
            "of a model, so Wald and score statistics are undefined. Use 'likelihood-ratio'."
        )
    return information
