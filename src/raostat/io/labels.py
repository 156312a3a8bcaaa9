"""Columns that describe the samples, in the table's own file or in a file of metadata."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

import numpy as np

from raostat.data.factors import matched
from raostat.data.labels import Labels, positions
from raostat.io.frame import Columns, Frame, UnknownColumn, narrowed
from raostat.io.locate import locate
from raostat.io.numbers import NUMBER
from raostat.io.options import FileOptions, Names
from raostat.io.sources import Source, load_lines
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError

SEARCHED_COLUMNS = 30  # of a metadata file, for the one that names the samples


def labels_in(frame: Frame, columns: Columns, rows: Labels | None) -> dict[str, Array]:
    """Each column's value for each of the rows that were read from a frame, and named so."""
    if rows is None:
        return {frame.names[column]: _values(frame, column) for column in columns}
    lines = positions(tuple(frame.line_names(frame.keys)), rows)
    if (lines < 0).all():
        frame.refuse(None, columns[0], "cannot label samples that lie in columns. Use `metadata`")
    frame.body = frame.body[lines >= 0]
    return _of_rows(frame, columns, lines[lines >= 0])


def read_metadata(
    source: Source,
    rows: Labels | None,
    names: Sequence[str],
    keys: Names | None = None,
    **options: Unpack[FileOptions],
) -> tuple[Array, dict[str, dict[str, Array]]]:
    """The columns that each of ``names`` selects, for the named rows of a table.

    The samples' names are in ``keys``, or else in whichever column holds the most of them.

    Returns:
        The indices of the rows that the filters keep, and the columns of each name for those rows.
    """
    grid = load_lines(source, options)
    if rows is None:
        raise InputError(f"The table's rows have no names to match with {grid.name}: see `rows`.")
    whole = locate(grid, options | {"where": None})
    found = _key_columns(whole, rows, keys)
    matched(rows, tuple(dict.fromkeys(whole.line_names(found))), grid.name)
    frame = locate(grid, options) if options.get("where") else whole
    lines = positions(tuple(frame.line_names(found)), rows)
    if (lines < 0).all():
        raise InputError(f"The filters on {grid.name} leave none of the table's rows.")
    frame.body = frame.body[lines >= 0]
    kept, lines = np.unique(lines[lines >= 0], return_inverse=True)
    return kept, {name: _of_rows(frame, frame.select(name, "labels"), lines) for name in names}


def _key_columns(frame: Frame, rows: Labels, keys: Names | None) -> list[int]:
    try:
        stated = frame.select(keys, "rows")
    except UnknownColumn:
        stated = []
    choices = [stated] * bool(stated) + [[own] for own in list(frame.names)[:SEARCHED_COLUMNS]]
    wanted = set(rows)
    return max(choices, key=lambda own: len(wanted.intersection(frame.line_names(own))))


def _of_rows(frame: Frame, columns: Columns, lines: Array) -> dict[str, Array]:
    """``lines`` has the row of each line of the frame. A row's lines must agree."""
    first, found = np.unique(lines, return_index=True)[1], {}
    for column in columns:
        values = _values(frame, column)
        problem = "unlike an earlier line of the same sample. See the `rows` option"
        frame.reject((values != values[first][lines])[:, None], [column], problem)
        found[frame.names[column]] = values[first]
    return found


def _values(frame: Frame, column: int) -> Array:
    """Numbers if every cell is one, and no two spellings of a number are kept apart."""
    codes, names = frame.groups([column])
    advice = "so its row has no label. Fill it in, or leave the row out with a `where` filter"
    frame.reject(frame.absent([column]), [column], advice)
    if (frame.kinds([column]) >= NUMBER).all():
        numbers = frame.numbers([column])[:, 0]
        if len(np.unique(numbers)) == len(names):
            return narrowed(numbers)
    return np.array(names, dtype=object)[codes]
