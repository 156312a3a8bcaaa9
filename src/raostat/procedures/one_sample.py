"""Does a sample come from exactly this distribution?"""

from typing import Any

from raostat.calibration.base import Calibration
from raostat.hypotheses.simple import Simple
from raostat.models.base import Model
from raostat.models.choice import choose_model
from raostat.procedures.results import TestResult
from raostat.procedures.run import run_test
from raostat.runtime.seeds import Seed
from raostat.statistics.base import Statistic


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
    return run_test(Simple.of(model.space, observed, null), model, statistic, method, rng)
