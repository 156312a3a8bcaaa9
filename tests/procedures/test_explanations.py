import numpy as np
import pytest
from scipy import stats

import raostat as rs
from raostat.display.verdict import verdict
from tests.common import wavy

F, HW = rs.families, rs.hardy_weinberg()
QUICK = {"method": rs.MonteCarlo(19), "rng": 0}
STANDARD = {"mean": 0, "sd": 1}


def coverage(result, distance):
    low, high = result.effect_interval
    return np.mean((low <= distance) & (distance <= high))


def noisy_curve(seed=0):
    rng = np.random.default_rng(seed)
    return rs.learn_manifold(rng.multinomial(100, wavy(rng.random((50, 1)))))


def test_noise_is_not_an_effect():
    null = np.full(50, 0.02)
    first, second = np.random.default_rng(0).multinomial(100, null, (2, 300))
    one = rs.one_sample_test(first, null, statistic="information", **QUICK)
    assert one.statistic.mean() > 0.85
    for result, most in (one, 0.25), (rs.two_sample_test(first, second, **QUICK), 0.35):
        assert result.effect_size.mean() < most
        assert coverage(result, 0) > 0.92


@pytest.mark.parametrize(("width", "size"), [(2, 30), (50, 100), (50, 5000), (1000, 300)])
@pytest.mark.parametrize("spread", [0.5, 1.5])
def test_the_interval_covers_with_no_model(width, size, spread):
    rng = np.random.default_rng(width)
    null = rng.dirichlet(np.full(width, 3))
    truth = null * np.exp(spread * rng.normal(size=width))
    truth /= truth.sum()
    first, distance = rng.multinomial(size, truth, 200), rs.information_distance(truth, null)
    one = rs.one_sample_test(first, null, **QUICK)
    two = rs.two_sample_test(first, rng.multinomial(2 * size, null, 200), method=rs.Asymptotic())
    assert min(coverage(one, distance), coverage(two, distance)) > 0.9
    if size > 1000:
        assert np.ptp(one.effect_interval, axis=0).mean() < 4.5 / np.sqrt(size)


@pytest.mark.parametrize(
    "model", [HW, rs.spherical(), rs.mixture(np.random.default_rng(0).dirichlet(np.ones(20), 6))]
)
def test_the_interval_covers_in_a_submodel(model):
    (null, other), rng = model.sample(2, rng=0), np.random.default_rng(0)
    for truth in null, other:
        first, second = (rng.multinomial(100, own, 200) for own in (truth, null))
        distance = rs.information_distance(truth, null, within=model) if truth is other else 0
        for result in (
            rs.one_sample_test(first, null, within=model, **QUICK),
            rs.two_sample_test(first, second, within=model, method=rs.Asymptotic()),
        ):
            assert coverage(result, distance) > 0.9
            assert result.off_model.mean() < 0.02


@pytest.mark.parametrize("size", [20, 300])
@pytest.mark.parametrize("truth", [STANDARD, {"mean": 0.5, "sd": 1.5}])
def test_the_interval_covers_for_measurements(size, truth):
    rng, normal = np.random.default_rng(0), F.Normal()
    first, second = rng.normal(*truth.values(), (200, size)), rng.normal(size=(200, size))
    distance = rs.information_distance(truth, STANDARD, within=normal)
    for result in (
        rs.one_sample_test(first, STANDARD, within=normal, **QUICK),
        rs.two_sample_test(first, second, within=normal, method=rs.Asymptotic()),
    ):
        assert coverage(result, distance) > 0.89
        assert not result.off_model.any()
    free = rs.one_sample_test(rs.Measurements(first), stats.norm(), **QUICK)
    assert coverage(free, rs.information_distance(stats.norm(*truth.values()), stats.norm())) > 0.89


@pytest.mark.parametrize("size", [50, 70, 120])
@pytest.mark.parametrize("truth", [stats.norm(0, 0.1), stats.norm(0, 3), stats.expon(-1)])
def test_the_interval_covers_a_change_that_lies_within_a_few_ranges(size, truth):
    rng, null = np.random.default_rng(0), stats.norm()
    first, second = (rs.Measurements(own.rvs((60, size), rng)) for own in (truth, null))
    options = {"statistic": "pearson", "method": rs.Asymptotic()}
    for test, baseline in (rs.one_sample_test, null), (rs.two_sample_test, second):
        result = test(first, baseline, **options)
        assert coverage(result, rs.information_distance(truth, null)) > 0.9
        assert np.ptp(result.effect_interval, axis=0).mean() < np.pi / 2  # half of all distances


@pytest.mark.parametrize("size", [100, 20_000])
def test_true_members_are_along_a_noisy_manifold(size):
    rng, places = np.random.default_rng(1), np.linspace(0, 1, 41)[:, None]
    members, manifold = wavy(places), noisy_curve()
    along = np.append(0, rs.hellinger_distance(members[1:], members[:-1]).cumsum())
    result = rs.one_sample_test(
        rng.multinomial(size, members), members[20], within=manifold, **QUICK
    )
    assert np.mean(result.evidence == "off") < 0.1
    assert coverage(result, np.abs(along - along[20])) > 0.9


