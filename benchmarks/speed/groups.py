"""The comparison of groups, beside scikit-bio's fastest PERMANOVA. Distances are included."""

from functools import partial
from importlib.util import find_spec

import numpy as np

import raostat as rs
from benchmarks.harness import Comparison, timed

PEER = "scikit-bio, Bray-Curtis"


def study(rows, categories, groups=2, spread=1):
    """Sparse counts with unequal totals, in groups that differ a little."""
    rng = np.random.default_rng(rows)
    labels = np.arange(rows) % groups
    weights = rng.lognormal(-2, 1, categories) * rng.lognormal(0, 0.1, (groups, categories))
    weights[0] /= spread**2
    shares = rng.gamma(weights[labels])
    shares /= shares.sum(axis=1, keepdims=True)
    return rng.multinomial(rng.integers(3000, 8000, rows), shares), labels.astype(str)


def theirs(table, labels, draws):
    from skbio.diversity import beta_diversity
    from skbio.stats.distance import permanova

    distances = beta_diversity("braycurtis", table / table.sum(axis=1, keepdims=True))
    return permanova(distances, labels, permutations=draws, engine="numba")["test statistic"]


def comparisons():
    for shape, draws, target in (
        ((100, 500), 9999, 1),
        ((1000, 1000), 999, 2),
        ((1000, 1000), 9999, 2),
        ((4000, 1000), 999, 10),
        ((1000, 1000, 5), 999, 2),
        ((1000, 1000, 2, 2), 999, 2),
    ):
        table, labels = study(*shape)
        took, expected = None, None
        if find_spec("skbio"):
            took, expected = timed(partial(theirs, table, labels, draws), budget=1.5)
        work = f"{shape[0]:,} rows by {shape[1]:,}, {len(set(labels))} groups"
        work += " of unequal spread" * (len(shape) > 3) + f", {draws:,} permutations"
        for distance in (None, "bray-curtis"):
            run = partial(rs.group_test, table, labels, distance=distance, rng=1)
            seconds, result = timed(partial(run, method=rs.MonteCarlo(draws)), budget=0.5)
            agrees = bool(np.isclose(result.statistic, expected)) if distance and took else None
            yield Comparison(
                f"{work}: {distance or 'default'}", PEER, seconds, took, target, agrees
            )
    seconds, _ = timed(partial(rs.group_test, *study(100_000, 100), rng=1), budget=0.5)
    remark = "a matrix of pairs would take 80 GB"
    yield Comparison("100,000 rows by 100, 999 permutations", "", seconds, None, remark=remark)
