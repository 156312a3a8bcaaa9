import numpy as np
import pytest
from scipy import stats

import raostat as rs
from raostat.spaces.rounding.inference import recording_grid
from tests.common import holds_level

M, F = rs.Measurements, rs.families
QUICK = {"method": rs.MonteCarlo(499), "rng": 0}
WIDE = stats.lognorm(1, scale=50)


def steps(step, origin=0):
    return lambda x: origin + step * np.round((x - origin) / step)


def figures(digits):
    return np.vectorize(lambda x: float(f"{x:.{digits}g}"))


def exact(x):
    return x


def never_too_small(pvalues):
    """On a coarse grid the test is conservative, so power is checked apart."""
    most = stats.binom.ppf(0.9995, len(pvalues), [0.05, 0.2])
    return ((pvalues[:, None] <= [0.05, 0.2]).sum(axis=0) <= most).all()


ROUNDINGS = {
    "in steps of 5": (stats.norm(120, 4), steps(5)),
    "in steps of 0.5": (stats.norm(7, 0.2), steps(0.5)),
    "in steps of 0.25": (stats.gamma(0.7), steps(0.25)),
    "in steps of 2.54": (stats.norm(170, 7), lambda x: steps(2.54)(x).round(1)),
    "in steps of 0.333": (stats.norm(3, 0.4), steps(1 / 3, 0.1)),
    "in steps of 0.1": (stats.norm(37, 0.1), lambda x: x.round(1).astype(np.float32)),
    "to 1 significant figure": (WIDE, figures(1)),
    "in steps of 2, before taking natural logarithms": (
        stats.norm(2.5, 0.3),
        lambda x: np.log(steps(2)(np.exp(x))),
    ),
    "in ratios of 2": (WIDE, lambda x: 2 ** np.log2(x).round()),
}


@pytest.mark.parametrize("name", ROUNDINGS)
def test_size_power_and_note_against_a_null(name):
    null, record = ROUNDINGS[name]
    drawn = null.rvs((150, 150), random_state=1)
    result = rs.one_sample_test(M(record(drawn)), null, **QUICK)
    assert never_too_small(result.pvalue)
    assert f"Values were read as rounded, {name}." in " ".join(result.notes)
    moved = null.ppf(null.cdf(drawn[:20]) ** 0.6)
    assert (rs.one_sample_test(M(record(moved)), null, **QUICK).pvalue <= 0.05).mean() > 0.8


@pytest.mark.parametrize("name", ROUNDINGS)
def test_a_grid_rounds_new_draws_as_the_sample_was(name):
    null, record = ROUNDINGS[name]
    sample, new = null.rvs((2, 300), random_state=2)
    grid = recording_grid(record(sample).astype(float), null.std())
    assert np.isclose(grid.round(new), record(new), rtol=1e-3).mean() > 0.97


def test_steps_of_no_known_kind_and_exact_values():
    null = stats.norm(170, 7)
    drawn = null.rvs((100, 400), random_state=3)
    inches = rs.one_sample_test(M(steps(2.54)(drawn).round()), null, **QUICK)
    assert holds_level(inches.pvalue) and "uneven" in inches.notes[0]
    assert not rs.one_sample_test(M(drawn), null, **QUICK).notes


@pytest.mark.parametrize(
    "values", [[10.0] * 200, [10.0] * 25, [9.7, 10.3] * 20, [9.9, 10.1] * 50, [9, 10, 11] * 5]
)
def test_a_grid_that_would_explain_anything_is_not_assumed(values):
    assert rs.one_sample_test(values, stats.norm(10, 0.1), **QUICK).pvalue < 0.05


def test_a_heap_is_not_rounding():
    values = np.random.default_rng(4).normal(size=200)
    values[:50] = 0
    assert rs.one_sample_test(values, stats.norm(), **QUICK).pvalue < 0.01


def test_a_stated_resolution_is_taken_at_its_word():
    assert rs.one_sample_test(M([10.0] * 200, resolution=1), stats.norm(10, 0.1)).pvalue > 0.5
    whole = np.random.default_rng(5).normal(size=300).round()
    assert rs.one_sample_test(M(whole, resolution=0), stats.norm(), **QUICK).pvalue < 0.01
    for bad in (-1, np.nan, "5", [1, 2]):
        with pytest.raises(rs.InputError, match="resolution"):
            M(whole, resolution=bad)


def test_a_screen_keeps_the_grid_of_most_of_its_samples():
    null = stats.norm(120, 4)
    coarse, fine = null.rvs((2, 40), random_state=6)
    alone = rs.one_sample_test(steps(5)(coarse), null, **QUICK)
    beside = rs.one_sample_test(M([fine, steps(5)(coarse), steps(5)(fine)]), null, **QUICK)
    assert beside.statistic[1] == pytest.approx(alone.statistic)


