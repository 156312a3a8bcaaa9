"""Which part of a container is the numbers, which the row names, and which the categories."""

import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from raostat.data import words
from raostat.data.columns import Column, Columns, as_array, as_column, as_columns, is_frame
from raostat.data.labels import (
    MISSING_LABEL,
    Labels,
    Numbered,
    Tallied,
    as_labels,
    factorised,
    is_numeral,
    respelt,
)
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed


class Layout(NamedTuple):
    """The fields of a table, not yet checked."""

    values: Any
    rows: Labels | None = None
    columns: Labels | None = None
    single: bool = False
    notes: tuple[str, ...] = ()
    heading: str = "category"


def layout_of(data: Any, name: str) -> Layout:
    """The layout of an array, list, dict, series, data frame, sparse matrix or AnnData."""
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data):
        rows = data.tocoo().reshape(1, -1) if data.ndim == 1 else data
        values = sys.modules["scipy.sparse"].csr_array(rows, copy=True)
        values.sum_duplicates()
        return Layout(values, single=data.ndim == 1)
    if hasattr(type(data), "obs_names"):
        values = layout_of((data.to_memory() if data.isbacked else data).X, name).values
        return Layout(values, as_labels(data.obs_names), as_labels(data.var_names))
    if isinstance(data, Mapping):
        return _of_mapping(data, name)
    if getattr(type(data), "_fields", ()) == ("values", "counts"):  # numpy.unique_counts
        return _sample(data.counts, as_labels(data.values))
    if isinstance(data, list | tuple) and data and all(map(_is_record, data)):
        return _of_records(data, None, name)
    if is_frame(data):
        return _headed(_of_columns(as_columns(data, name), name), data)
    if levels := ordered_levels(data):
        codes = as_column(data, name).values
        counts = np.bincount(codes + np.intp(1), minlength=len(levels) + 1)
        notes = (f"Observations left out of {name} as missing: {counts[0]:,}.",) * bool(counts[0])
        return _sample(counts[1:], levels)._replace(notes=notes)
    if type(data).__module__.partition(".")[0] in ("pandas", "polars", "pyarrow"):
        return _headed(_of_series(data, name), data)
    return _of_cells(data, name)


def is_tally(data: Any) -> bool:
    """Whether this is a frame of labels and their counts, as value_counts gives."""
    return (
        is_frame(data)
        and data.shape[1:] == (2,)
        and _is_counted(as_columns(data, "the input").names)
    )


def ordered_levels(data: Any) -> Labels | None:
    """Those of a series or index whose type is an ordered Categorical or an Enum."""
    dtype: Any = getattr(data, "dtype", None)
    if getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum":
        return as_column(getattr(data, "iloc", data)[:0], "the levels").levels
    return None


def _headed(layout: Layout, data: Any) -> Layout:
    """With the name that pandas has for the axis of the categories."""
    heading = getattr(getattr(data, "index" if layout.single else "columns", None), "name", None)
    return layout._replace(heading=heading) if isinstance(heading, str) else layout


def _is_counted(names: Labels) -> bool:
    # Beside "y" or "1", the names "n" and "0" are categories.
    letters = (
        len(names) > 1 and len(names[-1]) == 1 and (len(names[0]) == 1 or is_numeral(names[0]))
    )
    return (
        bool(names and words.TALLY.match(names[-1]))
        and not letters
        and not isinstance(names, Numbered)
    )


def _is_record(data: Any) -> bool:
    return is_tally(data) if is_frame(data) else hasattr(data, "keys") or bool(ordered_levels(data))


def _of_cells(data: Any, name: str) -> Layout:
    values = as_array(data, name)
    if values.ndim not in (1, 2):
        found = f"an array of shape {values.shape}" if values.ndim else f"{data!r:.60}"
        raise InputError(f"Expected a row of numbers or a table of rows as {name}, not {found}.")
    if values.shape[1:] == (1,) and len(values) > 1:  # a table of one category would say nothing
        values = values[:, 0]
    if values.dtype.kind not in "iufbO" or (values.dtype.kind == "b" and values.ndim == 1):
        values = values.astype(str).astype(object)  # so that dates and truths are never counts
    return Layout(np.ascontiguousarray(np.atleast_2d(values)), single=values.ndim == 1)


def _sample(values: Array, labels: Labels | None, tallied: bool = False) -> Layout:
    """One sample. Missing labels, however they were spelt, are one category."""
    if labels and labels.count(MISSING_LABEL) > 1 and values.dtype.kind in "iuf":
        gaps = np.array(labels) == MISSING_LABEL
        values = np.append(values[~gaps], values[gaps].sum())
        labels = (*(label for label in labels if label != MISSING_LABEL), MISSING_LABEL)
    if labels and tallied:
        labels = Tallied(labels)
    return Layout(np.ascontiguousarray(values[None]), None, labels, single=True)


def _of_mapping(data: Mapping[Any, Any], name: str) -> Layout:
    """Category to value, category to column of values, or row name to such a mapping."""
    entries = list(data.values())
    if entries and all(map(_is_record, entries)):
        records = _of_records(entries, as_labels(data), name)
        if not isinstance(records.columns, Numbered):
            return records
    elif not entries or not np.ndim(entries[0]):
        values = _of_cells(entries, name).values[0]
        return _sample(values, as_labels(data), isinstance(data, Counter))
    return _of_columns(as_columns(data, name), name)


