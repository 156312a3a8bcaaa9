"""Rejection rates of raostat's default tests, and of the tests beside which they are shown."""

import numpy as np

import raostat as rs
from benchmarks.power.scenarios import Scenario
from raostat.runtime.arrays import Array

LEVEL = 0.05


def power_of(under_null: Array, under_alternative: Array) -> float:
    """The power of rejecting large values, randomised on the boundary to a size of 0.05."""
    null, alternative = under_null.round(7), under_alternative.round(7)
    cut = np.sort(null)[int(len(null) * (1 - LEVEL))]
    chance = (LEVEL - (null > cut).mean()) / (null == cut).mean()
    return float((alternative > cut).mean() + chance * (alternative == cut).mean())


def rejections(result: rs.TestResult) -> float:
    return float((result.pvalue <= LEVEL).mean())


def pearson(counts: Array, null: Array) -> Array:
    expected = counts.sum(axis=1, keepdims=True) * null
    return ((counts - expected) ** 2 / expected).sum(axis=1)


def best_log_likelihood(counts: Array, members: Array) -> Array:
    """Over members of the true family, relative to the first."""
    slopes = np.log(members / members[0]).T.astype(np.float32)
    return (counts.astype(np.float32) @ slopes).max(axis=1)


def hard_members(members: Array, null: Array, n: float) -> Array:
    """Those at which n times the squared Hellinger distance from the null is 7 to 13."""
    return members[np.abs(n * rs.hellinger_distance(members, null) ** 2 - 10) < 3]


def one_sample(case: Scenario, tables: int = 2, draws: int = 3000) -> dict[str, float]:
    """Power at hard alternatives on the family, as a share of the told test's, and size."""
    rng = np.random.default_rng(11)
    null = case.family(np.array([case.null]))[0]
    members = np.vstack([null, case.members(50_000, rng)])
    samples = rng.multinomial(case.n, rng.choice(hard_members(members, null, case.n), draws))
    nulls = rng.multinomial(case.n, null, 3 * draws)
    told = power_of(*(best_log_likelihood(x, members[:3000]) for x in (nulls, samples)))
    rates = []
    for seed in range(tables):
        table = case.table(rng)
        manifold = rs.learn_manifold(table)
        recipe = rs.learn_manifold(
            np.vstack([null, table]),
            dim=len(case.null),
            graph=rs.Nearest(10),
            placement=rs.Centroid(3),
        )
        tests = [
            rs.one_sample_test(samples, null, within=recipe, statistic="information", rng=seed),
            rs.one_sample_test(samples, null, within=manifold, rng=seed),
            rs.one_sample_test(nulls[:draws], null, within=manifold, rng=seed),
        ]
        rates.append([rejections(test) for test in tests])
    paper, ours, size = np.mean(rates, axis=0)
    return {
        "Told the family": told,
        "Pearson's share": power_of(pearson(nulls, null), pearson(samples, null)) / told,
        "Recipe's share": paper / told,
        "raostat's share": ours / told,
        "Size": size,
    }


def two_sample(case: Scenario, pairs: int = 300, permutations: int = 199) -> dict[str, float]:
    """The same for two samples, beside a permutation test of the told likelihood ratio."""
    rng = np.random.default_rng(12)
    null, n = case.family(np.array([case.null]))[0], 2 * case.n
    members = np.vstack([null, case.members(50_000, rng)])
    firsts = rng.multinomial(n, rng.choice(hard_members(members, null, n / 2), pairs))
    seconds, others = rng.multinomial(n, null, (2, pairs))
    told = 0
    for first, second in zip(firsts, seconds, strict=True):
        pool = first + second
        deals = np.vstack([first, rng.multivariate_hypergeometric(pool, n, permutations)])
        fits = best_log_likelihood(np.vstack([deals, pool - deals]), members[:2000])
        ratios = fits.reshape(2, -1).sum(axis=0)
        told += np.mean(ratios >= ratios[0] - 1e-3) <= LEVEL
    manifold = rs.learn_manifold(case.table(rng))
    return {
        "Told the family": told / pairs,
        "Pearson's share": rejections(rs.two_sample_test(firsts, seconds, rng=1)) * pairs / told,
        "raostat's share": rejections(rs.two_sample_test(firsts, seconds, within=manifold, rng=1))
        * pairs
        / told,
        "Size": rejections(rs.two_sample_test(others, seconds, within=manifold, rng=1)),
    }
