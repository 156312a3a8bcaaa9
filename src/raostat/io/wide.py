"""Tables with one column for each category, or transposed, for each sample."""

import re
from dataclasses import replace
from typing import NoReturn

import numpy as np

from raostat.data.dispersion import is_overdispersed
from raostat.data.labels import factorised
from raostat.data.tables import Table
from raostat.io import words
from raostat.io.formats import declared, keep_finest_rank
from raostat.io.frame import Columns, Frame, without
from raostat.io.numbers import NUMBER, TEXT
from raostat.io.options import Options
from raostat.io.totals import find_totals
from raostat.runtime.arrays import Array

MANY_ALIKE = 20  # columns with one prefix: more than a table has of identifiers and measurements
_SETTLE = "Name it in the `rows` or `drop` option, or list the categories in `columns`"
_LONG = "For a long table, set the `rows`, `category` and `count` options"


def read_wide(frame: Frame, free: list[int], keys: list[int] | None, options: Options) -> Table:
    """The table over the ``free`` columns. ``keys`` name the rows; None asks to find them."""
    chosen = frame.select(options.get("columns"), "columns")
    stated, choice = keys is not None, options.get("totals")
    transpose, like = options.get("transpose"), frame.like
    if known := declared(frame):
        form, key, others = known
        frame.note(f"the layout is that of {form.title}")
        keys, free = [key] if keys is None else keys, without(free, without(others, chosen))
        transpose = form.transposed if transpose is None else transpose
        keep_finest_rank(frame, key)
        like = [*frame.texts(key), *frame.names.values()]  # so that a chance sum is no total
    elif keys is None:
        keys = _row_keys(frame, without(free, chosen), bool(chosen))
    free = without(free, keys)
    data = without(chosen, without(chosen, free)) or _data_columns(frame, free)
    if choice != "keep" and (summaries := frame.named(words.TOTAL, data)):
        frame.note(f"set aside totals: {frame.titles(summaries)}")
        data, free = without(data, summaries), without(free, summaries)
    if not data:
        frame.refuse(None, next(iter(frame.names)), f"begins a table with no counts. {_LONG}")
    if unused := without(free, data):
        frame.note(f"set aside the columns {frame.titles(unused)}")

    values, names = counts_in(frame, data, options.get("blank")), _row_names(frame, keys)
    labels = None if frame.header is None else [frame.names[column] for column in data]

    def refuse_column(at: int, problem: str) -> NoReturn:
        frame.refuse(None, data[at], problem)

    def refuse_row(at: int, problem: str) -> NoReturn:
        frame.refuse(frame.body[at], (keys or data)[0], f"begins a row that {problem}")

    if (totals := find_totals(values, names, refuse_row, choice, like)).any():
        frame.set_aside(totals, "totals")
        values, names = values[~totals], _row_names(frame, keys)
    if not chosen and (totals := find_totals(values.T, labels, refuse_column, choice, like)).any():
        frame.note(f"set aside totals: {frame.titles(np.array(data)[totals].tolist())}")
        values, data = values[:, ~totals], np.array(data)[~totals].tolist()
        labels = labels and [frame.names[column] for column in data]

    if not chosen and not known:
        _check_categories(frame, data, values, has_keys=bool(keys))
    if transpose is None and names:
        transpose = _is_transposed(frame, keys, names, labels or [], bool(stated or chosen))
    if labels:
        _check_labels(frame, data, labels)
    if names and "" in names:
        problem = "so its row has no name. Fill it in, or leave the row out with `where`"
        frame.refuse(frame.body[names.index("")], keys[0], f"is blank, {problem}")
    frame.keys, overdispersed = keys, False
    if names and len(set(names)) < len(names):
        lines, columns = np.nonzero(values)
        cells = factorised(names)[0][lines], lines, columns, values[lines, columns]
        values, names = _sum_repeats(frame, keys, values, names, stated)
        if unused and not chosen and not known:
            frame.note("to compare individuals by all their columns, use Records (--records)")
        overdispersed = not transpose and is_overdispersed(*cells)
    table = Table(values, tuple(names) if names else None, tuple(labels) if labels else None)
    if transpose:
        frame.note("the rows are categories and the columns are samples")
        table = Table(values.T, table.columns, table.rows)
    return replace(table, single=len(table) == 1, overdispersed=overdispersed)


