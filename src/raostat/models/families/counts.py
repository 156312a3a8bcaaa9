"""Families of one count."""

from typing import Any

import numpy as np
from scipy.special import betainc, betaln, digamma, gammaln, pdtr, xlog1py, xlogy

from raostat.geometry.metrics import MetricSpace
from raostat.geometry.sphere import arc_length, hellinger
from raostat.models.families.intervals import COUNT, EDGE_MARGIN, POSITIVE, UNIT, Interval
from raostat.models.families.named import Values
from raostat.models.families.parametric import Parametric
from raostat.runtime.arrays import Array, completed

TRIALS = Interval(1, whole=True)
LEAST_ODDS = 1e-4  # a negative binomial whose variance is this little above its mean is a Poisson


def negative_distance(p: Array, q: Array, k: float) -> Array:
    """Between negative multinomials, given all their probabilities with the stopping one last."""
    return 4 * np.sqrt(k) * np.arcsinh(hellinger(p, q) / (4 * (p[..., -1] * q[..., -1]) ** 0.25))


def _dispersion_information(k: Any, failure: Any) -> Array:
    """On k at a fixed mean: Fisher's (1941) series, as an integral that does not cancel."""
    times = np.exp(np.arange(-20, 4, 0.3))
    shares = -np.expm1(-times / np.expand_dims(k, -1))
    y = np.expand_dims(failure, -1) * shares
    series = y * y * (1 / 2 + y * (1 / 3 + y * (1 / 4 + y * (1 / 5 + y * (1 / 6 + y / 7)))))
    return (
        np.where(y < 0.01, series, -np.log1p(-y) - y) / shares @ (0.3 * times / np.exp(times)) / k
    )


def _unfolded(points: Array) -> Array:
    """A negative binomial's log mean and ``-log p``. Paths would snag on the fold of `to_free`."""
    return np.log(np.column_stack([points[:, 0] * (1 / points[:, 1] - 1), 1 / points[:, 1]]))


def _unfolded_metric(at: Array) -> Array:
    # By way of the information in k and p, the small direction would be lost to rounding.
    k, failure = np.exp(at[..., 0]) / np.expm1(at[..., 1]), -np.expm1(-at[..., 1])
    slopes = np.stack([k, -k / failure], axis=-1)[..., None]
    matrix = slopes * slopes.mT * _dispersion_information(k, failure)[..., None, None]
    matrix[..., 0, 0] += k * failure
    return matrix


class Poisson(Parametric):
    """Probabilities ``mean^x exp(-mean) / x!``.

    Examples:
        >>> import raostat as rs
        >>> rs.information_distance({"mean": 1}, {"mean": 4}, within=rs.families.Poisson())
        2.0
    """

    domains = {"mean": POSITIVE}
    values = COUNT
    solved = True

    def __init__(self, mean: float | None = None) -> None:
        super().__init__(mean=mean)

    def _log_density(self, x: Array, mean: Any) -> Array:
        return xlogy(x, mean) - mean - gammaln(x + 1)

    def _score(self, x: Array, mean: Any) -> list[Array]:
        return [x / mean - 1]

    def _information(self, mean: Any) -> list[list[Any]]:
        return [[1 / mean]]

    def _draw(self, rng: np.random.Generator, size: Any, mean: Any) -> Array:
        return rng.poisson(mean, size)

    def _starts(self, samples: Array) -> list[Values]:
        return [{"mean": samples.mean(axis=1)}]

    def _cdf(self, x: Array, mean: Any) -> Array:
        return np.where(x < 0, 0, pdtr(np.maximum(x, 0), mean))

    def _distance(self, p: Values, q: Values) -> Array:
        return 2 * np.abs(np.sqrt(p["mean"]) - np.sqrt(q["mean"]))

    def _log_affinity(self, p: Values, q: Values) -> Array:
        return -(self._distance(p, q) ** 2) / 8


