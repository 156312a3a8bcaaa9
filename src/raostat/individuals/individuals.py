"""Rows of a mixed table, with one individual in each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raostat.data.columns import Column, as_columns, is_frame
from raostat.data.labels import Labels, is_numeral
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed
from raostat.runtime.limits import check_shape

Levels = dict[int, Labels]

# Text with more distinct numbers than this, and little else, is a measurement with a typo.
MOST_NUMBERED_LEVELS = 20


@dataclass(frozen=True, eq=False)
class Individuals:
    """Measurements, counts and categories as one matrix.

    Attributes:
        cells: Shape (rows, columns), with NaN where a value is missing.
        labels: The columns' names; `Numbered` if they have none.
        levels: The labels of each categorical column, whose cells are indices into them.
    """

    cells: Array
    labels: Labels
    levels: Levels

    def as_categories(self, columns: Iterable[int]) -> Individuals:
        """The same rows, with these columns read as categories even if they hold numbers."""
        numbered, levels = set(columns) - self.levels.keys(), dict(self.levels)
        cells = self.cells.copy() if numbered else self.cells
        for column in numbered:
            coded = Column("number", cells[:, column]).coded()
            cells[:, column], levels[column] = coded.numbers(), coded.levels or ()
        return replace(self, cells=cells, levels=levels)

    def recoded(self, levels: Levels) -> Array:
        """The cells in another table's categories. One that it never saw becomes missing."""
        for column, held in self.levels.items():
            if held and column not in levels:
                name = self.labels[column]
                raise InputError(
                    f"Column {name!r} should hold numbers, but it holds {listed(held)}."
                )
        own = self.as_categories(levels)
        cells = own.cells.copy() if levels else own.cells
        for column, labels in levels.items():
            codes = {label: code for code, label in enumerate(labels)}
            lookup = np.array([*(codes.get(old, np.nan) for old in own.levels[column]), np.nan])
            cells[:, column] = lookup[np.nan_to_num(cells[:, column], nan=-1).astype(np.intp)]
        return cells


def read_individuals(data: Any, name: str) -> Individuals:
    """An array, list of rows, dict of columns or data frame. A flat sequence is one column."""
    table, levels = as_columns(data, name), {}
    width = len(table.names)
    if not table.length * width:
        raise InputError(f"There is nothing in {name}.")
    check_shape(table.length, width, table.length * width, name)
    if table.matrix:
        cells = table.matrix().astype(float, copy=False)
    else:
        cells = np.empty((width, table.length)).T
        for index, column in enumerate(table):
            if column.kind == "text":
                _refuse_typos(column.levels or (), f"column {table.names[index]!r} of {name}")
                column = column if is_frame(data) else column.parsed()  # a frame declares types
            cells[:, index] = column.numbers()
            if column.levels is not None:
                levels[index] = column.levels
    if np.isinf(cells).any():
        row, index = np.argwhere(np.isinf(cells))[0]
        raise InputError(f"In {name}, row {row}, column {table.names[index]!r} is infinite.")
    return Individuals(cells, table.names, levels)


def _refuse_typos(labels: Labels, place: str) -> None:
    words = [label for label in labels if not is_numeral(label)]
    if len(labels) > MOST_NUMBERED_LEVELS and 0 < len(words) <= 0.1 * len(labels):
        raise InputError(
            f"Among the numbers in {place} is {listed(words)}. Correct it or mark it as missing; "
            "if these are categories, give the column a categorical type."
        )
