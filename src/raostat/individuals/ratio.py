"""The ratio test of Miñarro and Oller's section 4.2."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration
from raostat.hypotheses.composite import Composite
from raostat.individuals.restriction import Restriction, restriction_of
from raostat.laws.base import Law
from raostat.models.base import Model
from raostat.models.families.family import Family
from raostat.models.submodels.submodel import Submodel
from raostat.procedures.one_sample import one_sample_test
from raostat.procedures.results import TestResult
from raostat.procedures.run import run_test
from raostat.runtime.arrays import Array
from raostat.runtime.seeds import Seed
from raostat.statistics.base import Baseline, Scorer, Statistic
from raostat.statistics.classical import Score


class _SimpleRatio(Score):
    """With nothing to estimate under the null, the ratio is ``1 + S / k`` for Rao's S."""

    name = "score-ratio"

    def bind(self, model: Model, law: Law, baseline: Baseline) -> Scorer:
        scorer = super().bind(model, law, baseline)
        return replace(scorer, reported=lambda values: 1 + values / (scorer.freedom or 1))


@dataclass(frozen=True)
class _CompositeRatio(Statistic):
    problem: Restriction
    sizes: tuple[int, int]
    name = _SimpleRatio.name

    def bind(self, model: Model, law: Law, baseline: Baseline) -> Scorer:
        problem, (whole, own) = self.problem, self.sizes

        def excess(batch: Array) -> Array:
            least = problem.least_anywhere(batch)
            return whole * np.maximum(problem.least_norm(batch)[1] - least, 0) / (whole + least)

        return Scorer(excess, lambda values: 1 + values / whole, whole - own, tolerance=1e-7)


def score_ratio_test(
    observed: Any,
    null: Any,
    *,
    within: Family | None = None,
    method: Calibration | None = None,
    rng: Seed = None,
) -> TestResult:
    """Test a hypothesis by the ratio of least expected squared score distances.

    The statistic is ``(k + min S under the null) / (k + min S)``, with S and k as in
    `score_estimate`. For a composite null the p-value is the largest at its most likely member
    and at others a few standard errors away. In location-scale families it is the same at all.

    Args:
        observed: One sample, or one in each row: observations of a family, or counts.
        null: A dict that fixes some or all of the family's parameters. For counts, a submodel
            or probabilities.
        within: The family. Leave it out for counts.
        method: As in `one_sample_test`.
        rng: As in `one_sample_test`.

    Examples:
        >>> import raostat as rs
        >>> test = rs.score_ratio_test([12, 10, 18], rs.hardy_weinberg())
        >>> round(test.statistic, 4), test.pvalue < 0.01
        (5.7424, True)
    """
    composite = isinstance(null, Submodel) or (within is not None and isinstance(null, Mapping))
    problem = restriction_of(within, null) if composite else None
    if problem is None or not getattr(problem.own, "free", True):
        options = {"within": within, "statistic": _SimpleRatio(), "method": method, "rng": rng}
        return one_sample_test(observed, null, **options)  # type: ignore[arg-type]
    samples = problem.samples(observed)
    batches = [samples.batch(np.array([row])) for row in range(len(samples))]
    members = np.array([problem.plausible(batch) for batch in batches])
    hypothesis = Composite(
        samples, members, problem.law, f"the sample comes from {problem.description}"
    )
    statistic = _CompositeRatio(problem, problem.sizes(batches[0]))
    return run_test(hypothesis, problem.whole, statistic, method, rng)
