"""Families of positive measurements and of proportions."""

from typing import Any

import numpy as np
from scipy.special import betainc, betaln, digamma, gammainc, gammaln, log_ndtr, ndtr, zeta

from raostat.models.families.intervals import POSITIVE, UNIT
from raostat.models.families.location import half_plane
from raostat.models.families.named import Values
from raostat.models.families.parametric import REGULAR_SIZE, Parametric
from raostat.runtime.arrays import TINY, Array

GUMBEL = 1 - np.euler_gamma, np.pi**2 / 6  # the constants in a Weibull's information
LARGE_SHAPE = 1e4  # from here two terms of Stirling's series are nearer than a difference
LEAST_SPREAD = 1e-12  # the relative spread given to equal values: any less and rounding would show


def trigamma(values: Any) -> Array:
    """As ``polygamma(1, values)``, without its overhead."""
    return zeta(2, values)


def _stirling(shape: Any) -> Array:
    """``shape log(shape) - shape - log Γ(shape)``, which cancels as written for a large shape."""
    direct = shape * np.log(shape) - shape - gammaln(shape)
    series = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape)
    return np.where(shape < LARGE_SHAPE, direct, series)


def _shape_information(shape: Any) -> Array:
    """On the log shape, at a fixed mean."""
    direct = shape * (shape * trigamma(shape) - 1)
    return np.where(shape < LARGE_SHAPE, direct, 1 / 2 + 1 / (6 * shape))


def _deviance(ratios: Array) -> Array:
    return ratios - 1 - np.log(ratios)


class OfPositive(Parametric):
    """A regular family of measurements with two parameters."""

    values = POSITIVE
    chi_squared_size = REGULAR_SIZE


class Gamma(OfPositive):
    """Density ``rate^shape x^(shape - 1) exp(-rate x) / Γ(shape)``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Gamma(shape=3).fit([1.0, 2.0, 3.0])
        {'rate': 1.5}
    """

    domains = {"rate": POSITIVE, "shape": POSITIVE}
    powers = {"rate": -1}

    def __init__(self, rate: float | None = None, shape: float | None = None) -> None:
        super().__init__(rate=rate, shape=shape)

    def _log_density(self, x: Array, rate: Any, shape: Any) -> Array:
        # About the mean, so that values far from 0, whose shape is huge, keep their digits.
        logs = np.log(ratios := x * (rate / shape))
        return shape * (logs - (ratios - 1)) - logs + (_stirling(shape) + np.log(rate / shape))

    def _cdf(self, x: Array, rate: Any, shape: Any) -> Array:
        return gammainc(shape, rate * np.maximum(x, 0))

    def _score(self, x: Array, rate: Any, shape: Any) -> list[Array]:
        return [shape / rate - x, np.log(rate * x) - digamma(shape)]

    def _information(self, rate: Any, shape: Any) -> list[list[Any]]:
        return [[shape / rate**2, -1 / rate], [-1 / rate, trigamma(shape)]]

    def _draw(self, rng: np.random.Generator, size: Any, rate: Any, shape: Any) -> Array:
        return rng.standard_gamma(shape, size) / rate

    @property
    def solved(self) -> bool:  # type: ignore[override]
        return "rate" not in self.fixed

    def _starts(self, samples: Array) -> list[Values]:
        mean = samples.mean(axis=1)
        gap = _deviance(samples / mean[:, None]).mean(axis=1).clip(LEAST_SPREAD**2)
        shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        # Minka's (2002) iteration. That start is within 2%, and each step squares the error.
        for _ in range(4):
            step = (np.log(shape) - digamma(shape) - gap) / (shape - shape**2 * trigamma(shape))
            shape = np.where(shape < LARGE_SHAPE, 1 / (1 / shape + step), shape)
        shape = mean * self.fixed["rate"] if "rate" in self.fixed else shape
        return [{"rate": self.fixed.get("shape", shape) / mean, "shape": shape}]

    def _distance(self, p: Values, q: Values) -> Array | None:
        if "shape" not in self.fixed:
            return None
        return np.sqrt(p["shape"]) * np.abs(np.log(p["rate"] / q["rate"]))

    def _log_affinity(self, p: Values, q: Values) -> Array:
        shape = (p["shape"] + q["shape"]) / 2
        mean = 2 * shape / (p["rate"] + q["rate"])
        parts = (
            _stirling(k) - k * _deviance(mean * rate / k)
            for rate, k in ((p["rate"], p["shape"]), (q["rate"], q["shape"]))
        )
        return sum(parts) / 2 - _stirling(shape)

    def to_free(self, points: Array) -> Array:
        """With both free, the log mean and the log shape, which are orthogonal."""
        if self.fixed:
            return np.log(points)
        return np.log(np.stack([points[..., 1] / points[..., 0], points[..., 1]], axis=-1))

    def from_free(self, free: Array) -> Array:
        found = super().from_free(free)
        if not self.fixed:
            found[..., 0] = found[..., 1] / found[..., 0]
        return found

    def _metric(self, free: Array) -> Array:
        if self.fixed:
            return super()._metric(free)
        shape = np.exp(free[..., 1])
        return np.stack([shape, _shape_information(shape)], axis=-1)[..., None] * np.eye(2)


