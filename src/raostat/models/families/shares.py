"""Families whose one parameter is a vector: of probabilities, or a Dirichlet's weights."""

from typing import Any

import numpy as np
from scipy.special import digamma, gammaln, softmax, xlogy

from raostat.geometry.sphere import arc_length, hellinger
from raostat.models.families.counts import TRIALS, negative_distance
from raostat.models.families.intervals import COUNT, EDGE_MARGIN, POSITIVE, UNIT, Interval
from raostat.models.families.kernel_density import Roots, joint_kernel_estimate
from raostat.models.families.named import Values
from raostat.models.families.parametric import Parametric
from raostat.models.families.positive import trigamma
from raostat.runtime.arrays import Array, completed, normalised
from raostat.runtime.errors import InputError
from raostat.runtime.limits import whole_number

TYPED_ERROR = 0.011  # of shares typed to two decimals


def _diagonal(values: Array) -> Array:
    return values[..., None] * np.eye(values.shape[-1])


class OfVector(Parametric):
    """Observations are vectors, and a point is the one vector parameter."""

    takes_vectors = True

    def _checked(self, name: str, value: Any, axes: int = 0) -> Any:
        return super()._checked(name, value, int(name in self.domains))

    def unpack(self, points: Array) -> Values:
        return dict.fromkeys(self.domains, points) | self.fixed

    def pack(self, values: Values) -> Array:
        return values[self.free[0]]

    def variables(self, vector: Array) -> int:
        return len(vector)

    def size(self, variables: int) -> int:
        return super().size(variables) * variables


class Dirichlet(OfVector):
    """Shares that sum to 1, with density proportional to ``prod x^(alpha - 1)``.

    Examples:
        >>> import raostat as rs
        >>> family = rs.families.Dirichlet()
        >>> round(
        ...     rs.information_distance({"alpha": [1, 2, 3]}, {"alpha": [4, 2, 1]}, within=family),
        ...     5,
        ... )
        2.59784
    """

    domains = {"alpha": POSITIVE}
    values = UNIT

    def __init__(self, alpha: Any = None) -> None:
        super().__init__(alpha=alpha)

    def fault(self, x: Array) -> tuple[int, str] | None:
        wrong = np.abs(x.sum(axis=1) - 1) > TYPED_ERROR
        return (int(wrong.argmax()), "shares that sum to 1") if wrong.any() else super().fault(x)

    def _cumulant(self, alpha: Array) -> Array:
        return gammaln(alpha).sum(axis=-1) - gammaln(alpha.sum(axis=-1))

    def _log_density(self, x: Array, alpha: Array) -> Array:
        return np.einsum("...v,...v->...", np.log(normalised(x)), alpha - 1) - self._cumulant(alpha)

    def scores(self, x: Array, points: Array) -> Array:
        means = digamma(points) - digamma(points.sum(axis=-1, keepdims=True))
        return np.log(normalised(x)) - means[..., None, :]

    def fisher_information(self, points: Array) -> Array:
        return _diagonal(trigamma(points)) - trigamma(points.sum(axis=-1))[..., None, None]

    def _draw(self, rng: np.random.Generator, size: Any, alpha: Array) -> Array:
        return rng.dirichlet(alpha, size)

    def _starts(self, samples: Array) -> list[Values]:
        mean = samples.mean(axis=1)
        total = (mean * (1 - mean)).sum(axis=1) / samples.var(axis=1).sum(axis=1) - 1
        return [{"alpha": mean * total.clip(0.1, 1e10)[:, None]}]

    def _log_affinity(self, p: Values, q: Values) -> Array:
        middle = self._cumulant((p["alpha"] + q["alpha"]) / 2)
        return middle - (self._cumulant(p["alpha"]) + self._cumulant(q["alpha"])) / 2

    def _estimate(self, samples: Array) -> Roots:
        ratios, weights, widths = joint_kernel_estimate(
            np.log(samples[..., :-1] / samples[..., -1:])
        )
        nodes = UNIT.clipped(softmax(np.insert(ratios, ratios.shape[-1], 0, axis=-1), axis=-1))
        return Roots(nodes, weights * np.sqrt(nodes.prod(axis=-1)), widths * nodes.prod(axis=-1))


