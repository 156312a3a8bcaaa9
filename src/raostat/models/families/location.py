"""Symmetric location-scale families, whose geometry is the hyperbolic plane."""

from collections.abc import Callable
from math import lgamma
from typing import Any

import numpy as np

from raostat.geometry.differences import slopes
from raostat.models.families import quadrature
from raostat.models.families.intervals import POSITIVE, REAL
from raostat.models.families.parametric import Parametric, Values
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError


def half_plane(shift: Array, first: Array, second: Array, a: float, b: float) -> Array:
    """Distance under the metric ``(a dx² + b dy²) / y²``, between two heights a shift apart."""
    chord = np.hypot(np.sqrt(a / b) * shift, first - second) / np.sqrt(first) / np.sqrt(second)
    return 2 * np.sqrt(b) * np.arcsinh(chord / 2)


class LocationScale(Parametric):
    """Densities ``f((x - location) / scale) / scale``, with information ``(a, b) / scale²``."""

    domains = {"location": REAL, "scale": POSITIVE}
    a: float
    b: float
    log_concave = True

    def __init__(self, location: float | None = None, scale: float | None = None) -> None:
        super().__init__(**dict(zip(self.domains, (location, scale), strict=True)))

    def _log_standard(self, z: Array) -> Array:
        raise NotImplementedError

    def _pull(self, z: Array) -> Array:
        """Minus the derivative of `_log_standard`."""
        return -slopes(
            lambda at: self._log_standard(at[..., 0]), z[..., None], 1 + abs(z[..., None])
        )[0]

    def _standard_draws(self, rng: np.random.Generator, shape: Any) -> Array:
        return quadrature.draw(self._log_standard, REAL, shape, rng)

    def _both(self, values: Values) -> list[Any]:
        return [values[name] for name in self.domains]

    def _log_density(self, x: Array, **values: Any) -> Array:
        location, scale = self._both(values)
        return self._log_standard((x - location) / scale) - np.log(scale)

    def _score(self, x: Array, **values: Any) -> list[Array]:
        location, scale = self._both(values)
        pull = self._pull(z := (x - location) / scale)
        return [pull / scale, (z * pull - 1) / scale]

    def _information(self, **values: Any) -> list[list[Any]]:
        scale = self._both(values)[1]
        return [[self.a / scale**2, 0], [0, self.b / scale**2]]

    def _draw(self, rng: np.random.Generator, shape: Any, **values: Any) -> Array:
        location, scale = self._both(values)
        return location + scale * self._standard_draws(rng, shape)

    def _distance(self, p: Values, q: Values) -> Array:
        (here, first), (there, second) = self._both(p), self._both(q)
        if list(self.domains)[1] in self.fixed:
            return np.sqrt(self.a) * np.abs(here - there) / first
        return half_plane(here - there, first, second, self.a, self.b)

    def _starts(self, samples: Array) -> list[Values]:
        # With heavy tails and a fixed scale, each cluster of observations makes a peak.
        peaks = not self.log_concave and self.free == ["location"]
        levels = (0.5, 0.1, 0.3, 0.7, 0.9) if peaks else (0.5,)
        centres = np.quantile(samples, levels, axis=1, method="nearest" if peaks else "linear")
        gaps = np.abs(samples - self.fixed.get("location", centres[0][:, None]))
        scale = np.median(gaps, axis=1) + gaps.mean(axis=1) / samples.shape[1] + 1e-150
        return [{"location": centre, "scale": scale} for centre in centres]


