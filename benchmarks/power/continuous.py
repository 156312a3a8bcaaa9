"""Power on hidden families of densities: ``python -m benchmarks.power continuous``.

raostat is shown 60 members of a family as SciPy distributions, or 150 as raw samples of about
100 observations. Alternatives lie on the family where the decision is hard: n times the squared
Hellinger distance from the null is between 7 and 13. The oracle is the likelihood ratio test that
is told the family. Every test is at level 0.05.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

import raostat as rs
from raostat.runtime.arrays import Array, row_blocks

LEVEL = 0.05
SIZES = (20, 100, 500)
DRAWS = 3000
EXACT_ROWS, RAW_ROWS, RAW_SIZE = 60, 150, 100
MEMBERS = 1500  # over which the oracle maximises


@dataclass(frozen=True)
class Univariate:
    """A family over the unit box. ``law`` takes arrays of parameters, one for each coordinate."""

    name: str
    law: Callable[..., Any]
    null: tuple[float, ...]

    def member(self, point: Array) -> Any:
        return self.law(*point)

    def draw(self, points: Array, n: int, rng: np.random.Generator) -> Array:
        return self.law(*points.T[..., None]).rvs(size=(len(points), n), random_state=rng)

    def cuts(self) -> Array:
        """So many that the oracle loses nothing by counting."""
        drawn = self.draw(np.array([self.null]), 200_000, np.random.default_rng(0))
        return np.quantile(drawn, stats.norm.cdf(np.linspace(-4, 4, 300)))

    def masses(self, points: Array) -> Array:
        below = self.law(*points.T[..., None]).cdf(self.cuts())
        return np.maximum(np.diff(below, prepend=0, append=1), 1e-30)

    def squared_distances(self, points: Array) -> Array:
        roots = np.sqrt(self.masses(np.vstack([self.null, points])))
        return 4 * ((roots[1:] - roots[0]) ** 2).sum(axis=1)

    def coefficients(self, points: Array) -> Array:
        """A sample's log likelihood is ``features @ coefficients``."""
        return np.log(self.masses(points)).T

    def features(self, samples: Array) -> Array:
        cuts = self.cuts()
        return np.array(
            [np.bincount(c, minlength=len(cuts) + 1) for c in cuts.searchsorted(samples)]
        )


@dataclass(frozen=True)
class TwoNormals:
    """A standard normal, with a share moved to a narrower peak."""

    share: Any
    peak: Any

    def cdf(self, values: Array) -> Array:
        moved = stats.norm.cdf(values, self.peak, 0.5)
        return (1 - self.share) * stats.norm.cdf(values) + self.share * moved

    def rvs(self, size: tuple[int, ...], random_state: np.random.Generator) -> Array:
        noise = random_state.standard_normal(size)
        return np.where(random_state.random(size) < self.share, self.peak + noise / 2, noise)


class Mixtures(Univariate):
    def member(self, point: Array) -> Any:
        law = self.law(*point)
        parts = [stats.Normal(mu=0.0, sigma=1.0), stats.Normal(mu=law.peak, sigma=0.5)]
        return stats.Mixture(parts, weights=[1 - law.share, law.share])


class Bivariate:
    """Normal, with a free mean of one variable, spread of the other, and correlation."""

    name = "bivariate"
    null = (0.5, 0.45, 0.55)

    def moments(self, points: Array) -> tuple[Array, Array]:
        shift, spread, link = points.T
        spread, link = np.exp(1.2 * spread - 0.6), np.tanh(1.6 * link - 0.5)
        cov = [[np.ones_like(link), link * spread], [link * spread, spread**2]]
        return np.column_stack([1.6 * shift, 0 * shift]), np.moveaxis(cov, -1, 0)

    def member(self, point: Array) -> Any:
        return stats.multivariate_normal(*(part[0] for part in self.moments(np.array([point]))))

    def draw(self, points: Array, n: int, rng: np.random.Generator) -> Array:
        mean, cov = self.moments(points)
        return mean[:, None] + rng.normal(size=(len(points), n, 2)) @ np.linalg.cholesky(cov).mT

    def squared_distances(self, points: Array) -> Array:
        (mean, cov), (centre, own) = self.moments(points), self.moments(np.array([self.null]))
        middle, gap, det = (cov + own) / 2, (mean - centre)[..., None], np.linalg.det
        apart = (gap.mT @ np.linalg.solve(middle, gap)).ravel() / 8
        return 8 * (1 - (det(cov) * det(own)) ** 0.25 / np.sqrt(det(middle)) * np.exp(-apart))

    def coefficients(self, points: Array) -> Array:
        mean, cov = self.moments(points)
        centring = np.concatenate([np.broadcast_to(np.eye(2), cov.shape), -mean[..., None]], axis=2)
        form = centring.mT @ np.linalg.solve(cov, centring)
        form[:, 2, 2] += np.log(np.linalg.det(cov))
        return -form.reshape(-1, 9).T / 2

    def features(self, samples: Array) -> Array:
        padded = np.pad(samples, ((0, 0), (0, 0), (0, 1)), constant_values=1)
        return (padded.mT @ padded).reshape(-1, 9)