def _of_records(records: Sequence[Any], rows: Labels | None, name: str) -> Layout:
    """Rows that each list their own categories. One that a row omits holds 0."""
    first = records[0]
    if rows is None and all(isinstance(r, dict) and r.keys() == first.keys() for r in records):
        named = len(first) > 1 and isinstance(next(iter(first.values())), str)
        if named or (len(first) == 2 and len(records) > 1 and _is_counted(as_labels(first))):
            return _of_columns(as_columns(records, name), name)
    labels, cells = [], []
    for record in records:
        own = None if isinstance(record, Mapping) else layout_of(record, name)
        labels.append(as_labels(record) if own is None else own.columns or ())
        cells += record.values() if own is None else own.values[0].tolist()
    found = _of_cells(cells, name).values
    if found.shape != (1, len(cells)):
        raise InputError(f"Expected one number for each category in each row of {name}.")
    codes, columns = factorised([label for own in labels for label in own])
    places = np.repeat(np.arange(len(records)), list(map(len, labels)))
    merged, spelt = factorised(respelt(columns))
    if len(spelt) < len(columns):
        # Two spellings that meet in one row are two categories.
        pairs = len(np.unique(places * len(columns) + merged[codes]))
        codes, columns = (merged[codes], spelt) if pairs == len(codes) else (codes, columns)
    values = np.zeros((len(records), len(columns)), found.dtype)
    if found.dtype.kind == "O":
        values[places, codes] = found[0]
    else:
        np.add.at(values, (places, codes), found[0])
    if all(isinstance(own, Numbered) for own in labels):
        return Layout(values, rows, Numbered(columns))
    tallied = isinstance(first, Counter) or isinstance(labels[0], Tallied)
    return Layout(values, rows, Tallied(columns) if tallied else tuple(columns))


def _of_series(data: Any, name: str) -> Layout:
    # Arrow's value_counts gives pairs of a label and its count.
    if (
        str(data.dtype if hasattr(data, "dtype") else getattr(data, "type", "")).lower()[:6]
        == "struct"
    ):
        lines = data.to_pylist() if hasattr(data, "to_pylist") else data.to_list()
        return _of_columns(as_columns(lines, name), name)
    return _of_columns(as_columns(data, name), name, series=True)


def _of_columns(frame: Columns, name: str, series: bool = False) -> Layout:
    names, rows, start = frame.names, frame.rows, 0
    counted = frame.length > 0 and _is_counted(names)
    notes: tuple[str, ...] = ()
    paired = counted and len(names) == 2
    unnamed = rows is None or isinstance(rows, Numbered)
    if len(names) > 1 and (frame.matrix is None or paired or words.INDEX.match(names[0])):
        first = frame[0]
        if first.kind != "number":
            start = int(_names_rows(first, names[0], name, paired))
        elif paired or (unnamed and words.INDEX.match(names[0])):
            start = 1
            if len(set(first.labels())) < frame.length:
                raise InputError(
                    f"In {name}, the column {names[0]!r} may name the rows, but its values repeat. "
                    "Sum the repeats, or if it is a category, wrap the numbers in a Table."
                )
            notes = () if paired else (f"In {name}, the row names are in {names[0]!r}.",)
        rows = first.labels() if start else rows
    if names[-1:] in (("count",), ("proportion",), ("len",)) and 1 < len(names) - start < 4:
        raise InputError(
            f"In {name}, the last column is {names[-1]!r}, so each line may be a combination of "
            f"{listed(names[:-1])}. Pivot it, so that each category has a column."
        )
    if len(names) - start == 1 and (series or start or counted or frame.length > 1):
        values = _cells(frame[start], alone=True)
        # The index of value_counts names categories even where it happens to be 0, 1, 2...
        labels = tuple(rows) if counted and rows and (series or start) else rows
        shuffled = start and frame.index is None  # polars and Arrow count in no fixed order
        return _sample(values, labels, counted and (shuffled or _is_ranked(names[-1], values)))
    if frame.matrix is not None:
        values = frame.matrix()[:, start:]
    else:
        values = np.array([_cells(frame[at]) for at in range(start, len(names))]).T
    values = np.ascontiguousarray(values).reshape(frame.length, len(names) - start)
    return Layout(values, rows, names[start:] if start else names, notes=notes)


def _names_rows(column: Column, label: str, name: str, counted: bool) -> bool:
    """Whether a first column holds the row names, as it must in polars, which has no index."""
    if column.levels is None:
        return column.kind != "number"
    if counted or column.kind == "boolean":
        return counted
    # A leading zero, as in 007, marks a code.
    numerals = [own for own in column.levels if is_numeral(own) and not re.match(r"0\d", own)]
    if 2 * len(numerals) > len(column.levels):
        raise InputError(
            f"In {name}, the first column, {label!r}, holds numbers as {column.kind}, so it may be "
            "counts or row names. Give it a numeric type, or drop it, or make it the index."
        )
    return True


def _cells(column: Column, alone: bool = False) -> Array:
    """A column's numbers, or else labels for a message to quote."""
    if column.kind == "number":
        return column.values
    if column.kind == "boolean" and not alone:  # presence and absence
        return column.numbers()
    cells = np.array(column.labels(), dtype=object)
    if column.kind == "text":  # so that the message names the cell at fault
        numerals = np.array([*map(is_numeral, column.levels or ()), False])[column.values]
        if not (numerals | column.missing).all():
            cells[numerals] = cells[numerals].astype(float)
    cells[column.missing] = np.nan
    return cells


def _is_ranked(title: Any, values: Array) -> bool:
    """Whether this is pandas' value_counts as it comes, in order of frequency."""
    if title not in ("count", "proportion") or values.dtype.kind not in "iuf":
        return False
    return bool((values[1:] <= values[:-1]).all() or (values[1:] >= values[:-1]).all())
