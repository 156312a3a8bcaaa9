"""Any distribution on categories that are in order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from raostat.data.labels import (
    Labels,
    Numbered,
    Unsorted,
    as_labels,
    is_numeral,
    positions,
    union,
)
from raostat.data.tables import as_table
from raostat.models.simplex import Simplex
from raostat.runtime.errors import InputError, listed
from raostat.spaces.ratings import Ratings


@dataclass(eq=False)
class Ordinal(Simplex):
    """Shifts are the likeliest departures, then polarisation, and then any other."""

    space: Ratings = field(default_factory=Ratings)
    default_statistic = "averaged-likelihood"

    @property
    def description(self) -> str:  # type: ignore[override]
        levels = self.space.labels or ("first", "...", "last")
        shown = levels if len(levels) <= 8 else (*levels[:3], "...", levels[-1])
        return f"ordered categories ({' < '.join(shown)})"

    def over(self, inputs: Sequence[Any], declared: list[Labels]) -> "Ordinal":
        """The model on the levels that these inputs have, in the orders that they declare."""
        tables = [as_table(data, "the input", empty_rows=True) for data in inputs]
        named = [own.columns for own in tables if own.columns]
        named = [own for own in named if not isinstance(own, Numbered)]
        if not named:
            return self
        levels = self.space.labels or _evident_order(declared or named, not declared)
        seen = np.zeros(len(levels), bool)
        for table in tables:
            if table.columns not in named:
                seen |= table.width == len(levels)
                continue
            found, used = positions(table.columns, levels), table.values.sum(axis=0) > 0
            if strays := np.array(table.columns)[used & (found < 0)].tolist():
                raise InputError(
                    f"The category {listed(strays)} has no place among the ordered levels, "
                    f"{listed(levels)}. Leave it out, or give the order with ordered(levels)."
                )
            # An input with no labels has a value for each level that the others list.
            seen[found[(used | (len(named) < len(tables))) & (found >= 0)]] = True
        return Ordinal(Ratings(int(seen.sum()), tuple(np.array(levels, object)[seen])))


def ordered(levels: Sequence[Any] | None = None) -> Ordinal:
    """The model for ratings and grades, whose categories run from lowest to highest.

    It is the default for an ordered pandas Categorical or a polars Enum, and for their counts.

    Args:
        levels: The labels, lowest first. By default they are in a categorical's own order; or
            by value, if they are numbers; or else as listed.

    Examples:
        >>> import raostat as rs
        >>> before, after = [9, 12, 14, 9, 6], [4, 8, 13, 14, 11]
        >>> rs.two_sample_test(after, before, within=rs.ordered(), rng=1).pvalue < 0.05
        True
    """
    if levels is None:
        return Ordinal()
    listing = hasattr(levels, "__len__") and not isinstance(levels, str | set)
    labels = as_labels(levels) if listing else ()
    if len(set(labels)) < max(len(labels), 2):
        raise InputError(f"The levels are two or more different labels in order, not {levels!r}.")
    return Ordinal(Ratings(len(labels), labels))


def _evident_order(named: list[Labels], by_value: bool) -> Labels:
    every = reduce(union, named)
    if by_value and all(map(is_numeral, every)):
        return tuple(sorted(every, key=float))
    listings = [own for own in named if not isinstance(own, Unsorted)]
    fullest = max(listings, key=len, default=())
    if len(fullest) < len(every) or any(
        (np.diff(positions(x, fullest)) < 0).any() for x in listings
    ):
        raise InputError(
            f"The inputs do not show the order of {listed(every)}. Give it, lowest first, with "
            "ordered(levels) (--levels)."
        )
    return fullest
