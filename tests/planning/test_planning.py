import numpy as np
import pytest
from scipy import stats

import raostat as rs
from tests.common import GENOTYPES, NULL, outcomes, rejected

HW, SPHERE = rs.hardy_weinberg(), rs.spherical()


@pytest.mark.parametrize(
    ("within", "n", "alpha", "tau", "certain", "figures", "chi_squared_size"),
    [
        (None, 3, 0.1, 0.1, 4, (0.09693, 0.117649, 0.026095, 0.019998), 0.327034),
        (HW, 3, 0.1, 0.1, 3, (0.022842, 0.182476, 0.422839, 0.233335), 0.252946),
        (None, 20, 0.05, 0.305, 169, (0.048753, 0.016777, 0.07434, 0.048296), 0.18047),
        (HW, 20, 0.05, 0.305, 152, (0.04065, 0.016777, 0.557307, 0.048012), 0.064026),
    ],
)
def test_examples_1_and_2(within, n, alpha, tau, certain, figures, chi_squared_size):
    options = {"n": n, "alpha": alpha, "within": within, "statistic": "information"}
    found = rs.power(HW.probabilities([tau]), GENOTYPES, randomized=True, **options)
    region = found.region
    assert len(region.outcomes()[0]) == certain
    assert (
        region.size_certain,
        region.boundary_probability,
        region.gamma,
        found.power,
    ) == pytest.approx(figures, abs=1e-6)
    assert found.size == pytest.approx(alpha)
    assert rs.critical_region(GENOTYPES, method=rs.Asymptotic(), **options).size == pytest.approx(
        chi_squared_size, abs=1e-6
    )


@pytest.mark.parametrize(
    ("within", "statistic", "method", "size", "power"),
    [
        (None, "likelihood-ratio", rs.Asymptotic(), 0.072049, 0.563617),
        (None, "likelihood-ratio", rs.Exact(), 0.05, 0.489865),
        (None, "pearson", rs.Asymptotic(), 0.048013, 0.385254),
        (SPHERE, "information", rs.Exact(), 0.05, 0.693358),
        (SPHERE, "information", rs.Asymptotic(), 0.09344, 0.800364),
    ],
)
def test_section_7_as_corrected(within, statistic, method, size, power):
    member = SPHERE.probabilities([np.pi / 10, np.arctan(np.sqrt(2))])
    found = rs.power(
        member, NULL, n=30, within=within, statistic=statistic, method=method, randomized=True
    )
    assert (found.size, found.power) == pytest.approx((size, power), abs=1e-6)


@pytest.mark.parametrize("null", [GENOTYPES, np.array([0.4, 0.6, 0])])
def test_power_is_the_chance_of_a_small_pvalue(null):
    every, members = outcomes(12, 3), np.array([[0.3, 0.65, 0.05], [0, 0.2, 0.8]])
    small = rs.one_sample_test(every, null, method=rs.Exact()).pvalue <= 0.05
    expected = [stats.multinomial.pmf(every, 12, member) @ small for member in members]
    assert rs.power(members, null, n=12).power == pytest.approx(expected)
    assert rs.power(
        members, null, n=12, method=rs.MonteCarlo(50_000), rng=0
    ).power == pytest.approx(expected, abs=0.01)


def test_the_sample_size_of_a_z_test():
    found = rs.sample_size(
        {"mean": 0.3}, {"mean": 0}, within=rs.families.Normal(sd=1), power=0.9, rng=0
    )
    assert found.n == pytest.approx(
        ((stats.norm.ppf(0.975) + stats.norm.ppf(0.9)) / 0.3) ** 2, rel=0.06
    )
    with pytest.raises(rs.InputError, match="null itself"):
        rs.sample_size(NULL, NULL)


@pytest.mark.parametrize(
    "method",
    [None, rs.Asymptotic(), rs.MonteCarlo(19), rs.Sequential(max_resamples=99), rs.Sequential()],
)
def test_power_is_the_real_tests_rate_of_rejection(method):
    null = np.full(10, 0.1)
    truth = null * np.linspace(0.6, 1.4, 10)
    samples = np.random.default_rng(0).multinomial(200, truth, (60, 25))
    tests = [rs.one_sample_test(x, null, method=method, rng=i) for i, x in enumerate(samples)]
    found = rs.power(truth, null, n=200, method=method, rng=0)
    assert found.power == pytest.approx(np.mean(list(map(rejected, tests))), abs=0.05)


def test_too_few_draws_have_no_power():
    found = rs.power([0.9, 0.1], [0.5, 0.5], n=99, method=rs.Sequential(max_resamples=9), rng=0)
    assert (found.power, found.standard_error) == (0, 0)


def test_the_standard_error_is_the_spread_over_seeds():
    null = np.full(6, 1 / 6)
    truth = null * np.linspace(0.6, 1.4, 6)
    options = {"n": 300, "alpha": 0.001, "method": rs.MonteCarlo()}
    found = [rs.power(truth, null, rng=seed, **options) for seed in range(100)]
    assert np.mean([own.standard_error for own in found]) == pytest.approx(
        np.std([own.power for own in found]), rel=0.3
    )


@pytest.mark.parametrize("rare", [0.0004, 0.003])
def test_a_rounded_zero_is_read_as_the_test_reads_it(rare):
    null, truth = [50.0, 30.0, 19.9, 0.0], [0.5, 0.3, 0.2 - rare, rare]
    samples = np.random.default_rng(0).multinomial(1000, truth, 200)
    real = np.mean([rejected(rs.one_sample_test(x, null, rng=0)) for x in samples])
    assert rs.power(truth, null, n=1000, rng=0).power == pytest.approx(real, abs=0.08)


