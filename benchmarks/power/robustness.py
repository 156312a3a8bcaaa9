"""Power with varying controls, with a table that says nothing, and with a very large one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import raostat as rs
from benchmarks.power import measure
from benchmarks.power.measure import rejections
from benchmarks.power.scenarios import SCENARIOS, two_peaks
from raostat.runtime.arrays import Array, normalised

Rows = Iterator[dict[str, Any]]


def controls() -> Rows:
    """Controls vary along a family and off it. Cases have a wider late peak."""
    rng, family = np.random.default_rng(13), two_peaks(24)

    def days(count: int, total: int, width: float) -> Array:
        profiles = family(rng.normal([0.5, width, 0.5], [0.15, 0.08, 0.15], (count, 3)).clip(0, 1))
        noisy = normalised(profiles * rng.lognormal(0, 0.1, profiles.shape))
        return rng.multinomial(1 + rng.gamma(8, total / 8, count).astype(int), noisy)

    for count, their_total, total in ((20, 500, 200), (200, 500, 200), (200, 100, 1000)):
        found = []
        for seed in range(12):
            usual, cases = days(count, their_total, 0.3), rs.learn_manifold(days(100, 500, 0.7))
            samples = np.vstack([days(150, total, 0.3), days(150, total, 0.7)])
            for options in ({"statistic": "pearson"}, {}, {"within": cases}):
                pvalues = rs.control_test(samples, usual, rng=seed, **options).pvalue
                found.append((pvalues <= 0.05).reshape(2, -1).mean(axis=1))
        sizes, powers = np.reshape(found, (-1, 3, 2)).mean(axis=0).T
        names = "Pearson", "No manifold", "Manifold of cases"
        yield {
            "Controls": f"{count} of about {their_total}",
            "n": f"about {total}",
            **dict(zip(names, powers, strict=True)),
            "Largest size": sizes.max(),
        }


def useless_tables() -> Rows:
    """Reference rows are the null plus sampling noise; alternatives point anywhere."""
    rng = np.random.default_rng(14)
    for width, count, shares in ((7, 100, 0), (30, 15, 0), (30, 15, 1), (30, 200, 0), (100, 60, 1)):
        null, n = rng.dirichlet(np.full(width, 8.0)), 10 * width
        table = rng.multinomial(500, null, count)
        manifold = rs.learn_manifold(normalised(table) if shares else table)
        steps = rng.normal(size=(4000, width)) * np.sqrt((4 + 3 * np.sqrt(width)) / (n * width)) / 2
        samples = rng.multinomial(n, normalised((np.sqrt(null) + steps) ** 2))
        nulls = rng.multinomial(n, null, 4000)
        yield {
            "Table": f"{count} by {width}, {'proportions' if shares else 'counts'}",
            "Pearson": rejections(rs.one_sample_test(samples, null, rng=1)),
            "raostat": rejections(rs.one_sample_test(samples, null, within=manifold, rng=1)),
            "Size": rejections(rs.one_sample_test(nulls, null, within=manifold, rng=1)),
        }


def large_tables() -> Rows:
    """Shares of the told test's power, with every row mapped and with landmarks."""
    for case in (SCENARIOS[index] for index in (2, 4, 7, 12)):
        row: dict[str, Any] = {"Family": case.name}
        for count in (4000, 40_000):
            found = measure.one_sample(replace(case, rows=count), tables=1)
            row[f"raostat, {count:,} rows"] = found["raostat's share"]
            row[f"Recipe, {count:,} rows"] = found["Recipe's share"]
        yield row
