"""Labelled rows of numbers, from whatever users hold them in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from raostat.data import words
from raostat.data.labels import Labels, Numbered, Tallied, refuse_unique
from raostat.data.layouts import layout_of
from raostat.data.margins import find_margins
from raostat.data.metadata import suspects
from raostat.runtime.arrays import Array, dense, row_blocks
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError, listed
from raostat.runtime.limits import MAX_TOTAL, check_shape
from raostat.runtime.lines import as_text

LARGEST_VALUE = 1e100  # so that sums and squares of weights cannot overflow
LISTED_FIRST, LISTED_LAST = 5, 2


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Rows of numbers over categories. Every function that takes a table takes one of these.

    Attributes:
        values: Shape (rows, categories): an array, or a SciPy CSR array.
        rows: Row names, if any.
        columns: Category labels, if any.
        single: Whether this is one row given without a row axis, so that results are scalars.
        notes: What was read, assumed or set aside on the way here.
        labels: For each entry of the reader's ``labels`` option, its columns by name.
        overdispersed: Whether the reader summed lines that differ beyond counting noise, so that
            a row's observations are not independent.
        heading: What the categories are, such as "hour", to put before labels that are numbers.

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
    labels: Mapping[str, Mapping[str, Array]] = field(default_factory=dict)
    overdispersed: bool = False
    heading: str = "category"

    def __repr__(self) -> str:
        lines = [
            ("Rows", f"{len(self):,}" + (f": {listed(self.rows)}" if self.rows else "")),
            ("Categories", f"{self.width:,}" + (f": {self.listing}" if self.columns else "")),
        ]
        return as_text(lines + [("Note", note) for note in self.notes])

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

    @cached_property
    def is_counts(self) -> bool:
        """Whether the cells are whole, whatever their type, and not just rows of a single 1."""
        if not 1.5 < self.sizes.max(initial=0) <= MAX_TOTAL:
            return False
        cells = self.stored
        blocks = row_blocks(len(cells), cells[:1].size)
        return cells.dtype.kind != "f" or not any(_fractional(cells[b]).any() for b in blocks)

    @property
    def listing(self) -> str:
        """The first and last categories, since a column that is not one is likeliest at an end."""
        labels = list(self.columns or ())
        if len(labels) > LISTED_FIRST + LISTED_LAST + 1:
            labels[LISTED_FIRST:-LISTED_LAST] = ["..."]
        return ", ".join(own if len(own) <= 30 else f"{own[:9]}…{own[-20:]}" for own in labels)

    @property
    def description(self) -> str:
        """What was taken from the input, for the first lines of a result."""
        text = f"counts in {self.width:,} categor{'y' if self.width == 1 else 'ies'}"
        unlabelled = not self.columns or isinstance(self.columns, Numbered)
        return text if unlabelled else f"{text} ({self.listing})"

    def batch(self, rows: Array | slice) -> Array:
        """Some rows, as a dense array."""
        return dense(self.values[rows])

    def take(self, rows: Array) -> Table:
        """The table of the rows with these indices."""
        names = self.rows and tuple(self.rows[row] for row in rows)
        labels = {
            entry: {name: column[rows] for name, column in columns.items()}
            for entry, columns in self.labels.items()
        }
        return replace(self, values=self.values[rows], rows=names, labels=labels)

    def noting(self, *notes: str) -> Table:
        """The same table with more notes."""
        return replace(self, notes=(*self.notes, *notes))

    def row_name(self, row: int) -> str:
        """A row as a message names it."""
        return f"row {self.rows[row]!r}" if self.rows else f"row {row}"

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
        place = "" if self.single else f"{self.row_name(row)}, "
        place += f"category {self.columns[column]!r}" if self.columns else f"column {column}"
        raise InputError(f"In {name}, {place} is {shown}: {advice}.")


def as_table(data: Any, name: str, empty_rows: bool = False) -> Table:
    """Non-negative finite numbers from an array, list, dict, data frame or sparse matrix.

    Counts come back as int64, whatever type held them. ``name`` is what messages call the input,
    such as "the reference table".
    """
    refuse_unique(data, name, "dict(zip(values, counts))")
    table = data if isinstance(data, Table) else Table(**layout_of(data, name)._asdict())
    if not len(table) or not table.width:
        raise InputError(f"There is nothing in {name}.")
    check_shape(len(table), table.width, table.stored.size, name)
    if table.columns and len(set(table.columns)) < table.width:
        repeated = [label for label, uses in Counter(table.columns).items() if uses > 1]
        raise InputError(f"In {name}, the category {listed(repeated)} appears more than once.")
    if isinstance(data, Table):
        table = _numeric(table, name)
    else:
        _refuse_points(table, name)
        table = _without_margins(_numeric(table, name), name)
        _refuse_metadata(table, name)
    if not (empty_rows or table.sizes.all()):
        place = "" if table.single else f"{table.row_name(int(np.abs(table.sizes).argmin()))} of "
        raise InputError(f"Every value in {place}{name} is 0, so it holds no observations.")
    return _whole(table) if table.is_counts else table


def as_counts(data: Any, name: str, empty_rows: bool = False) -> Table:
    """As `as_table`, for whole numbers only."""
    table = as_table(data, name, empty_rows)
    advice = "a sample must be whole counts, because proportions do not say how much was seen"
    advice += " (raw measurements need Measurements(), or --value"
    advice += "; mixed columns need Records(), or --records)"
    if table.values.dtype.kind == "f":
        table.refuse(_fractional, name, advice)
    if table.sizes.max() > MAX_TOTAL:
        raise InputError(f"A total in {name} is past the limit of {MAX_TOTAL:,}.")
    return _whole(table)


def _fractional(cells: Array) -> Array:
    # Shares multiplied back by their totals are whole only to rounding.
    return np.abs(cells - np.rint(cells)) > 1e-9


def _whole(table: Table) -> Table:
    if table.values.dtype.kind != "f":
        return table
    return replace(table, values=np.rint(table.values).astype(np.int64))


def _numeric(table: Table, name: str) -> Table:
    """The table as int64 or float64, with every cell in range."""
    if table.values.dtype.kind not in "iufb":
        advice = "every value must be a number (count labels first, as value_counts() does"
        advice += ", or pass a frame of individuals as Records(frame))"
        table.refuse(np.vectorize(_not_a_number, [bool]), name, advice)
        table = replace(table, values=table.values.astype(float))
    least, most = table.stored.min(initial=0), float(table.stored.max(initial=0))
    if not 0 <= float(least) <= most <= LARGEST_VALUE:
        table.refuse(lambda cells: ~np.isfinite(cells), name, "every value must be a finite number")
        table.refuse(lambda cells: cells < 0, name, "values cannot be negative")
        table.refuse(lambda cells: cells > LARGEST_VALUE, name, f"the limit is {LARGEST_VALUE:g}")
    dtype = np.int64 if table.values.dtype.kind != "f" and most <= MAX_TOTAL else np.float64
    if table.values.dtype == dtype:
        return table
    return replace(table, values=table.values.astype(dtype))


def _not_a_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError, OverflowError):
        return True
    return isinstance(cell, str | bytes)


def _without_margins(table: Table, name: str) -> Table:
    """Totals are sought only where a first or last row or column is named as one."""
    sides = table.rows, table.columns
    if not any(words.END_TOTAL.match(own[at]) for own in sides if own for at in (0, -1)):
        return table
    rows, columns = find_margins(table.values, sides)
    found = [*compress(table.rows or (), rows), *compress(table.columns or (), columns)]
    if not found:
        return table
    labels = table.columns and tuple(compress(table.columns, ~columns))
    table = replace(table, values=table.values[:, ~columns].copy(), columns=labels)
    return table.take(np.flatnonzero(~rows)).noting(
        f"In {name}, set aside totals: {listed(found)}."
    )


def _refuse_metadata(table: Table, name: str) -> None:
    # A handful of rows, as people type them, shows these signs by chance.
    if len(table) < (3 if table.width == 2 else 5) or not isinstance(table.values, np.ndarray):
        return
    if table.columns and not isinstance(table.columns, Numbered | Tallied):
        has_names = bool(table.rows) and not isinstance(table.rows, Numbered)
        # A program chose these columns, and must not be stopped by one called "run", or by chance.
        for at, sign in (suspects(table.columns, table.values, has_names, least=2) or {}).items():
            raise InputError(
                f"In {name}, the column {table.columns[at]!r} may be an identifier or a "
                f"measurement, since it {sign}. Drop it or make it the index; or if it is a "
                "category, pass Table(values, rows, columns)."
            )


def _refuse_points(table: Table, name: str) -> None:
    names = table.columns or ()
    # Letters are also the names of categories, but those hold counts, or shares of one total.
    lettered = set(names) in ({"a", "b"}, {"k", "p"}) and table.values.dtype.kind == "f"
    lettered = (
        lettered
        and _fractional(table.stored).any()
        and np.ptp(table.sizes) > 0.1 * table.sizes.min()
    )
    if lettered or (names and table.stored.size > 1 and all(map(words.PARAMETER.match, names))):
        raise InputError(
            f"In {name}, {listed(names)} look like the parameters of a family, not "
            "categories. Name the family with within=, or give distributions, such as "
            "scipy.stats.norm(0, 1). If they are categories, wrap them in a Table."
        )
