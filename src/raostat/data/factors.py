"""What is known of each row of a table: its group, stratum, unit or covariates.

Labels that carry names (a dict, or a pandas series or frame) are matched with the table's rows by
name, and may cover more rows than it has. Other labels are taken in order.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raostat.data.columns import Column, as_column, as_columns, index_labels, is_frame
from raostat.data.labels import Labels, Numbered, as_labels, comparable, positions, respelt
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed

ROLES = "the sample", "the controls", "the reference"


@dataclass(frozen=True, eq=False)
class Factor:
    """A label for each row.

    Attributes:
        codes: Shape (rows,): indices into ``levels``.
        levels: The labels that occur, in order of first appearance, so that neither their
            spelling nor their container changes the codes.
    """

    codes: Array
    levels: Labels

    @property
    def sizes(self) -> Array:
        """The number of rows at each level."""
        return np.bincount(self.codes, minlength=len(self.levels))

    @classmethod
    def of(cls, codes: Array, levels: Labels) -> Factor:
        """From any indices into ``levels``, of which some may be unused."""
        used, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return cls(np.argsort(order)[inverse], tuple(levels[code] for code in used[order]))

    def take(self, rows: Array) -> Factor:
        """The labels of some rows."""
        return Factor.of(self.codes[rows], self.levels)


def as_factor(data: Any, rows: Labels | None, count: int, name: str) -> Factor:
    """One label for each of ``count`` rows, which are named ``rows`` if they have names.

    Args:
        data: A list, array or series; a dict from row name to label; or a frame, whose columns
            make one label together.
        rows: The table's row names.
        count: The table's length.
        name: What messages call the labels, such as "the groups".

    Examples:
        >>> factor = as_factor({"b": "ill", "a": "well", "c": "ill"}, ("a", "b"), 2, "the groups")
        >>> factor.codes, factor.levels
        (array([0, 1]), ('well', 'ill'))
    """
    return crossed(list(row_columns(data, rows, count, name).values()))


def unit_codes(units: Any, tables: Sequence[Any]) -> list[Array]:
    """The units of tested rows, controls and perhaps a reference. A row with no label is a unit."""
    labels: list[str | int] = []
    for table, own, role in zip(tables, _by_table(units, tables), ROLES, strict=False):
        if own is None:
            labels += range(len(labels), len(labels) + len(table))
        else:
            factor = as_factor(own, table.rows, len(table), f"the units of {role}")
            labels += [factor.levels[code] for code in factor.codes.tolist()]
    codes: dict[str | int, int] = {}
    every = np.array([codes.setdefault(label, len(codes)) for label in labels])
    return np.split(every, np.cumsum([len(table) for table in tables[:-1]]))


def _by_table(units: Any, tables: Sequence[Any]) -> list[Any]:
    """What `as_factor` is to read for each table, or None."""
    if units is None:
        return [None] * len(tables)
    is_short = isinstance(units, tuple | list) and 1 < len(units) <= 3
    if is_short and all(own is None or _is_container(own) for own in units):
        return [*units, None]
    (tested, controls), names = tables[:2], _named_columns(units, "the units")[0]
    named = [
        comparable(own.rows, names) and bool((positions(own.rows, names or ()) >= 0).any())
        for own in tables
    ]
    # The 0, 1, 2... of separate frames name different rows.
    is_numbered = isinstance(tested.rows, Numbered)
    if named[1] and not (is_numbered and isinstance(controls.rows, Numbered)):
        named[0] |= tested.rows is not None and not is_numbered
        return [units if own else None for own in named]
    if len(units) == len(controls):
        return [None, units, None]
    ends = np.cumsum([len(table) for table in tables]).tolist()
    if len(units) not in ends[1:] or isinstance(units, Mapping):
        raise InputError(
            f"There are {len(units):,} units for {len(tested):,} tested rows and "
            f"{len(controls):,} controls, and their names do not match the controls'. Give a "
            "mapping from row name to unit, a label for each control, or a list for each table."
        )
    return [part.tolist() or None for part in np.split(np.asarray(units, object), ends[:-1])]


def crossed(columns: list[Column]) -> Factor:
    """Each combination of some complete columns' values as a level."""
    if len(columns) > 1:
        joint = list(map(", ".join, zip(*(column.labels() for column in columns), strict=True)))
        columns = [as_column(joint, "the labels")]
    coded = columns[0].coded()
    return Factor.of(coded.values, coded.levels or ())


