"""Beyond the reach of its draws, `Sequential` reports a bound. Enumeration says if it holds."""

import numpy as np
import pytest
from scipy import stats

import raostat as rs
from tests.common import outcomes
from tests.contracts.cases import STATISTICS, USUAL, Binomial, exact_rows

WORLD, TOTAL, DRAWS = Binomial(3), 14, 99
NULL, EVERY = WORLD.member(USUAL), outcomes(TOTAL, 4)
FEW = rs.Sequential(max_resamples=DRAWS)
FLOOR = 1 / (1 + DRAWS)


@pytest.fixture(scope="module")
def manifold():
    return exact_rows(WORLD)


@pytest.mark.parametrize("statistic", ["auto", "unguarded", "likelihood-ratio", "information"])
@pytest.mark.parametrize("test", [rs.one_sample_test, rs.two_sample_test])
def test_a_bound_is_never_under_the_exact_pvalue(manifold, test, statistic):
    samples, baseline = (EVERY, NULL) if test is rs.one_sample_test else (EVERY[::17], [9, 5, 1, 0])
    options = {"within": manifold, "statistic": STATISTICS[statistic], "rng": 0}
    found, exact = (test(samples, baseline, method=m, **options).pvalue for m in (FEW, rs.Exact()))
    assert (exact < FLOOR / 100).any()
    assert (found >= np.minimum(exact, FLOOR) * (1 - 1e-9)).all()


@pytest.mark.parametrize("statistic", ["auto", "unguarded"])
def test_the_bound_is_markovs(manifold, statistic):
    options = {"within": manifold, "statistic": STATISTICS[statistic], "rng": 0}
    result = rs.one_sample_test(EVERY, NULL, method=FEW, **options)
    ratios, bounded = np.exp(result.statistic), result.pvalue < FLOOR * (1 - 1e-9)
    assert 0.9 < stats.multinomial.pmf(EVERY, TOTAL, NULL) @ ratios < 1 + 1e-9
    assert bounded.sum() > 20
    assert result.pvalue[bounded] * ratios[bounded] == pytest.approx(1)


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