def test_several_variables_with_steps_of_their_own():
    null = stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]])
    drawn, record = null.rvs((60, 300), random_state=7), steps(np.array([1, 0.5]))
    assert holds_level(rs.one_sample_test(M(record(drawn), 2), null, **QUICK).pvalue)
    assert rs.one_sample_test(M(record(drawn[0] + [0.3, 0]), 2), null, **QUICK).pvalue < 0.01


@pytest.mark.parametrize(
    ("family", "null", "step"),
    [
        (F.Normal(), {"mean": 0, "sd": 1}, 1),
        (F.Gamma(), {"rate": 1, "shape": 0.7}, 0.1),  # many values are rounded to 0
        (F.MultivariateNormal(), {"mean": [0, 0], "cov": [[1, 0.7], [0.7, 1]]}, 1),
    ],
    ids=["normal", "gamma", "vectors"],
)
def test_size_and_power_within_a_family(family, null, step):
    rng = np.random.default_rng(8)
    drawn = np.array([family.sample(1000, null, rng) for _ in range(60)])
    same = rs.one_sample_test(steps(step)(drawn), null, within=family, **QUICK)
    assert never_too_small(same.pvalue)
    # Rounding adds about the variance that this takes away.
    narrow = rs.one_sample_test(steps(step)(drawn[:10] * 0.85), null, within=family, **QUICK)
    assert (narrow.pvalue <= 0.05).mean() > 0.7


def test_fine_rounding_and_counts_keep_the_textbook_statistic():
    for family, null, values, log_density in (
        (F.Normal(sd=1), {"mean": 0}, [0.3, -1.2, 0.3, 2.1, 0.8], stats.norm.logpdf),
        (F.Poisson(), {"mean": 3}, [2, 2, 4, 4, 6, 6], stats.poisson.logpmf),
    ):
        gain = log_density(values, np.mean(values)) - log_density(values, null["mean"])
        result = rs.one_sample_test(values, null, within=family, **QUICK)
        assert result.statistic == pytest.approx(2 * gain.sum())


@pytest.mark.parametrize("offset", [1e8, 1e10])
def test_a_large_offset_is_not_rounding(offset):
    first, second = np.random.default_rng(0).normal([[10], [10.4]], 1, (2, 60))

    def answers(origin):
        return [
            rs.two_sample_test(M(first + origin), second + origin, **QUICK).statistic,
            rs.one_sample_test(first + origin, stats.norm(10 + origin), **QUICK).statistic,
        ]

    assert answers(offset) == pytest.approx(answers(0), rel=1e-3)


@pytest.mark.parametrize(
    "records", [(steps(5), exact), (steps(1), steps(5)), (steps(5), steps(2.54))]
)
@pytest.mark.parametrize("within", [None, F.Normal()])
def test_two_samples_at_different_resolutions(records, within):
    first, second = np.random.default_rng(9).normal(120, 4, (2, 25, 300))
    options = {"within": within, "method": rs.MonteCarlo(99), "rng": 0}
    first, others = M(records[0](first)), M(records[1](second))
    assert holds_level(rs.two_sample_test(first, others, **options).pvalue)
    moved = rs.two_sample_test(M(first.samples[0]), records[1](second[0] + 2), **options)
    assert moved.pvalue <= 0.01 and "steps of 5" in moved.notes[0]


@pytest.mark.parametrize("records", [(steps(5), exact), (exact, steps(5)), (steps(5), steps(5))])
def test_a_sample_and_its_controls_at_different_resolutions(records):
    samples, controls = np.random.default_rng(10).normal(120, 4, (2, 60, 150))
    samples[0] += 3
    pvalues = rs.control_test(M(records[0](samples)), M(records[1](controls)), rng=0).pvalue
    assert pvalues[0] < 0.05 and (pvalues[1:] <= 0.05).mean() < 0.2


def test_one_coarse_sample_in_a_screen_of_pairs():
    samples = np.random.default_rng(11).normal(120, 4, (12, 300))
    samples[1:6] = steps(5)(samples[1:6])
    assert rs.two_sample_test(M(samples[1:]), samples[0], **QUICK).pvalue.min() > 0.005


def test_two_extreme_ratings_are_not_a_coarser_scale():
    assert rs.two_sample_test(M([1, 5] * 30), [1, 2, 3, 4, 5] * 12, **QUICK).pvalue < 0.01


@pytest.mark.parametrize("values", [np.repeat([0.1, 0.3, 0.6], 30), np.repeat([0.1, 0.7], 30)])
def test_precision_and_arithmetic_make_no_difference(values):
    for copy in (values.astype(np.float32), values + 1.1 - 1.1):
        assert rs.two_sample_test(M(values), M(copy), **QUICK).pvalue == 1


def test_a_heap_at_a_power_of_ten_shows_significant_figures():
    null = stats.lognorm(0.3, scale=85)
    samples = figures(1)(null.rvs((400, 20), random_state=12))
    assert never_too_small(rs.one_sample_test(M(samples), null, rng=0).pvalue)


