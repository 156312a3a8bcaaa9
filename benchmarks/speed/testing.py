"""Simulated tests: one sample, a screen, two samples and controls."""

from functools import partial

import numpy as np
from scipy import stats

import raostat as rs
from benchmarks.harness import Comparison, compare, timed
from benchmarks.pipeline import Pipeline
from benchmarks.power.scenarios import log_linear


def close(ours, theirs, draws=9999):
    return abs(ours - theirs) < 4 / np.sqrt(draws)


def pearson(width, n, rng, draws=500_000):
    null = rng.dirichlet(np.full(width, 5.0))
    sample = rng.multinomial(n, null)

    def ours():
        return rs.one_sample_test(
            sample, null, statistic="pearson", method=rs.MonteCarlo(draws)
        ).pvalue

    def theirs():
        weights = 1 / (n * null)
        simulated = np.square(rng.multinomial(n, null, draws)) @ weights
        return (1 + (simulated >= sample**2 @ weights - 1e-9).sum()) / (1 + draws)

    work = f"Pearson, 500,000 draws, k = {width}, n = {n:,}"
    return compare(work, "NumPy", ours, theirs, partial(close, draws=draws), 4)


def learnt(work, width, totals, target, rng):
    family = log_linear(width, 2, 7)
    null, table = family(np.array([[0.5, 0.5]]))[0], family(rng.uniform(size=(500, 2)))
    points = np.full((len(totals), 2), 0.5)
    points[::20] = 0.98, 0.02
    samples = rng.multinomial(totals, family(points))
    method = rs.MonteCarlo(9999) if len(totals) == 1 else None

    def ours():
        return rs.one_sample_test(
            samples, null, within=rs.learn_manifold(table), method=method
        ).pvalue

    def theirs():
        return Pipeline(np.vstack([null, table])).pvalues(samples, null)

    def agree(first, second):
        # The statistics differ, but both must find the departures.
        return max(np.median(first[::20]), np.median(second[::20])) < 0.05

    return compare(work, "the recipe in SciPy and scikit-learn", ours, theirs, agree, target)


def two_samples(width, n, rng):
    pair = rng.multinomial(n, rng.dirichlet(np.full(width, 5.0)), 2)
    pair = pair[:, pair.any(axis=0)]
    method = stats.MonteCarloMethod(9999, rng=rng)
    return compare(
        f"Two samples, 9,999 draws, k = {width}, n = {n:,}",
        "SciPy's chi2_contingency",
        lambda: rs.two_sample_test(*pair, method=rs.MonteCarlo(9999)).pvalue,
        lambda: stats.chi2_contingency(pair, correction=False, method=method).pvalue,
        close,
    )


def without_peers(rng):
    def psi(t):
        free = [np.cos(t[0]) * np.sin(t[1]), np.sin(t[0]) * np.sin(t[1]), np.cos(t[1])]
        return np.array([0.09, 0.09, 0.09, 0.25, *(0.48 * root**2 for root in free)])

    model, sample = rs.Submodel(psi, [(0, np.pi / 2)] * 2), [3, 5, 4, 6, 9, 2, 1]
    null, family = psi([np.pi / 4, np.arctan(np.sqrt(2))]), log_linear(24, 2, 8)
    days = rng.multinomial(rng.integers(1000, 8000, 600), family(rng.uniform(size=(600, 2))))
    manifold = rs.learn_manifold(rs.spherical().sample(100, rng=0))
    for work, run in {
        **{
            f"A hand-written 2-d submodel, 9,999 draws, {name}": partial(
                rs.one_sample_test, sample, null, within=model, statistic=name
            )
            for name in ("likelihood-ratio", "information")
        },
        "One sample against 500 controls": partial(rs.control_test, days[0], days[100:]),
        "100 samples against 500 controls": partial(rs.control_test, days[:100], days[100:]),
        "A confidence region on a manifold": partial(rs.confidence_region, sample, within=manifold),
        "A sample size on a manifold": partial(
            rs.sample_size, psi([0.4, 1]), null, within=manifold
        ),
        "The check of a reference table": partial(rs.reference_gain, days),
    }.items():
        yield Comparison(work, "", timed(run)[0], None)


def comparisons():
    rng = np.random.default_rng(2)
    for width, n in ((7, 30), (96, 100), (29, 2000)):
        yield pearson(width, n, rng)
    for width in (7, 29, 96):
        yield learnt(f"Learn 500 rows by {width}, then the default test", width, [200], 2, rng)
    yield learnt(
        "A screen of 10,000 samples, totals 100 to 400", 29, rng.integers(100, 401, 10_000), 10, rng
    )
    for width, n in ((3, 30), (7, 30), (29, 300), (96, 5000)):
        yield two_samples(width, n, rng)
    yield from without_peers(rng)