class Exponential(Gamma):
    """Density ``rate exp(-rate x)``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Exponential().fit([1.0, 3.0])
        {'rate': 0.5}
    """

    def __init__(self, rate: float | None = None) -> None:
        super().__init__(rate, 1)


class Weibull(OfPositive):
    """Survival function ``exp(-(rate x)^shape)``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Weibull(shape=2).information({"rate": 4})
        array([[0.25]])
    """

    domains = {"rate": POSITIVE, "shape": POSITIVE}
    equivariant = True
    powers = {"rate": -1}

    def __init__(self, rate: float | None = None, shape: float | None = None) -> None:
        super().__init__(rate=rate, shape=shape)

    def _log_density(self, x: Array, rate: Any, shape: Any) -> Array:
        power = shape * (logs := np.log(rate * x))
        return power - np.exp(power) - logs + (np.log(shape) + np.log(rate))

    def _cdf(self, x: Array, rate: Any, shape: Any) -> Array:
        return -np.expm1(-((rate * np.maximum(x, 0)) ** shape))

    def _score(self, x: Array, rate: Any, shape: Any) -> list[Array]:
        left = 1 - np.exp(shape * (logs := np.log(rate * x)))
        return [shape / rate * left, 1 / shape + logs * left]

    def _information(self, rate: Any, shape: Any) -> list[list[Any]]:
        lean, spread = GUMBEL
        return [[(shape / rate) ** 2, lean / rate], [lean / rate, (lean**2 + spread) / shape**2]]

    def _draw(self, rng: np.random.Generator, size: Any, rate: Any, shape: Any) -> Array:
        return rng.weibull(shape, size) / rate

    @property
    def solved(self) -> bool:  # type: ignore[override]
        return "shape" in self.fixed

    def _starts(self, samples: Array) -> list[Values]:
        spread = np.log(samples).std(axis=1) + LEAST_SPREAD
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


class Wald(OfPositive):
    """The inverse Gaussian: ``sqrt(shape / (2 pi x³)) exp(-shape (x - mean)² / (2 mean² x))``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Wald(shape=3).fit([1.0, 2.0])
        {'mean': 1.5}
    """

    domains = {"mean": POSITIVE, "shape": POSITIVE}
    powers = {"shape": 1, "mean": 1}
    equivariant, solved = False, True

    def __init__(self, mean: float | None = None, shape: float | None = None) -> None:
        super().__init__(mean=mean, shape=shape)

    def _log_density(self, x: Array, mean: Any, shape: Any) -> Array:
        return (np.log(shape / (2 * np.pi)) - 3 * np.log(x) - shape / x * (x / mean - 1) ** 2) / 2

    def _score(self, x: Array, mean: Any, shape: Any) -> list[Array]:
        return [shape * (x - mean) / mean**3, (1 / shape - (x / mean - 1) ** 2 / x) / 2]

    def _cdf(self, x: Array, mean: Any, shape: Any) -> Array:
        root = np.sqrt(shape) / np.sqrt(np.maximum(x, TINY))
        beyond = np.exp(2 * shape / mean + log_ndtr(-root * (x / mean + 1)))
        return ndtr(root * (x / mean - 1)) + beyond

    def _information(self, mean: Any, shape: Any) -> list[list[Any]]:
        return [[shape / mean**3, 0], [0, 1 / (2 * shape**2)]]

    def _draw(self, rng: np.random.Generator, size: Any, mean: Any, shape: Any) -> Array:
        return rng.wald(mean, shape, size)

    def _starts(self, samples: Array) -> list[Values]:
        mean = samples.mean(axis=1)
        gaps = (samples / self.fixed.get("mean", mean[:, None]) - 1) ** 2 / samples
        return [{"mean": mean, "shape": 1 / (gaps.mean(axis=1) + LEAST_SPREAD**2 / mean)}]

    def _distance(self, p: Values, q: Values) -> Array:
        shift = 2 * (p["mean"] ** -0.5 - q["mean"] ** -0.5)
        if "shape" in self.fixed:
            return np.sqrt(p["shape"]) * np.abs(shift)
        return half_plane(shift, p["shape"] ** -0.5, q["shape"] ** -0.5, 1, 2)


class Beta(OfPositive):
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

    def _cdf(self, x: Array, a: Any, b: Any) -> Array:
        return betainc(a, b, np.clip(x, 0, 1))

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
