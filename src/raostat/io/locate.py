"""Finding the header and the rows of data among titles, notes and blank rows."""

import re
from collections.abc import Sequence

import numpy as np

from raostat.data import words
from raostat.data.labels import shared
from raostat.io.filters import keep_rows
from raostat.io.frame import Frame, spans, without_zero_fractions
from raostat.io.grid import Grid
from raostat.io.numbers import BLANK, MISSING, NUMBER, TEXT
from raostat.io.options import FileOptions, as_list
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError


def locate(
    grid: Grid, options: FileOptions, like: Sequence[str] = (), *, padded: bool = False
) -> Frame:
    """The table in a grid, with its rows filtered.

    Args:
        grid: The cells.
        options: The user's options.
        like: The categories of the other inputs.
        padded: Whether a line may stop short of the last columns.
    """
    filled = grid.lengths > 0
    counts = np.einsum("ij->i", filled.view(np.uint8), dtype=np.int32)
    rows = np.flatnonzero(counts)
    if not len(rows):
        raise InputError(f"There is nothing in {grid.name}.")
    reach = filled.shape[1] - filled[:, ::-1].argmax(axis=1)
    header = _stated_header(grid, options.get("header"))
    if header is None:
        top = _top_row(grid, rows, filled, counts, reach)
        header = [top] if _is_header(grid, top, rows[rows > top][:200], like) else []
        # A cell that is merged across columns heads the names on the next row.
        while header and header[-1] in grid.spanning and header[-1] + 1 in rows[:-1]:
            if (grid.kinds[header[-1] + 1] >= NUMBER).any():
                break
            header.append(header[-1] + 1)
    else:
        top = header[0] if header else _top_row(grid, rows, filled, counts, reach)
    body = rows[rows > header[-1]] if header else rows[rows >= top]
    if not len(body):
        raise InputError(
            f"In {grid.name}, there are no rows of data under the header on {grid.line(top)}. "
            "If that is wrong, set the `header` or `separator` option."
        )
    frame = Frame(grid, header[-1] if header else None, body, {}, options.get("decimal"), like)
    if len(titles := rows[rows < top]):
        frame.note(f"set aside what is above the table: {spans(grid, titles)}")
    if not grid.typed:
        frame.set_aside(_remarks(frame, filled, counts, reach, top), "notes")
        frame.set_aside(_repeated_headers(frame, header), "repeats of the header")
    names = grid.texts(0, slice(None)) if grid.typed else _names(grid, header)
    in_use = np.asarray(frame.block(filled, range(len(names))).any(axis=0))
    frame.names = {at: name for at, name in enumerate(names) if name or in_use[at]}
    if options.get("totals") != "keep":
        frame.set_aside(_closing_totals(frame, filled), "totals")
    _check_widths(frame, reach, top, padded)
    keep_rows(frame, as_list(options.get("where")))
    return frame


def _stated_header(grid: Grid, header: int | str | None) -> list[int] | None:
    if grid.typed:
        return [0]
    if header is None:
        return None
    if str(header).lower() in ("0", "none"):
        return []
    match = re.fullmatch(r"(\d+)(?:[-:](\d+))?", str(header))
    first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    rows = np.flatnonzero((first <= grid.lines) & (grid.lines <= last))
    if not grid.lengths[rows].any():
        raise InputError(
            f"The `header` option is a line of {grid.name} that has names, a range such as 3-5, "
            f"or none; not {header!r}."
        )
    return rows.tolist()


