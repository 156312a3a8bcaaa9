"""One face for SciPy's classic, newer and multivariate distributions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from raostat.data.kinds import entries, is_distribution
from raostat.data.tables import Labels, as_labels
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Distribution:
    """A user's distribution, and what messages call it."""

    source: Any
    name: str

    @cached_property
    def variables(self) -> int:
        """Values in one observation."""
        if self._method("ppf", "icdf") is not None:
            return 1
        return self.draw(2, np.random.default_rng(0)).shape[1]

    @cached_property
    def discrete(self) -> bool:
        """Whether it takes only separate values."""
        if self._method("pmf") is None:
            return False
        # SciPy's newer continuous distributions have a pmf too, which is 0.
        return self.variables > 1 or bool(self.mass(self.quantiles(np.array([0.5])))[0] > 0)

    @cached_property
    def spreads(self) -> Array:
        """From the 10th to the 90th percentile, along each variable."""
        if self.variables == 1:
            return np.diff(self.quantiles(np.array([0.1, 0.9])))
        return spreads_of(self.draw(2**12, np.random.default_rng(0)))

    @property
    def description(self) -> str:
        """Short enough for a line of a result."""
        source = self.source
        if hasattr(source, "dist") and hasattr(source, "kwds"):
            given = [*map(_shown, source.args)]
            given += [f"{key}={_shown(value)}" for key, value in source.kwds.items()]
            return f"{source.dist.name}({', '.join(given)})"
        text = " ".join(str(source).split())
        plain = text.startswith("<") or len(text) > 80
        return type(source).__name__.removesuffix("_frozen").removesuffix("_gen") if plain else text

    def below(self, values: Array) -> Array:
        """``P(X <= value)``."""
        if self.discrete and self._method("icdf") is not None:
            values = np.floor(values)  # the newer ones interpolate between whole numbers
        return self._evaluate(("cdf",), values)

    def above(self, values: Array) -> Array:
        """``P(X > value)``, accurate far into the tail."""
        if self._method("sf", "ccdf") is None or self.discrete:
            return 1 - self.below(values)
        return self._evaluate(("sf", "ccdf"), values)

    def quantiles(self, levels: Array) -> Array:
        """The inverse of `below`."""
        return self._evaluate(("ppf", "icdf"), levels)

    def mass(self, values: Array) -> Array:
        """``P(X = value)``."""
        return self._evaluate(("pmf",), values)

    def bounds(self) -> tuple[float, float]:
        """The least and greatest possible values of one variable."""
        support = self._method("support")
        return (-np.inf, np.inf) if support is None else support()

    def density(self, points: Array) -> Array | None:
        """At points of shape (count, variables), if it has a density on the whole space."""
        try:
            return self._evaluate(("pdf",), points)
        except InputError:
            return None

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Shape (count, variables)."""
        if self._method("rvs") is not None:
            drawn = self._call(("rvs",), size=count, random_state=rng)
        else:
            drawn = self._call(("sample", "rvs"), count, rng=rng)
        return drawn.reshape(count, -1)

    def _method(self, *names: str) -> Callable[..., Any] | None:
        return next(filter(callable, (getattr(self.source, name, None) for name in names)), None)

    def _call(self, names: tuple[str, ...], *arguments: Any, **keywords: Any) -> Array:
        method = self._method(*names)
        if method is None:
            raise InputError(f"Expected {self.name} to have the method {' or '.join(names)}.")
        try:
            with np.errstate(all="ignore"):
                return np.asarray(method(*arguments, **keywords), dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The {names[0]} of {self.name} failed ({error}). It must be one distribution "
                "with a number for each parameter, such as scipy.stats.gamma(2, scale=3)."
            ) from error

    def _evaluate(self, names: tuple[str, ...], values: Array) -> Array:
        found = np.atleast_1d(self._call(names, values))
        if found.shape != (len(values),):
            raise InputError(f"Expected {self.name} to be one distribution, not an array of them.")
        if np.isnan(found).any():
            raise InputError(f"The {names[0]} of {self.name} is NaN: check its parameters.")
        return found


def as_distributions(data: Any, name: str) -> tuple[list[Distribution], Labels | None]:
    """A distribution, or those of a list or dict, and their names."""
    rows = as_labels(data) if isinstance(data, Mapping) else None
    if is_distribution(data):
        return [Distribution(data, name)], None
    found = []
    for index, source in enumerate(entries(data)):
        place = f"row {rows[index] if rows else index!r} of {name}"
        if not is_distribution(source):
            raise InputError(f"Expected a distribution as {place}, like the first row.")
        found.append(Distribution(source, place))
    return found, rows


def spreads_of(values: Array) -> Array:
    """From the 10th to the 90th percentile, along the first axis."""
    return np.ptp(np.quantile(values, [0.1, 0.9], axis=0, method="nearest"), axis=0)


def _shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, Real) else "..."
