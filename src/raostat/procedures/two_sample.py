"""Do two samples share a distribution?"""

from typing import Any

from raostat.calibration.base import Calibration
from raostat.hypotheses.homogeneous import Homogeneous
from raostat.models.base import Model
from raostat.models.choice import choose_model
from raostat.procedures.direction import run_directed
from raostat.procedures.results.result import TestResult
from raostat.runtime.seeds import Seed
from raostat.statistics.base import Statistic


def two_sample_test(
    first: Any,
    second: Any,
    *,
    within: Model | None = None,
    alternative: str = "two-sided",
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    rng: Seed = None,
) -> TestResult:
    """Test that two samples come from the same, unknown, distribution.

    The p-value is ``P(T >= observed)`` over all ways of splitting the pooled observations into
    two samples of the same sizes, so it is valid whatever the shared distribution is.

    Args:
        first: Counts, shape (k,), or one sample per row, shape (m, k).
        second: The same. Two tables are compared row by row: by name, or in order if they
            have no row names. One sample is compared with every row of a table. To compare two
            groups of samples, use `group_test`.
        within: As in `one_sample_test`. A manifold is used around the pooled estimate.
        alternative: "greater" if only higher values in the first sample are of interest, or
            "less": for ordered counts, and measurements. The result then gives the shifts.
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
    hypothesis = Homogeneous.of(model.space, first, second)
    return run_directed(hypothesis, (first, second), alternative, model, statistic, method, rng)
