"""One face for SciPy's classic, newer and multivariate distributions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from raostat.data.kinds import entries, is_distribution
from raostat.data.labels import Labels, as_labels
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError

TABULATED = 2**16  # values of a discrete distribution, beyond which a power tail is a straight line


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
        variables = self.draw(2, np.random.default_rng(0)).shape[1]
        if variables == 1:
            self._refuse("has one variable but no quantile function (ppf or icdf)")
        return variables

    @cached_property
    def discrete(self) -> bool:
        """Whether it takes only separate values."""
        # SciPy's newer distributions all have a pdf and a pmf, and some recurse on the wrong one.
        newer = any(own.__name__ == "DiscreteDistribution" for own in type(self.source).__mro__)
        return newer or (self._method("pmf") is not None and self._method("pdf") is None)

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
        if isinstance(getattr(source, "name", None), str):
            return source.name
        text = " ".join(str(source).split())
        plain = text.startswith("<") or len(text) > 80
        return type(source).__name__.removesuffix("_frozen").removesuffix("_gen") if plain else text

    def below(self, values: Array) -> Array:
        """``P(X <= value)``."""
        if self._power_tail:
            return 1 - np.exp(
                np.interp(np.log1p(self._steps(values).clip(-0.5)), *self._power_tail)
            )
        if self.discrete and not hasattr(self._kind, "xk"):
            # Between the possible values, some interpolate and some give NaN.
            values = self._origin + self._steps(values)
        found = self._evaluate(("cdf",), values)
        return found if self._centre is None else found.clip(0, 1)

    def above(self, values: Array) -> Array:
        """``P(X > value)``, accurate far into the tail."""
        if self._method("sf", "ccdf") is None or self.discrete or self._centre is not None:
            return 1 - self.below(values)
        return self._evaluate(("sf", "ccdf"), values)

    def quantiles(self, levels: Array) -> Array:
        """The inverse of `below`."""
        if self._power_tail:
            places, logs = self._power_tail
            steps = np.expm1(np.interp(-np.log1p(-levels), -logs, places))
            return self._origin + np.ceil(steps - 1e-9)
        return self._evaluate(("ppf", "icdf"), levels)

    def wrapped(self, values: Array) -> Array:
        """Angles taken to within half a turn of the centre; other values as they are."""
        if self._centre is None:
            return values
        return values - 2 * np.pi * np.rint((values - self._centre) / (2 * np.pi))

    def mass(self, values: Array) -> Array:
        """``P(X = value)``."""
        if self.variables == 1:
            return self._evaluate(("pmf",), values)
        whole = (values == np.rint(values)).all(axis=1)
        return whole * self._evaluate(("pmf",), np.rint(values).astype(int))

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
        if drawn.ndim > 2 or len(drawn) != count or self._method("pdf", "pmf") is None:
            self._refuse("is not a distribution of numbers or vectors")
        return drawn.reshape(count, -1)

    @property
    def _kind(self) -> Any:
        return getattr(self.source, "dist", self.source)

    @cached_property
    def _centre(self) -> float | None:
        """Of a distribution on the circle, whose cdf goes on rising with every turn."""
        if getattr(self._kind, "name", None) != "vonmises":
            return None
        centre = float(self._call(("mean",)))
        if abs(self._evaluate(("cdf",), np.array([centre + np.pi]))[0] - 1) > 1e-9:
            self._refuse("has a scale, and so is no distribution of angles")
        return centre

    @cached_property
    def _origin(self) -> float:
        """A discrete distribution's values lie whole steps from this one."""
        least = float(self.bounds()[0])
        return least if np.isfinite(least) else float(self.quantiles(np.array([0.5]))[0])

    def _steps(self, values: Array) -> Array:
        return np.floor(values - self._origin)

    @cached_property
    def _power_tail(self) -> tuple[Array, Array] | None:
        """``log(1 + steps)`` and the log survival function, if a discrete tail falls as a power.

        SciPy adds up such a pmf term by term, which for a far quantile never ends.
        """
        if not self.discrete or self.variables > 1 or np.ndim(self.bounds()[0]):
            return None
        least, most = self.bounds()
        if not np.isfinite(least) or np.isfinite(most):
            return None
        near, far = self.mass(least + np.array([TABULATED, 2.0**30]))
        if not 0 < far < near / 100:
            return None
        above = 1 - self.mass(least + np.arange(TABULATED)).cumsum()
        logs = np.log(np.append(1, above.clip(1e-16)))
        places = np.log(np.append(0.5, np.arange(1, TABULATED + 1)))
        slope = (logs[-1] - logs[TABULATED // 2]) / np.log(2)
        return np.append(places, places[-1] + 600), np.append(logs, logs[-1] + 600 * slope)

    def _refuse(self, fault: str) -> NoReturn:
        raise InputError(
            f"{self.description}, given as {self.name}, {fault}. Choose another, or use "
            "two_sample_test with draws from it."
        )

    def _method(self, *names: str) -> Callable[..., Any] | None:
        return next(filter(callable, (getattr(self.source, name, None) for name in names)), None)

    def _call(self, names: tuple[str, ...], *arguments: Any, **keywords: Any) -> Array:
        method = self._method(*names)
        if method is None:
            self._refuse(f"has no method {' or '.join(names)}")
        try:
            with np.errstate(all="ignore"):
                return np.asarray(method(*arguments, **keywords), dtype=float)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"The {names[0]} of {self.name}, {self.description}, failed ({error}). It must be "
                "one distribution with a number for each parameter, such as "
                "scipy.stats.gamma(2, scale=3)."
            ) from error

    def _evaluate(self, names: tuple[str, ...], values: Array) -> Array:
        found = np.atleast_1d(self._call(names, values))
        if found.shape != (len(values),):
            raise InputError(f"Expected {self.name} to be one distribution, not an array of them.")
        if np.isnan(found).any():
            raise InputError(
                f"The {names[0]} of {self.name}, {self.description}, is NaN: check its parameters."
            )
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
