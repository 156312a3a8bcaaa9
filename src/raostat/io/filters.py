"""Row filters such as ``workingday=1``: parsed, never evaluated."""

import operator
import re

import numpy as np

from raostat.data.labels import positions
from raostat.io.frame import Frame
from raostat.io.numbers import NUMBER
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed

_FILTER = re.compile(r"(.+?)(==|!=|<=|>=|=|<|>)(.*)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d)?")


def keep_rows(frame: Frame, filters: list[str]) -> None:
    """Narrow the frame to the rows that pass every filter."""
    before = len(frame.body)
    for text in filters:
        if not (match := _FILTER.fullmatch(text)):
            raise InputError(
                f"The `where` option takes filters such as site=north,south or year>=2020, "
                f"not {text!r}."
            )
        column, sign, value = frame.select_one(match[1], "where"), match[2], match[3].strip()
        if sign in _ORDERS:
            passing = _ordered(frame, column, sign, value)
        else:
            passing = _among(frame, column, value, required=sign != "!=") ^ (sign == "!=")
        if not passing.any():
            raise InputError(f"No row of {frame.grid.name} passes the `where` filter {text!r}.")
        if sign in ("=", "=="):
            frame.fixed.add(column)
        frame.body = frame.body[passing]
    if filters:
        frame.note(f"kept {len(frame.body):,} of {before:,} rows, where {' and '.join(filters)}")


def _among(frame: Frame, column: int, value: str, required: bool) -> Array:
    codes, labels = frame.groups([column])
    values = [value] if value in labels else [part.strip() for part in value.split(",")]
    chosen = np.zeros(len(labels), bool)
    numbers = np.array([_number(label) for label in labels])
    for wanted, at in zip(values, positions(tuple(values), tuple(labels)), strict=True):
        hits = numbers == _number(wanted) if at < 0 else np.arange(len(labels)) == at
        if not hits.any():
            problem = f"has no {wanted!r} for the `where` option, only {listed(labels)}"
            if required:
                frame.refuse(None, column, problem)
            frame.note(f"the column {frame.titles([column])} {problem}")
        chosen |= hits
    return chosen[codes]


def _ordered(frame: Frame, column: int, sign: str, value: str) -> Array:
    if _ISO_DATE.fullmatch(value):
        dates, present = frame.texts(column), ~frame.absent([column])[:, 0]
        other = present & np.array([not _ISO_DATE.match(date) for date in dates])
        frame.reject(other, [column], "but `where` compares only dates written as 2024-01-31")
        return present & _ORDERS[sign](np.array(dates, dtype=f"U{len(value)}"), value)
    if np.isnan(bound := _number(value)):
        raise InputError(f"In the `where` option, {sign} needs a number or a date, not {value!r}.")
    return ((frame.kinds([column]) >= NUMBER) & _ORDERS[sign](frame.numbers([column]), bound))[:, 0]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
