"""The ratio test of Miñarro and Oller's section 4.2."""

from typing import Any

from raostat.calibration.base import Calibration
from raostat.models.families.family import Family
from raostat.procedures.one_sample import one_sample_test
from raostat.procedures.results.result import TestResult
from raostat.runtime.seeds import Seed


def score_ratio_test(
    observed: Any,
    null: Any,
    *,
    within: Family | None = None,
    method: Calibration | None = None,
    rng: Seed = None,
) -> TestResult:
    """`one_sample_test` with ``statistic="score-ratio"``, the ratio of least expected distances.

    It is ``(k + min S under the null) / (k + min S)``, with S and k as in `score_estimate`.

    Args:
        observed: One sample, or one in each row: observations of a family, or counts.
        null: A dict that fixes or ties some or all of the family's parameters. For counts, a
            submodel or probabilities.
        within: The family. Leave it out for counts.
        method: As in `one_sample_test`.
        rng: As in `one_sample_test`.

    Examples:
        >>> import raostat as rs
        >>> test = rs.score_ratio_test([12, 10, 18], rs.hardy_weinberg())
        >>> round(test.statistic, 4), test.pvalue < 0.01
        (5.7424, True)
    """
    return one_sample_test(
        observed, null, within=within, statistic="score-ratio", method=method, rng=rng
    )