class OfProbabilities(OfVector):
    """A point is probabilities that leave a remainder. Free coordinates are log ratios to it."""

    domains = {"p": UNIT}
    values = COUNT
    solved = True

    def to_free(self, points: Array) -> Array:
        logs = np.log(np.where((shares := completed(points)) > 0, shares, EDGE_MARGIN))
        return logs[..., :-1] - logs[..., -1:]

    def from_free(self, free: Array) -> Array:
        return softmax(np.insert(free, free.shape[-1], 0, axis=-1), axis=-1)[..., :-1]

    def _metric(self, free: Array) -> Array:
        points = self.from_free(free)
        slopes = _diagonal(points) - points[..., None] * points[..., None, :]
        return slopes @ self.fisher_information(points) @ slopes

    def _one_trial(self, points: Array) -> Array:
        """The information in one trial."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return _diagonal(1 / points) + 1 / completed(points)[..., -1:, None]


class Multinomial(OfProbabilities):
    """Counts over categories from a known number of ``trials``, with probabilities ``p``.

    Scores and information are for all of ``p`` but the last.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Multinomial(10).fit([[4, 1, 5], [0, 5, 5]])
        {'p': array([0.2, 0.3, 0.5])}
    """

    constants = {"trials": TRIALS}

    def __init__(self, trials: int, p: Any = None) -> None:
        super().__init__(trials=trials, p=p)

    def _checked(self, name: str, value: Any, axes: int = 0) -> Any:
        checked = super()._checked(name, value)
        if name == "p" and abs(checked.sum() - 1) > TYPED_ERROR:
            raise InputError(f"p sums to {checked.sum():g}, not 1.")
        return normalised(checked) if name == "p" else checked

    def unpack(self, points: Array) -> Values:
        return {"p": completed(points).clip(0)} | self.fixed

    def pack(self, values: Values) -> Array:
        return values["p"][..., :-1]

    def as_shares(self, points: Array) -> tuple[Array, float]:
        return completed(points).clip(0), self.fixed["trials"]

    def errors(self, covariance: Array) -> Any:
        return {"p": np.sqrt(np.append(covariance.diagonal(), covariance.sum()))}

    def variables(self, vector: Array) -> int:
        return len(vector) + 1

    def size(self, variables: int) -> int:
        return super().size(variables) - 1

    def fault(self, x: Array) -> tuple[int, str] | None:
        wrong, wanted = x.sum(axis=1) != self.fixed["trials"], "counts that sum to the trials"
        return (int(wrong.argmax()), wanted) if wrong.any() else super().fault(x)

    def _log_density(self, x: Array, p: Array, trials: float) -> Array:
        return xlogy(x, p).sum(axis=-1) + gammaln(trials + 1) - gammaln(x + 1).sum(axis=-1)

    def scores(self, x: Array, points: Array) -> Array:
        ratios = x / completed(points)[..., None, :]
        return ratios[..., :-1] - ratios[..., -1:]

    def fisher_information(self, points: Array) -> Array:
        return self.fixed["trials"] * self._one_trial(points)

    def _draw(self, rng: np.random.Generator, size: Any, p: Array, trials: float) -> Array:
        return rng.multinomial(int(trials), p, size)

    def _starts(self, samples: Array) -> list[Values]:
        return [{"p": normalised(samples.sum(axis=1))}]

    def _distance(self, p: Values, q: Values) -> Array:
        return np.sqrt(p["trials"]) * arc_length(hellinger(p["p"], q["p"]))

    def _log_affinity(self, p: Values, q: Values) -> Array:
        return p["trials"] * np.log1p(-np.minimum(hellinger(p["p"], q["p"]) ** 2 / 8, 1))


class Categorical(Multinomial):
    """One of ``n_categories``, coded from 0, with probabilities ``p``.

    Examples:
        >>> import raostat as rs
        >>> rs.families.Categorical(3).fit([0, 2, 2, 1])
        {'p': array([0.25, 0.25, 0.5 ])}
    """

    takes_vectors = False

    def __init__(self, n_categories: int, p: Any = None) -> None:
        self.width = whole_number(n_categories, "The number of categories", 2, 2_000)
        self.values = Interval(0, self.width - 1, whole=True)
        super().__init__(1, p)

    def __repr__(self) -> str:
        return f"Categorical({self.width})"

    def _checked(self, name: str, value: Any, axes: int = 0) -> Any:
        checked = super()._checked(name, value)
        if name == "p" and len(checked) != self.width:
            raise InputError(f"p must have {self.width} probabilities, not {len(checked)}.")
        return checked

    def variables(self, vector: Array) -> int:
        return 1

    def size(self, variables: int) -> int:
        return super().size(self.width)

    def fault(self, x: Array) -> tuple[int, str] | None:
        return Parametric.fault(self, x)

    def _indicators(self, x: Array) -> Array:
        return (x[..., None] == np.arange(self.width)).astype(float)

    def _cdf(self, x: Array, p: Array, trials: float) -> Array:
        return ((x[..., None] >= np.arange(self.width)) * p).sum(axis=-1)

    def _log_density(self, x: Array, p: Array, trials: float) -> Array:
        return xlogy(self._indicators(x), p).sum(axis=-1)

    def scores(self, x: Array, points: Array) -> Array:
        return super().scores(self._indicators(x), points)

    def _draw(self, rng: np.random.Generator, size: Any, p: Array, trials: float) -> Array:
        return rng.choice(self.width, size, p=p)

    def _starts(self, samples: Array) -> list[Values]:
        return super()._starts(self._indicators(samples))

    def minimum_hellinger(self, samples: Array) -> Array:
        return self.maximum_likelihood(samples)


class NegativeMultinomial(OfProbabilities):
    """Counts of outcomes of probabilities ``p``, until the remaining one has come ``k`` times.

    Examples:
        >>> import raostat as rs
        >>> rs.families.NegativeMultinomial(3).fit([[2, 5]])
        {'p': array([0.2, 0.5])}
    """

    constants = {"k": POSITIVE}

    def __init__(self, k: float, p: Any = None) -> None:
        super().__init__(k=k, p=p)

    def _checked(self, name: str, value: Any, axes: int = 0) -> Any:
        checked = super()._checked(name, value)
        if name == "p" and checked.sum() >= 1:
            raise InputError(f"p sums to {checked.sum():g}, which leaves no chance of stopping.")
        return checked

    def _log_density(self, x: Array, p: Array, k: float) -> Array:
        ways = gammaln(x.sum(axis=-1) + k) - gammaln(k) - gammaln(x + 1).sum(axis=-1)
        return xlogy(x, p).sum(axis=-1) + k * np.log1p(-p.sum(axis=-1)) + ways

    def scores(self, x: Array, points: Array) -> Array:
        shares = completed(points)[..., None, :]
        return x / shares[..., :-1] - self.fixed["k"] / shares[..., -1:]

    def fisher_information(self, points: Array) -> Array:
        return self.fixed["k"] / completed(points)[..., -1:, None] * self._one_trial(points)

    def _draw(self, rng: np.random.Generator, size: Any, p: Array, k: float) -> Array:
        return rng.poisson(rng.standard_gamma(k, size)[..., None] * p / (1 - p.sum()))

    def _starts(self, samples: Array) -> list[Values]:
        mean = samples.mean(axis=1)
        return [{"p": mean / (self.fixed["k"] + mean.sum(axis=1, keepdims=True))}]

    def _distance(self, p: Values, q: Values) -> Array:
        return negative_distance(completed(p["p"]), completed(q["p"]), p["k"])

    def _log_affinity(self, p: Values, q: Values) -> Array:
        return -p["k"] * np.log1p(2 * np.sinh(self._distance(p, q) / (4 * np.sqrt(p["k"]))) ** 2)