class Normal(LocationScale):
    """Density ``exp(-z² / 2) / (sd sqrt(2 pi))``, with ``z = (x - mean) / sd``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Normal().fit([1.0, 3.0])
        {'mean': 2.0, 'sd': 1.0}
    """

    domains = {"mean": REAL, "sd": POSITIVE}
    a, b = 1, 2

    def __init__(self, mean: float | None = None, sd: float | None = None) -> None:
        super().__init__(mean, sd)

    def _log_standard(self, z: Array) -> Array:
        return -(z * z + np.log(2 * np.pi)) / 2

    def _pull(self, z: Array) -> Array:
        return z

    def _standard_draws(self, rng: np.random.Generator, shape: Any) -> Array:
        return rng.standard_normal(shape)

    def _solved(self) -> bool:
        return True

    def _starts(self, samples: Array) -> list[Values]:
        mean = samples.mean(axis=1)
        gaps = samples - self.fixed.get("mean", mean[:, None])
        return [{"mean": mean, "sd": np.sqrt((gaps**2).mean(axis=1) + 1e-320)}]

    def _log_affinity(self, p: Values, q: Values) -> Array:
        mismatch = np.log1p((p["sd"] - q["sd"]) ** 2 / (2 * p["sd"] * q["sd"]))
        return -mismatch / 2 - ((p["mean"] - q["mean"]) / np.hypot(p["sd"], q["sd"])) ** 2 / 4


class Logistic(LocationScale):
    """Density ``sech²(z / 2) / (4 scale)``, with ``z = (x - location) / scale``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Logistic(scale=1).information({"location": 0}).round(4)
        array([[0.3333]])
    """

    a, b = 1 / 3, (np.pi**2 + 3) / 9

    def _log_standard(self, z: Array) -> Array:
        return -np.abs(z) - 2 * np.log1p(np.exp(-np.abs(z)))

    def _pull(self, z: Array) -> Array:
        return np.tanh(z / 2)

    def _standard_draws(self, rng: np.random.Generator, shape: Any) -> Array:
        return rng.logistic(size=shape)


class StudentT(LocationScale):
    """Density proportional to ``(1 + z² / df)^(-(df + 1) / 2)``, with ``df`` known.

    Examples:
        >>> import raostat as rs
        >>> rs.families.StudentT(5, scale=1).information({"location": 0})
        array([[0.75]])
    """

    log_concave = False

    def __init__(
        self, df: float, location: float | None = None, scale: float | None = None
    ) -> None:
        super().__init__(location, scale)
        self.constants = {"df": POSITIVE}
        self.df = self.fixed["df"] = self._checked("df", df)
        self.a, self.b = (self.df + 1) / (self.df + 3), 2 * self.df / (self.df + 3)

    def _log_standard(self, z: Array) -> Array:
        constant = lgamma((self.df + 1) / 2) - lgamma(self.df / 2) - np.log(np.pi * self.df) / 2
        return constant - (self.df + 1) / 2 * np.log1p(z * z / self.df)

    def _pull(self, z: Array) -> Array:
        return (self.df + 1) * z / (self.df + z * z)

    def _standard_draws(self, rng: np.random.Generator, shape: Any) -> Array:
        return rng.standard_t(self.df, shape)


class Cauchy(StudentT):
    """Student's t with one degree of freedom.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Cauchy(scale=1).information({"location": 0})
        array([[0.5]])
    """

    def __init__(self, location: float | None = None, scale: float | None = None) -> None:
        super().__init__(1, location, scale)
        del self.fixed["df"]


class Elliptic(LocationScale):
    """Density proportional to ``generator(z²) / scale``, with ``z = (x - location) / scale``.

    Examples:
        >>> import raostat as rs
        >>> family = rs.families.Elliptic(lambda t: (1 + t / 5) ** -3, scale=1)
        >>> family.information({"location": 0}).round(6)
        array([[0.75]])
    """

    log_concave = False

    def __init__(
        self,
        generator: Callable[[Array], Array],
        location: float | None = None,
        scale: float | None = None,
    ) -> None:
        if not callable(generator):
            raise InputError("The generator must be a function of an array of squares.")
        super().__init__(location, scale)
        self.generator, self.log_total = generator, 0.0
        nodes, weights, log_total = quadrature.rule_for(self._log_standard, REAL, 1)
        self.log_total, pull = log_total[0], self._pull(nodes)
        self.a, self.b = (weights * pull**2).sum(), (weights * (nodes * pull - 1) ** 2).sum()

    def _log_standard(self, z: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.generator(z * z)) - self.log_total
