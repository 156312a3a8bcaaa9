"""Named parameters: which are fixed, and their forms as a dict, a vector and free coordinates."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, Self

import numpy as np

from raostat.models.families.family import Family, Point
from raostat.models.families.intervals import REAL, Interval
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed
from raostat.runtime.lines import shown

Values = dict[str, Any]


class Named(Family):
    """The bookkeeping of a family's parameters, which knows nothing of its density.

    Attributes:
        domains: The range of each parameter that may be free.
        constants: The range of each that must be fixed.
        powers: For parameters that have units, the power of x's unit. The scale comes last.
    """

    domains: Mapping[str, Interval]
    constants: Mapping[str, Interval] = {}
    powers: Mapping[str, int] = {}

    def __init__(self, **given: Any) -> None:
        self.fixed = {n: self._checked(n, value) for n, value in given.items() if value is not None}
        if absent := self.constants.keys() - self.fixed.keys():
            raise InputError(f"{type(self).__name__} needs a value for {listed(absent)}.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({shown(self.fixed)})"

    @property
    def free(self) -> list[str]:
        """The names of the parameters that are not fixed."""
        return [name for name in self.domains if name not in self.fixed]

    @property
    def equivariant(self) -> bool:  # type: ignore[override]
        return set(self.free) <= self.powers.keys()

    def unpack(self, points: Array) -> Values:
        """Every parameter by name. Free ones keep the points' leading axes."""
        return {**self.fixed, **{name: points[..., i] for i, name in enumerate(self.free)}}

    def pack(self, values: Values) -> Array:
        """The inverse of `unpack`."""
        return np.stack(np.broadcast_arrays(*(values[name] for name in self.free)), axis=-1)

    def _checked(self, name: str, value: Any, axes: int = 0) -> Any:
        domain = {**self.domains, **self.constants}.get(name)
        if domain is None:
            raise InputError(f"There is no parameter {name!r}: there are {listed(self.domains)}.")
        try:
            number = np.array(value, dtype=float)
        except (TypeError, ValueError):
            number = np.array(np.nan)
        if number.ndim != axes or not number.size or not domain.holds(number).all():
            form = ("", "a vector, each value ", "a matrix, each value ")[axes]
            raise InputError(f"{name} must be {form}{domain}, not {value!r:.80}.")
        return number if axes else float(number)

    def vector(self, at: Point) -> Array:
        self.size(1)
        if not isinstance(at, Mapping) or not set(self.free) <= at.keys():
            raise InputError(
                f"A point of {self!r} is a dict of {listed(self.free)}, not {at!r:.80}."
            )
        values = {name: self._checked(name, value) for name, value in at.items()}
        for name in values.keys() & self.fixed.keys():
            if not np.array_equal(values[name], self.fixed[name]):
                raise InputError(f"{name} is fixed in {self!r}, so a point cannot change it.")
        return self.pack(values)

    def parameters(self, vector: Array) -> Values:
        values = self.unpack(vector)
        return {n: values[n] if np.ndim(values[n]) else float(values[n]) for n in self.free}

    def fixing(self, values: Point) -> Self:
        if again := values.keys() & self.fixed.keys():
            raise InputError(f"{listed(again)} is already fixed in {self!r}.")
        restricted = copy(self)
        restricted.fixed = self.fixed | {n: self._checked(n, value) for n, value in values.items()}
        return restricted

    def widened(self, restricted: Any, points: Array) -> Array:
        return self.pack(restricted.unpack(points))

    def size(self, variables: int) -> int:
        if not self.free:
            raise InputError(f"Every parameter of {self!r} is fixed: leave one out.")
        return len(self.free)

    def _each(self, change: Callable[[Interval, Array], Array], points: Array) -> Array:
        if len(domains := {self.domains[name] for name in self.free}) == 1:
            return change(domains.pop(), points)
        values = self.unpack(points)
        return self.pack({name: change(self.domains[name], values[name]) for name in self.free})

    def to_free(self, points: Array) -> Array:
        return self._each(Interval.to_line, points)

    def from_free(self, free: Array) -> Array:
        return self._each(Interval.from_line, free)

    def free_scales(self, points: Array) -> tuple[Array, Array]:
        # A logarithm has a scale of its own, however little a fit depends on it.
        most = self._each(lambda own, at: np.full(at.shape, np.inf if own == REAL else 2), points)
        return np.where(np.isinf(most), self._units(points), 1), most

    def _units(self, points: Array) -> Array:
        """Each parameter's unit, where the member's scale is the unit of x."""
        if not self.powers:
            return np.ones(points.shape)
        scale, power = list(self.powers.items())[-1]
        unit = self.unpack(points)[scale] ** power * np.ones(points.shape[:-1])
        return self.pack({name: unit ** self.powers.get(name, 0) for name in self.free})

    def standardised(self, vector: Array) -> tuple[Family, Array]:
        family = copy(self)
        for scale, power in list(self.powers.items())[-1:]:
            unit = self.unpack(vector)[scale] ** power
            family.fixed = {n: v / unit ** self.powers.get(n, 0) for n, v in self.fixed.items()}
        return family, self._units(vector)
