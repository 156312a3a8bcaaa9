"""Does a sample come from exactly this distribution, or from some member of this model?"""

from collections.abc import Mapping
from typing import Any

from raostat.calibration.base import Calibration
from raostat.hypotheses.simple import Simple
from raostat.models.base import Model
from raostat.models.choice import choose_model
from raostat.procedures.direction import run_directed
from raostat.procedures.results.result import TestResult
from raostat.runtime.errors import InputError
from raostat.runtime.seeds import Seed
from raostat.statistics.base import Statistic


def one_sample_test(
    observed: Any,
    null: Any,
    *,
    within: Model | None = None,
    alternative: str = "two-sided",
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    rng: Seed = None,
) -> TestResult:
    """Test that a sample comes from the null distribution, against alternatives in a model.

    The p-value is ``P(T(X) >= T(observed))`` for a sample ``X`` of the same size from the null.
    If the null is a model, it is fitted to every sample afresh, and the result is a `FitResult`.

    Args:
        observed: Counts, shape (k,), or one sample per row, shape (m, k). Labelled categories
            are matched by label. Raw measurements, if the model is one of measurements.
        null: Probabilities, percentages or expected counts, shape (k,). For measurements, a
            SciPy distribution, or a dict of a family's parameters. Or a model whose parameters
            are unknown: a submodel, a family, a SciPy distribution that is not frozen, or a dict
            of only some parameters of ``within``. In that, a value may be a function of the
            point, or a list with None for the components that are free.
        within: Where alternatives lie: a learnt manifold, a submodel, a family, or anywhere.
        alternative: "greater" or "less", as in `two_sample_test`.
        statistic: "auto", "averaged-likelihood", "information", "hellinger", "wald",
            "likelihood-ratio", "hellinger-deviance", "pearson", "probability", "score",
            "score-ratio", `CressieRead` or `AveragedLikelihood`.
        method: `Exact`, `MonteCarlo`, `Sequential` or `Asymptotic`. None chooses a valid one.
        rng: A seed or generator. The result reports the seed that repeats the run.

    Examples:
        >>> import raostat as rs
        >>> null = [0.09, 0.09, 0.09, 0.25, 0.16, 0.16, 0.16]
        >>> round(rs.one_sample_test([3, 5, 4, 6, 9, 2, 1], null, statistic="pearson").pvalue, 4)
        0.0777
        >>> f"{rs.one_sample_test([9800, 190, 10], rs.hardy_weinberg()).pvalue:.4e}"
        '1.2702e-07'
    """
    if _is_composite(null, within):
        from raostat.procedures.fit import fit_test

        if alternative != "two-sided":
            raise InputError("A fitted null has no direction: leave out the alternative.")
        return fit_test(observed, null, within, statistic, method, rng)
    model = choose_model(within, observed, null)
    hypothesis = Simple.of(model.space, observed, null)
    return run_directed(hypothesis, (observed, null), alternative, model, statistic, method, rng)


def _is_composite(null: Any, within: Any) -> bool:
    """Whether a null leaves some parameter unknown."""
    if not isinstance(null, Mapping) or within is None:
        # A SciPy distribution has ``shapes`` until it is frozen.
        model = isinstance(null, Model) or (isinstance(null, type) and issubclass(null, Model))
        return model or (hasattr(null, "shapes") and hasattr(null, "freeze"))
    family: Any = choose_model(within)
    if not hasattr(family, "fixing") or not null:
        return False
    from raostat.models.families.tied import has_ties

    try:
        return has_ties(null) or bool(family.fixing(null).free)
    except InputError:  # which reading it as a point will explain, if it is a mistake
        return False
