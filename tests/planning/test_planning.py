import numpy as np
import pytest
from scipy import stats

import raostat as rs
from tests.common import COUNTS, GENOTYPES, NULL, outcomes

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
    rejected = rs.one_sample_test(every, null, method=rs.Exact()).pvalue <= 0.05
    expected = [stats.multinomial.pmf(every, 12, member) @ rejected for member in members]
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


def test_a_normal_confidence_interval():
    x = np.random.default_rng(0).normal(5e4, 200, 16)
    region = rs.confidence_region(x, within=rs.families.Normal(sd=200), method=rs.Asymptotic())
    assert [end["mean"] for end in region.bounds] == pytest.approx(
        stats.norm.interval(0.95, x.mean(), 50), abs=2
    )


def test_a_region_holds_what_the_test_accepts():
    members = SPHERE.sample(30, rng=1)
    region = rs.confidence_region(COUNTS, within=SPHERE, candidates=members, method=rs.Asymptotic())
    expected = [
        rs.one_sample_test(COUNTS, m, within=SPHERE, method=rs.Asymptotic()).pvalue for m in members
    ]
    assert region.pvalues == pytest.approx(expected)


def test_a_learnt_region_is_near_the_known_one():
    learnt, known = (
        rs.confidence_region(3 * COUNTS, within=within, rng=0).bounds
        for within in (rs.learn_manifold(SPHERE.sample(200, rng=0)), SPHERE)
    )
    assert np.array(learnt) == pytest.approx(np.array(known), abs=0.03)


def test_the_gain_tells_a_useful_table_from_noise():
    assert rs.reference_gain(SPHERE.sample(150, total=500, rng=0), NULL, n=20, rng=0).gains
    noise = rs.reference_gain(
        np.random.default_rng(1).multinomial(200, NULL, 150), NULL, n=100, rng=0
    )
    assert not noise.gains
    assert noise.power < 0.08
