"""The statistics that have a chi-squared limit."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from numbers import Real

import numpy as np

from raostat.geometry.sphere import arc_length
from raostat.laws.base import Law
from raostat.laws.counts import CountLaw, Multinomial
from raostat.models.base import CountModel, Model, Points, Regular, needs
from raostat.models.simplex import Simplex
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.statistics.base import Baseline, Estimator, Known, Scorer, Statistic
from raostat.statistics.category_sum import CategorySum
from raostat.statistics.divergences import improbability, power_divergence

# With this many expected in every category, chi-squared is nearer than the default simulation.
LARGE_EXPECTED = 1e5


class Classical(Statistic):
    """The sum, over the parts of a sample, of each one's departure from the baseline.

    Within a model it compares estimates. With no restriction the estimate is the sample itself,
    and the statistic becomes a sum over categories, which has faster calibrations.
    """

    estimates = True

    @abstractmethod
    def term(self, counts: Array, expected: Array) -> Array:
        """One category's share of the unrestricted statistic."""

    @abstractmethod
    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        """The restricted statistic of each sample, on the chi-squared scale."""

    def estimator(self, model: Model) -> Estimator:
        """How the statistic fits a sample, and so the baseline where that is unknown."""
        return model.maximum_likelihood

    def bind(self, model: Model, law: Law, baseline: Baseline) -> Scorer:
        freedom = baseline.freedom(model)
        if not (isinstance(model, Simplex) and isinstance(law, CountLaw)):
            evaluate = self.restricted(model, law, baseline)
            return Scorer(evaluate, freedom=freedom, tolerance=model.tie_tolerance)

        def term(counts: Array, columns: Array) -> Array:
            return self.unrestricted(law, law.cells(counts, columns))

        large = isinstance(law, Multinomial) and law.total >= LARGE_EXPECTED
        large = large and law.total * law.centre[law.centre > 0].min() >= LARGE_EXPECTED
        return Scorer(CategorySum(term, law), freedom=freedom, at_limit=large, term=term)

    def unrestricted(self, law: Law, cells: list[tuple[Array, Array]]) -> Array:
        """One category's share, given each part's count and expected count."""
        first, *others = (self.term(*cell) for cell in cells)
        return sum(others, first)

    def restricted(self, model: Model, law: Law, baseline: Baseline) -> Callable[[Array], Array]:
        """The statistic of batches within a model."""
        points = baseline.points(model, self.estimator(model))

        def evaluate(batch: Array) -> Array:
            null, parts = points(batch), zip(law.parts(batch), law.sizes, strict=True)
            return np.sum([self.departure(model, own, null, size) for own, size in parts], axis=0)

        return evaluate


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
        expected = size * model.probabilities(null)
        # A smooth fit has a trace everywhere, but only a count can contradict a null of 0.
        return self.term(size * fitted * ((expected > 0) | (samples > 0)), expected).sum(axis=1)


class LikelihoodRatio(Classical):
    """``2 log(L(estimate) / L(null))``."""

    name = "likelihood-ratio"

    def term(self, counts: Array, expected: Array) -> Array:
        return power_divergence(counts, expected, 0)

    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        best = model.log_likelihood(samples, model.maximum_likelihood(samples))
        return 2 * _excess(best, model.log_likelihood(samples, null))

    def bind(self, model: Model, law: Law, baseline: Baseline) -> Scorer:
        scorer = super().bind(model, law, baseline)
        if isinstance(baseline, Known) and model.is_at_limit(law, baseline.distribution):
            return replace(scorer, at_limit=True)
        return scorer


class HellingerDeviance(Classical):
    """Simpson's ``n (h²(sample, null) - h²(sample, estimate))``."""

    name = "hellinger-deviance"

    def term(self, counts: Array, expected: Array) -> Array:
        return power_divergence(counts, expected, -0.5)

    def estimator(self, model: Model) -> Estimator:
        return model.minimum_hellinger

    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        least = model.misfit(samples, model.minimum_hellinger(samples))
        return size * _excess(model.misfit(samples, null), least)


class Wald(Classical):
    """``n (estimate - null)' I(null) (estimate - null)``: Pearson's when unrestricted."""

    name = "wald"

    def term(self, counts: Array, expected: Array) -> Array:
        return power_divergence(counts, expected, 1)

    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        model, information = _information_at(model, null)
        gaps = model.maximum_likelihood(samples) - null
        return size * ((gaps[:, None] @ information)[:, 0] * gaps).sum(axis=1)


