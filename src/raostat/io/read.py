"""Reading count tables, measurements and records from files as people save them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from raostat.data import words
from raostat.data.labels import Labels, as_labels, shared
from raostat.data.measurements import Measurements
from raostat.data.tables import Table
from raostat.io.formats import declared
from raostat.io.frame import Frame, UnknownColumn, narrowed, without
from raostat.io.grid import Grid
from raostat.io.labels import labels_in
from raostat.io.locate import locate
from raostat.io.long import is_long, read_long, settle_labels
from raostat.io.numbers import NUMBER, TEXT
from raostat.io.options import FileOptions, Names, Options, as_list, check
from raostat.io.sources import Source, load, load_lines
from raostat.io.wide import read_wide
from raostat.runtime.errors import InputError, listed
from raostat.runtime.limits import MAX_TOTAL, check_shape

if TYPE_CHECKING:
    import pandas as pd


_OF_LINES = ("rows", "columns", "drop", "where", "labels")  # options that a BIOM table lacks
Inputs = dict[str, tuple[Grid | Table, Options]]


class RecordsRead(NamedTuple):
    """Individuals with mixed columns, and what was read or set aside."""

    data: pd.DataFrame
    notes: tuple[str, ...]


def read_table(
    source: Source, *, like: Sequence[str] | None = None, **options: Unpack[Options]
) -> Table:
    """Read counts or probabilities from a CSV, TSV, Excel, Parquet or BIOM file.

    The table may be wide, transposed, long, a list of category and value, or one event a line.
    Titles, notes, totals and text columns are set aside, and ``notes`` says so.

    Args:
        source: A local file, or "-" for standard input.
        like: The categories of the other inputs, from which the orientation follows.
        **options: For what the file leaves open. Columns are given by name, position ("#3"),
            range ("red:blue") or pattern ("n_*"), in a list or joined by commas.

            - encoding, separator, sheet: How the file is stored. Text is UTF-8 by default.
            - header: The line of column names, a range such as "3-5", or "none".
            - decimal: "." or ",".
            - rows: The columns that name a sample, or "none". Repeats are summed.
            - category, count: The columns of a long table; count is "none" for events.
            - columns, drop: The columns to use, or to leave out.
            - where: Row filters, such as "site=north,south", "site!=east" or "year>=2020".
            - blank: "zero", or "skip" for rows with a blank or missing value.
            - totals: "keep" everything, or "drop" whatever may be a total.
            - transpose: Whether a wide table's rows are the categories.
            - labels: Columns that describe the samples, such as their groups: see `Table`.

    Returns:
        A table of shape (samples, categories): int64 if every value is whole, and a CSR array if
        it is long and very sparse. A lone sample has ``single`` set.

    Raises:
        InputError: Where the file is ambiguous, naming the cell and the option that settles it.

    Examples:
        >>> import pathlib, tempfile, raostat as rs
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "counts.csv")
        ...     _ = path.write_text("site;red;blue\\nnorth;1.250;30\\nsouth;4;9\\nTotal;1.254;39")
        ...     table = rs.read_table(path)
        >>> table.rows, table.columns, table.values.tolist()
        (('north', 'south'), ('red', 'blue'), [[1250, 30], [4, 9]])
    """
    return read_tables({"": source}, like=like, **options)[""]


def read_tables(
    sources: Mapping[str, Source],
    *,
    each: Mapping[str, Options] | None = None,
    like: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> dict[str, Table]:
    """Read several inputs together, taking the labels that they share as the categories.

    Args:
        sources: A file for each role, such as "samples" or "reference". One named twice is
            parsed once, so that standard input can serve several roles.
        each: Options for single roles. They replace the common ones, but filters add up.
        like: Categories known from elsewhere, such as a saved manifold.
        **options: Options for every role, as in `read_table`. rows, category, count and drop
            apply to the files that have those columns.

    Returns:
        A table for each role, with its categories in its own file's order.
    """
    if unknown := set(each or ()) - set(sources):
        raise InputError(f"There are options for {listed(unknown)}, but no such source.")
    grids: dict[tuple[str | None, ...], Grid | Table] = {}
    inputs: Inputs = {}
    for role, source in sources.items():
        own = (each or {}).get(role, {})
        merged = options.copy()
        merged.update({k: v for k, v in own.items() if v is not None})  # type: ignore[typeddict-item]
        merged["where"] = as_list(options.get("where")) + as_list(own.get("where"))
        check(merged, Options)
        storage = merged.get("encoding"), merged.get("sheet"), merged.get("separator")
        key = (os.fspath(source) if isinstance(source, os.PathLike) else str(source), *storage)
        if key not in grids:
            grids[key] = load(source, merged)
        inputs[role] = grids[key], merged
    inputs = _where_they_apply(inputs)
    labels = () if like is None else as_labels(like)
    if labels or len(inputs) == 1:
        return {role: _interpret(*parts, labels) for role, parts in inputs.items()}
    return _interpret_together(inputs)


def read_measurements(
    source: Source,
    *,
    value: Names | None = None,
    rows: Names | None = None,
    resolution: float | Sequence[float] | None = None,
    **options: Unpack[FileOptions],
) -> Measurements:
    """Read raw samples from a long file of group and value. Missing values are set aside.

    Args:
        source: A local file, or "-" for standard input.
        value: One to three measured columns. By default, the only column of numbers.
        rows: The columns that name a group, or "none" for one sample. By default, the only
            other column.
        resolution: As in `Measurements`.
        **options: encoding, separator, sheet, header, decimal, columns, drop, where and totals,
            as in `read_table`.
    """
    frame = _open(source, options)
    keys = _stated_keys(frame, rows)
    free = without(_in_use(frame, options), keys or ())
    measured = frame.select(value, "value")
    if not measured:
        numeric = [c for c in frame.numeric(free) if c not in frame.fixed]
        measured = [c for c in numeric if not frame.is_identifier(c)]
        if len(measured) != 1:
            advice = f"Set the `value` option to one to three of {frame.titles(free, 20)}"
            raise InputError(f"In {frame.grid.name}, the measured column is unclear. {advice}.")
    if len(measured) > 3:
        raise InputError(
            f"The `value` option takes one to three columns, not {len(measured)}. "
            "For more, use Records (--records)."
        )
    if keys is None:
        keys = [c for c in free if c not in measured and c not in frame.fixed]
        if len(keys) > 1 or (keys and frame.are_distinct(keys)):
            advice = "Set the `rows` option to none for one sample, or to the grouping columns"
            advice += f" among {frame.titles(keys)}"
            frame.refuse(None, keys[0], f"may name the groups. {advice}")
    frame.set_aside(frame.incomplete(measured), "rows with a missing value")
    if keys:
        settle_labels(frame, keys, "skip", options.get("totals"))
    values = frame.numbers(measured)
    codes, names = frame.groups(keys)
    ordered = values[np.argsort(codes, kind="stable")]
    edges = np.bincount(codes).cumsum()[:-1]
    samples = np.split(ordered[:, 0] if len(measured) == 1 else ordered, edges)
    if len(set(names)) < len(names):
        frame.refuse(None, keys[0], "and the other `rows` columns give two groups the same name")
    summary = (
        f"Read {_many(len(values), 'value')} of {frame.titles(measured)} in "
        f"{_many(len(names), 'group')} from {frame.grid.name}."
    )
    data = dict(zip(names, samples, strict=True)) if len(names) > 1 else samples[0]
    titles = list(map(frame.title, measured))
    about: Any = {"names": titles, "name": frame.grid.name, "notes": (summary, *frame.notes)}
    return Measurements(data, len(measured), resolution=resolution, **about)


def read_records(
    source: Source, *, rows: Names | None = None, **options: Unpack[FileOptions]
) -> RecordsRead:
    """Read one individual a line, with columns of numbers or text, and missing values.

    Args:
        source: A local file, or "-" for standard input.
        rows: The columns that name an individual, which become the index. By default ``id``,
            or a first column with no name or one like it, if its values all differ.
        **options: As in `read_measurements`.

    Returns:
        A pandas data frame, in which whole numbers with none missing are int64; and notes.
    """
    import pandas as pd

    frame = _open(source, options)
    columns, keys = _in_use(frame, options), _stated_keys(frame, rows)
    if keys is None:
        first = min(frame.names, key=lambda column: frame.names[column].lower() != "id")
        named = frame.is_identifier(first) and not options.get("columns")
        keys = [first] if named and frame.are_distinct([first]) else []
    data, incomplete = {}, np.zeros(len(frame.body), bool)
    for column in without(columns, keys):
        name = frame.title(column)
        if name in data:
            frame.refuse(None, column, f"repeats a name. Give #{column + 1} to `drop`")
        kinds, absent = frame.kinds([column]), frame.absent([column])[:, 0]
        incomplete |= absent
        if frame.grid.typed:
            stored = frame.grid.stored.column(column).take(frame.body - 1)
            data[name] = stored.to_pandas(date_as_object=False).array
        elif (kinds >= NUMBER).sum() >= (kinds == TEXT).sum():
            data[name] = narrowed(np.where(absent, np.nan, frame.numbers([column])[:, 0]))
        else:
            codes, labels = frame.groups([column])
            spoilt = np.array([bool(words.ERROR.match(label)) for label in labels])[codes]
            frame.reject(spoilt & ~absent, [column], "a spreadsheet error. Correct or clear it")
            data[name] = np.where(absent, np.nan, np.array(labels, dtype=object)[codes])
    index = None
    if keys:
        codes, names = frame.groups(keys)
        index = np.array(names, dtype=object)[codes]
        frame.note(f"the row names are in {frame.titles(keys)}")
    table = pd.DataFrame(data, index=index)
    if incomplete.any():
        frame.note(f"values are missing in {_many(int(incomplete.sum()), 'row')}")
    size = f"{_many(len(table), 'row')} and {_many(len(data), 'column')}"
    return RecordsRead(table, (f"Read {size} from {frame.grid.name}.", *frame.notes))


def _where_they_apply(inputs: Inputs) -> Inputs:
    """Options that lay out one file are not held against another that has no such column."""
    if len({id(grid) for grid, _ in inputs.values()}) == 1:
        return inputs
    kept = {role: (grid, options.copy()) for role, (grid, options) in inputs.items()}
    for option in ("rows", "category", "count", "drop"):
        lacking = []
        for role, (grid, options) in inputs.items():
            if (names := options.get(option)) not in (None, "none"):
                try:
                    if isinstance(grid, Table):
                        raise UnknownColumn
                    locate(grid, options, padded=True).select(names, option)  # type: ignore[arg-type]
                except UnknownColumn:
                    lacking.append(role)
                except InputError:
                    continue  # raised again, with the other inputs' labels to help
        if len(lacking) < len(inputs):
            for role in lacking:
                del kept[role][1][option]  # type: ignore[misc]
    return kept


def _interpret(grid: Grid | Table, options: Options, like: Sequence[str]) -> Table:
    if isinstance(grid, Table):
        name, table = grid.notes[0], replace(grid, notes=())
        if given := [key for key in _OF_LINES if options.get(key)]:
            raise InputError(f"The `{given[0]}` option does not apply to {name}, a BIOM table.")
    else:
        name, table = grid.name, _table_in(grid, options, like)
    check_shape(len(table), table.width, table.stored.size, name)
    if not len(table) or not table.width:
        raise InputError(f"There is nothing but totals in {name}. See the `totals` option.")
    if table.stored.max(initial=0) > MAX_TOTAL:
        raise InputError(f"A value in {name} is past the limit of {MAX_TOTAL:,}.")
    if isinstance(table.values, np.ndarray):
        table = replace(table, values=narrowed(table.values))
    else:
        table = replace(table, values=table.values.astype(narrowed(table.stored).dtype))
    summary = f"Read {_many(len(table), 'row')} of {table.width:,} categories from {name}."
    listing = f"The categories are {table.listing}." if table.columns else f"{name} has no labels."
    return replace(table, notes=(summary, listing, *table.notes))


def _table_in(grid: Grid, options: Options, like: Sequence[str]) -> Table:
    frame = locate(grid, options, like, padded=options.get("blank") is not None)
    keys = _stated_keys(frame, options.get("rows"))
    labels = {name: frame.select(name, "labels") for name in as_list(options.get("labels"))}
    dropped = frame.select(options.get("drop"), "drop")
    free = without(frame.names, dropped, keys or (), *labels.values())
    if not free:
        raise InputError(f"The `drop` and `rows` options leave no column of {grid.name}.")
    if len(free) > 2 and frame.is_identifier(free[0]) and not frame.names[free[0]]:
        # R and pandas write their own row numbers before the columns that name the rows.
        numbered = frame.numeric(free[:2]) == free[:1] and is_long(frame, free[1:])
        free = free[numbered:]
    wide = options.get("columns") or options.get("transpose") or declared(frame)
    if options.get("category") or options.get("count"):
        table = read_long(frame, sorted(set(free) & set(_in_use(frame, options))), keys, options)
    else:
        read = read_wide if wide or not is_long(frame, free) else read_long
        table = read(frame, free, keys, options)
    found = {name: labels_in(frame, columns, table.rows) for name, columns in labels.items()}
    return replace(table, labels=found).noting(*frame.notes)


def _interpret_together(inputs: Inputs) -> dict[str, Table]:
    """Read each input alone, then again in the light of the labels that they share the most."""
    alone: dict[str, Table] = {}
    for role, parts in inputs.items():
        with suppress(InputError):  # raised again below, unless the others' labels settle it
            alone[role] = _interpret(*parts, ())
    across = [table.columns for table in alone.values() if table.columns]
    if len(alone) == len(inputs) and len(set(map(frozenset, across))) < 2:
        return alone
    down = [
        table.rows
        for role, table in alone.items()
        if table.rows and not table.single and _may_be_transposed(inputs[role][1])
    ]
    like = _most_shared(across, across + down)
    # Rows such as s1, s2 or 0, 1 are alike in many files that are not transposed.
    worded = [rows for rows in down if not all(label[-1].isdigit() for label in rows)]
    like = like or _most_shared(worded, down) or next(iter(across), ())
    return {
        role: alone[role]
        if role in alone and alone[role].columns == like
        else _interpret(*parts, like)
        for role, parts in inputs.items()
    }


def _may_be_transposed(options: Options) -> bool:
    return options.get("transpose") is None and not options.get("category")


def _most_shared(candidates: list[Labels], sides: list[Labels]) -> Labels:
    """The labels that overlap the most with the other sides, if any do."""

    def overlap(own: Labels) -> float:
        return sum(
            shared(own, side) / max(len(own), len(side)) for side in sides if side is not own
        )

    best = max(candidates, key=overlap, default=())
    return best if best and overlap(best) else ()


def _open(source: Source, options: FileOptions) -> Frame:
    check(options, FileOptions)
    return locate(load_lines(source, options), options)


def _in_use(frame: Frame, options: FileOptions) -> list[int]:
    chosen = frame.select(options.get("columns"), "columns") or frame.names
    return without(chosen, frame.select(options.get("drop"), "drop"))


def _stated_keys(frame: Frame, rows: Names | None) -> list[int] | None:
    names = as_list(rows)
    return [] if names == ["none"] else frame.select(names, "rows") or None


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
