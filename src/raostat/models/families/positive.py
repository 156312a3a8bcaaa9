"""Families of positive measurements and of proportions."""

from typing import Any

import numpy as np
from scipy.special import betaln, digamma, gammaln, zeta

from raostat.models.families.intervals import POSITIVE, UNIT
from raostat.models.families.location import half_plane
from raostat.models.families.parametric import Parametric, Values
from raostat.runtime.arrays import Array

GUMBEL = 1 - np.euler_gamma, np.pi**2 / 6  # the constants in a Weibull's information


def trigamma(values: Any) -> Array:
    """As ``polygamma(1, values)``, without its overhead."""
    return zeta(2, values)


class Gamma(Parametric):
    """Density ``rate^shape x^(shape - 1) exp(-rate x) / Γ(shape)``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Gamma(shape=3).fit([1.0, 2.0, 3.0])
        {'rate': 1.5}
    """

    domains = {"rate": POSITIVE, "shape": POSITIVE}
    values = POSITIVE

    def __init__(self, rate: float | None = None, shape: float | None = None) -> None:
        super().__init__(rate=rate, shape=shape)

    def _log_density(self, x: Array, rate: Any, shape: Any) -> Array:
        return (shape - 1) * np.log(x) - rate * x + (shape * np.log(rate) - gammaln(shape))

    def _score(self, x: Array, rate: Any, shape: Any) -> list[Array]:
        return [shape / rate - x, np.log(rate * x) - digamma(shape)]

    def _information(self, rate: Any, shape: Any) -> list[list[Any]]:
        return [[shape / rate**2, -1 / rate], [-1 / rate, trigamma(shape)]]

    def _draw(self, rng: np.random.Generator, size: Any, rate: Any, shape: Any) -> Array:
        return rng.standard_gamma(shape, size) / rate

    def _solved(self) -> bool:
        return "rate" not in self.fixed

    def _starts(self, samples: Array) -> list[Values]:
        mean = samples.mean(axis=1)
        gap = -np.log(samples / mean[:, None]).mean(axis=1).clip(max=-1e-12)
        shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        # Minka's (2002) iteration. That start is within 2%, and each step squares the error.
        for _ in range(4):
            step = (np.log(shape) - digamma(shape) - gap) / (shape - shape**2 * trigamma(shape))
            shape = np.where(shape < 1e5, 1 / (1 / shape + step), shape)
        shape = mean * self.fixed["rate"] if "rate" in self.fixed else shape
        return [{"rate": self.fixed.get("shape", shape) / mean, "shape": shape}]

    def _distance(self, p: Values, q: Values) -> Array | None:
        if "shape" not in self.fixed:
            return None
        return np.sqrt(p["shape"]) * np.abs(np.log(p["rate"] / q["rate"]))

    def _log_affinity(self, p: Values, q: Values) -> Array:
        def cumulant(rate: Any, shape: Any) -> Array:
            return gammaln(shape) - shape * np.log(rate)

        middle = cumulant((p["rate"] + q["rate"]) / 2, (p["shape"] + q["shape"]) / 2)
        return middle - (cumulant(**p) + cumulant(**q)) / 2


class Exponential(Gamma):
    """Density ``rate exp(-rate x)``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Exponential().fit([1.0, 3.0])
        {'rate': 0.5}
    """

    def __init__(self, rate: float | None = None) -> None:
        super().__init__(rate, 1)


class Weibull(Parametric):
    """Survival function ``exp(-(rate x)^shape)``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Weibull(shape=2).information({"rate": 4})
        array([[0.25]])
    """

    domains = {"rate": POSITIVE, "shape": POSITIVE}
    values = POSITIVE

    def __init__(self, rate: float | None = None, shape: float | None = None) -> None:
        super().__init__(rate=rate, shape=shape)

    def _log_density(self, x: Array, rate: Any, shape: Any) -> Array:
        log_x = np.log(x)
        power = shape * (log_x + np.log(rate))
        return power - np.exp(power) + np.log(shape) - log_x

    def _score(self, x: Array, rate: Any, shape: Any) -> list[Array]:
        left = 1 - (rate * x) ** shape
        return [shape / rate * left, 1 / shape + np.log(rate * x) * left]

    def _information(self, rate: Any, shape: Any) -> list[list[Any]]:
        lean, spread = GUMBEL
        return [[(shape / rate) ** 2, lean / rate], [lean / rate, (lean**2 + spread) / shape**2]]

    def _draw(self, rng: np.random.Generator, size: Any, rate: Any, shape: Any) -> Array:
        return rng.weibull(shape, size) / rate

    def _solved(self) -> bool:
        return "shape" in self.fixed

    def _starts(self, samples: Array) -> list[Values]:
        spread = np.log(samples).std(axis=1) + 1e-9
        shape = self.fixed.get("shape", np.sqrt(GUMBEL[1]) / spread) * np.ones(len(samples))
        top = samples.max(axis=1)
        moment = ((samples / top[:, None]) ** shape[:, None]).mean(axis=1)
        return [{"rate": moment ** (-1 / shape) / top, "shape": shape}]

    def _distance(self, p: Values, q: Values) -> Array:
        # The logarithm of an observation has location -log(rate) and scale 1 / shape.
        shift, first, second = np.log(q["rate"] / p["rate"]), 1 / p["shape"], 1 / q["shape"]
        lean, spread = GUMBEL
        if "shape" in self.fixed:
            return np.abs(shift) / first
        if "rate" in self.fixed:
            return np.sqrt(lean**2 + spread) * np.abs(np.log(first / second))
        return half_plane(shift + lean * (first - second), first, second, 1, spread)


