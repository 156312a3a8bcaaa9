"""Hidden families of count distributions, and the tables that raostat is shown of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from raostat.runtime.arrays import Array, normalised

Family = Callable[[Array], Array]  # parameters in the unit box, (count, dim) -> (count, k)


def uniform(count: int, dim: int, rng: np.random.Generator) -> Array:
    return rng.uniform(size=(count, dim))


def clustered(count: int, dim: int, rng: np.random.Generator) -> Array:
    centres = rng.uniform(0.1, 0.9, (6, dim))
    return (rng.choice(centres, count) + rng.normal(0, 0.06, (count, dim))).clip(0, 1)


@dataclass(frozen=True)
class Scenario:
    name: str
    family: Family
    null: tuple[float, ...]
    n: int
    rows: int
    row_total: int = 0  # 0 for exact rows
    keep_totals: bool = True
    layout: Callable[[int, int, np.random.Generator], Array] = uniform
    outliers: float = 0.0

    def table(self, rng: np.random.Generator) -> Array:
        rows = self.family(self.layout(self.rows, len(self.null), rng))
        strays = int(self.outliers * self.rows)
        rows[:strays] = rng.dirichlet(np.ones(rows.shape[1]), strays)
        if not self.row_total:
            return rows
        counts = rng.multinomial(1 + rng.gamma(2, self.row_total / 2, self.rows).astype(int), rows)
        return counts if self.keep_totals else normalised(counts).round(5)

    def members(self, count: int, rng: np.random.Generator) -> Array:
        """Members at all scales of distance from the null."""
        steps = rng.normal(size=(count, len(self.null))) * 10 ** rng.uniform(-2.7, 0, (count, 1))
        points = np.array(self.null) + steps
        return self.family(points[((points >= 0) & (points <= 1)).all(axis=1)])


def binomial(trials: int) -> Family:
    from scipy.stats import binom

    return lambda t: binom.pmf(np.arange(trials + 1), trials, 0.15 + 0.7 * t[:, :1])


def zipf(k: int) -> Family:
    ranks = np.arange(1, k + 1)
    return lambda t: normalised((ranks + 8 * t[:, 1:2]) ** -(0.6 + t[:, :1]))


def daily_cycle(k: int) -> Family:
    """A peak that goes round the clock, so that the family is a loop."""
    hours = np.arange(k) / k
    return lambda t: normalised(np.exp(1.2 * np.cos(2 * np.pi * (hours - t[:, :1]))))


def two_peaks(k: int) -> Family:
    grid = np.linspace(0, 1, k)

    def family(t: Array) -> Array:
        early = np.exp(-0.5 * ((grid - 0.2 - 0.2 * t[:, :1]) / 0.06) ** 2)
        late = np.exp(-0.5 * ((grid - 0.7) / (0.05 + 0.1 * t[:, 1:2])) ** 2)
        return normalised(0.05 + early + (0.3 + 1.5 * t[:, 2:3]) * late)

    return family


def log_linear(k: int, dim: int, seed: int) -> Family:
    rng = np.random.default_rng(seed)
    base, slopes = rng.normal(size=k), rng.normal(size=(dim, k)) * 1.8 / np.sqrt(dim)
    return lambda t: normalised(np.exp(base + (t - 0.5) @ slopes))


def contamination(k: int, seed: int) -> Family:
    """Two contaminants in a clean profile, so that the null is a corner of the family."""
    clean, *dirt = np.random.default_rng(seed).dirichlet(np.full(k, 1.5), 3)
    return lambda t: normalised(clean + 0.8 * t @ np.array(dirt))


SCENARIOS = [
    Scenario("binomial", binomial(8), (0.4,), n=12, rows=15),
    Scenario("binomial, large n", binomial(8), (0.4,), n=5000, rows=15),
    Scenario("zipf", zipf(200), (0.5, 0.3), n=400, rows=150),
    Scenario("loop", daily_cycle(24), (0.5,), n=30, rows=40),
    Scenario("two peaks", two_peaks(48), (0.5, 0.4, 0.5), n=150, rows=200),
    Scenario("two peaks, large n", two_peaks(48), (0.5, 0.4, 0.5), n=20_000, rows=200),
    Scenario("six dimensions", log_linear(60, 6, 1), (0.5,) * 6, n=200, rows=400),
    Scenario("corner", contamination(30, 2), (0.0, 0.0), n=150, rows=80),
    Scenario("clusters", log_linear(40, 2, 3), (0.5, 0.5), n=200, rows=200, layout=clustered),
    Scenario("outliers", log_linear(40, 2, 4), (0.4, 0.6), n=200, rows=200, outliers=0.05),
    Scenario("noisy zipf", zipf(200), (0.5, 0.3), n=400, rows=200, row_total=3000),
    Scenario("noisy loop", daily_cycle(24), (0.5,), n=100, rows=120, row_total=200),
    Scenario("noisy two peaks", two_peaks(48), (0.5, 0.4, 0.5), n=150, rows=300, row_total=500),
    Scenario("noisy corner", contamination(30, 2), (0.0, 0.0), n=150, rows=200, row_total=600),
    Scenario("noisy outliers", log_linear(40, 2, 4), (0.4, 0.6), 200, 200, 500, outliers=0.05),
    Scenario("noisy, large n", log_linear(12, 2, 5), (0.5, 0.5), n=5000, rows=200, row_total=300),
    Scenario("rounded shares", log_linear(80, 3, 6), (0.5,) * 3, 120, 250, 400, keep_totals=False),
]
