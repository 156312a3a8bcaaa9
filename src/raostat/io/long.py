"""Tables with the category in a column: lists, long tables, and one event on each line."""

from dataclasses import replace
from itertools import compress
from typing import Any, NoReturn

import numpy as np

from raostat.data import words
from raostat.data.dispersion import is_overdispersed
from raostat.data.labels import Unsorted, factorised, shared
from raostat.data.margins import find_margins
from raostat.data.tables import Table
from raostat.io.frame import Frame, without
from raostat.io.numbers import BLANK, NUMBER
from raostat.io.options import Options
from raostat.runtime.arrays import Array
from raostat.runtime.errors import listed
from raostat.runtime.limits import check_shape

_DENSE_CELLS = 1_000_000  # a larger table is held sparse if it is mostly zeros

REPLICATE_COLUMNS = 4  # that are tried, as each costs a pass over the file


def is_long(frame: Frame, free: list[int]) -> bool:
    """Whether the columns hold one quantity at most, so that they cannot be the categories."""
    if len(frame.known.intersection(free)) > 1:
        return False
    quantities = _quantities(frame, free)
    if frame.named(words.COUNTED, quantities):
        quantities = [c for c in quantities if not words.SHARE.match(frame.names[c])]
        if len(quantities) == 2 == len(free) and words.COUNTED.match(frame.names[free[1]]):
            return True
    if len(quantities) > 1:
        return False
    # Columns that are blank or spoilt throughout may still be categories.
    return len(free) < 3 or not frame.absent(free).all(axis=0).any()


def read_long(frame: Frame, free: list[int], keys: list[int] | None, options: Options) -> Table:
    """The table over the ``free`` columns. ``keys`` name the rows; None asks to find them."""
    blank, choice = options.get("blank"), options.get("totals")
    category = frame.select_one(name, "category") if (name := options.get("category")) else None
    count = _count_column(frame, [c for c in free if c != category], options, category)
    free = [column for column in free if column not in (category, count)]
    rest = without(free, frame.fixed, frame.named(words.REMARK, free))
    if count is not None:
        rest = [column for column in rest if not words.SHARE.match(frame.names[column])]
    if category is None and not rest and count is not None and not keys:
        return _bare_column(frame, count, options)
    if category is None:
        category = _category_column(frame, rest or list(frame.names), count)
    if keys is None:
        keys = _key_columns(frame, [column for column in rest if column != category], count)
    if unused := [column for column in free if column not in (category, *keys)]:
        frame.note(f"set aside the column{'s' * (len(unused) > 1)} {frame.titles(unused)}")

    settle_labels(frame, [*keys, category], blank, choice)
    weights = np.ones(len(frame.body)) if count is None else frame.counts([count], blank)[:, 0]
    (rows, names), (columns, labels) = frame.groups(keys), frame.groups([category])
    if (frame.kinds([category]) == NUMBER).all():
        firsts = np.unique(columns, return_index=True)[1]
        order = np.argsort(frame.grid.values[frame.body[firsts], category])
        columns, labels = np.argsort(order)[columns], [labels[at] for at in order]
    check_shape(len(names), len(labels), 0, frame.grid.name)
    cells = len(np.unique(rows * len(labels) + columns))
    said = options.get("count") or options.get("category") or frame.header is None
    if count is not None and cells < len(rows):
        if not (said or words.COUNTED.match(frame.names[count])):
            frame.refuse(None, count, "may hold counts or categories. Set `count` or `category`")
        frame.note(f"summed {len(rows):,} lines into {cells:,} cells")
    if count is not None and (absent := len(names) * len(labels) - cells):
        frame.note(f"{absent:,} pairs of row and category are not listed, and count as 0")
    # A column that was summed over may tell replicates apart; among events, only an identifier.
    replicates = without(frame.names, keys, frame.fixed, [category, -1 if count is None else count])
    replicates = frame.named(words.IDENTIFIER, replicates) if count is None else replicates
    overdispersed = cells < len(rows) and _hides_replicates(
        frame, replicates, rows, columns, weights
    )
    values = _pivot(rows, columns, weights, (len(names), len(labels)))

    def refuse(axis: int, at: int, problem: str) -> NoReturn:
        line = ((columns if axis else rows) == at).argmax()
        frame.refuse(frame.body[line], category if axis else keys[0], problem)

    # Events are never totals, and a sparse table has no full row or column to be one.
    titles = [*names, *labels]
    if count is not None and (
        isinstance(values, np.ndarray) or any(map(words.ANY_TOTAL.match, titles))
    ):
        down, across = find_margins(values, (names, labels), choice, refuse, frame.like)
        if totals := list(compress(titles, np.append(down, across))):
            frame.note(f"set aside totals: {listed(totals)}")
            values = values[~down][:, ~across]
            names, labels = list(compress(names, ~down)), list(compress(labels, ~across))
    frame.note(
        f"the categories are in {frame.titles([category])}"
        + (f", the row names in {frame.titles(keys)}" if keys else "")
        + (", one event a line" if count is None else f", the values in {frame.titles([count])}")
    )
    frame.keys, named = keys, tuple(names) if keys else None
    kind = tuple if count is not None and len(rows) == len(names) * len(labels) else Unsorted
    table = Table(values, named, kind(labels), len(names) == 1, overdispersed=overdispersed)
    return replace(table, heading=frame.names[category] or table.heading)


