"""Do two samples share a distribution?"""

from typing import Any

import numpy as np

from raostat.calibration.methods import Calibration, calibrate, choose_method
from raostat.calibration.trials import Plan, Trial
from raostat.data.labels import comparable, positions
from raostat.laws.samples import Split
from raostat.learning.holdout import blind_models, twins
from raostat.models.base import Model
from raostat.models.choice import choose_model
from raostat.procedures.explain import Explanation, Paired
from raostat.procedures.results import TestResult
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.spaces.base import Samples
from raostat.statistics.classical import Statistic, choose_statistic


def two_sample_test(
    first: Any,
    second: Any,
    *,
    within: Model | None = None,
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    rng: Seed = None,
) -> TestResult:
    """Test that two samples come from the same, unknown, distribution.

    The p-value is ``P(T >= observed)`` over all ways of dealing the pooled observations into
    two samples of the same sizes, so it is valid whatever the shared distribution is.

    Args:
        first: Counts, shape (k,), or one sample per row, shape (m, k).
        second: The same. Two tables are compared row by row: by name if they name the same
            rows, otherwise in order. One sample is compared with every row of a table.
        within: As in `one_sample_test`. A manifold is used around the pooled estimate.
        statistic: As in `one_sample_test`.
        method: As in `one_sample_test`.
        rng: As in `one_sample_test`.

    Examples:
        >>> import raostat as rs
        >>> test = rs.two_sample_test(
        ...     [16, 8, 6], [9, 12, 9], statistic="pearson", method=rs.Asymptotic()
        ... )
        >>> round(test.pvalue, 3)
        0.186
    """
    model = choose_model(within, first, second)
    firsts, seconds = model.space.together(first, second, ("the first sample", "the second sample"))
    if len(seconds) > len(firsts) == 1 or (
        firsts.single and len(seconds) == 1 and not seconds.single
    ):
        firsts, seconds = seconds, firsts
    partners, pairing = _partners(firsts, seconds)
    chosen, seed = choose_statistic(statistic, model), resolve_seed(rng)
    seen = [twins(model, firsts), twins(model, seconds)[partners]]
    folds, models, notes = blind_models(model, seen)

    def split(rows: Array) -> tuple[Split, Array]:
        return model.space.split(firsts.batch(rows)[0], seconds.batch(partners[rows])[0])

    def trial(rows: Array) -> Trial:
        law = split(rows)[0]
        return Trial(law, chosen.two_sample(models[folds[rows[0]]], law), key=int(rows[0]))

    plan = Plan(list(np.arange(len(firsts))[:, None]), trial, lambda rows: split(rows)[1])
    return TestResult.of(
        calibrate(plan, choose_method(method), seed),
        firsts,
        hypothesis="the two samples come from the same distribution",
        model=model,
        statistic_name=chosen.name,
        seed=seed,
        notes=(*seconds.notes, *pairing, *notes),
        explanation=Explanation(model, firsts, Paired(seconds, partners)),
        simulate=plan.simulator(seed),
    )


def _partners(firsts: Samples, seconds: Samples) -> tuple[Array, tuple[str, ...]]:
    """The row of ``seconds`` that each row of ``firsts`` meets, and a note on how."""
    if len(seconds) == 1:
        return np.zeros(len(firsts), np.intp), ()
    if len(firsts) != len(seconds):
        raise InputError(
            f"The tables have {len(firsts)} and {len(seconds)} rows, so they cannot be compared "
            "row by row. To compare each sample with a whole table, use control_test (--controls)."
        )
    in_order = np.arange(len(firsts))
    if firsts.rows and seconds.rows and firsts.rows != seconds.rows:
        found = positions(firsts.rows, seconds.rows)
        if comparable(firsts.rows, seconds.rows) and np.array_equal(np.sort(found), in_order):
            return found, ("Rows were paired by name.",)
        return in_order, ("The tables name different rows, so rows were paired in order.",)
    return in_order, ()
