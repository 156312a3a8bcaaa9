"""Raw samples of measurements, of any lengths."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from raostat.data.columns import Column, as_columns, index_labels, is_frame
from raostat.data.labels import Labels, Numbered, as_labels, is_numeral, positions, refuse_unique
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError, listed

# A frame with no more columns than this holds variables. Its rows would be too short for samples.
NARROW = 3
TELLING_ROWS = 20  # two like columns of so many values lie wholly apart once in 10^11


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Measurements:
    """Says that these numbers are raw observations, not counts over categories.

    Masked values, and the missing values of a series or frame, are left out with a note.

    Args:
        data: One sample; or several, as the rows of an array, a list or a dict by name.
        variables: Values per observation. One sample has shape (n,), or (n, variables) for more.
            By default 1, or the columns of a data frame that has up to three.
        resolution: The step to which values were rounded, or one for each variable. 0 says that
            they are exact. By default it is inferred from each sample.
        names: Of the variables. By default, a data frame's.
        name: What messages call this input.
        notes: What was read, assumed or set aside on the way here.

    Examples:
        >>> import raostat as rs
        >>> rs.Measurements({"north": [1.2, 3.4, 2.2], "south": [0.7, 1.9]}).sizes
        array([3, 2])
    """

    samples: tuple[Array, ...]
    variables: int
    resolution: tuple[float | None, ...]
    names: Labels
    rows: Labels | None
    single: bool
    notes: tuple[str, ...]
    # Of the first sample as it was given, to match it with labels: pandas' index, and what is kept.
    origin: tuple[Any, Array]
    columns = None
    heading, description = "category", "measurements"

    def __init__(
        self,
        data: Any,
        variables: int | None = None,
        *,
        resolution: float | Sequence[float | None] | None = None,
        names: Sequence[str] | None = None,
        name: str = "the sample",
        notes: tuple[str, ...] = (),
    ) -> None:
        if isinstance(data, Measurements):
            variables, names = variables or data.variables, names or data.names
            resolution = data.resolution if resolution is None else resolution
            notes = (*data.notes, *notes)
            parts, rows, single = list(data.samples), data.rows, data.single
        else:
            parts, rows, single = _parts(data, variables, name)
        heads = as_columns(parts[0], name).names if is_frame(parts[0]) else ()
        variables = int(variables or len(heads) or 1)
        labels = rows or range(len(parts))
        places = [name] if single else [f"row {label!r} of {name}" for label in labels]
        checked = (_checked(*own, variables, heads) for own in zip(parts, places, strict=True))
        samples, kept = zip(*checked, strict=True)
        origin = data.index if hasattr(data, "iloc") else None, kept[0]
        if missing := sum(map(len, parts)) - sum(map(len, samples)):
            notes = (*notes, f"Observations left out of {name} as missing: {missing:,}.")
        self.__dict__.update(
            samples=samples,
            origin=data.origin if isinstance(data, Measurements) else origin,
            variables=variables,
            resolution=_steps(resolution, variables),
            names=_names(names or heads, variables),
            rows=rows,
            single=single,
            notes=notes,
        )

    def __repr__(self) -> str:
        low, high = self.sizes.min(), self.sizes.max()
        sizes = f"{low:,}" + f" to {high:,}" * int(high > low)
        samples = "" if self.single else f"{len(self):,} samples, each of "
        return f"Measurements({samples}{sizes} observations of {listed(self.names)})"

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def sizes(self) -> Array:
        """Each sample's number of observations."""
        return np.array([len(sample) for sample in self.samples])

    def batch(self, rows: Array) -> Array:
        """Samples of one size, stacked: shape (rows, n) or (rows, n, variables)."""
        return np.stack([self.samples[row] for row in rows])

    def take(self, rows: Array) -> Measurements:
        """The samples with these indices, under their names or else their numbers."""
        own = {self.rows[row] if self.rows else row: self.samples[row] for row in rows}
        return Measurements(
            own, self.variables, resolution=self.resolution, names=self.names, notes=self.notes
        )

    def holding(self, samples: Sequence[Array], *notes: str) -> Measurements:
        """The same input with other values in the same shapes, and more notes."""
        pairs, changed = zip(samples, self.samples, strict=True), copy(self)
        shaped = tuple(new.reshape(old.shape) for new, old in pairs)
        changed.__dict__.update(samples=shaped, notes=(*self.notes, *notes))
        return changed