def counts_in(frame: Frame, columns: Columns, blank: str | None) -> Array:
    """The columns' non-negative numbers, with blanks settled as the user said."""
    values, absent = frame.numbers(columns, counts=True), frame.absent(columns)
    frame.reject(values < 0, columns, "but counts cannot be negative. See the `drop` option")
    if blank is None:
        advice = "Set the `blank` option to zero, or to skip such rows"
        frame.reject(absent, columns, f"which may mean zero or missing. {advice}")
    elif blank == "skip":
        incomplete = frame.incomplete(columns)
        frame.set_aside(incomplete, "rows with a missing value")
        values = values[~incomplete]
    elif absent.any():
        frame.note(f"read {absent.sum():,} blank or missing cells as 0")
    return values


def is_identifier(frame: Frame, column: int) -> bool:
    """Whether a column's name, or lack of one, says that its numbers name the rows."""
    name = frame.names[column]
    if words.SERIAL.match(name):
        values = frame.block(frame.grid.values, [column])[:, 0]
        return len(values) > 1 and (np.diff(values) == 1).mean() > 0.5
    unnamed = not name and frame.header is not None and column == min(frame.names)
    return unnamed or bool(words.IDENTIFIER.match(name))


def _is_transposed(
    frame: Frame, keys: Columns, names: list[str], labels: list[str], stated: bool
) -> bool:
    """Whether the lines are the categories. ``stated`` is whether options name either side."""
    down, across = words.shared(names, frame.like), words.shared(labels, frame.like)
    corner = frame.names[keys[0]]
    if down or across or corner.lower() == "category":
        return down > across if down or across else len(keys) == 1
    features = words.FEATURE.match(corner) or all(map(words.FEATURE.match, names))
    if not stated and (features or (labels and all(map(words.SAMPLE.match, labels)))):
        problem = "begins a table whose lines may be the categories, with a sample in each column"
        advice = "If so, set the `transpose` option; if not, give this column to `rows`"
        frame.refuse(None, keys[0], f"{problem}. {advice}")
    return False


def _row_keys(frame: Frame, free: list[int], chosen: bool) -> list[int]:
    """The columns that name the rows: the first that can, or the leading ones together."""
    numeric, like = set(frame.numeric(free)), frame.like
    candidates = [c for c in free if c not in numeric and (frame.kinds([c]) == TEXT).any()]
    if free and free[0] in numeric and free[0] not in frame.known:
        first, rest = free[0], [c for c in frame.names if c > free[0]]
        kinds = frame.grid.kinds[frame.header or 0]
        over_labels = kinds[first] == TEXT and len(rest) > 1 and (kinds[rest] >= NUMBER).all()
        # Labels such as 0, 1, 2, 3+ are mostly numbers.
        listed = like and 2 * words.shared(frame.texts(first), like) > len(frame.body)
        listed = listed and frame.known.isdisjoint(rest)
        named = is_identifier(frame, first) or any(
            frame.named(p, [first]) for p in (words.CATEGORY, words.FEATURE)
        )
        # One day's file cannot count up, but the other inputs show that "day" is no category.
        named = named or bool(frame.known and frame.named(words.SERIAL, [first]))
        if named or (frame.header is not None and (over_labels or listed)):
            candidates.insert(0, first)
    candidates = without(candidates, frame.known, frame.named(words.REMARK, candidates))
    leading = [c for at, c in enumerate(candidates) if c == free[at]]
    if len(frame.body) == 1 and not chosen:
        candidates = leading
    candidates.sort(key=lambda c: c in frame.fixed and len(frame.body) > 1)
    for keys in ([c] for c in candidates):
        names = _row_names(frame, keys) or []
        if len(set(names)) == len(names) and names.count("") <= (keys[0] in leading):
            if keys[0] in leading or not leading or frame.fixed.issuperset(leading):
                return keys
            break
    return [column for column in leading if column not in frame.fixed or len(leading) > 1]


def _row_names(frame: Frame, keys: Columns) -> list[str] | None:
    parts = [frame.texts(column) for column in keys]
    if len(parts) < 2:
        return parts[0] if parts else None
    return [" ".join(row).strip() for row in zip(*parts, strict=True)]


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