@pytest.mark.parametrize(
    ("null", "recorded", "size"),
    [
        (WIDE, lambda x: 2.54 * figures(1)(x / 2.54), 300),
        (stats.lognorm(0.15, scale=95), figures(1), 10),
        (stats.gamma(0.2), lambda x: x.round(6), 20),
        (stats.poisson(3), lambda x: x * 0.1 * 10, 50),
    ],
    ids=["figures in other units", "figures up to 100", "six decimals", "whole but for noise"],
)
def test_grids_that_are_easy_to_miss(null, recorded, size):
    pvalues = rs.one_sample_test(M(recorded(null.rvs((300, size), 1))), null, **QUICK).pvalue
    assert holds_level(pvalues)
    assert (pvalues <= 0.004).sum() <= 6


def test_a_coarse_grid_costs_no_more_power_than_it_must():
    # The z-test of these rounded values has power 0.54, and imputing them left 0.35.
    samples = steps(1.25)(np.random.default_rng(0).normal(0.4, 1, (1500, 30)))
    assert (rs.one_sample_test(M(samples), stats.norm(), rng=0).pvalue <= 0.05).mean() > 0.44


@pytest.mark.parametrize("size", [10, 100, 10_000])
@pytest.mark.parametrize("null", [stats.norm(), stats.poisson(3)], ids=["normal", "Poisson"])
def test_one_impossible_value_is_enough(null, size):
    assert rs.one_sample_test(np.append(null.rvs(size, 0), 40), null, rng=0).pvalue < 1e-3


@pytest.mark.parametrize("null", [stats.expon(scale=10), F.Exponential()])
@pytest.mark.parametrize(("recorded", "way"), [(np.floor, "downwards"), (np.ceil, "upwards")])
def test_the_count_at_a_bound_shows_the_direction_of_rounding(null, recorded, way):
    rng = np.random.default_rng(0)
    test = rs.one_sample_test(M(recorded(rng.exponential(10, (60, 200)))), null, **QUICK)
    assert never_too_small(test.pvalue) and way in test.notes[0]
    heaped = recorded(rng.exponential(10, 200)) * (np.arange(200) > 50)
    assert rs.one_sample_test(heaped, null, **QUICK).pvalue < 0.01


@pytest.mark.parametrize("null", [stats.uniform, stats.uniform(0.5, 10)])
def test_a_scale_of_one_to_ten_is_not_one_significant_figure(null):
    samples = np.random.default_rng(0).integers(1, 11, (100, 300))
    assert never_too_small(rs.one_sample_test(M(samples), null, **QUICK).pvalue)


def test_coarse_rounding_far_from_the_null_is_not_off_the_family():
    rng, null = np.random.default_rng(0), {"mean": 3, "sd": 1}
    samples = steps(2)(rng.normal(0.3, 1, (10, 200)))
    samples[0] = steps(2)(rng.choice([-6, 6], 200) + rng.normal(size=200))
    test = rs.one_sample_test(M(samples), null, within=F.Normal(), **QUICK)
    assert test.off_model.tolist() == [True] + [False] * 9


@pytest.mark.parametrize("variables", [1, 2, 3])
def test_one_wild_value_with_a_manifold_or_several_variables(variables):
    samples = np.random.default_rng(0).normal(size=(100, 100, variables))
    samples[0, 0, 0], samples[1, 0, -1] = 1e6, -10
    null, within = stats.multivariate_normal([0] * variables), None
    if variables == 1:
        null, samples = stats.norm(), samples[..., 0]
        within = rs.learn_manifold([stats.norm(mean) for mean in np.linspace(-1, 1, 20)])
    test = rs.one_sample_test(M(samples, variables), null, within=within, **QUICK)
    assert (test.pvalue[:2] < 0.01).all() and never_too_small(test.pvalue[2:])
    assert "outside the null's values up" in test.columns()["drivers"][0]


def test_ages_are_told_the_remedy_for_rounding_down_and_it_holds_the_level():
    null = stats.norm(40, 4)
    true = null.rvs((300, 500), random_state=0)
    given, remedied = (
        rs.one_sample_test(np.floor(true) + half, null, method=rs.MonteCarlo(999), rng=0)
        for half in (0, 0.5)
    )
    assert np.mean(given.pvalue <= 0.05) > 0.5 and "add half a step" in given.notes[0]
    assert holds_level(remedied.pvalue)
    paired = rs.two_sample_test(rs.Measurements(np.floor(true[0])), true[1], rng=0)
    assert "add half a step" in " ".join(paired.notes)


def test_the_number_of_variables_may_be_a_numpy_integer():
    values = np.random.default_rng(0).normal(size=(2, 60, 2))
    fine, coarse = (rs.Measurements(own, np.int64(2)) for own in (values[0], values[1].round()))
    assert "recorded alike" in " ".join(rs.two_sample_test(fine, coarse, rng=0).notes)
