import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import raostat as rs
from raostat.models.densities import any_density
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
    assert rs.learn_manifold(rs.Measurements(table)).space.binned


def test_distances_between_scipy_distributions():
    for pair, family, points in (
        ((stats.norm(), stats.norm(1, 3)), rs.families.Normal(), [[0, 1], [1, 3]]),
        ((stats.poisson(2), stats.poisson(5)), rs.families.Poisson(), [[2], [5]]),
    ):
        expected = family.hellinger_distance(*np.array(points, float)[:, None])
        assert rs.hellinger_distance(*pair) == pytest.approx(expected[0], rel=1e-5)


X = stats.Normal()
AWKWARD = {
    "zipf": stats.zipf(1.5),
    "yulesimon": stats.yulesimon(11),
    "hypergeom": stats.hypergeom(50, 10, 12),
    "vonmises": stats.vonmises(2, loc=3),
    "truncate": stats.truncate(X, -1, 2),
    "exp": stats.exp(X),
    "abs": stats.abs(X),
    "mixture": stats.Mixture([X, X + 3], weights=[0.3, 0.7]),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_size_and_power_with_awkward_nulls(name):
    null, rng, shape = AWKWARD[name], np.random.default_rng(6), (100, 150)
    drawn = (
        null.rvs(shape, random_state=rng) if hasattr(null, "rvs") else null.sample(shape, rng=rng)
    )
    samples = rs.Measurements([*drawn, drawn[:3].max(axis=0)])
    pvalues = rs.one_sample_test(samples, null, method=rs.MonteCarlo(499), rng=0).pvalue
    assert holds_level(pvalues[:-1]) and pvalues[-1] < 0.05


@pytest.mark.parametrize("null", [stats.wishart(3, np.eye(2)), stats.gaussian_kde([1.0, 2, 4])])
def test_other_distributions_are_refused_by_name(null):
    with pytest.raises(rs.InputError, match=r"wishart|gaussian_kde"):
        rs.one_sample_test([1.0, 2.0], null)


@pytest.mark.parametrize("far", [30_000, 0.001])
@pytest.mark.parametrize("variables", [1, 2, 3])
def test_the_extreme_tail_is_a_direction(far, variables):
    first, second = np.random.default_rng(7).lognormal(4, 0.5, (2, 2000, variables))
    first[:10, -1] = far
    samples = [rs.Measurements(own, variables) for own in (first, second)]
    assert rs.two_sample_test(*samples, method=rs.MonteCarlo(499), rng=0).pvalue < 0.03
    null = stats.multivariate_normal([4] * variables, 0.25) if variables > 1 else stats.norm(4, 0.5)
    logs = rs.Measurements(np.log(first), variables)
    assert rs.one_sample_test(logs, null, method=rs.MonteCarlo(499), rng=0).pvalue < 0.03


def test_the_extreme_tail_beside_a_manifold():
    rng = np.random.default_rng(8)
    within = rs.learn_manifold([stats.lognorm(0.5, scale=s) for s in np.linspace(40, 70, 20)])
    first, second = rng.lognormal(4, 0.5, (2, 2000))
    first[:10] = 30_000
    options = {"within": within, "method": rs.MonteCarlo(999), "rng": 0}
    assert rs.two_sample_test(first, second, **options).pvalue < 0.05
    assert rs.one_sample_test(first, stats.lognorm(0.5, scale=np.exp(4)), **options).pvalue < 0.05


def test_ranges_single_out_a_few_far_values_by_name():
    rng = np.random.default_rng(9)
    sample, others = rng.normal(50, 10, (150, 2)), rng.normal(50, 10, (3000, 2))
    sample[:8, 1] = rng.uniform(200, 300, 8)
    frames = pd.DataFrame(sample, columns=["h", "w"]), pd.DataFrame(others, columns=["h", "w"])
    given = rs.Measurements(frames[0]), frames[1][["w", "h"]]
    cells = any_density(given).space
    seen, usual = (table.values[0] for table in cells.together(*given, ("one", "two")))
    inside, labels = cells.ranges(seen, usual / 20)
    (alone,) = np.flatnonzero(inside @ usual == 0)
    assert inside[alone] @ seen == 8 and labels[alone].startswith("w over ")


def test_containers_and_missing_values():
    masked = np.ma.masked_equal([1.0, 2, 3, 4, -9999], -9999)
    series = pd.Series([1, 2, None, 3, 4], dtype="Int64")
    for data in (masked, series, series.to_frame("h"), pl.DataFrame({"h": [1, 2, 3, None, 4]})):
        found = rs.Measurements(data)
        assert found.single and found.samples[0].mean() == 2.5 and "missing: 1" in found.notes[0]
    assert rs.Measurements(np.ma.array([masked, masked.data])).sizes.tolist() == [4, 5]
    assert rs.Measurements(pd.DataFrame(np.ones((2, 5)), index=["a", "b"])).rows == ("a", "b")
    for bad, cause in (([1, np.nan], "missing"), (["1", "a"], "'a'"), (masked[4:], "Every")):
        with pytest.raises(rs.InputError, match=cause):
            rs.Measurements(bad)


@pytest.mark.parametrize("unit", [1e200, 1e-200])
def test_huge_and_tiny_units(unit):
    first, second = np.random.default_rng(10).normal(0, 3, (2, 50)).round()

    def answers(unit):
        one = rs.one_sample_test(first * unit, stats.norm(0, 3 * unit), rng=0)
        two = rs.two_sample_test(rs.Measurements(first * unit), second * unit, rng=0)
        return one.pvalue, two.pvalue, len(one.drivers)

    assert answers(unit) == answers(1)
