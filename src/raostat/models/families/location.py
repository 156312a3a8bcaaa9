"""Symmetric location-scale families, whose geometry is the hyperbolic plane."""

from collections.abc import Callable
from math import lgamma
from typing import Any

import numpy as np

from raostat.geometry.differences import slopes
from raostat.models.families import fitting, quadrature
from raostat.models.families.intervals import POSITIVE, REAL
from raostat.models.families.named import Values
from raostat.models.families.parametric import REGULAR_SIZE, Parametric
from raostat.runtime.arrays import TINY, Array, safe_log
from raostat.runtime.errors import InputError


def half_plane(shift: Array, first: Array, second: Array, a: float, b: float) -> Array:
    """Distance under the metric ``(a dx² + b dy²) / y²``, between two heights a shift apart."""
    chord = np.hypot(np.sqrt(a / b) * shift, first - second) / np.sqrt(first) / np.sqrt(second)
    return 2 * np.sqrt(b) * np.arcsinh(chord / 2)


def root_mean_square(gaps: Array) -> Array:
    """Along the last axis, also where the squares overflow or vanish. It is never 0."""
    found = np.sqrt(np.einsum("cn,cn->c", gaps, gaps) / gaps.shape[1])
    if (lost := np.isinf(found) | (found < np.sqrt(TINY))).any():
        found[lost] = np.hypot.reduce(gaps[lost], axis=1, initial=0) / np.sqrt(gaps.shape[1])
    return np.maximum(found, TINY)


class LocationScale(Parametric):
    """Densities ``f((x - location) / scale) / scale``, with information ``(a, b) / scale²``."""

    domains = {"location": REAL, "scale": POSITIVE}
    powers = {"location": 1, "scale": 1}
    a: float
    b: float
    log_concave = True
    tied_share = 1.0  # of equal values, from which the likelihood grows as the scale shrinks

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

    def _standard_cdf(self, z: Array) -> Array | None:
        return None

    @property
    def chi_squared_size(self) -> float:  # type: ignore[override]
        # Heavy tails, which leave less information on the scale than a normal's 2, take longer.
        return REGULAR_SIZE * (1 if self.log_concave else max(1, 2 / self.b))

    def _cdf(self, x: Array, **values: Any) -> Array | None:
        location, scale = self._both(values)
        return self._standard_cdf((x - location) / scale)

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
        return [[self.a / np.square(scale), 0], [0, self.b / np.square(scale)]]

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
        scale = np.median(gaps, axis=1) + gaps.mean(axis=1) / samples.shape[1] + TINY
        return [{"location": centre, "scale": scale} for centre in centres]

    def _ties(self, samples: Array) -> tuple[Array, Array]:
        """The value to which each sample's fit narrows without end, and its copies: 0 if none."""
        location, scale = self.domains
        values = np.full(len(samples), self.fixed.get(location, samples[:, 0]))
        if self.tied_share < 1 and location in self.free:
            values = fitting.most_repeated(samples)[0]
        copies = (samples == values[:, None]).sum(axis=1) * (scale in self.free)
        # On the limit itself, a sample with no ties has a ridge of equally good fits.
        enough = self.tied_share * samples.shape[1]
        return values, copies * np.where(copies > 1, copies >= enough, copies > enough)

    def check_spread(self, sample: Array) -> None:
        super().check_spread(sample)
        (value,), (copies,) = self._ties(sample[None])
        if copies:
            raise fitting.tied_error(self, value, copies, len(sample))

    def maximum_likelihood(self, samples: Array) -> Array:
        if self.solved or not (ties := self._ties(samples))[1].any():
            return super().maximum_likelihood(samples)
        # A test may meet such a sample among its draws, so it gets the narrowest member there is.
        narrowest = np.finfo(float).eps * np.abs(samples).max(axis=1) + TINY
        found = self.pack({"location": ties[0], "scale": narrowest})
        if (rest := ties[1] == 0).any():
            found[rest] = super().maximum_likelihood(samples[rest])
        return found