def look_alikes(factor: Factor, name: str) -> tuple[str, ...]:
    """A note on levels that differ only as typing does, such as "Control" and "control"."""
    spelt = respelt(factor.levels)
    alike = [own for own, first in zip(factor.levels, spelt, strict=True) if spelt.count(first) > 1]
    return (f"In {name}, {listed(alike)} look alike, but were kept apart.",) if alike else ()


def row_columns(data: Any, rows: Labels | None, count: int, name: str) -> dict[str, Column]:
    """Variables with a value for every row, in the table's order. See `as_factor`."""
    names, columns = _named_columns(data, name)
    length = len(next(iter(columns.values())))
    if isinstance(data, Mapping) and rows is None and names is not None:
        rows = tuple(map(str, range(count)))  # a dict's order is no promise
    if names and rows and names != rows and comparable(rows, names):
        found = matched(rows, names, name)
        columns = {key: replace(own, values=own.values[found]) for key, own in columns.items()}
    elif length != count:
        raise InputError(f"There are {count:,} rows in the table, but {length:,} in {name}.")
    for key, column in columns.items():
        faulty = column.missing | (np.isinf(column.values) if column.kind == "number" else False)
        if faulty.any():
            place = f"column {key!r} of {name}" if len(columns) > 1 else name
            lacking = [rows[row] if rows else row for row in np.flatnonzero(faulty)]
            raise InputError(
                f"In {place}, the value is missing for {_rows(lacking)}. "
                "Fill it in, or leave such rows out of the table."
            )
    return columns


def _named_columns(data: Any, name: str) -> tuple[Labels | None, dict[str, Column]]:
    """The row names that ``data`` carries, if any, and its columns."""
    if not _is_container(data):
        raise InputError(
            f"Expected a label for each row as {name}, not {data!r:.60}. "
            "If that names a column, pass the column itself."
        )
    if not len(data):
        raise InputError(f"There is nothing in {name}.")
    if isinstance(data, Mapping):
        entries = list(data.values())
        if isinstance(entries[0], Mapping):
            return as_labels(data), _named_columns(entries, name)[1]
        if not _is_container(entries[0]):
            return as_labels(data), {"": as_column(entries, name)}
    elif not is_frame(data) and hasattr(data, "iloc"):
        return index_labels(data.index), {"": as_column(data, name)}
    elif hasattr(data, "categories"):  # pandas.Categorical, whose numbers are labels
        return None, {"": as_column(data, name)}
    columns = as_columns(data, name)
    return columns.rows, dict(zip(columns.names, columns, strict=True))


def matched(rows: Labels, names: Labels, name: str) -> Array:
    """Where each of the table's ``rows`` is among ``names``."""
    found = positions(rows, names)
    if (found < 0).any():
        absent = [rows[row] for row in np.flatnonzero(found < 0)]
        spare = [names[at] for at in np.setdiff1d(np.arange(len(names)), found)]
        unnamed = isinstance(rows, Numbered) or (found < 0).all()
        raise InputError(
            f"Rows are matched by name, and {_rows(absent)} of the table cannot be found in {name}"
            + (f", where {listed(spare, 3)} went unused." if spare else ".")
            + (" To match in order, pass a list." if unnamed else "")
        )
    uses = np.bincount(positions(names, names), minlength=len(names))
    if (uses[found] > 1).any():
        repeated = list(dict.fromkeys(names[at] for at in found[uses[found] > 1]))
        raise InputError(f"Rows are matched by name, but {name} list {_rows(repeated)} twice.")
    return found


def _is_container(data: Any) -> bool:
    return hasattr(data, "__len__") and not isinstance(data, str | bytes)


def _rows(names: list[Any]) -> str:
    return f"row{'s' * (len(names) > 1)} {listed(names)}"