def as_measurements(data: Any, variables: int, name: str, names: Labels = ()) -> Measurements:
    """``data`` as measurements of this many variables, in the order of ``names`` if it has them."""
    if not isinstance(data, Measurements):
        narrow = is_frame(data) and len(as_columns(data, name).names) <= NARROW
        data = Measurements(data, None if narrow else variables, name=name)
    if data.variables != variables:
        raise InputError(
            f"Expected {variables} measured variables in {name}, not {data.variables}."
        )
    if (order := _order(data.names, names, name)) == list(range(variables)):
        return data
    turned = data.holding([sample[:, order] for sample in data.samples])
    return Measurements(turned, names=names, resolution=[data.resolution[at] for at in order])


def gathered(data: Any) -> Any:
    """A list or dict of single `Measurements` as one table of them. Anything else is left alone."""
    parts = dict(enumerate(data)) if isinstance(data, list | tuple) else data
    first = next(iter(parts.values()), None) if isinstance(parts, Mapping) else None
    if not isinstance(first, Measurements):
        return data
    samples, notes = {}, list[str]()
    for key, part in parts.items():
        own = as_measurements(part, first.variables, f"sample {key!r}", first.names)
        if not own.single or own.resolution != first.resolution:
            raise InputError(f"Sample {key!r} must be one sample, with the first's resolution.")
        samples[key] = own.samples[0]
        notes += own.notes
    about: Any = {"resolution": first.resolution, "names": first.names, "notes": tuple(notes)}
    return Measurements(samples, first.variables, **about)


def unnamed(variables: int) -> Labels:
    """What variables with no names are called."""
    return tuple(f"variable {index + 1}" for index in range(variables))


def _order(names: Labels, wanted: Labels, place: str) -> list[int]:
    """Where each wanted variable is: by name, or by position if no name says otherwise."""
    plain = list(range(len(names)))
    if names == wanted or len(names) != len(wanted):
        return plain
    found = positions(wanted, names).tolist()
    if sorted(found) == plain:
        return found
    if any(own not in (-1, at) for at, own in enumerate(found)):
        raise InputError(f"The variables of {place} are {listed(names)}, not {listed(wanted)}.")
    return plain


def _parts(data: Any, variables: int | None, name: str) -> tuple[list[Any], Labels | None, bool]:
    """The samples, their names, and whether there is just the one."""
    refuse_unique(data, name, "numpy.repeat(values, counts)")
    if isinstance(data, Counter) and data:
        return [list(data.elements())], None, True
    if isinstance(data, Mapping) and data:
        return list(data.values()), as_labels(data), False
    if is_frame(data):
        frame = as_columns(data, name)
        if (variables or 1) > 1 or len(frame.names) <= (1 if variables else NARROW):
            return [data], None, True
        values = _numbers(data, name, frame.names)
        if variables is None:
            _refuse_unlike(values, frame.names, name)
        return list(values), frame.rows, False
    if isinstance(data, str | set) or not hasattr(data, "__len__") or not _length(data):
        raise InputError(f"Expected a sequence of observations as {name}.")
    first = next(iter(data))
    depth = 2 if is_frame(first) else hasattr(first, "__len__") and np.ndim(first)
    if depth < (1 if (variables or 1) == 1 else 2):
        return [data], None, True
    if getattr(data, "shape", ())[1:] == (1,):
        return [data], None, True
    return list(data), index_labels(data.index) if hasattr(data, "iloc") else None, False


