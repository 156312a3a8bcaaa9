"""Nulls that are models: families, Hardy-Weinberg, nested mixtures and restrictions."""

import pickle
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

import raostat as rs
from raostat.laws.pairings import Pairings
from raostat.statistics.fit.shape import pilot
from tests.common import holds_level, outcomes, rejected

F, HW = rs.families, rs.hardy_weinberg()
QUICK = {"method": rs.MonteCarlo(999), "rng": 1}


def pvalues(samples, null, **options):
    data = rs.Measurements(samples, samples.shape[2] if samples.ndim > 2 else 1)
    return rs.one_sample_test(data, null, **QUICK | options).pvalue


@pytest.mark.parametrize(
    ("null", "member", "other", "size"),
    [
        (F.LogNormal(), stats.lognorm(0.8, scale=1e6), stats.expon(), 60),
        (stats.gamma, stats.gamma(2, scale=1e-3), stats.lognorm(1.2), 80),
        (F.Weibull(), stats.weibull_min(2), stats.gamma(4), 1500),
        (F.Normal(), stats.norm(1e6, 2), stats.t(12), 2000),
        (F.Poisson(), stats.poisson(3), stats.nbinom(3, 0.5), 60),
        (F.Geometric(), stats.nbinom(1, 0.4), stats.nbinom(1.4, 0.5), 2000),
        (stats.uniform, stats.uniform(3, 5), stats.beta(3, 3), 80),
        (
            F.MultivariateNormal(),
            stats.multivariate_normal([1, 2], [[2, 1], [1, 3]]),
            stats.multivariate_t([0, 0], df=3),
            60,
        ),
    ],
)
def test_a_family_holds_its_level_and_finds_another(null, member, other, size):
    rng = np.random.default_rng(0)
    assert holds_level(pvalues(member.rvs(size=(200, size), random_state=rng), null), 999)
    assert np.mean(pvalues(other.rvs(size=(30, size), random_state=rng), null) <= 0.05) > 0.6


def test_normality_is_tested_as_well_as_by_shapiro_and_wilk():
    rng = np.random.default_rng(0)
    others = stats.t(4), stats.uniform(), stats.gamma(5)
    samples = np.vstack([own.rvs((400, 50), random_state=rng) for own in others])
    ours = pvalues(samples, F.Normal(), method=rs.MonteCarlo())
    assert np.mean(ours <= 0.05) > np.mean(stats.shapiro(samples, axis=1).pvalue <= 0.05) - 0.03


@pytest.mark.parametrize(
    ("null", "member", "step"),
    [
        (F.Normal(), stats.norm(120, 4), 5),
        (F.Normal(), stats.norm(7, 0.2), 0.5),
        (F.Exponential(), stats.expon(scale=2), 1),
        (F.LogNormal(), stats.lognorm(1.5), 0.1),
        (stats.uniform, stats.uniform(20, 3), 1),
    ],
)
def test_rounding_is_not_a_departure_but_skewness_still_is(null, member, step):
    rng = np.random.default_rng(0)
    samples = step * np.rint(member.rvs((200, 60), random_state=rng) / step)
    assert np.mean(pvalues(samples, null) <= 0.05) <= 0.08
    skewed = np.rint(rng.lognormal(1, 1, (10, 100)))
    assert np.mean(pvalues(skewed, F.Normal()) <= 0.05) == 1


def test_the_result_gives_the_fit_and_the_departure():
    x = stats.lognorm(0.6).ppf(np.linspace(0.005, 0.995, 100)) * np.pi
    result = pickle.loads(pickle.dumps(rs.one_sample_test(x, F.Normal(), **QUICK)))
    assert result.fit == pytest.approx({"mean": x.mean(), "sd": x.std()})
    assert result.departure == "a shorter left tail and a longer right tail than the fit"
    assert result.departure in repr(result)
    assert result.drivers[0].observed != pytest.approx(result.drivers[0].expected, rel=0.5)
    fitting = rs.one_sample_test(x, stats.lognorm, **QUICK)
    assert fitting.pvalue > 0.5 and not fitting.departure


