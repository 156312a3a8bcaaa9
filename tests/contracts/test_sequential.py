"""Beyond the reach of its draws, `Sequential` bounds a tail or importance samples it."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

import raostat as rs
from tests.common import outcomes
from tests.contracts.cases import STATISTICS, USUAL, Binomial, exact_rows

WORLD, TOTAL, DRAWS = Binomial(3), 14, 99
NULL, EVERY = WORLD.member(USUAL), outcomes(TOTAL, 4)
FEW = rs.Sequential(max_resamples=DRAWS)
SUMS = "pearson", "likelihood-ratio", "hellinger", "probability"
FLOOR = 1 / (1 + DRAWS)


@pytest.fixture(scope="module")
def manifold():
    return exact_rows(WORLD)


def far_tails(test, samples, baseline, **options):
    found, exact = (
        test(samples, baseline, method=method, rng=0, **options).pvalue
        for method in (rs.Sequential(), rs.Exact())
    )
    far = exact < 1e-6
    assert far.sum() > 10
    return found[far], exact[far]


@pytest.mark.parametrize("statistic", ["auto", "unguarded"])
def test_importance_sampling_finds_far_tails(manifold, statistic):
    options = {"within": manifold, "statistic": STATISTICS[statistic]}
    found, exact = far_tails(rs.one_sample_test, outcomes(30, 4), NULL, **options)
    assert np.median((found / exact)[exact > 1e-12]) == pytest.approx(1, abs=0.3)
    assert (found > exact / 3).all()


@pytest.mark.parametrize(
    ("test", "learnt", "statistic"),
    [
        (rs.two_sample_test, True, "auto"),
        *product([rs.two_sample_test], [False], SUMS),
    ],
)
def test_a_bound_is_never_under_the_exact_pvalue(manifold, test, learnt, statistic):
    baseline = NULL if test is rs.one_sample_test else [30, 18, 4, 1]
    options = {"within": manifold if learnt else None, "statistic": statistic}
    found, exact = far_tails(test, outcomes(40, 4)[::301], baseline, **options)
    assert (found >= exact * (1 - 1e-9)).all()
    assert found.min() < 1e-8


@pytest.mark.parametrize("statistic", ["auto", "unguarded"])
def test_the_averaged_ratio_has_mean_one(manifold, statistic):
    result = rs.one_sample_test(EVERY, NULL, within=manifold, statistic=STATISTICS[statistic])
    assert stats.multinomial.pmf(EVERY, TOTAL, NULL) @ np.exp(result.statistic) == pytest.approx(1)


def test_a_small_limit_on_draws_is_the_floor(manifold):
    result = rs.one_sample_test(EVERY, NULL, within=manifold, method=FEW, rng=0)
    assert result.pvalue.min() == pytest.approx(FLOOR)


@pytest.mark.parametrize("learnt", [False, True])
def test_the_ratio_for_measurements_has_mean_one_at_most(learnt):
    """Samples of one observation, at even quantiles, stand for the whole null."""
    members = [stats.norm(mean) for mean in np.linspace(-1, 1, 15)]
    values = rs.Measurements(list(stats.norm.ppf((np.arange(4000)[:, None] + 0.5) / 4000)))
    options = {"within": rs.learn_manifold(members) if learnt else None, "method": FEW, "rng": 0}
    ratios = np.exp(rs.one_sample_test(values, stats.norm(), **options).statistic)
    assert 0.5 < ratios.mean() < 1.05


@pytest.mark.parametrize(
    ("test", "baseline"), [(rs.one_sample_test, NULL), (rs.two_sample_test, [30, 10, 0, 0])]
)
def test_plain_simulation_counts_the_sample_among_its_draws(manifold, test, baseline):
    options = {"within": manifold, "method": rs.MonteCarlo(DRAWS), "rng": 0}
    assert test([0, 0, 10, 30], baseline, **options).pvalue == pytest.approx(FLOOR)


@pytest.mark.parametrize("statistic", SUMS)
def test_importance_sampling_finds_the_far_tails_of_sums(statistic):
    found, exact = far_tails(rs.one_sample_test, outcomes(40, 4)[::31], NULL, statistic=statistic)
    assert np.median((found / exact)[exact > 1e-10]) == pytest.approx(1, abs=0.5)


@pytest.mark.parametrize("adjust", ["bh", "by", "holm"])
@pytest.mark.parametrize("pairs", [False, True])
def test_every_adjustment_makes_the_discoveries_that_exact_pvalues_would(adjust, pairs):
    rng = np.random.default_rng(0)
    samples = WORLD.draw(rng, rng.uniform(USUAL, 0.7, 300), rng.integers(30, 60, 300))
    test, baseline = (rs.two_sample_test, [14, 22, 12, 2]) if pairs else (rs.one_sample_test, NULL)
    found, exact = (
        (test(samples, baseline, method=method, rng=0).adjusted(adjust) <= 0.05).sum()
        for method in (rs.Sequential(), rs.Exact())
    )
    assert found == pytest.approx(exact, rel=0.12)
    assert exact > 30


@pytest.mark.parametrize("learnt", [False, True])
def test_small_pvalues_hold_their_level(manifold, learnt):
    """Every outcome is in the screen, so the size at any level is a sum of null probabilities."""
    every = outcomes(25, 4)
    chances = stats.multinomial.pmf(every, 25, NULL)
    options = {"within": manifold if learnt else None, "method": rs.Sequential()}
    found = np.array([rs.one_sample_test(every, NULL, rng=s, **options).pvalue for s in range(8)])
    for level in (1e-3, 1e-5, 1e-7):
        assert 0.5 < (found <= level).mean(axis=0) @ chances / level < 1.15
