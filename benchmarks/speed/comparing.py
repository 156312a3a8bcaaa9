"""Several samples at once, beside SciPy's simulated test of a contingency table."""

import numpy as np
from scipy import stats

import raostat as rs
from benchmarks.harness import compare
from benchmarks.speed.testing import close

# Rows, categories, and each row's total.
TABLES = (
    (3, 3, 10),
    (3, 4, 30),
    (5, 5, 50),
    (4, 6, 500),
    (3, 4, 100_000),
    (10, 10, 100),
    (30, 30, 10),
    (20, 30, 1000),
)


def contingency(rows, width, n, rng):
    table = rng.multinomial(n, rng.dirichlet(np.full(width, 5.0)), rows)
    table = table[:, table.any(axis=0)]
    method = stats.MonteCarloMethod(9999, rng=rng)
    return compare(
        f"{rows} samples of {n:,} in {width} categories, {rs.k_sample_test(table).method}",
        "SciPy's chi2_contingency",
        lambda: rs.k_sample_test(table).pvalue,
        lambda: stats.chi2_contingency(table, correction=False, method=method).pvalue,
        close,
        4,
    )


def comparisons():
    rng = np.random.default_rng(16)
    for shape in TABLES:
        yield contingency(*shape, rng)
