import pickle

import numpy as np
import pytest
from scipy import special, stats

import raostat as rs
from raostat.models.families.from_scipy import BUILT_IN

F = rs.families
NAMES = [
    name
    for name, own in vars(stats).items()
    if isinstance(own, stats.rv_continuous | stats.rv_discrete)
]


def test_every_distribution_is_a_family_or_is_refused_by_name():
    refusals = {}
    for name in NAMES:
        try:
            F.FromSciPy(getattr(stats, name)).size(1)
        except rs.InputError as error:
            refusals[name] = str(error)
    assert all(getattr(stats, name).name in message for name, message in refusals.items())
    assert len(NAMES) - len(refusals) >= 75


@pytest.mark.parametrize("name", BUILT_IN)
def test_borrowed_closed_forms_are_scipys(name):
    source, fixed = getattr(stats, name), {"t": {"df": 4}, "binom": {"n": 9}}.get(name, {})
    family = F.FromSciPy(source, **fixed)
    at = dict(zip(family.free, (0.7, 0.4), strict=False))
    x, theirs = family.sample(300, at, rng=0), source(**at, **fixed)
    logs = theirs.logpmf(x) if family.discrete else theirs.logpdf(x)
    assert family.log_density(x, at) == pytest.approx(logs)
    assert family.score(x, family.fit(x)).mean(axis=0) == pytest.approx(0, abs=1e-5)


def test_zipf():
    logs = np.log(special.zeta(1.5 + np.array([-1e-3, 0, 1e-3])))
    information = F.FromSciPy(stats.zipf).information({"a": 1.5})
    assert information.item() == pytest.approx(np.diff(logs, 2).item() * 1e6, rel=1e-3)
    x = stats.zipf.rvs(1.5, size=100, random_state=0)
    assert rs.estimate(x, within=stats.zipf).parameters["a"] == pytest.approx(1.5, abs=0.1)
    assert rs.one_sample_test(x, {"a": 2}, within=stats.zipf, method=rs.Asymptotic()).pvalue < 1e-6


def test_a_fit_that_runs_along_a_ridge_reaches_its_limit():
    x, family = np.random.default_rng(0).exponential(size=(5, 30)), F.FromSciPy(stats.skewnorm)
    limits = [stats.halfnorm.logpdf(own, *stats.halfnorm.fit(own)).sum() for own in x]
    assert (family.log_likelihood(x, family.maximum_likelihood(x)) > np.array(limits) - 0.3).all()


def test_a_skewed_location_and_scale_has_the_weibulls_distance():
    ends = [(0.5, 2.0), (9.0, 0.7)]
    gumbels = ({"loc": loc, "scale": scale} for loc, scale in ends)
    weibulls = ({"rate": np.exp(-loc), "shape": 1 / scale} for loc, scale in ends)
    assert rs.information_distance(*gumbels, within=stats.gumbel_l) == pytest.approx(
        rs.information_distance(*weibulls, within=F.Weibull())
    )


@pytest.mark.parametrize("name", ["t", "skewnorm", "johnsonsu", "burr", "gumbel_r"])
def test_batched_densities_are_scipys_even_off_the_support(name):
    family = rs.families.FromSciPy(distribution := getattr(stats, name))
    points = np.random.default_rng(0).uniform(0.5, 4, (5, len(family.free)))
    for x in np.array([[0.3, 1, 7]]), np.array([[-1, 0, 2.0]]):
        expected = distribution.logpdf(x, **family.unpack(points[:, None]))
        np.testing.assert_allclose(family.log_densities(x, points), expected, 1e-10)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [("skewnorm", [3]), ("exponnorm", [1.5]), ("laplace_asymmetric", [2]), ("johnsonsu", [1, 1])],
)
def test_fits_far_from_zero_are_likelier_than_the_truth(name, shapes):
    family, truth = F.FromSciPy(getattr(stats, name)), np.array([[*shapes, 100, 7.0]])
    x = family.draw(truth[0], (40, 50), np.random.default_rng(0))
    gains = family.log_likelihood(x, family.maximum_likelihood(x)) - family.log_likelihood(x, truth)
    assert gains.min() > -0.1  # a flat ridge is left a little early
    assert 2 * gains.mean() == pytest.approx(truth.size, rel=0.4)


def test_a_fit_on_a_ridge_has_no_inflated_effect_size():
    family, truth = F.FromSciPy(stats.t), np.array([[5, 0, 1.0]])
    far = np.array([[1e9, 0, 1.2]])
    assert 1 <= family.effect_size(far, truth) / family.hellinger_distance(far, truth) < 1.1


def test_fixing_a_parameter_of_a_fitted_family_gives_scipys_fit():
    x, family = stats.burr12.rvs(3, 2, scale=5, size=80, random_state=0), F.FromSciPy(stats.burr12)
    family.fit(x)
    c, _, _, scale = stats.burr12.fit(x, fd=2, floc=0)
    assert family.fixing({"d": 2}).fit(x) == pytest.approx({"c": c, "scale": scale}, rel=1e-3)


@pytest.mark.parametrize("family", [stats.t, stats.skewnorm, stats.johnsonsu])
def test_a_result_within_a_family_with_a_formula_of_ours_is_pickled(family):
    x = stats.t(5).rvs(30, random_state=0)
    result = rs.one_sample_test(x, {"loc": 0}, within=family, method=rs.MonteCarlo(9), rng=1)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def likeliest(family, sample):
    return F.FromSciPy(family).maximum_likelihood(sample[None])[0]


def test_the_most_likely_member_allows_for_a_far_outlier():
    x = np.append(np.random.default_rng(0).gamma(3, size=60), 1e6)
    assert likeliest(stats.rayleigh, x) == pytest.approx(np.sqrt(np.mean(x**2) / 2), rel=1e-2)
    assert likeliest(stats.gumbel_r, -x) == pytest.approx(stats.gumbel_r.fit(-x), rel=1e-2)


def test_a_tail_over_many_orders_of_magnitude_is_fitted():
    x = stats.t(0.2).rvs(60, random_state=0) ** 2
    assert stats.t.logpdf(x, *likeliest(stats.t, x)).sum() > stats.t.logpdf(x, 0.1, 0, 1).sum()


def test_a_narrow_sample_is_fitted_by_a_far_shape():
    truth = stats.invgamma(3e5, scale=3e8)
    x = truth.rvs(60, random_state=0)
    a, scale = likeliest(stats.invgamma, x)
    assert stats.invgamma.logpdf(x, a, scale=scale).sum() > truth.logpdf(x).sum() - 3
    with pytest.raises(rs.ConvergenceError, match="vary too little"):
        likeliest(stats.invgamma, x + 1e5)


def test_a_skew_normal_fit_does_not_stay_at_the_normal():
    # Any skewed sample has a likelier member than the best normal, which is a stationary point.
    samples = np.random.default_rng(0).standard_t(5, (200, 100))
    samples = samples[np.abs(stats.skew(samples, axis=1)) > 0.2]
    fits = F.FromSciPy(stats.skewnorm).maximum_likelihood(samples)
    assert np.abs(fits[:, 0]).min() > 0.3
