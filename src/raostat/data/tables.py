"""Labelled rows of numbers, from whatever users hold them in."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raostat.runtime.arrays import Array, dense
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError, listed
from raostat.runtime.limits import MAX_TOTAL, check_shape

Labels = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers over categories. Every function that takes a table takes one of these.

    Attributes:
        values: Shape (rows, categories): an array, or a SciPy CSR array.
        rows: Row names, if any.
        columns: Category labels, if any.
        single: Whether this is one row given without a row axis, so that results are scalars.
        notes: What was read, assumed or set aside on the way here.

    Examples:
        >>> import numpy as np, raostat as rs
        >>> rs.Table(np.array([[3, 5], [4, 1]]), columns=("red", "blue")).sizes
        array([8, 5])
    """

    values: Any
    rows: Labels | None = None
    columns: Labels | None = None
    single: bool = False
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.values.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        values = dense(self.values)
        return np.array(values[0] if self.single else values, dtype=dtype, copy=copy)

    @property
    def width(self) -> int:
        """The number of categories."""
        return self.values.shape[1]

    @cached_property
    def sizes(self) -> Array:
        """Each row's total."""
        return np.asarray(self.values.sum(axis=1))

    @property
    def stored(self) -> Array:
        """The cells held in memory: all of them, or a sparse table's non-zero ones."""
        return self.values if isinstance(self.values, np.ndarray) else self.values.data

    def batch(self, rows: Array | slice) -> Array:
        """Some rows, as a dense array."""
        return dense(self.values[rows])

    def take(self, rows: Array) -> Table:
        """The table of the rows with these indices."""
        names = self.rows and tuple(self.rows[row] for row in rows)
        return replace(self, values=self.values[rows], rows=names)

    def noting(self, *notes: str) -> Table:
        """The same table with more notes."""
        return replace(self, notes=(*self.notes, *notes))

    def row_name(self, row: int) -> str:
        """A row as a message names it."""
        return f"row {self.rows[row]!r}" if self.rows else f"row {row}"

    def column_name(self, column: int) -> str:
        """A category as a message names it."""
        return f"category {self.columns[column]!r}" if self.columns else f"column {column}"

    def refuse(self, fault: Callable[[Array], Array], name: str, advice: str) -> None:
        """Raise an error that names the first cell for which ``fault`` holds, if any."""
        faulty = fault(self.stored)
        if not faulty.any():
            return
        first = int(faulty.argmax())
        if isinstance(self.values, np.ndarray):
            row, column = divmod(first, self.width)
        else:
            row = int(np.searchsorted(self.values.indptr, first, side="right")) - 1
            column = self.values.indices[first]
        value = self.stored.flat[first]
        shown = "missing" if value != value else repr(value) if isinstance(value, str) else value
        place = ("" if self.single else f"{self.row_name(row)}, ") + self.column_name(column)
        raise InputError(f"In {name}, {place} is {shown}: {advice}.")


def as_labels(items: Iterable[object]) -> Labels:
    """Labels as text, with 3, 3.0 and "3" alike."""
    return tuple(
        str(int(item)) if isinstance(item, float) and item.is_integer() else str(item)
        for item in items
    )


def as_table(data: Any, name: str) -> Table:
    """Non-negative finite numbers from an array, list, dict, data frame or sparse matrix.

    ``name`` is what messages call the input, such as "the reference table".
    """
    table = data if isinstance(data, Table) else _unwrapped(data, name)
    if not len(table) or not table.width:
        raise InputError(f"There is nothing in {name}.")
    check_shape(len(table), table.width, table.stored.size, name)
    if table.columns and len(set(table.columns)) < table.width:
        repeated = [label for label, uses in Counter(table.columns).items() if uses > 1]
        raise InputError(f"In {name}, the category {listed(repeated)} appears more than once.")
    if table.values.dtype.kind == "O":
        table.refuse(np.vectorize(_not_a_number), name, "every value must be a number")
    if table.values.dtype not in (np.int64, np.float64):
        whole = table.values.dtype.kind in "ib"
        table = replace(table, values=table.values.astype(np.int64 if whole else np.float64))
    if not 0 <= table.stored.min(initial=0) <= table.stored.max(initial=0) < np.inf:
        table.refuse(lambda cells: ~np.isfinite(cells), name, "every value must be a finite number")
        table.refuse(lambda cells: cells < 0, name, "values cannot be negative")
    if not table.sizes.all():
        place = "" if table.single else f"{table.row_name(int(np.abs(table.sizes).argmin()))} of "
        raise InputError(f"Every value in {place}{name} is 0, so it holds no observations.")
    return table