FAMILIES = [
    Univariate("skewed", lambda a, b: stats.gamma(5**a, scale=3**b / 5**a), (0.45, 0.5)),
    Univariate("heavy-tailed", lambda a, b: stats.t(2, 2.4 * a, 5**b), (0.5, 0.45)),
    Univariate("bounded", lambda a, b: stats.beta(0.6 * 6**a, 0.8 * 6**b), (0.4, 0.55)),
    Mixtures("mixture", lambda a, b: TwoNormals(0.05 + 0.7 * a, 1.5 + 2 * b), (0.45, 0.5)),
    Bivariate(),
]


def kolmogorov_smirnov(ranks: Array) -> Array:
    n = ranks.shape[1]
    return np.abs(ranks - (np.arange(n) + 0.5) / n).max(axis=1)


def anderson_darling(ranks: Array) -> Array:
    weights = 2 * np.arange(ranks.shape[1]) + 1
    return -(np.log(ranks) + np.log1p(-ranks[:, ::-1])) @ weights


def rejected(under_null: Array, under_alternative: Array) -> float:
    return float(np.mean(under_alternative > np.quantile(under_null, 1 - LEVEL)))


def trials(family: Any, n: int, rng: np.random.Generator) -> tuple[Array, Array, float, Array]:
    """Samples from hard alternatives and from the null, the oracle's power, and KS's and AD's."""
    null = np.array([family.null])
    reach = np.minimum(12 / np.sqrt(n), 1) * rng.uniform(size=(4 * MEMBERS, 1))
    points = null + reach * rng.uniform(-1, 1, (4 * MEMBERS, null.size))
    points = points[((points > 0) & (points < 1)).all(axis=1)][:MEMBERS]
    strength = n * family.squared_distances(points)
    samples = family.draw(rng.choice(points[(strength > 7) & (strength < 13)], DRAWS), n, rng)
    nulls = family.draw(null.repeat(2 * DRAWS, axis=0), n, rng)
    slopes = family.coefficients(points) - family.coefficients(null)
    features = family.features(np.concatenate([nulls, samples]))
    best = [(features[rows] @ slopes).max(axis=1) for rows in row_blocks(len(features), MEMBERS)]
    oracle = rejected(*np.split(np.concatenate(best), [len(nulls)]))
    if samples.ndim == 3:
        return samples, nulls, oracle, np.full(2, np.nan)
    ranks = np.sort(family.member(null[0]).cdf(samples)).clip(1e-15, 1 - 1e-15)
    uniform = np.sort(rng.uniform(size=nulls.shape))
    classic = [
        rejected(test(uniform), test(ranks)) for test in (kolmogorov_smirnov, anderson_darling)
    ]
    return samples, nulls, oracle, np.array(classic)


def references(family: Any, rng: np.random.Generator) -> tuple[list[Any], list[Array]]:
    exact = [family.member(point) for point in rng.uniform(size=(EXACT_ROWS, len(family.null)))]
    sizes = 10 + rng.gamma(3, (RAW_SIZE - 10) / 3, RAW_ROWS).astype(int)
    return exact, [family.draw(rng.uniform(size=(1, len(family.null))), n, rng)[0] for n in sizes]


def rows() -> Iterator[dict[str, Any]]:
    for seed, family in enumerate(FAMILIES):
        rng = np.random.default_rng(seed)
        manifolds = [rs.learn_manifold(reference) for reference in references(family, rng)]
        null = family.member(np.array(family.null))
        for n in SIZES:
            samples, nulls, oracle, classic = trials(family, n, rng)
            stacked = np.concatenate([samples, nulls[:DRAWS]])
            rates = []
            for model in (None, *manifolds):
                test = rs.one_sample_test(
                    stacked, null, within=model, method=rs.MonteCarlo(), rng=n
                )
                rates.append((test.pvalue <= LEVEL).reshape(2, -1).mean(axis=1))
            power, size = np.transpose(rates)
            yield {
                "Family": family.name,
                "n": n,
                "Told the family": oracle,
                "KS's share": classic[0] / oracle,
                "AD's share": classic[1] / oracle,
                "No reference": power[0] / oracle,
                "From distributions": power[1] / oracle,
                "From raw samples": power[2] / oracle,
                "Largest size": size.max(),
            }
