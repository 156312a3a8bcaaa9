"""Raw samples of measurements, of any lengths."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.data.tables import Labels, as_labels
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError


@dataclass(frozen=True, eq=False, init=False)
class Measurements:
    """Says that these numbers are raw observations, not counts over categories.

    Args:
        data: One sample; or several, as the rows of an array, a list or a dict by name.
        variables: Values per observation. One sample has shape (n,), or (n, variables) for more.
        name: What messages call this input.
        notes: What was read, assumed or set aside on the way here.

    Examples:
        >>> import raostat as rs
        >>> rs.Measurements({"north": [1.2, 3.4, 2.2], "south": [0.7, 1.9]}).sizes
        array([3, 2])
    """

    samples: tuple[Array, ...]
    variables: int
    rows: Labels | None
    single: bool
    notes: tuple[str, ...]
    columns = None

    def __init__(
        self,
        data: Any,
        variables: int = 1,
        *,
        name: str = "the sample",
        notes: tuple[str, ...] = (),
    ) -> None:
        rows = None
        if isinstance(data, Mapping):
            rows, data = as_labels(data), list(data.values())
        elif not isinstance(data, list | tuple):
            rows = as_labels(data.index) if hasattr(data, "iloc") else None
            data = np.asarray(data)
        if getattr(data, "ndim", 1) == 0 or not len(data):
            raise InputError(f"Expected a sequence of observations as {name}.")
        single = np.ndim(data[0]) < (1 if variables == 1 else 2)
        labels = rows or range(len(data))
        places = [name] if single else [f"row {label!r} of {name}" for label in labels]
        parts = zip([data] if single else data, places, strict=True)
        self.__dict__.update(
            samples=tuple(_checked(part, variables, place) for part, place in parts),
            variables=variables,
            rows=None if single else rows,
            single=single,
            notes=notes,
        )

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def sizes(self) -> Array:
        """Each sample's number of observations."""
        return np.array([len(sample) for sample in self.samples])

    def batch(self, rows: Array) -> Array:
        """Samples of one size, stacked: shape (rows, n) or (rows, n, variables)."""
        return np.stack([self.samples[row] for row in rows])


def as_measurements(data: Any, variables: int, name: str) -> Measurements:
    """``data`` as measurements of this many variables."""
    if not isinstance(data, Measurements):
        return Measurements(data, variables, name=name)
    if data.variables != variables:
        raise InputError(
            f"Expected {variables} measured variables in {name}, not {data.variables}."
        )
    return data


def _checked(sample: Any, variables: int, place: str) -> Array:
    try:
        values = np.ascontiguousarray(sample, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected numbers in {place}: {error}.") from None
    if values.shape[1:] != (() if variables == 1 else (variables,)) or not len(values):
        wanted = "(n,)" if variables == 1 else f"(n, {variables})"
        raise InputError(f"Expected {place} to have shape {wanted} with n > 0, not {values.shape}.")
    if not np.isfinite(values).all():
        first = np.argwhere(~np.isfinite(values))[0, 0]
        raise InputError(f"In {place}, observation {first} is missing or infinite.")
    return values
