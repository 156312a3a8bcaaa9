import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import raostat as rs
from tests.common import rejected

LEVELS = ["poor", "fair", "good", "great"]
FIRST, SECOND = [4, 9, 20, 14], [11, 15, 0, 12]
RATINGS = np.array([0.1, 0.2, 0.4, 0.2, 0.1])
QUICK = {"method": rs.MonteCarlo(199), "rng": 1}


def categorical(counts):
    return pd.Categorical(np.repeat(LEVELS, counts), LEVELS, ordered=True)


def enum(counts):
    return pl.Series("grade", np.repeat(LEVELS, counts), pl.Enum(LEVELS))


FORMS = {
    "categorical": categorical,
    "series": lambda counts: pd.Series(categorical(counts)),
    "value-counts": lambda counts: pd.Series(categorical(counts)).value_counts(),
    "crosstab": lambda counts: pd.crosstab(np.zeros(sum(counts)), categorical(counts)),
    "enum": enum,
    "enum-counts": lambda counts: enum(counts).value_counts(),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_ordered_categorical_brings_its_order(form):
    for test, other, plain in (
        (rs.two_sample_test, form(SECOND), SECOND),
        (rs.one_sample_test, [0.3, 0.3, 0.2, 0.2], [0.3, 0.3, 0.2, 0.2]),
    ):
        expected = test(FIRST, plain, within=rs.ordered(), rng=1).pvalue
        assert test(form(FIRST), other, rng=1).pvalue == pytest.approx(expected)


def test_numbers_are_in_order_of_value_and_words_need_one():
    first, second = (pd.Series(np.repeat([1, 2, 3, 10], own)) for own in (FIRST, SECOND))
    expected = rs.two_sample_test(FIRST, SECOND, within=rs.ordered()).pvalue
    counted = first.value_counts(), second.value_counts()
    assert rs.two_sample_test(*counted, within=rs.ordered()).pvalue == pytest.approx(expected)
    words = [own.rename(dict(zip([1, 2, 3, 10], LEVELS, strict=True))) for own in counted]
    assert rs.two_sample_test(*words, within=rs.ordered(LEVELS)).pvalue == pytest.approx(expected)
    with pytest.raises(rs.InputError, match="do not show the order"):
        rs.two_sample_test(*words, within=rs.ordered())
    with pytest.raises(rs.InputError, match="'great' has no place"):
        rs.two_sample_test(*words, within=rs.ordered(LEVELS[:3]))


def mann_whitney(firsts, seconds):
    raw = ([np.repeat(range(5), row) for row in own] for own in (firsts, seconds))
    return stats.mannwhitneyu(*raw, axis=1)


def test_power_is_mann_whitneys_on_shifts_and_more_on_polarisation():
    rng = np.random.default_rng(0)
    seconds = rng.multinomial(50, RATINGS, 300)
    for moved, gain in (
        ([0.04, 0.12, 0.36, 0.26, 0.22], -0.04),
        ([0.25, 0.2, 0.1, 0.2, 0.25], 0.5),
    ):
        firsts = rng.multinomial(50, moved, 300)
        ours = rs.two_sample_test(firsts, seconds, within=rs.ordered(), **QUICK)
        assert rejected(ours) >= rejected(mann_whitney(firsts, seconds)) + gain


def test_two_levels_give_the_one_sided_tests_of_fisher_and_the_binomial():
    for side in ("greater", "less"):
        options = {"within": rs.ordered(), "alternative": side}
        assert rs.two_sample_test([3, 9], [8, 4], **options).pvalue == pytest.approx(
            stats.fisher_exact([[9, 3], [4, 8]], alternative=side).pvalue
        )
        assert rs.one_sample_test([11, 9], [0.8, 0.2], **options).pvalue == pytest.approx(
            stats.binomtest(9, 20, 0.2, alternative=side).pvalue
        )


@pytest.mark.parametrize(
    ("truth", "least", "most"),
    [
        (RATINGS, 0.02, 0.08),
        ([0.15, 0.25, 0.35, 0.15, 0.1], 0, 0.01),
        ([0.35, 0.1, 0.1, 0.1, 0.35], 0, 0.08),
        ([0.04, 0.12, 0.36, 0.26, 0.22], 0.9, 1),
    ],
    ids=["same", "lower", "polarised", "higher"],
)
def test_one_side_of_ratings(truth, least, most):
    samples = np.random.default_rng(0).multinomial(100, truth, 1000)
    options = {"within": rs.ordered(), "rng": 1}
    found = rs.one_sample_test(samples, RATINGS, alternative="greater", **options)
    assert least <= rejected(found) <= most
    mirrored = rs.one_sample_test(samples[:, ::-1], RATINGS, alternative="less", **options)
    assert least <= rejected(mirrored) <= most


@pytest.mark.parametrize("sampled", [True, False])
def test_a_latency_gate(sampled):
    rng, usual = np.random.default_rng(0), stats.lognorm(0.5, scale=50)
    times = usual.rvs(3000, random_state=rng)
    old = rs.Measurements(usual.rvs(3000, random_state=rng)) if sampled else usual
    releases = {
        "faster": 0.7 * times,
        "steadier": 50 * (times / 50) ** 0.5,
        "slower": 1.1 * times,
        "slow tail": np.where(times > usual.ppf(0.985), 2 * times, times),
    }
    test = rs.two_sample_test if sampled else rs.one_sample_test
    gate = test(rs.Measurements(releases), old, alternative="greater", **QUICK)
    assert (gate.pvalue <= 0.05).tolist() == [False, False, True, True]
    assert gate.median_shift == pytest.approx([-15, 0, 5, 0], abs=2)
    assert gate.tail_shift[3] == pytest.approx(usual.ppf(0.99), rel=0.25)


def test_the_first_sample_is_the_one_that_is_greater_beside_a_table():
    found = rs.two_sample_test(
        [2, 5, 20], [[20, 5, 2]] * 2, within=rs.ordered(), alternative="greater"
    )
    assert (found.pvalue < 1e-4).all() and (found.median_shift > 0).all()
    assert found.tail_shift == pytest.approx(18 / 27)


def test_impossible_values_count_only_on_the_tested_side():
    early = rs.Measurements(np.random.default_rng(0).uniform(0, 1.5, 40))
    options = {"within": rs.ordered()}
    for sample, null in ((early, stats.uniform(1, 1)), ([5, 9, 6], [0, 0.5, 0.5])):
        assert rs.one_sample_test(sample, null, alternative="greater", **options).pvalue > 0.5
        assert rs.one_sample_test(sample, null, alternative="less", **options).pvalue == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alternative": "greater"}, "values in order"),
        ({"alternative": "up", "within": rs.ordered()}, "no alternative"),
        ({"alternative": "less", "within": rs.ordered(), "statistic": "pearson"}, "default"),
    ],
)
def test_what_has_no_direction(options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.two_sample_test(FIRST, SECOND, **options)


def test_a_two_sided_test_gives_the_shift_in_the_measurements_units():
    values = np.random.default_rng(0).normal(50, 5, 40)
    result = rs.two_sample_test(rs.Measurements(values + 3), values, rng=1)
    assert (result.median_shift, result.tail_shift) == pytest.approx((3, 3))
    circular = stats.vonmises(2, loc=3)
    angles = rs.Measurements(circular.rvs(200, random_state=0))
    assert abs(rs.one_sample_test(angles, circular, rng=1).median_shift) < 0.2
