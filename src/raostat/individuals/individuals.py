"""Rows of a mixed table, with one individual in each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from raostat.data.tables import Labels, as_array, as_labels
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed
from raostat.runtime.limits import check_shape

Levels = dict[int, Labels]

# Text with more distinct numbers than this, and little else, is a measurement with a typo.
MOST_NUMBERED_LEVELS = 20


class CellTypeError(InputError, TypeError):
    """A cell that is neither text nor a number. scikit-learn expects a TypeError for it."""


@dataclass(frozen=True, eq=False)
class Individuals:
    """Measurements, counts and categories as one matrix.

    Attributes:
        cells: Shape (rows, columns), with NaN where a value is missing.
        names: Column names, if any.
        levels: The labels of each categorical column, whose cells are indices into them.
    """

    cells: Array
    names: Labels | None = None
    levels: Levels = field(default_factory=dict)

    @property
    def labels(self) -> Labels:
        """Each column's name, or else its number."""
        return self.names or as_labels(range(self.cells.shape[1]))

    def as_categories(self, columns: Iterable[int]) -> Individuals:
        """The same rows, with these columns read as categories even if they hold numbers."""
        numbered = [column for column in columns if column not in self.levels]
        if not numbered:
            return self
        cells, levels = self.cells.copy(), dict(self.levels)
        for column in numbered:
            cells[:, column], levels[column] = _coded(cells[:, column])
        return replace(self, cells=cells, levels=levels)

    def recoded(self, levels: Levels) -> Individuals:
        """The same rows in another table's categories. One that it never saw becomes missing."""
        for column in self.levels.keys() - levels.keys():
            if self.levels[column]:
                raise InputError(
                    f"Column {self.labels[column]!r} should hold numbers, "
                    f"but it holds {listed(self.levels[column])}."
                )
        own = self.as_categories(levels)
        cells = own.cells.copy() if levels else own.cells
        for column, labels in levels.items():
            codes = {label: code for code, label in enumerate(labels)}
            lookup = np.array([*(codes.get(old, np.nan) for old in own.levels[column]), np.nan])
            cells[:, column] = lookup[np.nan_to_num(cells[:, column], nan=-1).astype(np.intp)]
        return Individuals(cells, self.names, levels)


def is_frame(data: Any) -> bool:
    """Whether this is a data frame, from pandas, polars or the like."""
    return hasattr(data, "columns") and hasattr(data, "shape")


def read_individuals(data: Any, name: str) -> Individuals:
    """An array, list of rows, dict of columns or data frame. A flat sequence is one column."""
    if isinstance(data, dict):
        names, columns = as_labels(data), [_from_objects(_objects(c), name) for c in data.values()]
    elif is_frame(data):
        names, columns = _from_frame(data, name)
    else:
        values = _matrix(data, name)
        if values.dtype.kind in "iuf":
            return _checked(Individuals(values.astype(float, copy=False)), name)
        names, columns = None, [_from_objects(column, name) for column in _objects(values).T]
    if len({len(cells) for cells, _ in columns}) != 1:
        raise InputError(f"Expected {name} to have one or more columns, all of one length.")
    levels = {index: labels for index, (_, labels) in enumerate(columns) if labels is not None}
    cells = np.array([cells for cells, _ in columns], dtype=float).T
    return _checked(Individuals(cells, names, levels), name)


def _objects(values: Any) -> Array:
    return np.asarray(values, dtype=object)


def _matrix(data: Any, name: str) -> Array:
    values = as_array(data, name)
    if values.ndim not in (1, 2):
        raise InputError(f"Expected a dense table with one individual in each row as {name}.")
    return values[:, None] if values.ndim == 1 else values


def _from_frame(data: Any, name: str) -> tuple[Labels, list[tuple[Array, Labels | None]]]:
    import narwhals

    try:
        frame = narwhals.from_native(data, eager_only=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot read {name}: {error}") from None
    columns: list[tuple[Array, Labels | None]] = []
    for series in frame.iter_columns():
        if series.dtype.is_numeric():
            columns.append((series.cast(narwhals.Float64).to_numpy(), None))
        elif series.dtype in (narwhals.Date, narwhals.Datetime, narwhals.Duration):
            times = series.to_numpy()
            start = times.dtype.type(0, "s")
            columns.append(((times - start) / np.timedelta64(1, "D"), None))
        elif series.dtype in (narwhals.Object, narwhals.Unknown):
            columns.append(_from_objects(_objects(series.to_numpy()), name))
        else:
            columns.append(_coded(series.to_numpy()))
        if series.dtype in (narwhals.String, narwhals.Object):
            _refuse_typos(columns[-1][1] or (), f"column {series.name!r} of {name}")
    return as_labels(frame.columns), columns


def _from_objects(cells: Array, name: str) -> tuple[Array, Labels | None]:
    import pandas

    if pandas.api.types.infer_dtype(cells) == "boolean":
        return _coded(cells)
    try:
        return np.where(pandas.isna(cells), np.nan, cells).astype(float), None
    except ValueError:
        return _coded(cells)
    except TypeError as error:
        raise CellTypeError(f"A cell of {name} cannot be used: {error}.") from None


def _coded(cells: Array) -> tuple[Array, Labels]:
    """Each cell's index among the sorted labels, and those labels. A blank is missing."""
    import pandas

    codes, found = pandas.factorize(cells)
    texts = [label.strip() for label in as_labels(found.tolist())]
    labels = tuple(sorted(set(texts) - {""}))
    order = {label: code for code, label in enumerate(labels)}
    return np.array([*(order.get(text, np.nan) for text in texts), np.nan])[codes], labels


def _refuse_typos(labels: Labels, place: str) -> None:
    import pandas

    words = np.isnan(pandas.to_numeric(_objects(labels), errors="coerce").astype(float))
    if len(labels) > MOST_NUMBERED_LEVELS and 0 < words.mean() <= 0.1:
        raise InputError(
            f"Among the numbers in {place} is {listed(_objects(labels)[words])}. Correct it or "
            "mark it as missing; if these are categories, give the column a categorical type."
        )


def _checked(rows: Individuals, name: str) -> Individuals:
    if not rows.cells.size:
        raise InputError(f"There is nothing in {name}.")
    check_shape(*rows.cells.shape, rows.cells.size, name)  # type: ignore[call-arg]
    infinite = np.isinf(rows.cells)
    if infinite.any():
        row, column = np.argwhere(infinite)[0]
        raise InputError(f"In {name}, row {row}, column {rows.labels[column]!r} is infinite.")
    return rows
