"""Does a sample come from exactly this distribution?"""

from typing import Any

import numpy as np

from raostat.calibration.methods import Calibration, Tails, calibrate, choose_method
from raostat.calibration.trials import Plan, Trial, group_equal
from raostat.learning.holdout import blind_models, twins
from raostat.models.base import Model
from raostat.models.choice import choose_model
from raostat.procedures.explain import Explanation, Given
from raostat.procedures.results import TestResult
from raostat.runtime.arrays import Array
from raostat.runtime.errors import listed
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.statistics.classical import Statistic, choose_statistic


def one_sample_test(
    observed: Any,
    null: Any,
    *,
    within: Model | None = None,
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    rng: Seed = None,
) -> TestResult:
    """Test that a sample comes from the null distribution, against alternatives in a model.

    The p-value is ``P(T(X) >= T(observed))`` for a sample ``X`` of the same size from the null.

    Args:
        observed: Counts, shape (k,), or one sample per row, shape (m, k). Labelled categories
            are matched by label. Raw measurements, if the model is one of measurements.
        null: Probabilities, percentages or expected counts, shape (k,). For measurements, a
            SciPy distribution, or a dict of a family's parameters.
        within: Where alternatives lie: a learnt manifold, a submodel, a family, or anywhere.
        statistic: "auto", "averaged-likelihood", "information", "hellinger", "wald",
            "likelihood-ratio", "hellinger-deviance", "pearson", "probability", "score",
            `CressieRead` or `AveragedLikelihood`.
        method: `Exact`, `MonteCarlo`, `Sequential` or `Asymptotic`. None chooses a valid one.
        rng: A seed or generator. The result reports the seed that repeats the run.

    Examples:
        >>> import raostat as rs
        >>> null = [0.09, 0.09, 0.09, 0.25, 0.16, 0.16, 0.16]
        >>> round(rs.one_sample_test([3, 5, 4, 6, 9, 2, 1], null, statistic="pearson").pvalue, 4)
        0.0777
    """
    model = choose_model(within, observed, null)
    samples, baseline = model.space.against(observed, null)
    chosen, seed = choose_statistic(statistic, model), resolve_seed(rng)
    folds, models, notes = blind_models(model, [twins(model, samples)])

    def trial(rows: Array) -> Trial:
        size = int(samples.sizes[rows[0]])
        scorer = chosen.one_sample(models[folds[rows[0]]], baseline.distribution, size)
        return Trial(model.space.law(baseline.distribution, size), scorer, key=size)

    plan = Plan(group_equal(samples.sizes, folds), trial, samples.batch)
    tails = calibrate(plan, choose_method(method), seed)
    return TestResult.of(
        tails,
        samples,
        hypothesis=f"the sample comes from {baseline.description}",
        model=model,
        statistic_name=chosen.name,
        seed=seed,
        notes=(*baseline.notes, *notes, *_impossible_notes(tails, samples, baseline.distribution)),
        explanation=Explanation(model, samples, Given(baseline.distribution)),
        simulate=plan.simulator(seed),
    )


def _impossible_notes(tails: Tails, samples: Any, null: Array) -> list[str]:
    if not tails.impossible.any():
        return []
    seen = samples.values[np.flatnonzero(tails.impossible)].sum(axis=0) > 0
    labels = np.array(samples.columns or range(len(null)))[seen & (null == 0)]
    return [
        f"A count in category {listed(labels)}, which has null probability 0, rejects outright."
    ]