def _check_categories(frame: Frame, data: list[int], values: Array, has_keys: bool) -> None:
    """Refuse a column of numbers that looks like something other than a category."""
    rows = len(values)
    sizes = values[:10_000] @ np.ones(len(data))
    if rows > 1 and np.allclose(sizes, sizes[0], rtol=1e-5):
        return  # every column is needed to make the same total
    head = values[:500]
    steps = np.diff(head, axis=0)
    whole = (head % 1 == 0).all(axis=0)
    years = whole & ((head >= 1900) & (head <= 2100)).all(axis=0)
    small = np.median(head) < 1000 or rows > 4
    monotone = (steps > 0).all(axis=0) | (steps < 0).all(axis=0)
    # Among many columns and few rows, some count up by chance.
    counting = whole & (steps == 1).all(axis=0) & ((np.arange(len(data)) < 3) | (rows > 8))
    few_fractions = rows > 2 and (~whole).sum() < (whole & (head > 1).any(axis=0)).sum()
    signs = {
        "counts the rows": counting & (rows > 2 and monotone.sum() < len(data)),
        "holds years": years & (years.sum() == 1 and rows > 1 and small),
        "has fractions among counts": ~whole & few_fractions,
    }
    if whole[0] and not has_keys and rows > 2 and len(np.unique(head[:, 0])) == len(head):
        rising = (steps[:, 0] > 0).all() and rows > 5 and monotone.sum() == 1
        codes = head[:, 0].min() > max(999, 20 * head[:, 1:].max(initial=0))
        alike = np.ptp(frame.grid.lengths[frame.body[:500], data[0]]) == 0
        signs["looks like row numbers"] = (np.arange(len(data)) == 0) & (
            rising or (codes and alike)
        )
    patterns = (words.IDENTIFIER, words.METADATA, words.SHARE)
    named = np.array([any(p.match(frame.names[c]) for p in patterns) for c in data])
    codes = np.array([len(frame.names[c]) == 2 and frame.names[c].isupper() for c in data])
    if codes.mean() > 0.5:  # among codes, PH is a country or a species
        named &= np.array([frame.names[c] != "PH" for c in data])
    named |= np.isin(data, [c for c in frame.named(words.SERIAL, data) if is_identifier(frame, c)])
    # Past the first, a column that shares its prefix with very many, as w_no does, is one of them.
    prefixes, _ = factorised([frame.names[c].partition("_")[0] for c in data])
    named[1:] &= np.bincount(prefixes)[prefixes[1:]] < MANY_ALIKE
    signs["is not named like a category"] = named
    signs["goes with the columns of text"] = _among_labels(frame, data)
    if rows > MANY_ALIKE and np.isin(np.diff(first := values[:, 0]), (0, 1)).all():
        signs["numbers runs of rows"] = (np.arange(len(data)) == 0) & (np.ptp(first) > 1)
    columns, any_sign = np.array(data), np.any(list(signs.values()), axis=0)
    kin = np.isin(prefixes, prefixes[any_sign]) & (np.bincount(prefixes)[prefixes] < len(data) / 2)
    every = without(columns[any_sign | kin].tolist(), frame.known)
    for sign, marked in signs.items():
        if doubtful := without(columns[marked].tolist(), frame.known):
            problem = f"may be an identifier or a measurement, since it {sign}"
            if others := without(every, doubtful[:1]):
                problem += f". So may {frame.titles(others)}"
            frame.refuse(None, doubtful[0], f"{problem}. {_SETTLE}. {_LONG}")


def _among_labels(frame: Frame, data: list[int]) -> Array:
    """Marks the few numeric columns that come before a column of text, or share its prefix."""
    others = without([column for column in frame.names if column < data[-1]], data)
    others = without(others, frame.numeric(others), frame.named(words.REMARK, others))
    texts = [column for column in others if (frame.kinds([column]) == TEXT).any()]
    prefixes = tuple(frame.names[c].partition("_")[0] + "_" for c in texts)
    before = np.array(data) < max(texts, default=-1)
    alike = np.array([frame.names[column].startswith(prefixes) for column in data])
    return (before & (before.mean() < 0.5)) | (alike & (alike.mean() < 0.5))


def _check_labels(frame: Frame, data: list[int], labels: list[str]) -> None:
    seen: set[str] = set()
    for column, label in zip(data, labels, strict=True):
        if not label or label in seen or words.ERROR.match(label):
            problem = "repeats a name" if label in seen else "has numbers but no name"
            frame.refuse(
                None,
                column,
                f"{problem}. Name it, or give #{column + 1} to the `drop` option; "
                "for a header of several rows, set `header` to them, as in 3-5",
            )
        seen.add(label)


def _sum_repeats(
    frame: Frame, keys: list[int], values: Array, names: list[str], stated: bool
) -> tuple[Array, list[str]]:
    codes, distinct = factorised(names)
    if not stated:
        at = int((codes != np.arange(len(codes))).argmax())
        frame.refuse(
            frame.body[at],
            keys[0],
            f"repeats the row name {names[at]!r}. Set the `rows` option to the columns that name "
            f"a sample, which sums repeats, or to none. Replicates need group_test (--groups). "
            f"{_LONG}",
        )
    summed = np.zeros((len(distinct), values.shape[1]))
    np.add.at(summed, codes, values)
    frame.note(f"summed {len(names):,} rows into {len(distinct):,} by {frame.titles(keys)}")
    return summed, distinct