def test_only_a_plainly_large_pvalue_stops_early_and_memory_changes_nothing():
    rng = np.random.default_rng(0)
    samples = [rng.gamma(2, size=30) + rng.pareto(power, 30) for power in (0.5, 9) * 3]
    found = [rs.one_sample_test(x, F.Gamma(), rng=1) for x in samples]
    assert {own.n_resamples for own in found} == {999, 9999}
    for x, own in zip(samples[::-1], found[::-1], strict=True):
        pilot.cache_clear()
        assert own.pvalue > 0.1 or own.n_resamples == 9999
        assert own.pvalue == pvalues(x[None], F.Gamma(), method=rs.MonteCarlo(own.n_resamples))


def test_a_moving_support_is_fitted_by_its_spacings():
    x = stats.pareto(3, scale=5).rvs(80, random_state=0)
    result = rs.one_sample_test(x, stats.pareto, method=rs.MonteCarlo(19), rng=1)
    assert result.fit == pytest.approx({"b": 3, "scale": 5}, rel=0.25)


def test_two_alleles_agree_with_plink_and_with_enumeration():
    assert rs.one_sample_test([9800, 190, 10], HW).pvalue == pytest.approx(1.2702e-7, rel=1e-4)
    table = outcomes(14, 3)
    for (first, mixed, second), pvalue in zip(
        table, rs.one_sample_test(table, HW).pvalue, strict=True
    ):
        chances = stats.multinomial.pmf(table, 14, [0.25, 0.5, 0.25])
        own = stats.multinomial.pmf([first, mixed, second], 14, [0.25, 0.5, 0.25])
        alike = chances[table @ [2, 1, 0] == 2 * first + mixed]
        assert pvalue == pytest.approx(alike[alike <= own * (1 + 1e-9)].sum() / alike.sum())


@pytest.mark.parametrize(
    "labels",
    [
        ("0/1", "0/0", "1/1", "./."),
        ("AG", "AA", "GG", "NN"),
        ("A/-", "A/A", "-/-", "0/0"),
        ("11/12", "11/11", "12/12", "-/-"),
        ("het", "hom_ref", "hom_alt"),
        ("MN", "M", "N"),
        ("MN", "MM", "NN"),
        (1, 2, 0),
    ],
)
def test_failed_calls_are_no_allele_and_the_heterozygote_is_found(labels):
    found = rs.one_sample_test(dict(zip(labels, (9, 10, 3, 5), strict=False)), HW)
    assert found.pvalue == pytest.approx(rs.one_sample_test([10, 9, 3], HW).pvalue)


def test_pairings_agree_with_brute_force_by_every_route():
    law, rng = Pairings(np.array([3, 0, 2, 3])), np.random.default_rng(0)
    pairs = np.sort(np.reshape(list(set(permutations([0, 0, 0, 2, 2, 3, 3, 3]))), (-1, 4, 2)))
    kinds = np.column_stack(np.triu_indices(4))
    counts = Counter(map(tuple, (pairs[:, :, None] == kinds).all(axis=3).sum(axis=1)))
    exact = {key: count / len(pairs) for key, count in counts.items()}
    listed = {tuple(x): np.exp(log) for own in law.outcomes() for x, log in zip(*own, strict=True)}
    assert listed == pytest.approx(exact)
    for drawn in (law.draw(20_000, rng), law._by_alleles(np.zeros((20_000, 10), int), rng)):
        shares = {key: count / 20_000 for key, count in Counter(map(tuple, drawn)).items()}
        assert shares == pytest.approx(exact, abs=0.015)


def test_many_labelled_alleles_hold_the_level_and_show_inbreeding():
    rng = np.random.default_rng(0)
    shares = rs.hardy_weinberg(12).sample(1, rng=0)[0]
    first, second = np.triu_indices(12)
    labels = tuple(f"{a + 8}/{b + 8}" for a, b in zip(first, second, strict=True))

    def screen(weights, rows):
        counts = rng.multinomial(150, weights / weights.sum(), rows)
        return rs.one_sample_test(
            rs.Table(counts, None, labels), HW, method=rs.MonteCarlo(99), rng=1
        )

    assert holds_level(screen(shares, 150).pvalue)
    inbred = screen(shares * np.where(first == second, 4, 1), 10)
    assert rejected(inbred) > 0.7 and inbred.departure[0].startswith("too few heterozygotes")


PROFILES = np.random.default_rng(0).dirichlet(np.ones(40), 6)
NESTED = {"null": rs.mixture(PROFILES[:4]), "within": rs.mixture(PROFILES[:5]), "rng": 1}


