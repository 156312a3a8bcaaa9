"""The one way from a hypothesis, a model, a statistic and a calibration to a result."""

from typing import Any, TypeVar

from raostat.calibration.plans import Plan
from raostat.calibration.sequential import choose_method
from raostat.hypotheses.base import Hypothesis
from raostat.models.base import Model
from raostat.procedures.results.result import TestResult
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.statistics.choice import choose_statistic

Result = TypeVar("Result", bound=TestResult)


def run_test(
    kind: type[Result],
    hypothesis: Hypothesis,
    model: Model,
    statistic: Any,
    method: Any,
    rng: Seed,
    /,
    **fields: Any,
) -> Result:
    """Test every sample of a hypothesis. The statistic, method and seed are as users give them.

    ``fields`` are those that this ``kind`` of result adds, or has in place of the usual ones.
    """
    plan = Plan(hypothesis, model, choose_statistic(statistic, model))
    calibration, seed = choose_method(method), resolve_seed(rng)
    plan = plan.held_out()
    return kind.of(plan, calibration.calibrate(plan, seed), seed, **fields)