class Normal(LocationScale):
    """Density ``exp(-z² / 2) / (sd sqrt(2 pi))``, with ``z = (x - mean) / sd``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Normal().fit([1.0, 3.0])
        {'mean': 2.0, 'sd': 1.0}
    """

    domains = {"mean": REAL, "sd": POSITIVE}
    powers = {"mean": 1, "sd": 1}
    a, b = 1, 2
    solved = True

    def __init__(self, mean: float | None = None, sd: float | None = None) -> None:
        super().__init__(mean, sd)

    def _log_standard(self, z: Array) -> Array:
        return -(z * z + np.log(2 * np.pi)) / 2

    def _pull(self, z: Array) -> Array:
        return z

    def _standard_draws(self, rng: np.random.Generator, shape: Any) -> Array:
        return rng.standard_normal(shape)

    def _standard_cdf(self, z: Array) -> Array:
        from scipy.special import ndtr

        return ndtr(z)

    def _starts(self, samples: Array) -> list[Values]:
        # From the first value, so that equal values are exactly their mean.
        mean = samples[:, 0] + (samples - samples[:, :1]).mean(axis=1)
        gaps = samples - self.fixed.get("mean", mean[:, None])
        return [{"mean": mean, "sd": root_mean_square(gaps)}]

    def _log_affinity(self, p: Values, q: Values) -> Array:
        mismatch = np.log1p((p["sd"] / q["sd"] - 1) * (1 - q["sd"] / p["sd"]) / 2)
        return -mismatch / 2 - ((p["mean"] - q["mean"]) / np.hypot(p["sd"], q["sd"])) ** 2 / 4


class LogNormal(Normal):
    """Positive values whose logarithm is normal, with this ``mean`` and ``sd``.

    Examples:
        >>> import numpy as np, raostat as rs
        >>> rs.families.LogNormal().fit(np.exp([1.0, 3.0]))
        {'mean': 2.0, 'sd': 1.0}
    """

    values = POSITIVE
    powers = {}
    equivariant = True

    def _log_density(self, x: Array, **values: Any) -> Array:
        return super()._log_density(logs := np.log(x), **values) - logs

    def _score(self, x: Array, **values: Any) -> list[Array]:
        return super()._score(np.log(x), **values)

    def _cdf(self, x: Array, **values: Any) -> Array | None:
        return super()._cdf(safe_log(x), **values)

    def _draw(self, rng: np.random.Generator, shape: Any, **values: Any) -> Array:
        return np.exp(super()._draw(rng, shape, **values))

    def _starts(self, samples: Array) -> list[Values]:
        return super()._starts(np.log(samples))


class Logistic(LocationScale):
    """Density ``sech²(z / 2) / (4 scale)``, with ``z = (x - location) / scale``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Logistic(scale=1).information({"location": 0}).round(4)
        array([[0.3333]])
    """

    a, b = 1 / 3, (np.pi**2 + 3) / 9

    def _log_standard(self, z: Array) -> Array:
        fall = -np.abs(z)
        return fall - 2 * np.log(1 + np.exp(fall))

    def _pull(self, z: Array) -> Array:
        return np.tanh(z / 2)

    def _standard_draws(self, rng: np.random.Generator, shape: Any) -> Array:
        return rng.logistic(size=shape)

    def _standard_cdf(self, z: Array) -> Array:
        return np.exp(-np.logaddexp(0, -z))

    def _starts(self, samples: Array) -> list[Values]:
        mean = samples.mean(axis=1)
        gaps = np.abs(samples - self.fixed.get("location", mean[:, None]))
        return [{"location": mean, "scale": gaps.mean(axis=1) / np.log(4) + TINY}]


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
        self.tied_share = self.df / (self.df + 1)  # Kent and Tyler (1991)

    def _log_standard(self, z: Array) -> Array:
        constant = lgamma((self.df + 1) / 2) - lgamma(self.df / 2) - np.log(np.pi * self.df) / 2
        return constant - (self.df + 1) / 2 * np.log1p(z * z / self.df)

    def _pull(self, z: Array) -> Array:
        return (self.df + 1) * z / (self.df + z * z)

    def _standard_draws(self, rng: np.random.Generator, shape: Any) -> Array:
        return rng.standard_t(self.df, shape)

    def _standard_cdf(self, z: Array) -> Array:
        from scipy.special import stdtr

        return stdtr(self.df, z)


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
        nodes, weights, log_total = quadrature.rule_for(self._log_standard, REAL)
        self.log_total, pull = log_total[0], self._pull(nodes)
        self.a, self.b = (weights * pull**2).sum(), (weights * (nodes * pull - 1) ** 2).sum()

    def _log_standard(self, z: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.generator(z * z)) - self.log_total
