"""The ratio test of Miñarro and Oller's section 4.2."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from raostat.calibration.methods import Calibration, calibrate, choose_method
from raostat.calibration.trials import Plan, Trial
from raostat.individuals.restriction import restriction_of
from raostat.models.base import Model
from raostat.models.families.family import Family
from raostat.models.submodels.submodel import Submodel
from raostat.procedures.one_sample import one_sample_test
from raostat.procedures.results import TestResult
from raostat.runtime.arrays import Array
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.statistics.base import Scorer
from raostat.statistics.classical import Score


class _SimpleRatio(Score):
    """With nothing to estimate under the null, the ratio is ``1 + S / k`` for Rao's S."""

    name = "score-ratio"

    def one_sample(self, model: Model, null: Array, size: int) -> Scorer:
        scorer = super().one_sample(model, null, size)
        return replace(scorer, reported=lambda values: 1 + values / (scorer.freedom or 1))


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
    samples, seed = problem.samples(observed), resolve_seed(rng)
    whole, own = problem.sizes(samples.batch(np.zeros(1, np.intp)))

    def excess(batch: Array) -> Array:
        least = problem.least_anywhere(batch)
        return whole * np.maximum(problem.least_norm(batch)[1] - least, 0) / (whole + least)

    scorer = Scorer(excess, lambda values: 1 + values / whole, whole - own, tolerance=1e-7)

    groups = list(np.arange(len(samples))[:, None])
    members = np.array([problem.plausible(samples.batch(rows)) for rows in groups])

    def trial(nulls: Array, rows: Array) -> Trial:
        law = problem.law(nulls[rows[0]], int(samples.sizes[rows[0]]))
        return Trial(law, scorer, key=int(rows[0]))

    plans = [Plan(groups, partial(trial, nulls), samples.batch) for nulls in members.swapaxes(0, 1)]
    tails, *others = (calibrate(plan, choose_method(method), seed) for plan in plans)
    tails.pvalue = np.max([own.pvalue for own in (tails, *others)], axis=0)
    return TestResult.of(
        tails,
        samples,
        hypothesis=f"the sample comes from {problem.description}",
        model=problem.whole,
        statistic_name=_SimpleRatio.name,
        seed=seed,
        notes=(),
        simulate=plans[0].simulator(seed),
    )
