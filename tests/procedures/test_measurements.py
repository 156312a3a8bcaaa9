import numpy as np
import pytest
from scipy import stats

import raostat as rs
from tests.common import holds_level

NULL = stats.gamma(3)


@pytest.fixture(scope="module", params=["none", "distributions", "samples"])
def within(request):
    rng = np.random.default_rng(0)
    members = [stats.gamma(shape, scale=3 / shape) for shape in rng.uniform(1, 9, 40)]
    if request.param == "samples":
        members = [own.rvs(rng.integers(80, 160), random_state=rng) for own in members * 2]
    return None if request.param == "none" else rs.learn_manifold(members)


@pytest.mark.parametrize("step", [0, 0.5])
def test_level_with_and_without_rounding(within, step):
    samples = np.random.default_rng(1).gamma(3, size=(1500, 40))
    samples = np.round(samples / step) * step if step else samples
    assert holds_level(rs.one_sample_test(samples, NULL, within=within, rng=0).pvalue)


def test_beats_kolmogorov_smirnov(within):
    samples = np.random.default_rng(2).gamma(6, 0.5, (300, 40))
    ours = (rs.one_sample_test(samples, NULL, within=within, rng=0).pvalue <= 0.05).mean()
    assert ours > (stats.ks_1samp(samples, NULL.cdf, axis=1).pvalue <= 0.05).mean() + 0.2


def test_two_samples_and_controls(within):
    rng = np.random.default_rng(3)
    first, second = (rs.Measurements(rng.gamma(3, size=(200, n))) for n in (15, 40))
    options = {"within": within, "method": rs.MonteCarlo(99), "rng": 0}
    assert holds_level(rs.two_sample_test(first, second, **options).pvalue)
    assert holds_level(rs.control_test(first, second, **options).pvalue)
    narrow = rs.Measurements(rng.gamma(30, 0.1, 60))
    assert rs.control_test(narrow, second, **options).pvalue < 0.05


def test_a_value_that_the_null_rules_out():
    assert rs.one_sample_test([1.2, 3.4, -2.5], NULL).pvalue == 0


def test_two_variables_work_and_four_are_refused():
    rng, null = np.random.default_rng(4), stats.multivariate_normal([0, 0])
    family = [
        stats.multivariate_normal([0, 0], [[1, r], [r, 1]]) for r in np.linspace(-0.8, 0.8, 15)
    ]
    manifold = rs.learn_manifold(family)
    assert holds_level(
        rs.one_sample_test(rng.normal(size=(500, 30, 2)), null, within=manifold, rng=0).pvalue
    )
    assert (
        rs.one_sample_test(family[-1].rvs(30, random_state=rng), null, within=manifold).pvalue
        < 0.01
    )
    with pytest.raises(rs.InputError, match="4"):
        rs.learn_manifold(rng.normal(size=(10, 30, 4)))


def test_whole_numbers_are_measurements_only_when_said_to_be():
    table = np.random.default_rng(5).poisson(20, (30, 12))
    assert rs.learn_manifold(table).reference.width == 12
    assert rs.learn_manifold(rs.Measurements(table)).space.ordered


def test_distances_between_scipy_distributions():
    for pair, family, points in (
        ((stats.norm(), stats.norm(1, 3)), rs.families.Normal(), [[0, 1], [1, 3]]),
        ((stats.poisson(2), stats.poisson(5)), rs.families.Poisson(), [[2], [5]]),
    ):
        expected = family.hellinger_distance(*np.array(points, float)[:, None])
        assert rs.hellinger_distance(*pair) == pytest.approx(expected[0], rel=1e-5)
