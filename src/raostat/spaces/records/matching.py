"""Which columns of some frames are compared, and as what."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np

from raostat.data.columns import Column, as_column
from raostat.data.labels import is_numeral
from raostat.data.records import Records
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed
from raostat.runtime.limits import MAX_LABELS

# Of "gaps", all that is read is which values are missing.
Kind = Literal["numbers", "times", "times of day", "durations", "labels", "ordered labels", "gaps"]

KINDS: dict[str, Kind] = {
    "number": "numbers",
    "boolean": "numbers",
    "time": "times",
    "duration": "durations",
}
DATE_NAME = re.compile(r"(?i:year|quarter|month|week|(week)?day|timestamp|(.*[_ .])?date)")
DATE_TEXT = re.compile(r"\d{4}-\d\d-\d\d")
CLOCK_TEXT = re.compile(r"\d\d?:[0-5]\d(:[0-5]\d(\.\d+)?)?$")
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
LOCAL_DATE = re.compile(  # these stay labels
    r"\d\d?[-/]\d\d?[-/]\d\d|\d\d?\.\d\d?\.(19|20)\d\d\b|\d\d\.\d\d\.\d\d$"
    rf"|(19|20)\d\d([-/]\d\d?\b|-?[QW]\d)|(\d\d?[- ]?)?{MONTH}[- ]?\d\d?(, )?\d"
)
# Numbers are dates if so named, and all like 202001, or 20200131, or Unix time in some unit.
STAMP_NAME = re.compile(r"(?i:.*(date|time|stamp|day|month|period|ed)|(.*[_ .])?(at|on|d[st]|ts))")
STAMPS = ((190001, 210013), (19000101, 21001232), *((9e8 * 1e3**k, 3e9 * 1e3**k) for k in range(4)))
SERIAL_NAME = re.compile(r"(?i:(.*[_ .])?(no|nr|num|number|seq|serial))")  # if they seldom repeat
FRACTION = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?$")
UNIQUE = "identifiers or free text"
ID_NAME = re.compile(r"(?i:(.*[_ .])?(id|uuid|key)|index|row(names)?|unnamed: 0)|.*[a-z]I[dD]")
FEW_LABELS = 20  # so few are categories, even if none repeats
# A sample of n dates spans (n - 1) / (n + 1) of the other samples' dates if they are alike.
LEAST_OVERLAP = 0.1
SECONDS = 86_400


def read_as(column: Column, kind: Kind) -> Column:
    """A column as numbers, unless it is labels. Times are in days, and times of day in hours."""
    if kind.endswith("labels"):
        return column if column.levels is not None else column.coded()
    if kind == "gaps":
        return Column("number", np.where(column.missing, np.nan, 0))
    values = _dated(column).numbers()
    if kind == "times of day":
        values = np.rint(values % 1 * SECONDS) % SECONDS / 3600
    return Column("number", values)


def kind_of(name: str, columns: Mapping[str, Column], known: Kind | None = None) -> Kind:
    """The type that a column has in every input in which it has values."""
    kinds = {
        role: KINDS.get(_dated(own).kind, "labels")
        for role, own in columns.items()
        if not own.missing.all()
    }
    if known:
        kinds["the reference"] = known.removeprefix("ordered ").removesuffix(" of day")  # type: ignore[assignment]
    if len(set(kinds.values())) > 1:
        found = " but ".join(f"{kind} in {role}" for role, kind in kinds.items())
        raise InputError(f"Column {name!r} has changed type: it holds {found}.")
    first = next(iter(columns.values()))
    if all(own.kind == "ordered" and own.levels == first.levels for own in columns.values()):
        return "ordered labels"
    return next(iter(kinds.values()), "numbers")


def matched(inputs: Mapping[str, Records]) -> tuple[dict[str, Kind], tuple[str, ...]]:
    """The columns to compare, by name, and notes on those that are set aside."""
    keys = {key for own in inputs.values() for key in own.keys}
    kinds: dict[str, Kind] = {}
    aside: dict[str, list[str]] = {}
    for name in sorted({name for own in inputs.values() for name in own.columns}):
        having = {role: own for role, own in inputs.items() if name in own.columns}
        kind = kind_of(name, {role: own.columns[name] for role, own in having.items()})
        reason = "naming the batch" if name in keys else _reason(name, kind, [*having.values()])
        if reason == "naming the batch" and kind == "times" and name not in keys:
            hours = (read_as(own.columns[name], "times of day").values for own in having.values())
            if having == inputs and any(np.fmin.reduce(x) < np.fmax.reduce(x) for x in hours):
                kinds[name], reason = "times of day", "dates, and kept the time of day"
        unread = reason and name not in keys and name not in kinds and having == inputs
        if unread and any(own.columns[name].missing.any() for own in having.values()):
            kinds[name], reason = "gaps", f"{reason}, and kept which are missing"
        if reason:
            aside.setdefault(reason, []).append(name)
        elif having != inputs:
            lacking = next(role for role in inputs if role not in having)
            raise InputError(
                f"Column {name!r} is in {next(iter(having))}, but absent from {lacking}. Columns "
                "are matched by name: drop it from both to compare the rest."
            )
        else:
            kinds[name] = kind
    notes = tuple(f"Set aside {listed(names, 20)} as {why}." for why, names in aside.items())
    if not kinds:
        raise InputError(" ".join(("No column is left to compare.", *notes)))
    return kinds, notes


def _dated(column: Column) -> Column:
    """Text as times, if it is all ISO dates or times of day, which is how text files hold them."""
    clock = all(map(CLOCK_TEXT.match, column.levels or ()))
    if not column.levels or not (clock or all(map(DATE_TEXT.match, column.levels))):
        return column
    import pandas

    if clock:
        texts = (own + ":00" * (own.count(":") == 1) for own in column.levels)
        spans = pandas.to_timedelta([*texts, None]).to_numpy()
        return Column("duration", spans[column.values])
    times = pandas.to_datetime([*column.levels, None], format="ISO8601", utc=True, errors="coerce")
    return Column("time", as_column(times, "the dates").values[column.values])


def _reason(name: str, kind: Kind, inputs: list[Records]) -> str | None:
    """Why a column says nothing of the individuals, if so."""
    columns = [own.columns[name] for own in inputs]
    if sum(map(len, columns)) > FEW_LABELS and all(map(_counts_rows, columns)):
        return UNIQUE
    written = all(own.levels and all(map(LOCAL_DATE.match, own.levels)) for own in columns)
    dated = kind == "times" or written or DATE_NAME.fullmatch(name) or _stamped(name, columns)
    named, serial = ID_NAME.fullmatch(name), SERIAL_NAME.fullmatch(name)
    if not (named or serial or dated or kind == "labels"):
        return None
    parts = list(pooled([read_as(own, kind) for own in columns]))
    values = np.sort(np.concatenate(parts))
    values = values[: values.searchsorted(np.nan)]
    if dated and len(values) and _names_batches(parts, values, inputs):
        return "naming the batch"
    distinct = np.count_nonzero(values[1:] != values[:-1]) + 1
    if kind == "labels" and distinct > MAX_LABELS:
        return f"having over {MAX_LABELS:,} labels"
    unique = distinct > max(len(values) / 2, FEW_LABELS)
    if kind == "labels" and unique:
        _check_text(name, all_labels(columns))
        return UNIQUE
    many = (named and (distinct > FEW_LABELS or distinct == len(values))) or (serial and unique)
    return UNIQUE if many and not (values % 1).any() else None


def _check_text(name: str, labels: tuple[str, ...]) -> None:
    """Measurements that were read as text must not be set aside as free text."""
    if 2 * sum(1 for own in labels if FRACTION.match(own)) > len(labels):
        strays = [own for own in labels if not is_numeral(own)]
        among = f", among them {listed(strays, 3)}" if strays else ""
        raise InputError(f"Column {name!r} holds numbers as text{among}. Convert or drop it.")


def _stamped(name: str, columns: list[Column]) -> bool:
    """Whether numbers stand for dates."""
    if not STAMP_NAME.fullmatch(name) or any(own.kind != "number" for own in columns):
        return False
    values = np.concatenate([own.values for own in columns])
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    return any(least <= low and high < most for least, most in STAMPS)


def _counts_rows(column: Column) -> bool:
    """Whether a column is a run of whole numbers, each once."""
    values = column.values
    if column.kind != "number":
        return False
    spans = float(values.max()) - float(values.min()) == len(values) - 1
    return spans and bool((np.diff(np.sort(values)) == 1).all())


def pooled(columns: list[Column]) -> Iterator[Array]:
    """Each column's numbers; or its labels' places among all the columns' labels."""
    places = {label: at for at, label in enumerate(all_labels(columns))}
    for own in columns:
        if own.levels is None:
            yield own.values
        else:
            yield np.array([*map(places.get, own.levels), np.nan])[own.values]


def all_labels(columns: list[Column]) -> tuple[str, ...]:
    """In their declared order if they share one, and otherwise sorted."""
    orders = {own.levels or () for own in columns}
    shared = len(orders) == 1 and all(own.kind == "ordered" for own in columns)
    return orders.pop() if shared else tuple(sorted(set().union(*orders)))


def _names_batches(parts: list[Array], values: Array, inputs: list[Records]) -> bool:
    """Whether the usual sample has one date, or a span that the others' dates all but miss."""
    overlaps = []
    for part, own in zip(parts, inputs, strict=True):
        low, high = np.full((2, len(own)), np.nan)
        np.fmin.at(low, own.batches, part)
        np.fmax.at(high, own.batches, part)
        sizes = np.bincount(own.batches, part == part)
        others = values.searchsorted(high, "right") - values.searchsorted(low) - sizes
        overlaps += [*((low < high) * (others + 0.5) / (len(values) - sizes + 0.5))[sizes > 0]]
    return bool(np.quantile(overlaps, 0.5, method="lower") < LEAST_OVERLAP)
