"""The values that one variable can be recorded as. Each stands for an interval of true values."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from raostat.runtime.arrays import TINY, Array, safe_log

# A decimal that was stored in single precision is off by up to 6e-8 of itself.
STORAGE_ERROR = 1e-6


class Grid(ABC):
    """A way of rounding. ``str(grid)`` completes "rounded ...". Methods work elementwise."""

    @property
    def assumption(self) -> str:
        """A sentence on what the values cannot show, to follow another; or nothing."""
        return ""

    @abstractmethod
    def round(self, values: Array) -> Array:
        """True values, such as simulated draws, as they would have been recorded."""

    @abstractmethod
    def intervals(self, recorded: Array) -> tuple[Array, Array]:
        """The least and the greatest true value behind each recorded one."""


@dataclass(frozen=True)
class Steps(Grid):
    """``origin`` and every whole number of steps from it.

    True values exceed recorded ones by about ``lean`` steps: 0.5 if rounded down, -0.5 if up.
    """

    step: float
    origin: float = 0.0
    lean: float = 0.0

    def round(self, values: Array) -> Array:
        return self.origin + self.step * np.rint((values - self.origin) / self.step - self.lean)

    def intervals(self, recorded: Array) -> tuple[Array, Array]:
        return recorded + self.step * (self.lean - 0.5), recorded + self.step * (self.lean + 0.5)

    @property
    def assumption(self) -> str:
        remedy = "if they were rounded down, as ages are, add half a step to them"
        return "" if self.lean else f" The nearest step was assumed: {remedy}."

    def __str__(self) -> str:
        way = {0.5: "downwards ", -0.5: "upwards "}.get(self.lean, "")
        return f"{way}in steps of {float(f'{self.step:.3g}'):g}"


@dataclass(frozen=True)
class Figures(Grid):
    """Numbers with so many significant figures, and since multiplied by ``unit``."""

    digits: int
    unit: float = 1.0

    def round(self, values: Array) -> Array:
        units = self._units(values, 1)
        return units * np.rint(values / units)

    def intervals(self, recorded: Array) -> tuple[Array, Array]:
        # At a power of ten, the step towards zero is a tenth of the step away from it.
        nudges = STORAGE_ERROR * np.sign(recorded)
        below, above = self._units(recorded, 1 - nudges), self._units(recorded, 1 + nudges)
        return recorded - below / 2, recorded + above / 2

    def _units(self, values: Array, factors: Array | float) -> Array:
        sizes = np.maximum(np.abs(values * factors / self.unit), TINY)
        return self.unit * 10 ** (np.floor(np.log10(sizes)) + 1 - self.digits)

    def __str__(self) -> str:
        other = " in other units" * (self.unit != 1)
        return f"to {self.digits} significant figure{'s' * (self.digits > 1)}{other}"


class Scale(NamedTuple):
    """An increasing function that was applied after rounding, and its inverse."""

    name: str
    apply: Callable[[Array], Array]
    undo: Callable[[Array], Array]


SCALES = (
    Scale("natural logarithms", safe_log, np.exp),
    Scale("logarithms to base 10", lambda x: safe_log(x) / np.log(10), lambda x: 10.0**x),
    Scale("logarithms to base 2", lambda x: safe_log(x) / np.log(2), np.exp2),
    Scale("square roots", lambda x: np.sqrt(np.maximum(x, 0)), lambda x: x * np.abs(x)),
    Scale("exponentials", np.exp, safe_log),  # as in a series of dilutions
)


@dataclass(frozen=True)
class Transformed(Grid):
    """Values that were rounded first, and put on another scale afterwards."""

    grid: Grid
    scale: Scale

    def round(self, values: Array) -> Array:
        return self.scale.apply(self.grid.round(self.scale.undo(values)))

    def intervals(self, recorded: Array) -> tuple[Array, Array]:
        low, high = self.grid.intervals(self.scale.undo(recorded))
        return self.scale.apply(low), self.scale.apply(high)

    def __str__(self) -> str:
        if self.scale.apply is np.exp and isinstance(self.grid, Steps):
            return f"in ratios of {np.exp(self.grid.step):.3g}"
        return f"{self.grid}, before taking {self.scale.name}"


@dataclass(frozen=True, eq=False)
class Uneven(Grid):
    """The increasing ``points`` that a sample shows, and their intervals. Elsewhere it is exact."""

    points: Array
    lows: Array
    highs: Array

    def round(self, values: Array) -> Array:
        places, inside = self._find(values)
        return np.where(inside, self.points[places], values)

    def intervals(self, recorded: Array) -> tuple[Array, Array]:
        places, inside = self._find(recorded)
        low, high = (np.where(inside, end[places], recorded) for end in (self.lows, self.highs))
        return low, high

    def _find(self, values: Array) -> tuple[Array, Array]:
        places = self.highs[:-1].searchsorted(values)
        return places, (self.lows[places] <= values) & (values <= self.highs[places])

    def __str__(self) -> str:
        return "in uneven steps"
