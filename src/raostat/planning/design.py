"""A test before any sample has been seen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from raostat.calibration.methods import Calibration, choose_method
from raostat.calibration.trials import Trial
from raostat.data.tables import Table
from raostat.models.base import Model
from raostat.models.choice import choose_model
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction, whole_number
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.statistics.classical import Statistic, choose_statistic


@dataclass(frozen=True, eq=False)
class Design:
    """Everything that fixes a one-sample test, apart from the sample's size."""

    model: Model
    null: Array
    statistic: Statistic
    method: Calibration
    alpha: float
    randomized: bool
    seed: int

    def trial(self, size: int) -> Trial:
        """The null law and the statistic at one size."""
        size = whole_number(size, "n")
        scorer = self.statistic.one_sample(self.model, self.null, size)
        return Trial(self.model.space.law(self.null, size), scorer, key=size)


def design_of(
    alternatives: Any,
    null: Any,
    size: Any,
    alpha: float,
    within: Model | None,
    statistic: str | Statistic,
    method: Calibration | None,
    randomized: bool,
    rng: Seed,
) -> tuple[Design, Table]:
    """The checked design, and the alternatives on the null's categories."""
    model = choose_model(within, alternatives, null)
    model.space.check_null(null, whole_number(size, "n"))
    nulls, others = model.space.distributions(
        **{"the null": null, "the alternatives": alternatives}
    )
    if len(nulls) > 1:
        raise InputError(f"The null has {len(nulls)} rows, but it must be one distribution.")
    chosen = choose_statistic(statistic, model), choose_method(method)
    level = fraction(alpha, "alpha")
    return Design(model, nulls.values[0], *chosen, level, randomized, resolve_seed(rng)), others
