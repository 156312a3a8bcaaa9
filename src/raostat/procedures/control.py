"""Is a sample like these controls, which vary among themselves?"""

from typing import Any

from raostat.calibration.base import Calibration
from raostat.calibration.methods import MonteCarlo
from raostat.calibration.ranks import Ranks
from raostat.hypotheses.rows.like_controls import LikeControls
from raostat.models.base import CountModel, Model
from raostat.models.choice import choose_model
from raostat.procedures.results.result import TestResult
from raostat.procedures.run import run_test
from raostat.runtime.errors import InputError
from raostat.runtime.seeds import Seed
from raostat.statistics.averaged.ratio import AveragedLikelihood
from raostat.statistics.base import Statistic


def control_test(
    observed: Any,
    controls: Any,
    *,
    within: Model | None = None,
    units: Any = None,
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    rng: Seed = None,
) -> TestResult:
    """Test that a sample is one more draw from the population of the controls.

    The p-value is ``(1 + controls at least as unusual) / (1 + controls)``, so 19 controls are
    needed to reach 0.05. What is unusual is learnt from the known cases and from the other tested
    rows, with the sample counted as a control. A sample that is itself one of the controls is
    ranked among the others.

    Args:
        observed: Counts, shape (k,), or one sample per row, shape (m, k).
        controls: Counts, one control per row, with any totals.
        within: A manifold learnt from known cases directs the test at them.
        units: The subject or batch that each row replicates. A dict or series from row name to
            unit, for all the tables; a label for each control; or a list of labels for each table,
            as ``(of observed, of controls, of the reference)``. Then 19 units are needed.
        statistic: As in `one_sample_test`. A classical one is measured from the controls' mean.
        method: Ranks need no simulation, so `MonteCarlo` changes nothing. Others are refused.
        rng: As in `one_sample_test`. It decides how larger rows are subsampled.

    Examples:
        >>> import numpy as np, raostat as rs
        >>> rng = np.random.default_rng(1)
        >>> controls = rng.multinomial(200, rng.dirichlet([20, 20, 10], 99))
        >>> rs.control_test([20, 30, 150], controls, rng=1).pvalue
        0.01
        >>> rs.control_test([20, 30, 150], controls, units=np.arange(99) // 11, rng=1).pvalue
        0.1
    """
    model = choose_model(within, observed, controls)
    if not isinstance(model, CountModel):
        raise InputError(
            "control_test takes its null from the controls, not from a parametric family: "
            "leave out within=, or pass a manifold learnt from samples."
        )
    if method is not None and not isinstance(method, MonteCarlo):
        raise InputError("control_test ranks the sample among the controls: leave out the method.")
    return rank_test(LikeControls.among(model, observed, controls, units), model, statistic, rng)


def rank_test(hypothesis: LikeControls, model: Model, statistic: Any, rng: Seed) -> TestResult:
    """`control_test` once its inputs are read."""
    if statistic == "auto" and not model.restricted:  # there are still the controls to average over
        statistic = AveragedLikelihood()
    return run_test(TestResult, hypothesis, model, statistic, Ranks(), rng)
