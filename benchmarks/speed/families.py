"""Fisher-Rao distances beside geomstats, and tests of measurements beside SciPy.

geomstats needs an environment of its own, whose interpreter ``GEOMSTATS_PYTHON`` names.
"""

import json
import os
import subprocess
from functools import partial

import numpy as np
from scipy import stats

import raostat as rs
from benchmarks.harness import Comparison, compare, timed

# Gamma points are (shape, mean). The distances come from a separate geodesic solver.
PAIRS = [
    ("Gamma", [2, 1], [5, 3], 1.9313929508),
    ("Gamma", [0.5, 0.1], [50, 20], 6.4823360209),
    ("Beta", [2, 3], [4, 2], 1.3374808652),
    ("Beta", [0.2, 30], [40, 0.3], 5.5794172133),
    ("Dirichlet", [1, 2, 3], [4, 2, 1], 2.5978376993),
    ("Dirichlet", [1, 2, 3, 4, 5, 6, 7], [7, 6, 5, 4, 3, 2, 1], 5.5597256805),
]
POINTS = {
    "Gamma": lambda shape, mean: {"shape": shape, "rate": shape / mean},
    "Beta": lambda a, b: {"a": a, "b": b},
    "Dirichlet": lambda *alpha: {"alpha": alpha},
}
GEOMSTATS = """
import importlib, json, sys, timeit, numpy
found = []
for name, a, b, _ in json.loads(sys.argv[1]):
    module = importlib.import_module("geomstats.information_geometry." + name.lower())
    space = getattr(module, name + "Distributions")(*[len(a)] * (name == "Dirichlet"))
    distance = lambda: float(space.metric.dist(numpy.array(a, float), numpy.array(b, float)))
    found.append([distance(), min(timeit.repeat(distance, number=1, repeat=2))])
print(json.dumps(found))
"""


def distances():
    theirs = [(None, None)] * len(PAIRS)
    if python := os.environ.get("GEOMSTATS_PYTHON"):
        run = subprocess.run(
            [python, "-c", GEOMSTATS, json.dumps(PAIRS)], capture_output=True, check=True
        )
        theirs = json.loads(run.stdout.splitlines()[-1])
    for (name, a, b, known), (their_distance, took) in zip(PAIRS, theirs, strict=True):
        ends, family = (POINTS[name](*a), POINTS[name](*b)), getattr(rs.families, name)()
        seconds, found = timed(partial(rs.information_distance, *ends, within=family))
        remark = "skipped: GEOMSTATS_PYTHON is not set"
        if took:
            remark = f"geomstats gives {their_distance:.3g}" * (
                abs(their_distance / known - 1) > 0.01
            )
        work = f"{name} distance of {known:.3g}"
        yield Comparison(
            work, "geomstats", seconds, took, 10, abs(found / known - 1) < 1e-6, remark
        )


def comparisons():
    yield from distances()
    rng, null = np.random.default_rng(3), stats.gamma(3)
    for n in (50, 1000):
        sample = rng.gamma(3, 1 + 7 / np.sqrt(3 * n), n)
        known = {"a": 3, "loc": 0, "scale": 1}
        for work, run in {
            "no model": partial(rs.one_sample_test, sample, null),
            "within the gamma family": partial(
                rs.one_sample_test, sample, {"rate": 1, "shape": 3}, within=rs.families.Gamma()
            ),
        }.items():
            yield compare(
                f"Test {n:,} measurements, {work}",
                "SciPy's goodness_of_fit",
                run,
                partial(stats.goodness_of_fit, stats.gamma, sample, known_params=known, rng=rng),
                lambda ours, theirs: max(ours.pvalue, theirs.pvalue) < 0.01,
            )
    samples = [rng.gamma(shape, 1, rng.integers(50, 150)) for shape in rng.uniform(2, 5, 200)]
    yield Comparison(
        "Learn 200 raw samples", "", timed(partial(rs.learn_manifold, samples))[0], None
    )
    fit = partial(rs.estimate, rng.gamma(3, 1, 1000), within=rs.families.Gamma())
    yield Comparison("A minimum Hellinger fit of 1,000 values", "", timed(fit)[0], None)