def _refuse_unlike(values: Array, columns: Labels, name: str) -> None:
    """If each row were a sample, its columns would be alike."""
    full = np.ma.count(values, axis=0) >= TELLING_ROWS
    lows = np.where(full, values.min(axis=0), -np.inf)
    highs = np.where(full, values.max(axis=0), np.inf)
    if lows.max() > highs.min():
        raise InputError(
            f"In {name}, every {columns[lows.argmax()]!r} is above every "
            f"{columns[highs.argmin()]!r}, so the columns look like different variables. If so, "
            f"pass variables={len(columns)}; if each row is a sample of one, variables=1."
        )


def _length(data: Any) -> int:
    try:
        return len(data)
    except TypeError:  # an array with no axes, or a sparse one
        return 0


def _numbers(sample: Any, place: str, heads: Labels) -> Array:
    """As floats, masked where the container itself says that a value is missing."""
    if isinstance(sample, np.ndarray) and sample.dtype.kind in "iuf":
        return sample.astype(float, copy=False)
    frame = as_columns(sample, place)
    if frame.names == ("count",) and _may_be_tally(sample):
        raise InputError(
            f"The index of {place} may hold its values, as in value_counts(). If so, pass "
            "numpy.repeat(sample.index, sample). If it does not, pass sample.to_numpy()."
        )
    columns = [frame[at] for at in _order(frame.names, heads, place)]
    values = np.column_stack([_parsed(column, place) for column in columns])
    declared = not isinstance(sample, list | tuple | np.ndarray)
    return np.ma.array(values, mask=np.isnan(values)) if declared else values


def _may_be_tally(counts: Any) -> bool:
    """Whether pandas' index holds values. That of a filtered column only rises, and has no name."""
    if not hasattr(counts, "iloc") or counts.ndim > 1 or counts.dtype.kind != "i":
        return False
    index = counts.index
    if index.dtype.kind not in "iuf" or type(index).__name__ == "RangeIndex" or counts.min() < 1:
        return False
    return index.is_unique and (counts.is_monotonic_decreasing or index.name is not None)


def _parsed(column: Column, place: str) -> Array:
    column = column.parsed()
    if column.levels is not None and column.kind != "boolean":
        word = next(level for level in column.levels if not is_numeral(level))
        raise InputError(f"Expected numbers in {place}, not {word!r}.")
    return column.numbers()


def _checked(sample: Any, place: str, variables: int, heads: Labels) -> tuple[Array, Array]:
    values = _numbers(sample, place, heads)
    if variables == 1 and values.shape[1:] == (1,):
        values = values[:, 0]
    if values.shape[1:] != (() if variables == 1 else (variables,)) or not _length(values):
        wanted = "(n,)" if variables == 1 else f"(n, {variables})"
        raise InputError(f"Expected {place} to have shape {wanted} with n > 0, not {values.shape}.")
    if not (finite := np.isfinite(np.asarray(values)) | np.ma.getmask(values)).all():
        raise InputError(
            f"In {place}, observation {np.argwhere(~finite)[0, 0]} is missing or infinite. "
            "To leave such values out, pass numpy.ma.masked_invalid of them."
        )
    kept: Any = np.ones(len(values), bool)
    if np.ma.is_masked(values):
        values = values[kept := ~np.ma.getmaskarray(values).reshape(len(values), -1).any(axis=1)]
        if not len(values):
            raise InputError(f"Every observation of {place} is missing.")
    return np.ascontiguousarray(values), kept


def _steps(resolution: Any, variables: int) -> tuple[float | None, ...]:
    steps = list(resolution) if np.ndim(resolution) else [resolution] * variables
    known = [step for step in steps if step is not None]
    if len(steps) != variables or not all(
        isinstance(s, Real) and 0 <= float(s) < np.inf for s in known
    ):
        raise InputError(
            "The resolution is the step to which values were rounded: a number from 0 up, "
            f"or one for each of the variables ({variables} here), not {resolution!r}."
        )
    return tuple(None if step is None else float(step) for step in steps)


def _names(names: Sequence[str], variables: int) -> Labels:
    if not names or isinstance(names, Numbered):
        return unnamed(variables)
    if len(set(names)) != variables or len(names) != variables:
        raise InputError(f"Expected {variables} different names of variables, not {list(names)}.")
    return as_labels(names)
