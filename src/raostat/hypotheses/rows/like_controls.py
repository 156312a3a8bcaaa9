"""Each sample is exchangeable with the controls: one more draw from their population."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from raostat.data.factors import as_factor
from raostat.data.labels import Numbered, comparable, positions
from raostat.data.tables import Table
from raostat.hypotheses.simple import Simple
from raostat.models.base import CountModel
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.statistics.controls.from_centre import mean_profile

NAMES = "the sample", "the controls", "the reference"


@dataclass(eq=False)
class LikeControls(Simple):
    """Its one null is the controls' centre, from which a result explains a departure.

    Attributes:
        units: Codes shared by replicates, for the samples, the controls and the reference rows.
    """

    controls: Any = None
    units: list[Array] = field(default_factory=list)

    @classmethod
    def among(cls, model: CountModel, observed: Any, controls: Any, units: Any) -> LikeControls:
        """From a user's inputs."""
        tables: Any = model.space.together(observed, controls, NAMES[:2])
        samples, others = tables
        reference = [model.reference] if hasattr(model, "reference") else []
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
        return cls(
            model.space, samples, centre[None], description, others.notes, None, others, codes
        )

    @property
    def in_order(self) -> bool:
        """Whether the categories' order has a meaning: they are cells, or ratings."""
        return self.space.ordered or self.space.scores(self.nulls[0]) is not None

    def overdispersion(self, rows: Array, ranges: Array | None) -> Array:
        """Each count's variance at the sample's total, as the controls vary, over its mean."""
        return 1 + self.samples.sizes[rows, None] * (
            self._excess if ranges is None else self._excess_variance(ranges)
        )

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


def unit_codes(units: Any, tables: list[Table]) -> list[Array]:
    """For the samples, the controls and perhaps a reference. A row with no label is a unit."""
    labels: list[str | int] = []
    for table, own, name in zip(tables, _by_table(units, tables), NAMES, strict=False):
        if own is None:
            labels += range(len(labels), len(labels) + len(table))
        else:
            factor = as_factor(own, table.rows, len(table), f"the units of {name}")
            labels += [factor.levels[code] for code in factor.codes.tolist()]
    codes: dict[str | int, int] = {}
    every = np.array([codes.setdefault(label, len(codes)) for label in labels])
    return np.split(every, np.cumsum([len(table) for table in tables[:-1]]))


def _is_list(own: Any) -> bool:
    return own is None or (hasattr(own, "__len__") and not isinstance(own, str | bytes))


def _by_table(units: Any, tables: list[Table]) -> list[Any]:
    if units is None:
        return [None] * len(tables)
    if isinstance(units, str) or not hasattr(units, "__len__"):
        return [units] * len(tables)  # for as_factor to refuse
    if (
        isinstance(units, tuple | list)
        and 1 < len(units) <= 3
        and all(_is_list(own) for own in units)
    ):
        return [*units, None, None, None]
    names = tuple(
        map(str, units if isinstance(units, Mapping) else getattr(units, "axes", [()])[0])
    )
    named = [
        bool(comparable(table.rows, names) and (positions(table.rows or (), names) >= 0).any())
        for table in tables
    ]
    # The 0, 1, 2... of separate frames name different rows.
    if named[1] and not (
        isinstance(tables[1].rows, Numbered) and isinstance(tables[0].rows, Numbered)
    ):
        named[0] |= tables[0].rows is not None and not isinstance(tables[0].rows, Numbered)
        return [units if own else None for own in named]
    ends = np.cumsum([len(table) for table in tables]).tolist()
    if len(units) == len(tables[1]):
        return [None, units, None]
    if len(units) not in ends[1:] or isinstance(units, Mapping):
        raise InputError(
            f"There are {len(units):,} units for {len(tables[0]):,} tested rows and "
            f"{len(tables[1]):,} controls, and their names do not match the controls'. Give a "
            "mapping from row name to unit, a label for each control, or a list for each table."
        )
    parts = np.split(np.asarray(units, object), ends[:-1])
    return [part.tolist() or None for part in parts]
