"""The control test where its assumptions are strained: totals, replicates, time and screens."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import raostat as rs
from raostat.runtime.arrays import Array, normalised

Rows = Iterator[dict[str, Any]]
WIDTH, STUDIES = 20, 60
BASE = np.linspace(1, 4, WIDTH)
DIRECTION = np.resize([1.0, -1.0], WIDTH)


def counts(rng: np.random.Generator, logs: Array, totals: Any) -> Array:
    return rng.multinomial(totals, normalised(BASE * np.exp(logs)))


def rate(samples: Array, controls: Array, **options: Any) -> float:
    return float(np.mean(rs.control_test(samples, controls, rng=0, **options).pvalue <= 0.05))


def unequal_totals() -> Rows:
    """One sample at a time against 19 controls of totals 200 to 400."""
    rng = np.random.default_rng(21)
    for name, low, high in (("like theirs", 200, 400), ("30", 30, 30), ("10,000", 10**4, 10**4)):
        found = []
        for _ in range(10 * STUDIES):
            controls = counts(rng, rng.normal(0, 0.1, (19, WIDTH)), rng.integers(200, 401, 19))
            pair = counts(
                rng, rng.normal(0, [[0.1], [0.45]], (2, WIDTH)), rng.integers(low, high + 1)
            )
            found.append([rate(sample, controls) for sample in pair])
        size, power = np.mean(found, axis=0)
        yield {"The sample's total": name, "Size": size, "Power": power}


def batches(rng: np.random.Generator) -> Array:
    return rng.normal(0, 0.3, (20, WIDTH)).repeat(3, axis=0) + rng.normal(0, 0.06, (60, WIDTH))


def days(rng: np.random.Generator) -> Array:
    logs = rng.normal(0, 0.3, (100, WIDTH))
    for day in range(1, len(logs)):
        logs[day] = 0.8 * logs[day - 1] + 0.6 * logs[day]
    return logs


def dependent_rows() -> Rows:
    """The size, for a screen of new rows that depend on each other as the controls do."""
    rng = np.random.default_rng(22)
    for name, draw, shuffled in (
        ("20 batches in triplicate", batches, False),
        ("The same, shuffled", batches, True),
        ("100 days, autocorrelation 0.8", days, False),
    ):
        found = []
        for _ in range(STUDIES):
            controls, samples = (counts(rng, draw(rng), 2000) for _ in range(2))
            order = rng.permutation(len(controls)) if shuffled else np.arange(len(controls))
            pair = samples[order], controls[order]
            cases = rs.learn_manifold(
                counts(rng, rng.normal(0.1 * DIRECTION, 0.3, (60, WIDTH)), 2000)
            )
            units = (order // 3 + 100, order // 3)
            found.append(
                [
                    rate(*pair, statistic="pearson"),
                    rate(*pair),
                    rate(*pair, within=cases),
                    rate(*pair, within=cases, units=units) if draw is batches else np.nan,
                ]
            )
        names = "Pearson", "No manifold", "Manifold of cases", "With `units=`"
        yield {"Controls": name, **dict(zip(names, np.mean(found, axis=0), strict=True))}


def screens() -> Rows:
    """Benjamini-Hochberg at 0.05 for 200 samples against 300 controls, with no manifold."""
    rng = np.random.default_rng(23)
    for cases in (0, 20, 100):
        found, shifted = [], np.arange(200) < cases
        for _ in range(STUDIES):
            order = rng.permutation(200)
            controls = counts(rng, rng.normal(0, 0.3, (300, WIDTH)), 2000)
            samples = counts(rng, rng.normal(0.3 * np.outer(shifted, DIRECTION), 0.3), 2000)
            for statistic in ("pearson", "auto"):
                result = rs.control_test(samples[order], controls, statistic=statistic, rng=0)
                true = shifted[order][result.adjusted("bh") <= 0.05]
                found.append([true.sum() / max(cases, 1), (~true).sum() / max(len(true), 1)])
        pearson, ours = np.reshape(found, (-1, 2, 2)).mean(axis=0)
        yield {
            "Cases": cases,
            "Found by Pearson": pearson[0],
            "Found by default": ours[0],
            "False discovery rate": ours[1],
        }