def test_a_small_shift_is_planned_by_the_noncentral_limit():
    pair, family = ({"mean": 0.02, "sd": 1}, {"mean": 0, "sd": 1}), rs.families.Normal()
    shift = 9.6347  # at which chi-squared on two degrees of freedom has power 0.8
    assert rs.sample_size(*pair, within=family).n == pytest.approx(shift / 0.02**2, rel=0.011)
    assert rs.sample_size(pair[0], versus=pair[1], within=family).n == pytest.approx(
        2 * shift / 0.02**2, rel=0.011
    )


def test_two_rates():
    first, second = [0.025, 0.975], [0.02, 0.98]
    textbook = rs.sample_size(first, versus=second, method=rs.Asymptotic(), rng=0)
    assert textbook.n == pytest.approx(13_809, rel=0.025)
    # Fleiss's correction for continuity approximates the exact test.
    assert rs.sample_size(first, versus=second, rng=0).n == pytest.approx(14_206, rel=0.025)
    with pytest.raises(rs.InputError, match="either a null"):
        rs.power(first, second, versus=second, n=10)


@pytest.mark.parametrize(("width", "sizes"), [(3, (20, 40)), (10, (300, 500))])
def test_two_sample_power_is_the_real_tests(width, sizes):
    second = np.full(width, 1 / width)
    first, rng = second * np.linspace(0.6, 1.4, width), np.random.default_rng(0)
    samples = [rng.multinomial(n, p, 600) for n, p in zip(sizes, (first, second), strict=True)]
    assert rs.power(first, versus=second, n=sizes, rng=0).power == pytest.approx(
        rejected(rs.two_sample_test(*samples, method=rs.MonteCarlo(399), rng=0)), abs=0.06
    )


def test_two_samples_of_a_family_have_the_power_of_a_z_test():
    family = rs.families.Normal(sd=1)
    found = rs.power({"mean": 0.5}, versus={"mean": 0}, n=60, within=family, rng=0)
    assert found.power == pytest.approx(stats.norm.cdf(0.5 * np.sqrt(30) - 1.96), abs=0.04)


def test_the_gain_tells_a_useful_table_from_noise():
    assert rs.reference_gain(SPHERE.sample(150, total=500, rng=0), NULL, n=20, rng=0).gains
    noise = rs.reference_gain(
        np.random.default_rng(1).multinomial(200, NULL, 150), NULL, n=100, rng=0
    )
    assert not noise.gains
    assert noise.power < 0.08


def test_two_samples_are_not_promised_a_level_past_the_default_draws():
    second = np.full(12, 1 / 12)
    first = second * np.linspace(0.5, 1.5, 12)
    # Chi-squared has power 0.08 here, but 9,999 draws show no p-value under 0.0001.
    assert rs.power(first, versus=second, n=350, alpha=1e-5, rng=1).power < 0.02


def test_small_samples_of_a_family_have_the_power_of_the_real_test():
    family, points = rs.families.Normal(sd=1), ({"mean": 1.5}, {"mean": 0})
    pairs = np.random.default_rng(0).normal([[1.5], [0]], 1, (20_000, 2, 7))
    student = np.mean(stats.ttest_ind(pairs[:, 0], pairs[:, 1], axis=1).pvalue <= 0.05)
    found = rs.power(points[0], versus=points[1], n=7, within=family, rng=0)
    assert found.power == pytest.approx(student, abs=3 * found.standard_error)
    assert found.standard_error < 0.025


def test_a_size_that_is_far_past_the_limit_is_refused_without_a_search():
    null = {"loc": 0, "scale": 1}
    with pytest.raises(rs.InputError, match="far more than the limit"):
        rs.sample_size(null | {"loc": 0.001}, null, within=stats.gumbel_r)


@pytest.mark.parametrize("wanted", [0.1, 0.8, 0.99])
def test_a_simulated_size_has_the_power_that_was_asked(wanted):
    others = NULL * np.exp(np.random.default_rng(0).normal(0, [[0.05], [0.1], [0.2]], (3, 7)))
    others /= others.sum(axis=1, keepdims=True)
    size = rs.sample_size(others, NULL, power=wanted, rng=0).n
    shifts = size * ((others - NULL) ** 2 / NULL).sum(axis=1)
    assert stats.ncx2.sf(stats.chi2.isf(0.05, 6), 6, shifts).mean() == pytest.approx(
        wanted, abs=0.015
    )


@pytest.mark.parametrize(
    ("feared", "options"),
    [
        ([0.3, 0.3, 0.2, 0.2], {}),
        ([0.13, 0.07] * 3 + [0.12, 0.08] * 2, {"method": rs.Sequential(alpha=5e-8)}),
        ([0.16, 0.48, 0.36], {"within": rs.hardy_weinberg()}),
    ],
)
def test_power_at_a_genome_wide_level_is_the_rejection_rate(feared, options):
    null = [0.25, 0.5, 0.25] if "within" in options else np.ones(len(feared)) / len(feared)
    samples = np.random.default_rng(0).multinomial(800, feared, 60)
    rate = np.mean([rs.one_sample_test(x, null, rng=0, **options).pvalue <= 5e-8 for x in samples])
    assert abs(rs.power(feared, null, n=800, alpha=5e-8, rng=0, **options).power - rate) < 0.18


def test_a_level_that_a_costly_test_cannot_reach_has_no_power():
    null, far = {"loc": 0, "scale": 1}, {"loc": 3, "scale": 1}
    assert rs.power(far, null, n=8, within=stats.gumbel_r, alpha=5e-4, rng=0).power == 0