def _hides_replicates(
    frame: Frame, candidates: list[int], rows: Array, columns: Array, weights: Array
) -> bool:
    """Whether a column splits the rows into parts that differ beyond counting noise."""
    seen = weights > 0
    for column in candidates[:REPLICATE_COLUMNS]:
        parts, names = factorised(frame.texts(column))
        cells = (own[seen] for own in (rows, parts, columns, weights))
        if 2 * len(names) <= len(rows) and is_overdispersed(*cells):
            return True
    return False


def settle_labels(frame: Frame, columns: list[int], blank: str | None, totals: str | None) -> None:
    """Deal with lines that lack one of the labels that place them."""
    lacking = frame.incomplete(columns)
    if not lacking.any():
        return
    if totals != "keep":
        summary = np.zeros(len(lacking), np.bool_)
        for column in columns:
            texts = frame.grid.texts(frame.body[lacking], column)
            summary[lacking] |= [bool(words.ANY_TOTAL.match(text)) for text in texts]
        frame.set_aside(summary, "totals")
    if blank == "skip":
        frame.set_aside(frame.incomplete(columns), "rows with a missing label")
    # NA is also Namibia and North America, so only a true blank can never be a label.
    absent = frame.kinds(columns) == BLANK if blank == "zero" else frame.absent(columns)
    advice = "Fill it in, or set the `blank` option to skip such rows"
    frame.reject(absent, columns, f"so its line belongs nowhere. {advice}")


def _quantities(frame: Frame, columns: list[int]) -> list[int]:
    """The numeric columns that are not plainly labels."""
    return [
        column
        for column in frame.numeric(columns)
        if not (column in frame.fixed or words.CATEGORY.match(frame.names[column]))
        and (words.COUNTED.match(frame.names[column]) or not frame.is_identifier(column))
    ]


def _count_column(
    frame: Frame, free: list[int], options: Options, category: int | None
) -> int | None:
    if name := options.get("count"):
        return None if name == "none" else frame.select_one(name, "count")
    quantities = _quantities(frame, free)
    named = frame.named(words.COUNTED, free) or frame.named(words.SHARE, quantities)
    if len(named) == 1:
        return named[0]
    if not quantities:
        return None
    others = without(free, quantities)
    by_sample = category is None and len(others) == 1 and frame.is_identifier(others[0])
    by_sample = by_sample and frame.names[others[0]].lower() not in ("", "name", "label", "group")
    by_sample = by_sample and not shared(frame.texts(others[0]), frame.like)
    if len(quantities) > 1 or by_sample or (category is not None and len(frame.names) > 3):
        frame.refuse(
            None,
            (named or quantities)[0],
            "may hold the counts. Set the `count` option to their column, or to none for one "
            "event a line, with `category`; for a wide table, list the categories in `columns`",
        )
    return quantities[0]


def _category_column(frame: Frame, free: list[int], count: int | None) -> int:
    if like := frame.like:
        overlaps = [shared(list(set(frame.texts(column))), like) for column in free]
        if max(overlaps) and overlaps.count(max(overlaps)) == 1:
            return free[overlaps.index(max(overlaps))]
    if len(free) == 1 and count is not None:
        return free[0]
    if len(named := frame.named(words.CATEGORY, free)) == 1:
        return named[0]
    others = [
        column
        for column in free
        if not frame.is_identifier(column)
        and not words.DATE.match(frame.grid.text(frame.body[0], column))
    ]
    if len(free) == 2 and len(others) == 1 and count is not None:
        return others[0]
    frame.refuse(
        None,
        free[0],
        f"begins a table with no column for each category. Set the `category` option to one of "
        f"{frame.titles(free)}. If those are not its columns, set `separator` or `header`",
    )


def _key_columns(frame: Frame, free: list[int], count: int | None) -> list[int]:
    serial = count is None and free and frame.are_distinct(free[:1])
    if len(free) > 1 or serial:
        frame.refuse(
            None,
            free[0],
            f"may name the samples. Set the `rows` option to those of {frame.titles(free)} that "
            "do, or to none for one sample",
        )
    return free


def _bare_column(frame: Frame, count: int, options: Options) -> Table:
    """A column of values with no labels, as one sample."""
    name = frame.names[count]
    if name and not (options.get("count") or words.COUNTED.match(name) or words.SHARE.match(name)):
        frame.refuse(None, count, "may hold counts or categories. Set `count` or `category`")
    return Table(frame.counts([count], options.get("blank")).T, single=True)


def _pivot(rows: Array, columns: Array, weights: Array, shape: tuple[int, int]) -> Any:
    cells = shape[0] * shape[1]
    if cells <= max(_DENSE_CELLS, 10 * len(rows)):
        return np.bincount(rows * shape[1] + columns, weights, cells).reshape(shape)
    from scipy.sparse import csr_array

    values = csr_array((weights, (rows, columns)), shape=shape)
    values.eliminate_zeros()
    return values
