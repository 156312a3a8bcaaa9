"""A test before any sample has been seen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from raostat.calibration.base import Calibration
from raostat.calibration.sequential import choose_method
from raostat.calibration.trials import Trial
from raostat.data.tables import Table
from raostat.models.base import Model
from raostat.models.choice import choose_model
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction, whole_number
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.statistics.base import Known, Statistic
from raostat.statistics.choice import choose_statistic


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
        law = self.model.space.law(self.null, whole_number(size, "n"))
        return Trial.of(self.statistic, self.model, law, Known(self.null))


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
    alpha = fraction(alpha, "alpha")
    chosen = choose_statistic(statistic, model), choose_method(method)
    return Design(model, nulls.values[0], *chosen, alpha, randomized, resolve_seed(rng)), others