def tumours(weights, rows, total=1000):
    return np.random.default_rng(1).multinomial(total, weights @ PROFILES, rows)


@pytest.mark.parametrize("method", [None, rs.MonteCarlo(39)])
def test_a_profile_is_found_if_present_and_not_on_the_boundary(method):
    absent = rs.one_sample_test(tumours([0.6, 0.4, 0, 0, 0, 0], 80), method=method, **NESTED)
    assert rejected(absent) <= 0.1 and not absent.notes[1:]
    present = tumours([0.5, 0.35, 0, 0, 0.15, 0], 20)
    assert rejected(rs.one_sample_test(present, method=method, **NESTED)) > 0.8


def test_an_added_profile_has_its_weight_and_an_effect_beyond_its_own_noise():
    counts = np.rint(600 * np.array([0.25, 0.25, 0.2, 0.2, 0.1, 0]) @ PROFILES)
    result = rs.one_sample_test(counts, **NESTED)
    assert float(result.departure.removeprefix("profile 4: ")[:-1]) == pytest.approx(10, abs=1)
    assert result.effect_size == pytest.approx(np.sqrt((result.statistic - 1) / 600), rel=0.1)


def test_a_misfit_of_both_mixtures_is_not_presence():
    stray = tumours([0.4, 0.3, 0, 0, 0.03, 0.27], 20, 20_000)
    plain = rs.one_sample_test(
        stray, statistic="likelihood-ratio", method=rs.Asymptotic(), **NESTED
    )
    default = rs.one_sample_test(stray, **NESTED)
    assert (rejected(plain), rejected(default)) == (1, 0)
    assert "did not fit the larger model" in default.notes[-1]
    assert sum(default.fit[0].values()) == pytest.approx(1)


@pytest.mark.parametrize("statistic", ["auto", "score-ratio"])
def test_one_component_of_a_mean_is_the_t_test(statistic):
    x = np.random.default_rng(2).multivariate_normal([0.4, 5], [[1, 0.5], [0.5, 2]], 20)
    options = {"within": F.MultivariateNormal(), "statistic": statistic, **QUICK}
    result = rs.one_sample_test(x, {"mean": [0, None]}, **options)
    assert result.pvalue == pytest.approx(stats.ttest_1samp(x[:, 0], 0).pvalue, abs=0.04)
    assert result.fit["mean"][0] == 0


def test_a_mean_tied_to_the_deviation():
    rng, tie = np.random.default_rng(0), {"mean": lambda point: 2 * point["sd"]}
    options = {"within": F.Normal(), "method": rs.MonteCarlo(19)}
    assert holds_level(pvalues(rng.normal(6, 3, (40, 100)), tie, **options))
    assert (pvalues(rng.normal(6, 1.5, (5, 100)), tie, **options) <= 0.05).all()
    x = rng.normal(6, 3, 30)
    fit = rs.one_sample_test(x, tie, **options).fit
    assert fit["sd"] == pytest.approx(np.sqrt(x.mean() ** 2 + (x**2).mean()) - x.mean())


@pytest.mark.parametrize(
    ("observed", "null", "options", "message"),
    [
        ([1.0, 2.5], F.Normal(), {}, "at least 3"),
        ([2.0] * 5, F.Normal(), {}, "no spread"),
        ([1.2, -3.1, 4.7], F.Gamma(), {}, "observation 1"),
        ([1.2, 3.1, 4.7], F.Normal, {}, "not a class"),
        ([1.2, 3.1, 4.7], F.Normal(), {"within": F.Gamma()}, "some parameters fixed"),
        ([1.2, 3.1, 4.7], F.Gamma(), {"within": F.Gamma()}, "nothing to test"),
        ([1.2, 3.1, 4.7], {"sd": lambda p: p["sd"] * 2}, {"within": F.Normal()}, "left free"),
        ([1.2, 3.1, 4.7], F.Normal(), {"alternative": "less"}, "no direction"),
        ([1, 2, 3, 4], HW, {}, "Genotypes number"),
        (np.ones(40, int), NESTED["within"], {"within": NESTED["null"]}, "must contain"),
    ],
)
def test_refusals(observed, null, options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.one_sample_test(observed, null, **options)


def test_two_peaks_are_described():
    values = np.random.default_rng(0).normal(np.repeat([-2, 2], [100, 170]))
    assert "two-peaked" in rs.one_sample_test(values, stats.norm, rng=1).departure