class Binomial(Parametric):
    """Successes in a known number of ``trials``, each with probability ``p``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Binomial(10).fit([2, 4])
        {'p': 0.3}
    """

    domains = {"p": UNIT}
    constants = {"trials": TRIALS}
    solved = True

    def __init__(self, trials: int, p: float | None = None) -> None:
        super().__init__(trials=trials, p=p)
        self.values = Interval(0, trials, whole=True)

    def _log_density(self, x: Array, p: Any, trials: float) -> Array:
        ways = -betaln(x + 1, trials - x + 1) - np.log(trials + 1)
        return xlogy(x, p) + xlog1py(trials - x, -p) + ways

    def _score(self, x: Array, p: Any, trials: float) -> list[Array]:
        return [(x - trials * p) / (p * (1 - p))]

    def _information(self, p: Any, trials: float) -> list[list[Any]]:
        return [[trials / (p * (1 - p))]]

    def _draw(self, rng: np.random.Generator, size: Any, p: Any, trials: float) -> Array:
        return rng.binomial(int(trials), p, size)

    def _starts(self, samples: Array) -> list[Values]:
        return [{"p": samples.mean(axis=1) / self.fixed["trials"]}]

    def _cdf(self, x: Array, p: Any, trials: float) -> Array:
        count = np.floor(x).clip(0, trials - 1)
        return np.where(x >= trials, 1, betainc(trials - count, count + 1, 1 - p) * (x >= 0))

    def _chord(self, p: Values, q: Values) -> Array:
        return hellinger(completed(p["p"][..., None]), completed(q["p"][..., None]))

    def _distance(self, p: Values, q: Values) -> Array:
        return np.sqrt(p["trials"]) * arc_length(self._chord(p, q))

    def _log_affinity(self, p: Values, q: Values) -> Array:
        return p["trials"] * np.log1p(-np.minimum(self._chord(p, q) ** 2 / 8, 1))


class NegativeBinomial(Parametric):
    """Failures before the ``k``-th success, where each trial succeeds with probability ``p``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.NegativeBinomial(k=4).fit([5, 7])
        {'p': 0.4}
    """

    domains = {"k": POSITIVE, "p": UNIT}
    values = COUNT

    def __init__(self, k: float | None = None, p: float | None = None) -> None:
        super().__init__(k=k, p=p)

    def _log_density(self, x: Array, k: Any, p: Any) -> Array:
        return xlogy(k, p) + xlog1py(x, -p) - betaln(k, x + 1) - np.log(k + x)

    def _score(self, x: Array, k: Any, p: Any) -> list[Array]:
        return [digamma(x + k) - digamma(k) + np.log(p), k / p - x / (1 - p)]

    def _information(self, k: Any, p: Any) -> list[list[Any]]:
        on_k = np.nan if "k" in self.fixed else _dispersion_information(k, 1 - p) + (1 - p) / k
        return [[on_k, -1 / p], [-1 / p, k / (p * p * (1 - p))]]

    def _cdf(self, x: Array, k: Any, p: Any) -> Array:
        return betainc(k, np.floor(x).clip(0) + 1, p) * (x >= 0)

    def to_free(self, points: Array) -> Array:
        """With both free, the log mean, and odds of failure that fold at the Poisson limit."""
        if self.fixed:
            return super().to_free(points)
        # On the fold itself a search has no slope to follow, so it starts just beside it.
        odds = (1 / points[..., 1] - 1).clip(LEAST_ODDS * (1 + EDGE_MARGIN))
        return np.stack([np.log(points[..., 0] * odds), np.arcsinh((odds - LEAST_ODDS) ** 0.5)], -1)

    def from_free(self, free: Array) -> Array:
        if self.fixed:
            return super().from_free(free)
        odds = LEAST_ODDS + np.sinh(free[..., 1]) ** 2
        return np.stack([np.exp(free[..., 0]) / odds, 1 / (1 + odds)], axis=-1)

    def information_distance(self, first: Array, second: Array) -> Array:
        if self.fixed:
            return super().information_distance(first, second)
        return MetricSpace(_unfolded_metric).distances(
            *np.broadcast_arrays(_unfolded(first), _unfolded(second))
        )

    def geodesic(self, start: Array, end: Array, times: Array) -> Array:
        if self.fixed:
            return super().geodesic(start, end, times)
        mean, odds = np.exp(
            MetricSpace(_unfolded_metric).path(_unfolded(start), _unfolded(end), times)
        ).T - [[0], [1]]
        return np.column_stack([mean / odds, 1 / (1 + odds)])

    def _draw(self, rng: np.random.Generator, size: Any, k: Any, p: Any) -> Array:
        return rng.negative_binomial(k, p, size)

    @property
    def solved(self) -> bool:  # type: ignore[override]
        return "k" in self.fixed

    def _starts(self, samples: Array) -> list[Values]:
        mean = samples.mean(axis=1)
        k = (mean**2 / np.maximum(samples.var(axis=1) - mean, mean / 20 + LEAST_ODDS)).clip(0.05)
        k = self.fixed.get("k", k)
        return [{"k": k, "p": k / (k + mean)}]

    def _distance(self, p: Values, q: Values) -> Array | None:
        if "k" not in self.fixed:
            return None
        first, second = (completed(own["p"][..., None])[..., ::-1] for own in (p, q))
        return negative_distance(first, second, p["k"])


class Geometric(NegativeBinomial):
    """Failures before the first success: probabilities ``p (1 - p)^x`` for x from 0.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Geometric().fit([2, 4])
        {'p': 0.25}
    """

    def __init__(self, p: float | None = None) -> None:
        super().__init__(1, p)
