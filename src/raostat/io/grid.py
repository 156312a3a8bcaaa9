"""A file as a grid of text cells, held as offsets into its bytes.

One Python string per cell would take several times as long as all the rest of reading.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.io.numbers import parse
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_CATEGORIES, MAX_FILE_BYTES, MAX_FILE_CELLS, MAX_ROWS

NEWLINE, QUOTE, SPACE, TAB = b'\n" \t'
SPARE_LINES = 1000  # headers, titles and notes do not count against the limits


@dataclass(eq=False)
class Grid:
    """Cells in rows and columns, short rows padded with blanks.

    Attributes:
        name: What messages call the file.
        data: UTF-8 bytes.
        starts: Where each cell begins in ``data``, shape (rows, columns).
        lengths: Each cell's length, without quotes and surrounding space.
        widths: The number of cells that each row was written with.
        lines: Each row's number, as the user's editor or spreadsheet shows it.
        separator: The separator that the user's file has, if it is text.
        decimal: The decimal mark, where the format fixes it.
        lettered: Whether cells have addresses such as B7.
        spanning: The rows of a sheet in which cells are merged across columns.
        stored: The Arrow table behind a file that has typed columns, under one row of names.
        typed: The `kinds` and `values` of such a file, which are not read from its text.
    """

    name: str
    data: Array
    starts: Array
    lengths: Array
    widths: Array
    lines: Array
    separator: str | None = None
    decimal: str | None = None
    lettered: bool = False
    spanning: frozenset[int] = frozenset()
    stored: Any = None
    typed: tuple[Array, Array] | None = None

    @cached_property
    def _parsed(self) -> tuple[Array, Array]:
        return self.typed or parse(self.data, self.starts, self.lengths)

    @property
    def kinds(self) -> Array:
        """What each cell holds, as the flags of `raostat.io.numbers`."""
        return self._parsed[0]

    @property
    def values(self) -> Array:
        """Each cell's number, or 0. An ambiguous ``1.250`` is held as 1250."""
        return self._parsed[1]

    def texts(self, rows: Array | int, columns: Array | int | slice) -> list[str]:
        """The text of some cells of one row or one column."""
        starts = np.atleast_1d(self.starts[rows, columns])
        sizes = np.atleast_1d(self.lengths[rows, columns]) + 1
        texts: list[str] = []
        for block in row_blocks(len(starts), 8):
            ends = sizes[block].cumsum()
            shifts = np.repeat(starts[block] - (ends - sizes[block]), sizes[block])
            joined = self.data[shifts + np.arange(ends[-1])]
            joined[ends - 1] = 0
            text = unicodedata.normalize("NFC", joined[:-1].tobytes().decode())
            texts += map(str.strip, (text if self.typed else text.replace('""', '"')).split("\0"))
        return texts

    def text(self, row: int, column: int) -> str:
        """The text of one cell."""
        return self.texts(row, column)[0]

    def line(self, row: int) -> str:
        """A row as the user sees it."""
        return f"{'line' if self.separator else 'row'} {self.lines[row]}"

    def place(self, row: int, column: int) -> str:
        """A cell as the user sees it."""
        if not self.lettered:
            return f"{self.line(row)}, column {column + 1}"
        letters, rest = "", int(column) + 1
        while rest:
            rest, letter = divmod(rest - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"cell {letters}{self.lines[row]}"


def check_size(rows: int, columns: int, name: str) -> None:
    """Refuse a file that is past a limit, before memory is spent on it."""
    for size, limit, spare, unit in (
        (rows, MAX_ROWS, SPARE_LINES, "rows"),
        (columns, MAX_CATEGORIES, SPARE_LINES, "columns"),
        (rows * columns, MAX_FILE_CELLS, 0, "cells, blank ones included,"),
    ):
        if size > limit + spare:
            raise InputError(f"There are {size:,} {unit} in {name}; the limit is {limit:,}.")


def check_bytes(size: int, name: str) -> None:
    """The same, for its size once unpacked."""
    if size > MAX_FILE_BYTES:
        raise InputError(f"The data in {name} is past the limit of {MAX_FILE_BYTES:,} bytes.")


def split(text: bytes, separator: str, name: str) -> Grid:
    """Cut text whose every line ends in a newline into cells, with CSV's quoting."""
    data, mark = np.frombuffer(text, np.uint8), ord(separator)
    breaks = data == NEWLINE
    count = int(np.count_nonzero(breaks))
    cuts = data == mark
    cuts |= breaks
    check_size(count, int(np.count_nonzero(cuts)) // count, name)
    newlines = np.flatnonzero(breaks)
    del breaks
    if QUOTE in text and (opening := _protect_quoted(data, mark, cuts)) is not None:
        line = np.searchsorted(newlines, opening) + 1
        raise InputError(f"In {name}, a quotation mark opens on line {line} and never closes.")
    ends = np.flatnonzero(cuts).astype(np.int32)
    closing = cuts[newlines]
    del cuts
    last_cells = np.searchsorted(ends, newlines[closing].astype(np.int32))
    widths = np.diff(last_cells, prepend=-1)
    lines = np.concatenate([[1], np.flatnonzero(closing)[:-1] + 2])
    shape = len(widths), int(widths.max())
    check_size(*shape, name)
    starts = np.zeros_like(ends)
    np.add(ends[:-1], 1, out=starts[1:])
    lengths = np.subtract(ends, starts, out=ends)
    if any(byte in text for byte in {QUOTE, SPACE, TAB} - {mark}):
        for block in row_blocks(len(starts), 1):
            _trim(data, starts[block], lengths[block])
    if len(starts) < shape[0] * shape[1]:
        written = np.arange(shape[1]) < widths[:, None]
        starts, lengths = np.maximum.accumulate(_padded(starts, written)), _padded(lengths, written)
    return Grid(name, data, starts.reshape(shape), lengths.reshape(shape), widths, lines)


def likely_separator(text: bytes) -> str:
    """The separator that cuts the most of the first lines into equally many cells."""
    head = text[: text.find(b"\n", 50_000) + 1 or None][:2_000_000]
    unquoted = b"".join(head.split(b'"')[::2]).split(b"\n")[:200]

    def agreeing(separator: str) -> int:
        counts = Counter(line.count(separator.encode()) for line in unquoted)
        return max((lines for count, lines in counts.items() if count), default=0)

    # Commas lose a tie, because they also occur in numbers and in prose.
    best = max("\t;|,", key=agreeing)
    # Spaces separate only in R's write.table, with its quoted names, or between numbers.
    spaced = re.match(rb'("[^"\n]*" ?)+\n"[^"\n]*" |.*(\n.*( [-+.\deE]+){2}){1,9}$', head, re.M)
    return best if agreeing(best) else " " if spaced else ","


def _protect_quoted(data: Array, mark: int, cuts: Array) -> int | None:
    """Clear the cuts that lie inside quotes, and return where an unclosed quote opens.

    An even run of quotes changes nothing. An odd run at the start of a cell opens or closes a
    quotation; anywhere else it can only close one, or be text, as in ``5" nail``.
    """
    is_quote = data == QUOTE
    firsts = np.flatnonzero(is_quote & ~np.roll(is_quote, 1)).astype(np.int32)
    lasts = np.flatnonzero(is_quote & ~np.roll(is_quote, -1)).astype(np.int32)
    del is_quote
    runs = firsts[(lasts - firsts) & 1 == 0]
    del firsts, lasts
    if not len(runs):
        return None
    before = runs - 1
    spaced = np.arange(len(runs) if mark != SPACE else 0, dtype=np.int32)
    while len(spaced := spaced[data[before[spaced]] == SPACE]):
        before[spaced] -= 1
    toggles = cuts[before]
    count = np.cumsum(toggles, dtype=np.int32)
    inside = (count - np.maximum.accumulate(np.where(toggles, 0, count))) & 1 == 1
    cuts &= np.repeat(np.append(True, ~inside), np.diff(runs, prepend=0, append=len(data)))
    return int(runs[-1]) if inside[-1] else None


def _trim(data: Array, starts: Array, lengths: Array) -> None:
    """Move the cells' bounds inside their surrounding space and quotes."""

    def strip_space() -> None:
        for leading in (True, False):
            edge = data.take(starts if leading else starts + lengths - 1)
            cells = np.flatnonzero((edge <= SPACE) & (lengths > 0))
            while len(cells):
                starts[cells] += leading
                lengths[cells] -= 1
                edge = data.take(starts[cells] + (0 if leading else lengths[cells] - 1))
                cells = cells[(edge <= SPACE) & (lengths[cells] > 0)]

    strip_space()
    quoted = (data.take(starts) == QUOTE) & (data.take(starts + lengths - 1) == QUOTE)
    quoted &= lengths > 1
    if quoted.any():
        starts += quoted
        lengths -= quoted.view(np.uint8) * 2
        strip_space()


def _padded(cells: Array, written: Array) -> Array:
    padded = np.zeros(written.shape, cells.dtype)
    padded[written] = cells
    return padded.ravel()
