"""Each sample is exchangeable with the controls: one more draw from their population."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from raostat.data.factors import ROLES, unit_codes
from raostat.hypotheses.simple import Simple
from raostat.learning.manifold import Manifold
from raostat.models.base import CountModel, Model
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.statistics.controls.from_centre import mean_profile


@dataclass(eq=False)
class LikeControls(Simple):
    """Its one null is the controls' centre, from which a result explains a departure.

    Attributes:
        units: Codes shared by replicates, for the samples, the controls and the reference rows.
        alone: Whether the samples are kept out of every fit, as if each had come by itself.
        cases: The manifold of the known cases. See `with_cases`.
    """

    controls: Any = None
    units: list[Array] = field(default_factory=list)
    alone: bool = False
    cases: Any = None

    @classmethod
    def among(
        cls, model: CountModel, observed: Any, controls: Any, units: Any, alone: bool = False
    ) -> LikeControls:
        """From a user's inputs."""
        tables: Any = model.space.together(observed, controls, ROLES[:2])
        samples, others = tables
        reference = [model.reference] if isinstance(model, Manifold) else []
        codes = unit_codes(units, [samples, others, *reference])
        count = len(np.unique(codes[1]))
        if count < 2:
            what = "control" if len(others) < 2 else "unit of controls"
            raise InputError(f"One {what} shows no variation: use two_sample_test (--versus).")
        description = f"the sample is like the {len(others):,} controls"
        description += f", of {count:,} units" * (count < len(others))
        centre = np.empty(0)  # records have no one distribution to be explained by
        if not model.space.records:
            centre = model.nearest_null(mean_profile(others.values))
        read = model.space, samples, centre[None], description, others.notes
        return cls(*read, controls=others, units=codes, alone=alone)

    def in_reference(self, model: Model) -> list[Array]:
        """`Model.seen` of the samples, and of the controls."""
        return [model.seen(self.samples), model.seen(self.controls)]

    def with_cases(self, model: Model, guard: bool) -> LikeControls:
        """With the reference rows, if any, that were made from no sample and no control."""
        if isinstance(model, Manifold):
            seen = np.concatenate(self.in_reference(model))
            cases = own if isinstance(own := model.without(seen), Manifold) else None
            units = [*self.units[:2], self.units[2][model.unseen(seen)]]
            return replace(self, cases=cases, units=units)
        if model.restricted or not (guard or self.space.axes):
            raise InputError(
                "This statistic needs reference rows to average over: pass "
                "within=learn_manifold(cases), or choose another."
            )
        return self

    @cached_property
    def ceiling(self) -> int:
        """The controls' median total. No test is made at a greater one."""
        return int(np.quantile(self.controls.sizes, 0.5, method="higher"))

    def seen(self, model: Model) -> list[Array]:
        return [np.full(len(self.samples), -1)]  # each pool holds out its own rows

    def overdispersion(self, rows: Array, ranges: Array | None) -> Array:
        """Each count's variance at the sample's total, as the controls vary, over its mean."""
        excess = self._excess if ranges is None else self._excess_variance(ranges)
        return 1 + self.samples.sizes[rows, None] * excess

    @cached_property
    def _excess(self) -> Array:
        return self._excess_variance(None)

    def _excess_variance(self, ranges: Array | None) -> Array:
        """Of each true share over its mean, from the spread of roots, which outliers sway less."""
        controls, sums = self.controls, 0.0
        weights = np.minimum(controls.sizes, np.median(controls.sizes))
        weights = weights / weights.sum()
        for block in row_blocks(len(controls), controls.width):
            shares = controls.batch(block) / controls.sizes[block, None]
            shares = shares if ranges is None else shares @ ranges.T
            sums += weights[block] @ np.stack([np.sqrt(shares), shares])
        roots, squares = np.asarray(sums)
        return np.maximum(4 * (squares - roots**2) - weights @ (1 / controls.sizes), 0)
