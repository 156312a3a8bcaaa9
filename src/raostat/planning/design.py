"""A test before any sample has been seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration
from raostat.calibration.methods import DEFAULT_DRAWS, FEWER_DRAWS, THRESHOLD_HITS, MonteCarlo
from raostat.calibration.sequential import Automatic, choose_method
from raostat.calibration.trials import Trial
from raostat.data.tables import Table, as_table
from raostat.models.base import Model
from raostat.models.choice import choose_model
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction, whole_number
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.spaces.categories import Categories, null_of
from raostat.statistics.base import Known, Statistic
from raostat.statistics.choice import choose_statistic


@dataclass(frozen=True, eq=False)
class Design:
    """Everything that fixes a test, apart from the samples' sizes."""

    model: Model
    null: Array
    statistic: Statistic
    method: Calibration
    alpha: float
    randomized: bool
    seed: int
    stated: Table | None = None  # a null with zeros as it was given, in case they are rounded
    draws: int = DEFAULT_DRAWS  # from an alternative, unless the test itself makes more

    def rough(self) -> Design:
        """With a tenth of the draws at the usual level."""
        method = MonteCarlo(max(FEWER_DRAWS, round(THRESHOLD_HITS / self.alpha) - 1))
        return replace(self, method=method, draws=FEWER_DRAWS)

    def trial(self, size: int) -> Trial:
        """The null law and the statistic at one size."""
        law = self.model.space.law(self.null, whole_number(size, "n"))
        return Trial.of(self.statistic, self.model, law, Known(self.null))

    def against(self, alternative: Array, size: int) -> Design:
        """With a rounded zero read as the test reads it, for a typical sample of this source."""
        if self.stated is None:
            return self
        return replace(self, null=null_of(self.stated, np.array([size]), alternative).distribution)

    def is_at_limit(self, size: int) -> bool:
        """Whether the test refers a family's likelihood ratio to chi-squared at this size."""
        law = self.model.space.law(self.null, size)
        return self.model.is_at_limit(law, self.null) and self.method.takes_limit(self.trial(size))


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
    versus: Any = None,
) -> tuple[Design, Table]:
    """The checked design, and the alternatives on the null's categories.

    The second sample's distribution, ``versus``, takes the place of the null.
    """
    if (null is None) == (versus is None):
        raise InputError("Give either a null, to plan one sample, or versus=, to plan two.")
    name, given = ("the null", null) if versus is None else ("versus", versus)
    model = choose_model(within, alternatives, given)
    if versus is None:
        model.space.check_null(null, whole_number(size, "n"))
    nulls, others = model.space.distributions(**{name: given, "the alternatives": alternatives})
    if len(nulls) > 1:
        raise InputError(f"There are {len(nulls)} rows in {name}, but it must be one distribution.")
    stated = None
    if versus is None and isinstance(model.space, Categories) and not nulls.values.all():
        stated = replace(nulls, values=nulls.values * as_table(null, name).values.sum())
    chosen = choose_statistic(statistic, model), choose_method(method)
    alpha, seed = fraction(alpha, "alpha"), resolve_seed(rng)
    design = Design(model, nulls.values[0], *chosen, alpha, randomized, seed, stated)
    if method is not None or not (model.costly and design.statistic.estimates):
        return design, others
    if alpha >= 1 / (1 + FEWER_DRAWS):
        return design.rough(), others
    # The test's few draws cannot reach this level, so the plan's must not either.
    return replace(design, method=Automatic(max_resamples=FEWER_DRAWS), draws=FEWER_DRAWS), others
