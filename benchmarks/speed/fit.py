"""Tests whose null is a model, beside SciPy's parametric bootstrap and snphwe."""

from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy import stats

import raostat as rs
from benchmarks.harness import Comparison, compare, timed
from raostat.statistics.fit.shape import pilot

# A member, and the parameters that SciPy is told, so that both fit the same family.
FAMILIES = [
    (stats.norm(3, 2), {}),
    (stats.lognorm(0.8), {"loc": 0}),
    (stats.gamma(2), {"loc": 0}),
    (stats.weibull_min(1.5), {"loc": 0}),
]


def beside_scipy(member, known, rng):
    """At equal draws with nothing remembered; then by default, as a loop over samples runs.

    SciPy always makes 9,999 draws, so its time on one sample stands for any other.
    """
    samples, family = member.rvs((50, 100), random_state=rng), member.dist

    def afresh(rows, **options):
        pilot.cache_clear()
        return [rs.one_sample_test(x, family, rng=seed, **options) for seed, x in enumerate(rows)]

    # The statistics differ, so only the fits can be compared.
    equal = compare(
        f"Fit of {family.name}, n = 100: one call, 9,999 draws each",
        "scipy.stats.goodness_of_fit",
        lambda: afresh(samples[:1], method=rs.MonteCarlo())[0],
        partial(stats.goodness_of_fit, family, samples[0], known_params=known, rng=1),
        lambda ours, theirs: np.isclose(ours.fit["scale"], theirs.fit_result.params.scale, 0.01),
        20,
    )
    yield equal
    yield replace(
        equal,
        work=f"Fit of {family.name}, n = 100: defaults, mean of 50 calls on samples that fit",
        seconds=timed(partial(afresh, samples))[0] / len(samples),
        remark="ours stops at 999 draws if p > 0.1, and remembers its pilot",
    )


def genotypes(count, people, rng):
    """With rare alleles commonest, and up to 2% of the calls missing."""
    shares = rs.hardy_weinberg().probabilities(rng.beta(0.3, 1.5, (count, 1)))
    return rng.multinomial(rng.binomial(people, rng.uniform(0.98, 1, count)), shares)


def beside_snphwe(count, people, rng):
    table = genotypes(count, people, rng)
    work = f"Hardy-Weinberg, {count:,} SNPs in {people:,} people"
    ours = partial(rs.one_sample_test, table, rs.hardy_weinberg())
    if not find_spec("snphwe"):
        return Comparison(work, "snphwe", timed(ours)[0], None, remark="skipped: not installed")
    from snphwe import snphwe

    rows = table.tolist()
    return compare(
        work,
        "snphwe",
        ours,
        lambda: [snphwe(mixed, first, second) for first, mixed, second in rows],
        lambda ours, theirs: np.allclose(ours.pvalue, theirs, rtol=1e-6, atol=0),
    )


def comparisons():
    rng = np.random.default_rng(0)
    for member, known in FAMILIES:
        yield from beside_scipy(member, known, rng)
    screen = rs.Measurements(rng.normal(size=(1000, 100)))
    seconds = timed(partial(rs.one_sample_test, screen, stats.norm, rng=1))[0]
    yield Comparison("Fit of norm, 1,000 samples of 100", "", seconds, None)
    for people in (100, 2500):
        yield beside_snphwe(1_000_000, people, rng)
    model = rs.hardy_weinberg(40)
    counts = rng.multinomial(1000, model.sample(1, rng=0)[0])
    seconds = timed(partial(rs.one_sample_test, counts, model, rng=1))[0]
    yield Comparison("Hardy-Weinberg, 40 alleles in 1,000 people", "", seconds, None)
