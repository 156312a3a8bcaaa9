from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import raostat as rs

PROFILES = np.array([[0.5, 0.3, 0.1, 0.1], [0.2, 0.5, 0.2, 0.1], [0.1, 0.2, 0.3, 0.4]])


def test_fits_meet_the_conditions_for_a_maximum():
    rng, checked = np.random.default_rng(0), 0
    for _ in range(100):
        width = rng.integers(3, 40)
        profiles = rng.dirichlet(np.full(width, rng.choice([0.1, 1, 50])), rng.integers(2, width))
        counts = rng.multinomial(int(10 ** rng.uniform(0, 6)), rng.dirichlet(np.ones(width)), 5)
        with suppress(rs.InputError):
            model, checked = rs.mixture(profiles), checked + 1
            for fit, power in ((model.maximum_likelihood, 1), (model.minimum_hellinger, 0.5)):
                shares = model.probabilities(fit(counts))
                pulls = (counts / shares) ** power
                assert (pulls @ profiles.T <= (pulls * shares).sum(1)[:, None] * (1 + 1e-6)).all()
    assert checked > 90


def test_a_test_within_three_profiles():
    counts, null = np.array([30, 35, 20, 15]), PROFILES.mean(axis=0)
    best = optimize.minimize(
        lambda v: -counts @ np.log(v @ PROFILES / v.sum()), [1, 1, 1], bounds=[(0, 9)] * 3
    )
    test = rs.one_sample_test(counts, null, within=rs.mixture(PROFILES), rng=0)
    assert test.statistic == pytest.approx(-2 * (best.fun + counts @ np.log(null)), abs=1e-5)
    assert test.pvalue == pytest.approx(stats.chi2.sf(test.statistic, 2), abs=0.03)


def test_the_effect_size_is_all_but_the_geodesic():
    model, ends = rs.mixture(PROFILES), np.array([[[0.7, 0.2]], [[0.1, 0.2]]])
    assert model.effect_size(*ends) == pytest.approx(model.information_distance(*ends), rel=1e-3)


def test_pure_profiles_have_the_unrestricted_geodesic():
    model, ends = rs.mixture(np.eye(30)), np.random.default_rng(0).dirichlet(np.ones(30), 2)
    assert rs.information_distance(*ends, within=model) == pytest.approx(
        rs.information_distance(*ends)
    )
    assert rs.geodesic(*ends, within=model) == pytest.approx(rs.geodesic(*ends), abs=1e-4)


def test_geodesics_are_those_of_the_same_model_written_out():
    model, shares = (
        rs.mixture(PROFILES),
        lambda t: [t[0], (1 - t[0]) * t[1], (1 - t[0]) * (1 - t[1])],
    )
    written = rs.Submodel(lambda t: np.array(shares(t)) @ model.profiles, [(0, 1)] * 2)
    ends = model.probabilities([[0.9, 0.1], [0.05, 0.2]])
    for find in (rs.information_distance, rs.geodesic):
        assert find(*ends, within=model) == pytest.approx(find(*ends, within=written), abs=1e-4)


def test_members_of_very_sparse_profiles_are_located():
    profiles = np.random.default_rng(0).dirichlet(np.full(96, 0.02), 5)
    assert rs.mixture(profiles).locate(profiles) == pytest.approx(np.eye(5, 4), abs=1e-6)


def test_two_pure_profiles_give_the_binomial_likelihood_interval():
    model = rs.mixture(pd.DataFrame(np.eye(2), index=["heads", "tails"]))
    fit = rs.estimate([12, 28], within=model)
    assert fit.weights == pytest.approx({"heads": 0.3, "tails": 0.7})
    logs = stats.binom.logpmf(12, 40, [0.3, *fit.intervals(0.9)["heads"]])
    assert 2 * (logs[0] - logs[1:]) == pytest.approx([stats.chi2.ppf(0.9, 1)] * 2, rel=2e-3)


@pytest.mark.parametrize(("count", "present"), [(30, 3), (4, 2), (4, 4)])
def test_intervals_cover_where_other_weights_are_zero(count, present):
    rng = np.random.default_rng(1)
    profiles, weights = rng.dirichlet(np.full(40, 0.5), count), np.zeros((200, count))
    weights[:, :present] = rng.dirichlet(np.full(present, 5), 200)
    fit = rs.estimate(rng.multinomial(1000, weights @ profiles), within=rs.mixture(profiles))
    low, high = np.array(list(fit.intervals().values())).T
    inside = (low <= weights) & (weights <= high)
    assert inside[:, :present].mean() > 0.93
    assert inside.mean() > 0.93
    assert (high - low).mean() < 0.12
    assert sum(fit.weights.values()) == pytest.approx(1)


def test_the_order_of_profiles_and_categories_does_not_matter():
    rng = np.random.default_rng(2)
    profiles, counts = rng.dirichlet(np.ones(12), 3), rng.multinomial(200, np.full(12, 1 / 12))
    profiles = np.vstack([profiles, np.full(12, 1 / 12)])
    first, second = (
        rs.one_sample_test(own, profiles[-1], within=rs.mixture(table), rng=0).pvalue
        for own, table in ((counts, profiles), (counts[::-1], profiles[::-1, ::-1]))
    )
    assert first == second < 1


def test_the_information_statistic_is_the_geodesic_distance():
    rng = np.random.default_rng(0)
    profiles = rng.dirichlet(np.full(20, 0.5), 4)
    model, null = rs.mixture(profiles), profiles.mean(axis=0)
    counts = rng.multinomial(100, [0.5, 0.3, 0.1, 0.1] @ profiles)
    options = {"within": model, "statistic": "information", "method": rs.MonteCarlo(99)}
    fitted = model.probabilities(model.minimum_hellinger(counts[None]))[0]
    expected = rs.information_distance(fitted, null, within=model)
    assert rs.one_sample_test(counts, null, **options).statistic == pytest.approx(expected, 0.01)