def _top_row(grid: Grid, rows: Array, filled: Array, counts: Array, reach: Array) -> int:
    """The table's first row. Titles and export details above it stop short of its last column."""
    rows = rows[:2000]
    remarks = [words.FOOTNOTE.match(text) for text in grid.texts(rows, 0)]
    plain = np.array([not remark for remark in remarks]) | (grid.kinds[rows] >= NUMBER).all(axis=1)
    several = rows[(counts[rows] > 1) & plain]
    if not len(several):
        return int(rows[plain.argmax()])
    regular = np.flatnonzero(2 * filled[several].sum(axis=0) >= len(several))
    left = int(filled[several].any(axis=0).argmax())
    right = max(regular[-1] + 1 if len(regular) else 0, reach[several[-1]] * (len(several) < 9))
    full = (reach[several] >= right) | (counts[several] < reach[several] - left)
    first = int(several[full.argmax()])
    if filled[first, left] and (grid.kinds[first, left + 1 :] >= NUMBER).any():
        # These may be data, under a header that leaves a column unnamed.
        while first - 1 in several or (first and reach[first - 1] == right == left + 2):
            first -= 1
            if not counts[first]:
                return first + 1
        # numpy.savetxt and HUMAnN write their header as a comment.
        if (
            first
            and counts[first - 1] == counts[first]
            and re.match(r"# [^:]*\Z", grid.text(first - 1, 0))
        ):
            return first - 1
    return first


def _is_header(grid: Grid, top: int, below: Array, like: Sequence[str]) -> bool:
    """Whether the first row names the columns. Numbers can be names: hours, years, doses."""
    columns = np.flatnonzero(grid.lengths[np.append(top, below)].any(axis=0))
    kinds, texts = grid.kinds[top, columns], grid.texts(top, columns)
    numbers = kinds >= NUMBER
    if not numbers.any():
        return not (len(columns) == 1 and shared(texts, like))
    labels, corner = without_zero_fractions(grid.texts(top, columns[numbers])), texts[0]
    under = grid.kinds[below][:, columns]
    over_numbers = (kinds == TEXT) & ((under >= NUMBER).sum(axis=0) > (under == TEXT).sum(axis=0))
    if not len(below) or (len(set(labels)) < len(labels) and not over_numbers.any()):
        return False
    values = grid.values[top, columns[numbers]].clip(-1e300, 1e300)
    steps = np.diff(values)
    counting = len(steps) > 1 and (steps == 1).all()
    named = over_numbers.any() and not any(map(words.ERROR.match, texts))
    if (
        kinds[0] == BLANK
        or (grid.separator == " " and grid.widths[top] < grid.widths[below[0]])
        or 1 < shared(labels, like) == len(labels)
        or (counting and len(values) > 4)
        # One word among numbers in no order is more likely a spoilt cell of data.
        or (named and (over_numbers.sum() > 1 or over_numbers[0] or (steps > 0).all()))
    ):
        return True
    years = ((values >= 1900) & (values <= 2100)).all()
    serial = counting and (values[0] == 0 or years or len(values) > 3)
    if kinds[0] == TEXT and not shared([corner], like):
        if serial or any(p.match(corner) for p in (words.IDENTIFIER, words.SERIAL, words.CATEGORY)):
            return True
        doubtful = len(values) > 1 or years or not values[0]
    else:
        even = len(steps) > 2 and steps[0] >= -1 and steps[0] and (steps == steps[0]).all()
        doubtful = numbers[0] and (even or serial)
    if doubtful or named:
        raise InputError(
            f"In {grid.name}, {grid.place(top, columns[numbers][0])} is {labels[0]!r}, which may "
            f"be a column's name or data. Set the `header` option to {grid.lines[top]} or to none."
        )
    return False


def _names(grid: Grid, header: list[int]) -> list[str]:
    """One name for each column. In several rows, a group's name runs on to the right."""
    names = [""] * grid.starts.shape[1]
    for row in header:
        texts, above = without_zero_fractions(grid.texts(row, slice(None))), names[:]
        for at, text in enumerate(texts):
            runs_on = at and row != header[-1] and above[at] == above[at - 1]
            if runs_on and not text and grid.lengths[row + 1 : header[-1] + 1, at].any():
                texts[at] = texts[at - 1]
            own = texts[at] * (texts[at] != above[at])  # a name may be merged down its rows
            names[at] = " ".join(f"{above[at]} {own}".split())
    if names[0].startswith("# "):  # as numpy.savetxt writes a header
        names[0] = names[0][2:]
    return names