def test_a_real_departure_is_off_a_noisy_manifold():
    null = wavy(np.array([[0.5]]))[0]
    spiked = np.rint(20_000 * (0.85 * null + 0.15 * np.eye(20)))
    unguarded = rs.AveragedLikelihood(guard=False)
    result = rs.one_sample_test(spiked, null, within=noisy_curve(), statistic=unguarded, **QUICK)
    assert np.mean(result.evidence == "off") > 0.9


def test_a_sample_far_off_the_model_is_reported_whatever_its_pvalue():
    for result in (
        rs.one_sample_test([50, 0, 50], [0.25, 0.5, 0.25], within=HW),
        rs.two_sample_test([25, 50, 25], [50, 0, 50], within=HW),
        rs.two_sample_test([50, 0, 50], [25, 50, 25], within=HW),
    ):
        assert result.pvalue > 0.9
        assert (result.evidence, result.columns()["evidence"]) == ("off", ["off"])
        assert "off the family" in repr(result)
        assert "far off the model" in verdict(result, 0.05, "bh")
    screen = rs.one_sample_test([[50, 0, 50], [22, 55, 23]], [0.25, 0.5, 0.25], within=HW)
    assert screen.off_model.tolist() == [True, False]
    assert "For 1, the data are far off" in verdict(screen, 0.05, "bh")


@pytest.mark.parametrize(
    ("family", "null", "stranger"),
    [
        (F.Normal(), STANDARD, lambda rng: rng.exponential(size=200) - 1),
        (F.Normal(), STANDARD, lambda rng: rng.normal(rng.choice([-1, 1], 100), 0.1)),
        (F.Poisson(), {"mean": 3}, lambda rng: 6 * rng.integers(2, size=40)),
        (F.Poisson(), {"mean": 0.3}, lambda rng: 3 * (rng.random(600) < 0.1)),
        (
            F.MultivariateNormal(),
            {"mean": [0, 0], "cov": np.eye(2)},
            lambda rng: rng.exponential(size=(200, 2)) - 1,
        ),
    ],
)
def test_a_sample_far_off_a_family(family, null, stranger):
    far = stranger(np.random.default_rng(0))
    assert rs.one_sample_test(far, null, within=family, **QUICK).evidence == "off"
    members = np.array([family.sample(len(far), null, rng=seed) for seed in range(50)])
    assert not rs.one_sample_test(members, null, within=family, **QUICK).off_model.any()
    assert rs.two_sample_test(members[0], far, within=family, **QUICK).off_model


def test_a_few_far_values_are_the_driver_and_their_variable_is_named():
    first, second = np.random.default_rng(0).normal(50, 5, (2, 150, 2))
    first[:8, 1] += 100
    pair = [rs.Measurements(own, 2, names=["height", "weight"]) for own in (first, second)]
    driver = rs.two_sample_test(*pair, **QUICK).drivers[0]
    assert driver.category.startswith("weight over")
    assert 8 <= driver.observed <= 10
    assert rs.one_sample_test(first[:, 1], stats.norm(50, 5), **QUICK).drivers[0].observed == 8


@pytest.mark.parametrize("learnt", [False, True])
def test_a_few_values_far_above_the_controls_are_the_driver(learnt):
    rng = np.random.default_rng(0)
    controls = rs.Measurements(rng.normal(rng.normal(50, 1, (40, 1)), 5, (40, 150)))
    sample = rs.Measurements(rng.normal(50, 5, 150) + 100 * (np.arange(150) < 8))
    within = rs.learn_manifold(controls) if learnt else None
    driver = rs.control_test(sample, controls, within=within, rng=0).drivers[0]
    assert (driver.category[:4], driver.observed) == ("over", 8)


def test_the_interval_covers_where_counts_are_often_all_zero():
    samples = np.random.default_rng(0).poisson(0.07, (500, 20))
    options = {"within": rs.families.Poisson(), "method": rs.MonteCarlo(9), "rng": 1}
    low, high = rs.one_sample_test(samples, {"mean": 1}, **options).effect_interval
    assert np.mean((low <= (true := 2 - 2 * 0.07**0.5)) & (true <= high)) > 0.93


def test_rounding_is_not_off_the_family_but_skew_still_is():
    rng, options = np.random.default_rng(0), {"method": rs.MonteCarlo(9), "rng": 1}
    for values, off in (rng.normal(0, 0.7, (2, 2000)), False), (rng.gamma(1, 4, (2, 2000)), True):
        result = rs.two_sample_test(*values.round(), within=rs.families.Normal(), **options)
        assert result.off_model == off


def test_an_effect_size_within_a_family_leaves_out_the_noise():
    """The raw squared distance of a normal mean in 6 variables is too large by 6 / n."""
    rng, family = np.random.default_rng(0), rs.families.MultivariateNormal(cov=np.eye(6))
    samples = rs.Measurements(rng.normal(0.2, 1, (400, 60, 6)), variables=6)
    options = {"within": family, "method": rs.MonteCarlo(19), "rng": 0}
    effects = rs.one_sample_test(samples, {"mean": np.zeros(6)}, **options).effect_size
    assert np.mean(effects**2) == pytest.approx(6 * 0.2**2, abs=0.03)
