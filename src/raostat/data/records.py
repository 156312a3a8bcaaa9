"""Samples of individuals, each with a value in every column of a data frame."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from raostat.data.columns import Column, as_columns
from raostat.data.factors import row_columns
from raostat.data.labels import Labels, Numbered, as_labels
from raostat.data.measurements import Measurements, as_measurements
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError, listed
from raostat.runtime.limits import MAX_COLUMNS, MAX_VARIABLES


class Records:
    """A data frame as one sample of individuals, or as many batches of them.

    Columns may be numbers, labels, ordered labels, booleans or times, with missing values.
    Numbers are not copied, so do not change the frame in place while this is in use.

    Args:
        data: A pandas, polars or Arrow frame, a dict of columns, an array of shape (n, columns),
            or what `read_records` returns.
        by: The column, or list of columns, that names each row's batch; or a label for each row.
            Batches are in the sorted order of their names.

    Attributes:
        rows: The batches' names; None for one sample.
        sizes: The number of individuals in each batch.

    Examples:
        >>> import raostat as rs
        >>> frame = {"day": [2, 2, 1], "delay": [4, None, 31], "carrier": ["AA", "ZZ", "AA"]}
        >>> past = rs.Records(frame, by="day")
        >>> past.rows, past.sizes
        (('1', '2'), array([1, 2]))
    """

    def __init__(self, data: Any, by: Any = None) -> None:
        self.notes: tuple[str, ...] = ()
        if isinstance(data, tuple) and hasattr(data, "notes"):
            data, self.notes = data
        found = as_columns(data, "the records")
        if len(found.names) > MAX_COLUMNS:
            raise InputError(
                f"There are {len(found.names):,} columns of records; the limit is {MAX_COLUMNS:,}."
            )
        self.columns = dict(zip(found.names, found, strict=True))
        self.numbered, self.single = isinstance(found.names, Numbered), by is None
        self.keys: Labels = ()
        self.rows: Labels | None = None
        self.batches = np.zeros(found.length, np.int32)
        if by is not None and found.length:
            self._divide(by)
        if not found.length or not self.columns:
            raise InputError("There is nothing in the records.")
        self.sizes = np.bincount(self.batches)

    def _divide(self, by: Any) -> None:
        count = len(self.batches)
        names = list(by) if isinstance(by, list | tuple) else [by]
        named = np.isscalar(by) or isinstance(by, list | tuple)
        if named and (len(names) != count or set(as_labels(names)) <= set(self.columns)):
            self.keys = as_labels(names)
            if absent := [key for key in self.keys if key not in self.columns]:
                raise InputError(
                    f"by= names {listed(absent)}, but the columns are {listed(self.columns, 20)}."
                )
            keys = {key: self.columns.pop(key) for key in dict.fromkeys(self.keys)}
        else:
            keys = row_columns(by, None, count, "by=")
        members, parts = np.zeros(1, np.intp), []
        for key, column in keys.items():
            if column.missing.any():
                raise InputError(
                    f"Row {column.missing.argmax():,} of the records has no {key!r}, so no batch."
                )
            parts.append(coded := column.coded())
            joint = self.batches * np.int64(len(coded.levels or ())) + coded.values
            _, members, self.batches[:] = np.unique(joint, return_index=True, return_inverse=True)
        labels = (replace(own, values=own.values[members]).labels() for own in parts)
        self.rows = tuple(map(" ".join, zip(*labels, strict=True))) or ("all",)

    def __len__(self) -> int:
        return len(self.sizes)

    def __repr__(self) -> str:
        batches = "" if self.single else f" in {len(self):,} batches"
        return f"Records({self.sizes.sum():,} rows by {len(self.columns):,} columns{batches})"

    @cached_property
    def members(self) -> list[Array]:
        """The frame's rows in each batch."""
        return np.split(self.batches.argsort(kind="stable"), self.sizes.cumsum()[:-1])

    def take(self, rows: Array) -> Records:
        """Some of the batches."""
        names = tuple(self.rows[row] for row in rows) if self.rows else None
        return self.of_rows([self.members[row] for row in rows], names)

    def of_rows(self, members: list[Array], names: Labels | None = None) -> Records:
        """Other batches, each of some of the frame's rows. One with no name is a single sample."""
        found, rows = copy(self), np.concatenate(members)
        found.columns = {
            key: replace(own, values=own.values[rows]) for key, own in self.columns.items()
        }
        found.sizes, found.rows = np.array([len(own) for own in members]), names
        found.batches = np.arange(len(members), dtype=np.int32).repeat(found.sizes)
        found.single = len(members) == 1 and names is None
        found.__dict__.pop("members", None)
        return found

    def column(self, name: str, batch: int | None = None) -> Column:
        """One column, of one batch or of all."""
        own = self.columns[name]
        return own if batch is None else replace(own, values=own.values[self.members[batch]])


def says_records(data: Any) -> bool:
    """Whether an input is `Records`, or measurements of more variables than cells can follow."""
    wide = isinstance(data, Measurements) and data.variables > MAX_VARIABLES
    return wide or isinstance(data, Records)


def as_records(given: dict[str, Any]) -> dict[str, Records]:
    """Named inputs. Beside `Measurements`, plain arrays are read as those are."""
    like = next((own for own in given.values() if isinstance(own, Measurements)), None)
    found = {}
    for role, own in given.items():
        if like is None or isinstance(own, Records):
            found[role] = own if isinstance(own, Records) else Records(own)
            continue
        own = as_measurements(own, like.variables, role, like.names)
        values = np.concatenate(own.samples).reshape(-1, own.variables)
        whole = Records(dict(zip(like.names, values.T, strict=True)))
        found[role] = whole.of_rows(
            np.split(np.arange(len(values)), own.sizes.cumsum()[:-1]), own.rows
        )
        found[role].single, found[role].notes = own.single, own.notes
    return found