class Wald(Parametric):
    """The inverse Gaussian: ``sqrt(shape / (2 pi x³)) exp(-shape (x - mean)² / (2 mean² x))``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Wald(shape=3).fit([1.0, 2.0])
        {'mean': 1.5}
    """

    domains = {"mean": POSITIVE, "shape": POSITIVE}
    values = POSITIVE

    def __init__(self, mean: float | None = None, shape: float | None = None) -> None:
        super().__init__(mean=mean, shape=shape)

    def _log_density(self, x: Array, mean: Any, shape: Any) -> Array:
        return (np.log(shape / (2 * np.pi)) - 3 * np.log(x) - shape * (x / mean - 1) ** 2 / x) / 2

    def _score(self, x: Array, mean: Any, shape: Any) -> list[Array]:
        return [shape * (x - mean) / mean**3, (1 / shape - (x / mean - 1) ** 2 / x) / 2]

    def _information(self, mean: Any, shape: Any) -> list[list[Any]]:
        return [[shape / mean**3, 0], [0, 1 / (2 * shape**2)]]

    def _draw(self, rng: np.random.Generator, size: Any, mean: Any, shape: Any) -> Array:
        return rng.wald(mean, shape, size)

    def _solved(self) -> bool:
        return True

    def _starts(self, samples: Array) -> list[Values]:
        mean = samples.mean(axis=1)
        gaps = (samples / self.fixed.get("mean", mean[:, None]) - 1) ** 2 / samples
        return [{"mean": mean, "shape": 1 / (gaps.mean(axis=1) + 1e-200)}]

    def _distance(self, p: Values, q: Values) -> Array:
        shift = 2 * (p["mean"] ** -0.5 - q["mean"] ** -0.5)
        if "shape" in self.fixed:
            return np.sqrt(p["shape"]) * np.abs(shift)
        return half_plane(shift, p["shape"] ** -0.5, q["shape"] ** -0.5, 1, 2)


class Beta(Parametric):
    """Density ``x^(a - 1) (1 - x)^(b - 1) / B(a, b)``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Beta(b=1).information({"a": 2}).round(6)
        array([[0.25]])
    """

    domains = {"a": POSITIVE, "b": POSITIVE}
    values = UNIT

    def __init__(self, a: float | None = None, b: float | None = None) -> None:
        super().__init__(a=a, b=b)

    def _log_density(self, x: Array, a: Any, b: Any) -> Array:
        return (a - 1) * np.log(x) + (b - 1) * np.log1p(-x) - betaln(a, b)

    def _score(self, x: Array, a: Any, b: Any) -> list[Array]:
        both = digamma(a + b)
        return [np.log(x) - digamma(a) + both, np.log1p(-x) - digamma(b) + both]

    def _information(self, a: Any, b: Any) -> list[list[Any]]:
        both = trigamma(a + b)
        return [[trigamma(a) - both, -both], [-both, trigamma(b) - both]]

    def _draw(self, rng: np.random.Generator, size: Any, a: Any, b: Any) -> Array:
        return rng.beta(a, b, size)

    def _starts(self, samples: Array) -> list[Values]:
        mean = samples.mean(axis=1)
        total = (mean * (1 - mean) / samples.var(axis=1) - 1).clip(0.1, 1e10)
        return [{"a": mean * total, "b": (1 - mean) * total}]

    def _log_affinity(self, p: Values, q: Values) -> Array:
        middle = betaln((p["a"] + q["a"]) / 2, (p["b"] + q["b"]) / 2)
        return middle - (betaln(p["a"], p["b"]) + betaln(q["a"], q["b"])) / 2
