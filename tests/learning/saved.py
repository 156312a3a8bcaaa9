"""The made-up inputs of the saved manifolds, and a test to run within each."""

import numpy as np
import pandas as pd
from scipy import sparse, stats

import raostat as rs
from tests.common import COUNTS, NULL, recipe

TABLE = rs.spherical().sample(40, total=200, rng=0)
SHIFTED = stats.norm.ppf((np.arange(30) + 0.5) / 30) + 0.55


def days(shifts, seed):
    rng, shift = np.random.default_rng(seed), np.repeat(shifts, 40)
    return {
        "day": np.arange(len(shifts)).repeat(40),
        "wait": np.where(rng.random(len(shift)) < 0.1, np.nan, rng.normal(shift)),
        "desk": np.where(rng.normal(shift) > 0, "north", "south"),
    }


def raw_samples():
    rows = np.random.default_rng(0).normal(np.linspace(-1, 1, 12)[:, None], size=(12, 60))
    return rs.Measurements(rows, names=["height"])


LEARNT = {
    "counts": lambda: rs.learn_manifold(pd.DataFrame(TABLE, columns=[*"abcdefg"])),
    "recipe": lambda: recipe(
        sparse.csr_array(TABLE[:20]), graph=rs.Radius(0.4), weights=1 + np.eye(20)[::-1]
    ),
    "samples": lambda: rs.learn_manifold(raw_samples()),
    "distributions": lambda: rs.learn_manifold([stats.norm(m / 2) for m in range(-3, 4)]),
    "records": lambda: rs.learn_manifold(rs.Records(days(np.linspace(-1, 1, 12), 0), by="day")),
}


def inputs(name):
    """A sample that departs along the family, and its null or baseline."""
    if name == "records":
        return [rs.Records(days([shift], seed), by="day") for seed, shift in ((1, 0.8), (2, 0))]
    return (COUNTS, NULL) if name in ("counts", "recipe") else (SHIFTED, stats.norm())


def run(name, manifold, **options):
    test = rs.two_sample_test if name == "records" else rs.one_sample_test
    return test(*inputs(name), within=manifold, rng=0, **options)
