"""Named, typed columns with missing values, from whatever users hold them in.

This is the one place that knows pandas, polars and Arrow. A column is converted only when it is
asked for, and numbers are not copied, so a large frame can be read one column at a time.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any, Literal

import numpy as np

from raostat.data.labels import MISSING_LABEL, Labels, Numbered, as_labels, is_numeral
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError, listed

Kind = Literal["number", "time", "duration", "boolean", "text", "category", "ordered"]


class CellTypeError(InputError, TypeError):
    """A cell that is neither text nor a number. scikit-learn expects a TypeError for it."""


@dataclass(frozen=True, eq=False)
class Column:
    """One variable. ``values`` may be the user's own memory, and must not be written to.

    Attributes:
        kind: "category" and "ordered" are declared types; "text" is any other labels.
        values: Shape (n,). Numbers of any width, with NaN where missing; datetime64 (in UTC) or
            timedelta64, with NaT; or else indices into ``levels``, with -1.
        levels: For the last four kinds, the labels: sorted, or as declared if "ordered".
    """

    kind: Kind
    values: Array
    levels: Labels | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def missing(self) -> Array:
        """Which values are missing. Blank text is."""
        return self.values != self.values if self.levels is None else self.values < 0

    def numbers(self) -> Array:
        """As float64, with NaN where missing: times in days since 1970, labels by their index."""
        if self.levels is not None:
            return np.where(self.missing, np.nan, self.values)
        if self.kind == "number":
            return self.values.astype(float, copy=False)
        return (self.values - self.values.dtype.type(0, "s")) / np.timedelta64(1, "D")

    def coded(self) -> Column:
        """As a column with levels. Those of numbers and times are in rising order."""
        if self.levels is not None:
            return self
        present = ~self.missing
        codes = np.full(len(self), -1, np.int32)
        distinct, codes[present] = np.unique(self.values[present], return_inverse=True)
        return Column("category", codes, as_labels(distinct))

    def parsed(self) -> Column:
        """As numbers if every label spells one, and otherwise unchanged."""
        if self.levels is None or not all(map(is_numeral, self.levels)):
            return self
        return Column("number", np.array([*map(float, self.levels), np.nan])[self.values])

    def labels(self) -> Labels:
        """Every value as a label."""
        coded = self.coded()
        return tuple(np.array([*(coded.levels or ()), MISSING_LABEL], object)[coded.values])


@dataclass(frozen=True, eq=False)
class Columns:
    """Columns of one length. Index or iterate to convert them; nothing converted is kept.

    Attributes:
        names: All different. `Numbered` where the input has none.
        length: The number of rows.
        fetch: The column at a position.
        index: A pandas index, if there is one.
        matrix: All the cells at once, if they are plain numbers: far faster for a wide table.
    """

    names: Labels
    length: int
    fetch: Callable[[int], Column]
    index: Any = None
    matrix: Callable[[], Array] | None = None

    def __getitem__(self, at: int) -> Column:
        return self.fetch(at)

    def __iter__(self) -> Iterator[Column]:
        return map(self.fetch, range(len(self.names)))

    @cached_property
    def rows(self) -> Labels | None:
        """The row names, if any. They cost a string for each row."""
        return None if self.index is None else index_labels(self.index)


def is_frame(data: Any) -> bool:
    """Whether this is a data frame, an Arrow table or a structured array."""
    if isinstance(data, np.ndarray):
        return bool(data.dtype.names)
    # Asked of the type, because a pandas series offers its labels as attributes.
    return hasattr(type(data), "columns") and hasattr(type(data), "shape")


def as_columns(data: Any, name: str) -> Columns:
    """A frame, dict of columns, list of rows or array. A series or flat sequence is one column.

    ``name`` is what messages call the input.
    """
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        data = {key: [row.get(key) for row in data] for key in keys}
    if isinstance(data, Mapping):
        found = _of_parts(as_labels(data), list(data.values()), name)
    elif isinstance(data, np.ndarray) and (fields := data.dtype.names):
        found = _of_parts(fields, [np.atleast_1d(data[field]) for field in fields], name)
    elif is_frame(data):
        found = _of_frame(data, name)
    elif _is_series(data):
        own = getattr(data, "name", None)
        found = _of_parts(Numbered("0") if own in (None, "") else as_labels([own]), [data], name)
    else:
        found = _of_array(data, name)
    if len(set(found.names)) < len(found.names):
        repeated = [label for label, uses in Counter(found.names).items() if uses > 1]
        raise InputError(f"In {name}, the column {listed(repeated)} appears more than once.")
    return found


def as_column(data: Any, name: str) -> Column:
    """A series, or a flat sequence or array, masked or not."""
    if is_frame(data):
        raise InputError(f"Expected a flat sequence as {name}, not a table.")
    if type(data).__module__.startswith("pandas"):
        return _of_pandas(data, name)
    if _is_series(data):
        return _of_series(data, name)
    values = as_array(data, name)
    if values.ndim != 1:
        raise InputError(f"Expected a flat sequence as {name}, not one of shape {values.shape}.")
    if values.dtype.kind in "iuf":
        return Column("number", values)
    if values.dtype.kind in "mM":
        return Column("time" if values.dtype.kind == "M" else "duration", values)
    if values.dtype.kind == "b":
        return Column("boolean", values.astype(np.int8), ("False", "True"))
    return _of_objects(values.astype(object, copy=False), name)


def as_array(data: Any, name: str) -> Array:
    """Nested sequences as an array, in which what was masked is NaN, NaT or None."""
    if hasattr(type(data), "collect"):
        raise InputError(f"Expected data as {name}, not a lazy frame: call its collect().")
    listing = isinstance(data, list | tuple) and len(data) > 0
    try:
        rows = listing and np.ndim(data[0]) and any(map(np.ma.isMaskedArray, data))
        values = np.asarray(data := np.ma.array(data) if rows else data)
    except ValueError:
        raise InputError(f"The rows of {name} have different lengths.") from None
    if listing and not rows and values.dtype.kind in "SU":
        return np.array(data, dtype=object)  # or NaN beside text would become the text "nan"
    if np.ma.is_masked(data):
        kind = values.dtype.kind
        gap: Any = np.nan if kind in "iuf" else values.dtype.type("NaT") if kind in "mM" else None
        values = np.where(data.mask, gap, values)
    return values


def index_labels(index: Any) -> Labels:
    """The labels of a pandas index."""
    labels = as_labels(index.to_numpy() if index.dtype == np.float32 else index.tolist())
    unnamed = type(index).__name__ == "RangeIndex" and index.name is None
    return Numbered(labels) if unnamed and (index.start, index.step) == (0, 1) else labels


def _is_series(data: Any) -> bool:
    library = type(data).__module__.partition(".")[0]
    return library in ("pandas", "polars", "pyarrow", "narwhals") and hasattr(data, "__len__")


def _place(label: str, name: str) -> str:
    return f"column {label!r} of {name}"


def _of_parts(names: Labels, parts: Sequence[Any], name: str) -> Columns:
    lengths = {len(p) if hasattr(p, "__len__") and not isinstance(p, str) else -1 for p in parts}
    if len(lengths) != 1 or -1 in lengths:
        raise InputError(f"Expected {name} to have one or more columns, all of one length.")
    indexes = [part.index for part in parts if hasattr(part, "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        raise InputError(f"The columns of {name} have different indexes: join them in a frame.")
    return Columns(
        names,
        lengths.pop(),
        lambda at: as_column(parts[at], _place(names[at], name)),
        indexes[0] if indexes else None,
    )


def _of_array(data: Any, name: str) -> Columns:
    values = as_array(data, name)
    if values.ndim not in (1, 2):
        found = f"an array of shape {values.shape}" if values.ndim else f"{data!r:.60}"
        raise InputError(f"Expected a dense table or a sequence as {name}, not {found}.")
    cells = values[:, None] if values.ndim == 1 else values
    return Columns(
        Numbered(map(str, range(cells.shape[1]))),
        len(cells),
        lambda at: as_column(cells[:, at], _place(str(at), name)),
        matrix=(lambda: cells) if cells.dtype.kind in "iuf" else None,
    )


def _of_frame(data: Any, name: str) -> Columns:
    if hasattr(data, "iloc"):
        names = index_labels(data.columns)
        plain = all(isinstance(own, np.dtype) and own.kind in "iuf" for own in set(data.dtypes))
        return Columns(
            names,
            len(data),
            lambda at: _of_pandas(data.iloc[:, at], _place(names[at], name)),
            data.index,
            data.to_numpy if plain else None,
        )
    import narwhals

    try:
        frame = narwhals.from_native(data, eager_only=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot read {name}: {error}") from None
    names = tuple(frame.columns)
    plain = all(own.is_integer() or own.is_float() for own in set(frame.schema.values()))
    return Columns(
        names,
        len(frame),
        lambda at: _of_series(frame.get_column(names[at]), _place(names[at], name)),
        matrix=frame.to_numpy if plain and names else None,
    )


def _of_pandas(series: Any, name: str) -> Column:
    import pandas

    series = pandas.Series(series, copy=False)
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return as_column(series.to_numpy(), name)
    if isinstance(dtype, pandas.CategoricalDtype):
        kind: Kind = "ordered" if dtype.ordered else "category"
        return _levelled(kind, series.array.codes, index_labels(dtype.categories))
    if isinstance(dtype, pandas.ArrowDtype):
        return _of_series(series.array.__arrow_array__(), name)
    if dtype.kind == "M":
        return Column("time", series.dt.tz_convert(None).to_numpy())
    if dtype.kind in "iuf":
        gaps = {"dtype": np.float32 if dtype == "Float32" else float, "na_value": np.nan}
        return Column("number", series.to_numpy(**gaps if series.hasnans else {}))
    if dtype.kind == "b":
        return Column("boolean", series.to_numpy(np.int8, na_value=-1), ("False", "True"))
    codes, found = series.factorize()
    return _levelled("text", codes, index_labels(found))


def _of_series(data: Any, name: str) -> Column:
    """A series of polars or Arrow, whose text never becomes a Python string for each row."""
    import narwhals as nw

    if type(data).__module__.startswith("pyarrow") and not hasattr(data, "chunks"):
        import pyarrow

        data = pyarrow.chunked_array([data])
    series = nw.from_native(data, series_only=True)
    dtype = series.dtype
    if dtype.is_numeric():
        exact = dtype.is_float() or (dtype.is_integer() and not series.null_count())
        return Column("number", (series if exact else series.cast(nw.Float64)).to_numpy())
    if dtype == nw.Boolean:
        return Column("boolean", series.cast(nw.Int8).fill_null(-1).to_numpy(), ("False", "True"))
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        if getattr(dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return as_column(series.to_numpy(), name)
    if dtype not in (nw.String, nw.Categorical, nw.Enum):
        return _of_objects(np.fromiter(series.to_list(), object, len(series)), name)
    texts = series.cast(nw.String).fill_null("")
    kind: Kind = "text" if dtype == nw.String else "category"
    if isinstance(dtype, nw.Enum):
        kind, found = "ordered", as_labels(dtype.categories)
    elif getattr(getattr(series.to_native(), "type", None), "ordered", False):  # Arrow's
        kind, found = "ordered", as_labels(series.to_native().combine_chunks().dictionary.tolist())
    else:
        found = tuple(texts.unique().to_list())
    found = tuple(dict.fromkeys((*found, "")))
    codes = texts.replace_strict(found, range(len(found)), return_dtype=nw.Int32)
    return _levelled(kind, codes.to_numpy(), found)


def _of_objects(cells: Array, name: str) -> Column:
    import pandas

    missing = pandas.isna(cells)
    held = pandas.api.types.infer_dtype(cells[~missing])
    if held in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
        try:
            return Column("number", np.where(missing, np.nan, cells).astype(float))
        except OverflowError:
            raise InputError(f"A number in {name} is too large.") from None
    if held == "boolean":
        return Column("boolean", np.where(missing, -1, cells).astype(np.int8), ("False", "True"))
    if held in ("date", "datetime", "datetime64"):
        return _of_pandas(pandas.to_datetime(cells, utc=True), name)
    if held in ("timedelta", "timedelta64"):
        return _of_pandas(pandas.to_timedelta(cells), name)
    try:
        codes, found = pandas.factorize(cells)
    except TypeError as error:
        problem = f"each argument must be a string or a number ({error})"
        raise CellTypeError(f"A cell of {name} cannot be used: {problem}.") from None
    if all(isinstance(cell, Number) for cell in found) and held != "complex":  # such as fractions
        return Column("number", np.array([*map(float, found), np.nan])[codes])
    return _levelled("text", codes, as_labels(found))


def _levelled(kind: Kind, codes: Array, found: Labels) -> Column:
    """Labels without their surrounding space, and codes of the narrowest type."""
    texts = [label.strip() for label in found]
    distinct = [text for text in dict.fromkeys(texts) if text]
    levels = tuple(distinct if kind == "ordered" else sorted(distinct))
    order = {label: code for code, label in enumerate(levels)}
    narrow = np.min_scalar_type(-len(levels) - 1)
    return Column(kind, np.array([*(order.get(t, -1) for t in texts), -1], narrow)[codes], levels)