def as_counts(data: Any, name: str) -> Table:
    """As `as_table`, for whole numbers only."""
    table = as_table(data, name)
    advice = "a sample must be whole counts, because proportions do not say how much was seen"
    advice += " (raw measurements need Measurements(), or --value)"
    if table.values.dtype.kind == "f":
        table.refuse(lambda cells: np.abs(cells - np.rint(cells)) > 1e-9, name, advice)
    if max(table.stored.max(), table.sizes.max()) > MAX_TOTAL:
        raise InputError(f"A total in {name} is past the limit of {MAX_TOTAL:,}.")
    if table.values.dtype.kind == "f":
        table = replace(table, values=np.rint(table.values).astype(np.int64))
    return table


def _not_a_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError, OverflowError):
        return True
    return isinstance(cell, str | bytes)


def _unwrapped(data: Any, name: str) -> Table:
    if isinstance(data, Mapping):
        return _from_mapping(data, name)
    if isinstance(data, list | tuple) and data and all(hasattr(row, "keys") for row in data):
        return _from_records(data, None, name)
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data):
        values = sys.modules["scipy.sparse"].csr_array(data.reshape(-1, data.shape[-1]), copy=True)
        values.sum_duplicates()
        return Table(values, single=data.ndim == 1)
    if not isinstance(data, np.ndarray | list | tuple):
        import narwhals

        frame = narwhals.from_native(data, eager_only=True, allow_series=True, pass_through=True)
        if isinstance(frame, narwhals.DataFrame | narwhals.Series):
            return _from_frame(frame, name)
    return _from_cells(data, name)


def as_array(data: Any, name: str) -> Array:
    """Nested sequences as an array, with NaN for masked values."""
    try:
        values = np.asarray(data)
    except ValueError:
        raise InputError(f"The rows of {name} have different lengths.") from None
    if np.ma.is_masked(data):
        values = np.where(data.mask, np.nan, values)
    return values


def _from_cells(data: Any, name: str) -> Table:
    values = as_array(data, name)
    if values.ndim not in (1, 2):
        found = f"an array of shape {values.shape}" if values.ndim else f"{data!r:.60}"
        raise InputError(f"Expected a row of numbers or a table of rows as {name}, not {found}.")
    if values.dtype.kind not in "iufb":
        values = np.array(data, dtype=object)
    return Table(np.ascontiguousarray(np.atleast_2d(values)), single=values.ndim == 1)


def _from_mapping(data: Mapping[Any, Any], name: str) -> Table:
    """Category to value, category to column of values, or row name to such a mapping."""
    entries = list(data.values())
    if entries and all(hasattr(entry, "keys") for entry in entries):
        return _from_records(entries, as_labels(data), name)
    table = _from_cells(entries, name)
    values = table.values if table.single else np.ascontiguousarray(table.values.T)
    return Table(values, columns=as_labels(data), single=table.single)


def _from_records(records: Sequence[Any], rows: Labels | None, name: str) -> Table:
    labelled = [dict(zip(as_labels(r.keys()), dict(r).values(), strict=True)) for r in records]
    columns = tuple(dict.fromkeys(label for record in labelled for label in record))
    cells = [[record.get(label, 0) for label in columns] for record in labelled]
    return Table(_from_cells(cells, name).values, rows, columns)


def _from_frame(frame: Any, name: str) -> Table:
    import narwhals

    index = narwhals.maybe_get_index(frame)
    names = None if index is None else as_labels(index)
    if isinstance(frame, narwhals.Series):
        return replace(_from_cells(frame.to_numpy(), name), columns=names)
    # Polars has no index, so its row names arrive as a leading column of text or dates.
    columns = list(frame.columns)
    textual = (
        narwhals.String,
        narwhals.Categorical,
        narwhals.Enum,
        narwhals.Date,
        narwhals.Datetime,
    )
    if len(columns) > 1 and frame.schema[columns[0]] in textual:
        names = as_labels(frame.get_column(columns[0]).to_list())
        frame = frame.drop(columns.pop(0))
    return Table(_from_cells(frame.to_numpy(), name).values, names, as_labels(columns))
