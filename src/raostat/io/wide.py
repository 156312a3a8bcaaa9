"""Tables with one column for each category, or transposed, for each sample."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NoReturn

import numpy as np

from raostat.data import words
from raostat.data.dispersion import is_overdispersed
from raostat.data.labels import factorised, shared
from raostat.data.margins import find_margins
from raostat.data.metadata import suspects
from raostat.data.tables import Table
from raostat.io.formats import declared, keep_finest_rank
from raostat.io.frame import Columns, Frame, without
from raostat.io.numbers import NUMBER, TEXT
from raostat.io.options import Options
from raostat.runtime.arrays import Array

_SETTLE = "Name it in the `rows` or `drop` option, or list the categories in `columns`"
_LONG = "For a long table, set the `rows`, `category` and `count` options"


def read_wide(frame: Frame, free: list[int], keys: list[int] | None, options: Options) -> Table:
    """The table over the ``free`` columns. ``keys`` name the rows; None asks to find them."""
    chosen = frame.select(options.get("columns"), "columns")
    stated, transpose, known = keys is not None, options.get("transpose"), frame.like
    if layout := declared(frame):
        form, key, others = layout
        frame.note(f"the layout is that of {form.title}")
        keys, free = [key] if keys is None else keys, without(free, without(others, chosen))
        transpose = form.transposed if transpose is None else transpose
        keep_finest_rank(frame, key)
        known = [*frame.texts(key), *frame.names.values()]  # so that a chance sum is no total
    frame.keys = keys = (
        _row_keys(frame, without(free, chosen), bool(chosen)) if keys is None else keys
    )
    free = without(free, keys)
    data = without(chosen, without(chosen, free)) or _data_columns(frame, free)
    unused = without(free, data)
    if options.get("totals") != "keep" and (summaries := frame.named(words.TOTAL, data)):
        frame.note(f"set aside totals: {frame.titles(summaries)}")
        data = without(data, summaries)
    if not data:
        frame.refuse(None, next(iter(frame.names)), f"begins a table with no counts. {_LONG}")
    if unused:
        frame.note(f"set aside the column{'s' * (len(unused) > 1)} {frame.titles(unused)}")
    values, data = _without_margins(frame, data, options, known)
    names = frame.line_names(keys) if keys else []
    labels = [] if frame.header is None else [frame.names[column] for column in data]
    if not chosen and not layout:
        _refuse_metadata(frame, data, values)
    if transpose is None and names:
        transpose = _is_transposed(frame, names, labels, stated or bool(chosen))
    _check_names(frame, data, names, labels)
    overdispersed = False
    if keys and not frame.are_distinct(keys):
        values, names, overdispersed = _sum_repeats(frame, values, names, stated)
        if unused and not chosen and not layout:
            frame.note("to compare individuals by all their columns, use Records (--records)")
    table = Table(values, tuple(names) or None, tuple(labels) or None, overdispersed=overdispersed)
    if transpose:
        frame.note("the rows are categories and the columns are samples")
        table = Table(values.T, table.columns, table.rows)
    return replace(table, single=len(table) == 1)


def _without_margins(
    frame: Frame, data: list[int], options: Options, known: Sequence[str]
) -> tuple[Array, list[int]]:
    """The counts and their columns. Columns that the user chose are no totals."""

    def refuse(axis: int, at: int, problem: str) -> NoReturn:
        if axis:
            frame.refuse(None, data[at], problem)
        frame.refuse(frame.body[at], (frame.keys or data)[0], f"begins a row that {problem}")

    values = frame.counts(data, options.get("blank"))
    sides = [frame.line_names(frame.keys) or None]
    if not options.get("columns"):
        sides.append(None if frame.header is None else [frame.names[column] for column in data])
    rows, columns = find_margins(values, sides, options.get("totals"), refuse, known)
    if rows.any():
        frame.set_aside(rows, "totals")
        values = values[~rows]
    if columns.any():
        frame.note(f"set aside totals: {frame.titles(list(compress(data, columns)))}")
        values = values[:, ~columns]
    return values, list(compress(data, ~columns))


def _is_transposed(frame: Frame, names: list[str], labels: list[str], stated: bool) -> bool:
    """Whether the lines are the categories. ``stated`` is whether options name either side."""
    down, across = shared(names, frame.like), shared(labels, frame.like)
    corner = frame.names[frame.keys[0]]
    if down or across or corner.lower() == "category":
        return down > across if down or across else len(frame.keys) == 1
    features = words.FEATURE.match(corner) or all(map(words.FEATURE.match, names))
    if not stated and (features or (labels and all(map(words.SAMPLE.match, labels)))):
        problem = "begins a table whose lines may be the categories, with a sample in each column"
        advice = "If so, set the `transpose` option; if not, give this column to `rows`"
        frame.refuse(None, frame.keys[0], f"{problem}. {advice}")
    return False


def _row_keys(frame: Frame, free: list[int], chosen: bool) -> list[int]:
    """The columns that name the rows: the first that can, or the leading ones together."""
    numeric = set(frame.numeric(free))
    candidates = frame.worded(without(free, numeric))
    if free and free[0] in numeric and _numbers_name_rows(frame, free[0]):
        candidates.insert(0, free[0])
    candidates = without(candidates, frame.known, frame.named(words.REMARK, candidates))
    leading = [column for at, column in enumerate(candidates) if column == free[at]]
    if len(frame.body) == 1 and not chosen:
        candidates = leading
    candidates.sort(key=lambda column: column in frame.fixed and len(frame.body) > 1)
    for column in candidates:
        # A leading column may leave one line unnamed: that of the totals.
        if frame.are_distinct([column]) and (column in leading or "" not in frame.texts(column)):
            if column in leading or frame.fixed.issuperset(leading):
                return [column]
            break
    return [column for column in leading if column not in frame.fixed or len(leading) > 1]


def _numbers_name_rows(frame: Frame, first: int) -> bool:
    """Whether a first column of numbers names the rows."""
    name, rest = frame.names[first], [column for column in frame.names if column > first]
    if frame.is_identifier(first) or words.CATEGORY.match(name) or words.FEATURE.match(name):
        return True
    # One day's file cannot count up, but the other inputs show that "day" is no category.
    if frame.known and words.SERIAL.match(name):
        return True
    if frame.header is None:
        return False
    kinds = frame.grid.kinds[frame.header]
    if kinds[first] == TEXT and len(rest) > 1 and (kinds[rest] >= NUMBER).all():
        return True  # the other columns are named by numbers
    # Labels such as 0, 1, 2, 3+ are mostly numbers.
    return bool(frame.like and not frame.known) and (
        2 * shared(frame.texts(first), frame.like) > len(frame.body)
    )


def _data_columns(frame: Frame, free: list[int]) -> list[int]:
    """The columns of numbers, and those whose text or blanks are faults in a category."""
    free = without(free, frame.fixed, frame.named(words.REMARK, free))
    numeric = set(frame.numeric(free))
    first, last = min(numeric, default=0), max(numeric, default=0)

    def spoilt(column: int) -> bool:
        worded = frame.body[frame.kinds([column])[:, 0] == TEXT]
        if not len(worded) or column in frame.known:
            return True
        texts = frame.grid.texts(worded[:20], column)
        near_number = re.compile(r"([<>~≈≤≥$€£(]|ca?\. |approx\.? |about )\s*\d|\d[\d.,]*\W*\Z")
        if all(
            words.ERROR.match(t) or (near_number.match(t) and not words.DATE.match(t))
            for t in texts
        ):
            return True
        has_numbers = (frame.kinds([column]) >= NUMBER).any()
        return first < column < last and bool(has_numbers or len(frame.body) == 1)

    return [column for column in free if column in numeric or spoilt(column)]


def _refuse_metadata(frame: Frame, data: list[int], values: Array) -> None:
    """To the signs in the numbers, a file adds the company that a column keeps."""
    names, others = [frame.names[column] for column in data], without(frame.names, data)
    if (signs := suspects(names, values, bool(frame.keys))) is None:
        return
    others = without(others, frame.named(words.REMARK, others))
    texts = frame.worded(without(others, frame.numeric(others)))
    last_text = max((column for column in texts if column < data[-1]), default=-1)
    apart = [*(frame.names[column] for column in others), *(names[at] for at in signs)]
    prefixes = tuple({name.partition("_")[0] + "_" for name in apart})
    company = {
        "comes before columns of text": [column < last_text for column in data],
        "is named like columns that hold no counts": [own.startswith(prefixes) for own in names],
    }
    for sign, marked in company.items():
        if 2 * sum(marked) < len(data):
            signs |= {at: sign for at in compress(range(len(data)), marked) if at not in signs}
    if doubtful := [at for at in signs if data[at] not in frame.known]:
        problem = f"may be an identifier or a measurement, since it {signs[doubtful[0]]}"
        if doubtful[1:]:
            problem += f". So may {frame.titles(sorted(data[at] for at in doubtful[1:]))}"
        frame.refuse(None, data[doubtful[0]], f"{problem}. {_SETTLE}. {_LONG}")


def _check_names(frame: Frame, data: Columns, names: list[str], labels: list[str]) -> None:
    seen: set[str] = set()
    for column, label in zip(data, labels, strict=False):
        if not label or label in seen or words.ERROR.match(label):
            problem = "repeats a name" if label in seen else "has numbers but no name"
            frame.refuse(
                None,
                column,
                f"{problem}. Name it, or give #{column + 1} to the `drop` option; "
                "for a header of several rows, set `header` to them, as in 3-5",
            )
        seen.add(label)
    if "" in names:
        problem = "so its row has no name. Fill it in, or leave the row out with `where`"
        frame.refuse(frame.body[names.index("")], frame.keys[0], f"is blank, {problem}")


def _sum_repeats(
    frame: Frame, values: Array, names: list[str], stated: bool
) -> tuple[Array, list[str], bool]:
    """The sums, their names, and whether what was summed differs beyond counting noise."""
    codes, distinct = factorised(names)
    if not stated:
        at = int((codes != np.arange(len(codes))).argmax())
        frame.refuse(
            frame.body[at],
            frame.keys[0],
            f"repeats the row name {names[at]!r}. Set the `rows` option to the columns that name "
            f"a sample, which sums repeats, or to none. Replicates need group_test (--groups). "
            f"{_LONG}",
        )
    summed = np.zeros((len(distinct), values.shape[1]))
    np.add.at(summed, codes, values)
    frame.note(f"summed {len(names):,} rows into {len(distinct):,} by {frame.titles(frame.keys)}")
    lines, columns = np.nonzero(values)
    return summed, distinct, is_overdispersed(codes[lines], lines, columns, values[lines, columns])
