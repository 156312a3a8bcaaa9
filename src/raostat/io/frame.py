"""The named columns of a table, and the ways to take values from them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np

from raostat.data.labels import factorised, label_key, positions, respelt
from raostat.data.metadata import is_identifier
from raostat.io.grid import Grid
from raostat.io.numbers import BLANK, COMMA, EITHER, EXPONENT, MISSING, NUMBER, PERCENT, POINT, TEXT
from raostat.io.options import Names, as_list
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError, listed

Columns = Sequence[int]


class CellError(InputError):
    """A cell or a column is not what the layout needs."""


class UnknownColumn(InputError):
    """An option names a column that this file lacks."""


@dataclass(eq=False)
class Frame:
    """The part of a grid that is the table. Rows and columns are indices into the grid.

    Attributes:
        grid: All the cells.
        header: The row of column names, if any.
        body: The rows of data that are still in use.
        names: Each column's name, which may be empty.
        decimal: The decimal mark that the user gave.
        like: The categories of the other inputs.
        fixed: The columns that a filter holds to listed values.
        keys: The columns that name the rows, once a table has been read.
        notes: What has been assumed or set aside so far.
    """

    grid: Grid
    header: int | None
    body: Array
    names: dict[int, str]
    decimal: str | None = None
    like: Sequence[str] = ()
    fixed: set[int] = field(default_factory=set)
    keys: Sequence[int] = ()
    notes: list[str] = field(default_factory=list)
    _distinct: set[tuple[int, ...]] = field(default_factory=set)
    _texts: dict[tuple[int, int], list[str]] = field(default_factory=dict)

    @cached_property
    def known(self) -> set[int]:
        """The columns whose names are among the categories of the other inputs."""
        found = positions(tuple(self.names.values()), tuple(self.like)) if self.like else ()
        return {column for column, at in zip(self.names, found, strict=False) if at >= 0}

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, name in self.names.items():
            columns.setdefault(label_key(name), []).append(column)
        return columns

    def refuse(self, row: int | None, column: int, problem: str) -> NoReturn:
        """Raise an error about a cell, or with no row, about a column."""
        name = f" ({self.names[column][:60]!r})" if self.names.get(column) else ""
        if row is None:
            row = self.body[0] if self.header is None else self.header
        raise CellError(f"In {self.grid.name}, {self.grid.place(row, column)}{name} {problem}.")

    def note(self, text: str) -> None:
        """Record something about this file."""
        self.notes.append(f"In {self.grid.name}, {text}.")

    def set_aside(self, which: Array, what: str) -> None:
        """Stop using the rows of the body that a mask marks."""
        if len(rows := self.body[which]):
            self.note(f"set aside {what}: {spans(self.grid, rows)}")
            self.body = self.body[~which]
        if not len(self.body):
            raise InputError(f"No rows of data are left in {self.grid.name}, apart from {what}.")

    def title(self, column: int) -> str:
        """A column as options take it."""
        return self.names[column] or f"#{column + 1}"

    def titles(self, columns: Columns, most: int = 6) -> str:
        """Columns as a message lists them."""
        return listed(map(self.title, columns), most)

    def named(self, pattern: re.Pattern[str], columns: Columns) -> list[int]:
        """The columns whose names match."""
        return [column for column in columns if pattern.match(self.names[column])]

    def select(self, names: Names | None, option: str) -> list[int]:
        """Columns by name, position (``#3``), range (``a:z``), pattern (``n_*``) or list."""
        return list(dict.fromkeys(c for name in as_list(names) for c in self._find(name, option)))

    def select_one(self, name: str, option: str) -> int:
        """The one column that an option names."""
        found = self.select(name, option)
        if len(found) != 1:
            raise InputError(f"The `{option}` option takes one column, not {name!r}.")
        return found[0]

    def _find(self, name: str, option: str) -> list[int]:
        name, key = name.strip(), label_key(name)
        found = self._by_key.get(key, [])
        found = [column for column in found if self.names[column] == name] or found
        if len(found) > 1:
            self.refuse(None, found[1], f"repeats a name: give `{option}` #{found[1] + 1} instead")
        if found:
            return found
        if re.fullmatch(r"#\d+", name) and int(name[1:]) - 1 in self.names:
            return [int(name[1:]) - 1]
        if "," in name:
            return self.select(name.split(","), option)
        if "*" in name:
            pattern = ".*".join(map(re.escape, key.split("*", 4)))
            if found := [
                c for c, own in self.names.items() if re.fullmatch(pattern, label_key(own))
            ]:
                return found
        if name.count(":") == 1:
            first, last = sorted(self.select_one(end, option) for end in name.split(":"))
            return [column for column in self.names if first <= column <= last]
        raise UnknownColumn(
            f"The `{option}` option names {name!r}, but the columns of {self.grid.name} are "
            f"{self.titles(list(self.names), 20)}. If those are wrong, set the `header` option."
        )

    def block(self, cells: Array, columns: Columns) -> Array:
        """The body's part of a grid-shaped array. It may be a view."""
        return cells[:, _as_slice(np.array(columns, dtype=np.intp))][_as_slice(self.body)]

    def kinds(self, columns: Columns) -> Array:
        """What the cells of these columns hold."""
        return self.block(self.grid.kinds, columns)

    def absent(self, columns: Columns) -> Array:
        """Which cells are blank or marked as missing."""
        kinds = self.kinds(columns)
        return (kinds == BLANK) | (kinds == MISSING)

    def incomplete(self, columns: Columns) -> Array:
        """Which rows have such a cell."""
        return np.asarray(self.absent(columns).any(axis=1))

    def numeric(self, columns: Columns) -> list[int]:
        """The columns with so many numbers that any text in them is a fault."""
        kinds = self.kinds(columns)[:: 1 + len(self.body) // 2000]
        numbers, texts = (kinds >= NUMBER).sum(axis=0), (kinds == TEXT).sum(axis=0)
        return [c for c, n, t in zip(columns, numbers, texts, strict=True) if n and 3 * n >= t]

    def worded(self, columns: Columns) -> list[int]:
        """The columns with any text."""
        return [column for column in columns if (self.kinds([column]) == TEXT).any()]

    def first(self, which: Array, columns: Columns) -> tuple[int, int]:
        """The first cell that a mask over the body and these columns marks."""
        row, column = divmod(int(which.argmax()), len(columns))
        return self.body[row], columns[column]

    def reject(self, which: Array, columns: Columns, problem: str) -> None:
        """Raise an error that quotes the first marked cell, if any."""
        if which.any():
            cell = self.first(which, columns)
            text = self.grid.text(*cell)
            self.refuse(*cell, f"is {repr(text[:60]) if text else 'blank'}, {problem}")

    def texts(self, column: int) -> list[str]:
        """A column as labels, with 3.0 and 3 alike."""
        # The body only ever shrinks, so its length tells whether it has changed.
        if (key := (column, len(self.body))) not in self._texts:
            texts = self.grid.texts(self.body, column)
            marked = self.kinds([column]) & (POINT | COMMA)
            self._texts = {key: without_zero_fractions(texts) if marked.any() else texts}
        return self._texts[key]

    def line_names(self, keys: Columns) -> list[str]:
        """What some columns together call each line."""
        if len(keys) == 1:
            return self.texts(keys[0])
        return [" ".join(parts).strip() for parts in zip(*map(self.texts, keys), strict=True)]

    def are_distinct(self, keys: Columns) -> bool:
        """Whether some columns call no two lines alike. If so, they never will."""
        if tuple(keys) not in self._distinct and len(set(self.line_names(keys))) == len(self.body):
            self._distinct.add(tuple(keys))
        return tuple(keys) in self._distinct

    def is_identifier(self, column: int) -> bool:
        """Whether a column's name, or lack of one, says that its numbers name the rows."""
        if not self.names[column]:
            return self.header is not None and column == min(self.names)
        return is_identifier(self.names[column], self.block(self.grid.values, [column])[:, 0])

    def groups(self, columns: Columns) -> tuple[Array, list[str]]:
        """Each row's group by its labels in these columns, and the groups' names."""
        codes, names = np.zeros(len(self.body), np.intp), [""]
        for column in columns:
            within, labels = factorised(self.texts(column))
            spellings = respelt(labels)
            if changed := [old for old, new in zip(labels, spellings, strict=True) if old != new]:
                self.note(f"took {listed(changed)} as other spellings of earlier labels")
            merged, labels = factorised(spellings)
            pairs = codes * len(labels) + merged[within]
            distinct, firsts, codes = np.unique(pairs, return_index=True, return_inverse=True)
            order = np.argsort(firsts)
            codes = np.argsort(order)[codes]
            parts = (divmod(pair, len(labels)) for pair in distinct[order].tolist())
            names = [f"{names[old]} {labels[new]}".strip() for old, new in parts]
        return codes, names

    def numbers(self, columns: Columns, *, counts: bool = False) -> Array:
        """The columns' numbers, with 0 where there is none. It may be a view."""
        kinds, values = self.kinds(columns), self.block(self.grid.values, columns)
        found = int(np.bitwise_or.reduce(kinds, axis=None))
        if found & TEXT:
            advice = "Correct it, or leave it out with the `where` or `drop` option"
            if self.first(kinds == TEXT, columns)[0] == self.body[0] and self.header is not None:
                lines = f"{self.grid.lines[self.header]}-{self.grid.lines[self.body[0]]}"
                advice += f"; for a header of several rows, set `header` to them, as in {lines}"
            self.reject(kinds == TEXT, columns, f"not a number. {advice}")
        if found & (POINT | COMMA):
            mark = self._decimal_mark(kinds, values, columns, counts)
            other = kinds & (POINT | COMMA | EITHER) == (POINT | COMMA) ^ mark
            word = "point" if mark == POINT else "comma"
            self.reject(other, columns, f"but the `decimal` mark is otherwise a {word}")
            if found & EITHER:
                values = np.where(kinds & (EITHER | mark) == EITHER | mark, values / 1000, values)
        if counts and found & PERCENT:
            bare = (kinds & PERCENT == 0) & (values != 0)
            if bare.any():
                problem = "a percentage among plain numbers. Choose with `columns` or `where`"
                self.reject(kinds & PERCENT > 0, columns, problem)
        if found & EXPONENT or self.grid.typed:
            self.reject(np.isinf(values), columns, "which is too large")
        return values

    def counts(self, columns: Columns, blank: str | None) -> Array:
        """The columns' non-negative numbers, with blanks settled as the user said."""
        values, absent = self.numbers(columns, counts=True), self.absent(columns)
        self.reject(values < 0, columns, "but counts cannot be negative. See the `drop` option")
        if blank is None:
            advice = "Set the `blank` option to zero, or to skip such rows"
            self.reject(absent, columns, f"which may mean zero or missing. {advice}")
        elif blank == "skip":
            incomplete = self.incomplete(columns)
            self.set_aside(incomplete, "rows with a missing value")
            values = values[~incomplete]
        elif absent.any():
            self.note(f"read {absent.sum():,} blank or missing cells as 0")
        return values

    def _decimal_mark(self, kinds: Array, values: Array, columns: Columns, counts: bool) -> int:
        if given := self.decimal or self.grid.decimal:
            return POINT if given == "." else COMMA
        doubtful = kinds & EITHER > 0
        for cells in (kinds, self.kinds(list(self.names))):
            sure = (cells & EITHER == 0) * (cells & (POINT | COMMA))
            points, commas = np.count_nonzero(sure == POINT), np.count_nonzero(sure == COMMA)
            # Other columns may hold dates or codes, so they count only if the separator agrees.
            backed = self.grid.separator == ("," if points >= commas else ";")
            if points + commas and (cells is kinds or (backed and not counts)):
                return POINT if points >= commas else COMMA
        written = int(np.bitwise_or.reduce(kinds[doubtful])) & (POINT | COMMA)
        among_whole = ((kinds == NUMBER) & (values != 0)).any()
        # Programs write 1.25 beside 3, or 1.250 beside 3.000, but never 1.250 beside 3.
        padded = among_whole and (values[doubtful] % 10 == 0).any()
        ungrouped = ((kinds == NUMBER) & (values >= 1000)).any()
        if self.grid.separator == "," and written == POINT and not padded:
            return POINT
        thousands = {",": COMMA, ";": POINT}.get(self.grid.separator or "")
        if not (counts and written == thousands and not ungrouped and among_whole):
            self.reject(
                doubtful,
                columns,
                "where the mark may be decimal or separate thousands. "
                "Set the `decimal` option to '.' or ','",
            )
        self.note(f"read the mark in {self.grid.text(*self.first(doubtful, columns))} as thousands")
        return (POINT | COMMA) ^ written


def narrowed(values: Array) -> Array:
    """Numbers as int64 if every one is whole, and in C's order."""
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64, order="C")
    return whole if np.array_equal(whole, values) else np.ascontiguousarray(values)


def without_zero_fractions(texts: list[str]) -> list[str]:
    """Labels with 3.0 written as 3."""
    whole = re.compile(r"(-?\d+)[.,]00?")
    return [match[1] if (match := whole.fullmatch(text)) else text for text in texts]


def without(columns: Iterable[int], *others: Iterable[int]) -> list[int]:
    """The columns that are in none of the others, in their order."""
    unwanted = set[int]().union(*others)
    return [column for column in columns if column not in unwanted]


def spans(grid: Grid, rows: Array) -> str:
    """Rows for a note, such as ``lines 1, 2, 9 and 4 more``."""
    if len(rows) == 1:
        return grid.line(rows[0])
    shown = listed(grid.lines[rows[:5]]).replace("'", "")
    rest = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
    return f"{grid.line(rows[0]).split()[0]}s {shown}{rest}"


def _as_slice(indices: Array) -> Array | slice:
    adjacent = len(indices) and (np.diff(indices) == 1).all()
    return slice(indices[0], indices[-1] + 1) if adjacent else indices