class Score(Wald):
    """Rao's ``s' (n I)⁻¹ s`` at the null, which is Miñarro and Oller's simple test."""

    name = "score"
    estimates = False

    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        model, information = _information_at(model, null)
        scores = model.total_score(samples, null)
        return (np.linalg.solve(information, scores[..., None])[..., 0] * scores).sum(axis=1) / size


class Probability(Classical):
    """Orders outcomes by their probability under the null; for two samples, Fisher's test."""

    name = "probability"

    def term(self, counts: Array, expected: Array) -> Array:
        return improbability(counts, expected)

    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        raise InputError("Ordering by probability ignores the alternatives: leave out within=.")


class Hellinger(HellingerDeviance):
    """The Hellinger distance from the minimum Hellinger distance estimate to the baseline.

    Several parts are measured from each other, with pairs weighted as in an analysis of variance.
    """

    name = "hellinger"

    def distance(self, model: Model, first: Points, second: Points) -> Array:
        return model.hellinger_distance(first, second)

    def departure(self, model: Model, samples: Array, null: Points, size: int) -> Array:
        return size * self.distance(model, model.minimum_hellinger(samples), null) ** 2

    def unrestricted(self, law: Law, cells: list[tuple[Array, Array]]) -> Array:
        if len(cells) == 1:
            return super().unrestricted(law, cells)
        roots = [np.sqrt(cell[0] / size) for cell, size in zip(cells, law.sizes, strict=True)]
        return _between(law, roots, lambda first, second: 2 * (first - second))

    def restricted(self, model: Model, law: Law, baseline: Baseline) -> Callable[[Array], Array]:
        if len(law.sizes) == 1:
            return super().restricted(model, law, baseline)
        return lambda batch: _between(
            law, list(map(model.minimum_hellinger, law.parts(batch))), partial(self.distance, model)
        )

    def bind(self, model: Model, law: Law, baseline: Baseline) -> Scorer:
        return self.as_distance(super().bind(model, law, baseline), model, law.effective_size)

    def as_distance(self, scorer: Scorer, model: Model, size: float) -> Scorer:
        return replace(scorer, reported=lambda values: np.sqrt(values / size))


class Information(Hellinger):
    """The geodesic distance, within the model, from the null to that same estimate."""

    name = "information"

    def distance(self, model: Model, first: Points, second: Points) -> Array:
        return model.tested_distance(first, second)

    def as_distance(self, scorer: Scorer, model: Model, size: float) -> Scorer:
        if not isinstance(model, Simplex):
            return super().as_distance(scorer, model, size)

        # The arc orders samples as its chord does, and only the chord is a sum over categories.
        def arc(values: Array) -> Array:
            return np.where(
                np.isinf(values), values, arc_length(np.minimum(values / size, 8) ** 0.5)
            )

        return replace(scorer, reported=arc, chi_squared=lambda values: size * arc(values) ** 2)


def _between(law: Law, points: list[Points], distance: Callable[[Points, Points], Array]) -> Array:
    pairs = combinations(zip(points, law.sizes, strict=True), 2)
    return np.sum([m * n * distance(p, q) ** 2 for (p, m), (q, n) in pairs], 0) / sum(law.sizes)


def _excess(larger: Array, smaller: Array) -> Array:
    """A difference that is 0, and so tied, where only rounding parts the two."""
    gap = larger - smaller
    return np.where(
        gap > 1e-14 * np.abs(smaller), gap, np.where(np.isnan(gap) | np.isposinf(gap), gap, 0)
    )


def _information_at(model: Model, point: Points) -> tuple[Regular, Array]:
    model = needs(model, Regular, "parameters, which Wald and score statistics need")
    information = model.fisher_information(point)
    finite = np.isfinite(information).all()
    if not finite or (np.linalg.matrix_rank(information) < information.shape[-1]).any():
        raise InputError(
            "The Fisher information is singular or out of range at the null or pooled estimate, "
            "as on the edge of a model or in extreme units, so "
            "Wald and score statistics are undefined. Use 'likelihood-ratio'."
        )
    return model, information
