"""Learning by the paper's recipe, and its Section 7 power study."""

from functools import partial

import numpy as np
from scipy.spatial.distance import pdist, squareform

import raostat as rs
from benchmarks.harness import compare
from benchmarks.pipeline import Pipeline
from benchmarks.power.scenarios import log_linear

PEER = "SciPy and scikit-learn"
NULL = np.array([0.09, 0.09, 0.09, 0.25, 0.16, 0.16, 0.16])
recipe = partial(rs.learn_manifold, dim=2, graph=rs.Nearest(10), placement=rs.Centroid(3))


def no_more_stress(manifold, pipeline):
    paths = squareform(pipeline.paths, checks=False)
    ours, theirs = (((pdist(own.embedding) - paths) ** 2).sum() for own in (manifold, pipeline))
    return ours <= 1.01 * theirs


def section_7():
    model, times = rs.spherical(), np.arange(1, 100) * np.pi / 200
    first = np.column_stack([times, np.full(99, np.arctan(np.sqrt(2)))])
    arcs = model.probabilities(np.vstack([first, np.column_stack([np.full(99, np.pi / 4), times])]))
    tables = [
        np.vstack([NULL, model.sample(m, rng=m + a)]) for m in (25, 100, 400) for a in range(5)
    ]

    def ours():
        options = {"n": 30, "statistic": "information", "method": rs.MonteCarlo(1000), "rng": 1}
        return [rs.power(arcs, NULL, within=recipe(table), **options).power for table in tables]

    def theirs():
        rng, curves = np.random.default_rng(1), []
        for pipeline in map(Pipeline, tables):
            cut = np.quantile(pipeline.statistic(rng.multinomial(30, NULL, 1000)), 0.95)
            draws = rng.multinomial(30, arcs, (1000, len(arcs))).reshape(-1, 7)
            curves.append((pipeline.statistic(draws) > cut).reshape(1000, -1).mean(axis=0))
        return curves

    def agree(first, second):
        return np.abs(np.subtract(first, second)).mean() < 0.04

    return compare(
        "The paper's Section 7 power study", "NumPy and scikit-learn", ours, theirs, agree, 5
    )


def comparisons():
    for rows, target in ((100, 2), (1000, 10), (4000, 10)):
        points = np.random.default_rng(rows).uniform(size=(rows, 2))
        for table in (rs.spherical().sample(rows, rng=rows), log_linear(40, 2, 1)(points)):
            work = f"Learn {rows:,} rows by {table.shape[1]}"
            yield compare(
                work, PEER, partial(recipe, table), partial(Pipeline, table), no_more_stress, target
            )
    yield section_7()