def _remarks(frame: Frame, filled: Array, counts: Array, reach: Array, top: int) -> Array:
    """Lines of prose among or under the data. A name with blank values is no such line."""
    grid, body = frame.grid, frame.body
    remarks = np.zeros(len(body), bool)
    width = min(reach[top], np.sort(reach[body])[len(body) // 2 :].max())
    short = reach[body] < width
    last = np.flatnonzero(~short)[-1] if not short.all() else -1
    lone = (counts[body] == 1) & short
    candidates = np.flatnonzero(lone | (np.arange(len(body)) > min(last, len(body) - 10)))
    rows = body[candidates]
    firsts = filled[rows].argmax(axis=1)
    numeric = np.asarray((grid.kinds[rows] >= NUMBER).any(axis=1))
    apart = False
    for at, row, text, number in zip(
        candidates, rows, grid.texts(rows, firsts), numeric, strict=True
    ):
        apart = apart or bool(at > last >= 0 and not counts[row - 1])
        prose = words.PROSE.match(text) and not words.ERROR.match(text)
        remarks[at] = bool(words.FOOTNOTE.match(text)) or (
            short[at] and not number and bool(prose or apart)
        )
    # A line of units under the header, with none to give: -, -, -.
    remarks[0] |= min(len(body), width) > 1 and np.isin(grid.kinds[body[0]], (BLANK, MISSING)).all()
    return remarks


def _repeated_headers(frame: Frame, header: list[int]) -> Array:
    grid = frame.grid
    repeats = np.zeros(len(frame.body), bool)
    for row in header:
        columns = np.flatnonzero(grid.lengths[row])
        if len(columns) < 2 or ((grid.kinds[row] != TEXT).all() and grid.lengths[row, 0]):
            continue
        same = np.flatnonzero(grid.lengths[frame.body, columns[0]] == grid.lengths[row, columns[0]])
        same = same[(grid.kinds[frame.body[same]] == grid.kinds[row]).all(axis=1)]
        for column in columns.tolist():
            if not len(same):
                break
            name = grid.text(row, column).casefold()
            same = same[[text.casefold() == name for text in grid.texts(frame.body[same], column)]]
        repeats[same] = True
    return repeats


def _closing_totals(frame: Frame, filled: Array) -> Array:
    """Last rows that say they are totals, with a word that their column does not otherwise use."""
    totals = np.zeros(len(frame.body), bool)
    for at in range(len(frame.body) - 1, 0, -1):
        row = frame.body[at]
        column = int(filled[row].argmax())
        text = frame.grid.text(row, column)
        if not words.TOTAL.match(text) or filled[row].sum() == 1:
            break
        alike = frame.body[
            frame.grid.lengths[frame.body, column] == frame.grid.lengths[row, column]
        ]
        if frame.grid.texts(alike, column).count(text) > 1:
            break
        totals[at] = True
    return totals


def _check_widths(frame: Frame, reach: Array, top: int, padded: bool) -> None:
    """Refuse lines with too many or too few cells, whose values may be in the wrong columns."""
    grid, body = frame.grid, frame.body
    width = grid.widths[top]
    if frame.header is not None and (reach[body] == width + 1).all():
        # R's write.table leaves the row names without a name; people do so with a total.
        first, second = (grid.kinds[body, :2] == TEXT).all(axis=0)
        row_names = first or (grid.values[body, 0] == np.arange(len(body)) + 1).all()
        corner = frame.names.get(0, "")
        shifted = row_names and corner and (second or not words.IDENTIFIER.match(corner))
        summed = np.allclose(grid.values[body, 1:width].sum(axis=1), grid.values[body, width])
        if summed and grid.separator != " ":
            return
        if shifted or grid.separator == " ":
            frame.note("took the first column as row names, since the header is one name short")
            frame.names = {0: ""} | {at + 1: frame.names.get(at, "") for at in range(width)}
            return
    uneven = (reach[body] > width) | ((grid.widths[body] < reach[top]) & (not padded))
    if uneven.any():
        row = body[uneven.argmax()]
        advice = (
            "Put quotes around a value that holds the separator, or set `separator` or `header`"
            if grid.widths[row] > width
            else "Complete it; in a table of counts, the `blank` option also settles it"
        )
        raise InputError(
            f"In {grid.name}, {grid.line(row)} has {grid.widths[row]} cells, "
            f"but {grid.line(top)} has {width}. {advice}."
        )
