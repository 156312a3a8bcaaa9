"""One suite over all families: closed forms against SciPy and against the numerical route."""

from copy import copy

import numpy as np
import pytest
from scipy import stats

import raostat as rs
from raostat.models.families import numerical
from tests.common import holds_level

F, COV = rs.families, [[2, 0.6], [0.6, 1]]
RAYLEIGH = F.ExponentialFamily(
    lambda s: -1 / (2 * s**2),
    np.square,
    lambda s: -2 * np.log(s),
    np.log,
    domain=(0, np.inf),
    support=(0, np.inf),
)
# A family, two of its points, and SciPy's version of the first.
CASES = [
    (F.Normal(), [1e4, 0.02], [1e4 + 0.03, 0.05], stats.norm(1e4, 0.02)),
    (F.Normal(mean=1), [2], [3], stats.norm(1, 2)),
    (F.LogNormal(), [1, 0.5], [2, 0.8], stats.lognorm(0.5, scale=np.e)),
    (F.Logistic(), [1, 0.8], [3, 0.5], stats.logistic(1, 0.8)),
    (F.StudentT(5), [0.5, 1.5], [3, 1], stats.t(5, 0.5, 1.5)),
    (F.Cauchy(scale=2), [1], [4], stats.cauchy(1, 2)),
    (F.Elliptic(lambda t: (1 + t / 5) ** -3), [0.5, 1.5], [3, 1], stats.t(5, 0.5, 1.5)),
    (F.Exponential(), [0.8], [3], stats.expon(scale=1.25)),
    (F.Gamma(), [2, 0.7], [1, 3], stats.gamma(0.7, scale=0.5)),
    (F.Weibull(), [0.5, 2.5], [2, 1], stats.weibull_min(2.5, scale=2)),
    (F.Weibull(rate=0.5), [2.5], [1], stats.weibull_min(2.5, scale=2)),
    (F.Wald(), [1.5, 3], [3, 1], stats.invgauss(0.5, scale=3)),
    (F.Beta(), [2, 3], [4, 1.5], stats.beta(2, 3)),
    (F.Poisson(), [3.5], [9], stats.poisson(3.5)),
    (F.Binomial(12), [0.35], [0.6], stats.binom(12, 0.35)),
    (F.Geometric(), [0.2], [0.5], stats.geom(0.2, loc=-1)),
    (F.NegativeBinomial(), [4, 0.4], [2, 0.5], stats.nbinom(4, 0.4)),
    (RAYLEIGH, [1.3], [2], stats.rayleigh(scale=1.3)),
    (F.FromSciPy(stats.lognorm), [0.5, 300], [0.7, 200], stats.lognorm(0.5, scale=300)),
    (
        F.Categorical(3),
        [0.2, 0.3],
        [0.5, 0.1],
        stats.rv_discrete(values=([0, 1, 2], [0.2, 0.3, 0.5])),
    ),
    (F.Dirichlet(), [2, 3, 4], [4, 2, 2], None),
    (F.Multinomial(10), [0.2, 0.3], [0.4, 0.1], stats.multinomial(10, [0.2, 0.3, 0.5])),
    (F.NegativeMultinomial(3), [0.15, 0.25], [0.3, 0.2], None),
    (
        F.MultivariateNormal(),
        [1, -0.5, 2, 0.6, 1],
        [0, 0, 1, 0, 2],
        stats.multivariate_normal([1, -0.5], COV),
    ),
    (
        F.MultivariateNormal(mean=[1, -0.5]),
        [2, 0.6, 1],
        [1, 0, 2],
        stats.multivariate_normal([1, -0.5], COV),
    ),
    (F.Product({"a": F.Normal(), "b": F.Poisson()}), [0, 1, 3], [1, 2, 4], None),
]


@pytest.fixture(params=CASES, ids=lambda case: repr(case[0]))
def case(request):
    family, first, second, twin = request.param
    return family, np.array([first], float), np.array([second], float), twin


def draws(family, point, size, seed=0):
    return family.sample(size, family.parameters(point[0]), rng=seed)


def test_scores_and_information_follow_from_the_density(case):
    family, point, _, twin = case
    at, x = family.parameters(point[0]), draws(family, point, 40_000)
    if twin:
        theirs = twin.logpmf if hasattr(twin, "pmf") else twin.logpdf
        assert family.log_density(x[:50], at) == pytest.approx(theirs(x[:50]))
    information, scores = family.information(at), family.score(x, at)
    steps = 1e-5 * np.diag(information.diagonal() ** -0.5)[:, None]
    rises = family.log_densities(x[None, :20], point + steps) - family.log_densities(
        x[None, :20], point - steps
    )
    assert scores[:20] == pytest.approx(
        rises[:, 0].T / (2 * steps.sum(axis=(1, 2))), rel=1e-4, abs=1e-6
    )
    white = family.whitened_scores(x, point[0])
    assert np.abs(white.mean(axis=0)).max() < 0.025
    assert np.atleast_2d(np.cov(white.T)) == pytest.approx(np.eye(point.size), abs=0.1)
    assert (white[:20] ** 2).sum(axis=1) == pytest.approx(
        (scores[:20] @ np.linalg.inv(information) * scores[:20]).sum(axis=1)
    )


def test_closed_forms_match_the_numerical_route(case):
    family, first, second, _ = case
    if family.takes_vectors or isinstance(family, F.Categorical):
        x = draws(family, first, 200_000)[None]
        affinity = np.exp(
            (family.log_densities(x, second) - family.log_densities(x, first)) / 2
        ).mean()
        assert family.hellinger_distance(first, second) ** 2 == pytest.approx(
            8 * (1 - affinity), abs=0.06
        )
    else:
        assert family.hellinger_distance(first, second) == pytest.approx(
            numerical.hellinger(family, first, second), rel=1e-6
        )
    if not family.takes_vectors and not isinstance(family, F.Categorical | F.NegativeBinomial):
        closed = family.fisher_information(first)
        assert closed == pytest.approx(
            numerical.information(family, first), abs=1e-6 * closed.max()
        )
    solved = copy(family)
    solved._distance = lambda p, q: None
    if isinstance(family, F.MultivariateNormal):
        solved.to_free, solved._metric = np.asarray, family.fisher_information
    assert solved.information_distance(first, second) == pytest.approx(
        family.information_distance(first, second), rel=1e-6
    )
    middle = family.geodesic(first, second, np.array([0.5]))
    assert 2 * family.information_distance(first, middle) == pytest.approx(
        family.information_distance(first, second), rel=1e-3
    )


def test_the_distribution_function_is_scipys(case):
    family, point, other, twin = case
    if family.takes_vectors:
        with pytest.raises(rs.InputError, match="several variables"):
            family.cdf(np.zeros((1, 1)), point)
        return
    x = np.append(draws(family, point, 30), [-1.0, 0.0])
    found = family.cdf(np.array([x, x]), np.vstack([other, point]))
    assert found[1] == pytest.approx(twin.cdf(x), abs=1e-5)
    if family.equivariant:
        ranks = [
            family.cdf(own, family.maximum_likelihood(own))
            for own in (draws(family, at, 20)[None] for at in (point, other))
        ]
        assert ranks[0] == pytest.approx(ranks[1], abs=1e-4)


def test_both_estimates_find_the_truth(case):
    family, point, _, _ = case
    x = draws(family, point, 1500)[None]
    errors = np.sqrt(np.linalg.inv(family.fisher_information(point)[0]).diagonal() / 1500)
    likeliest = family.maximum_likelihood(x)
    assert np.abs(family.total_score(x, likeliest) * errors).max() < 1e-4
    assert (np.abs(family.minimum_hellinger(x) - point) < 5 * errors).all()


@pytest.mark.parametrize(
    ("family", "a", "b", "distance"),
    [
        (F.Gamma(), [2, 2], [5 / 3, 5], 1.9313929508),
        (F.Gamma(), [5, 0.5], [2.5, 50], 6.4823360209),
        (F.Beta(), [2, 3], [4, 2], 1.3374808652),
        (F.Beta(), [0.2, 30], [40, 0.3], 5.5794172133),
        (F.Dirichlet(), [1, 2, 3], [4, 2, 1], 2.5978376993),
        (F.Dirichlet(), [1, 2, 3, 4, 5, 6, 7], [7, 6, 5, 4, 3, 2, 1], 5.5597256805),
    ],
)
def test_fisher_rao_distances(family, a, b, distance):
    ends = (family.parameters(np.array(own, float)) for own in (a, b))
    assert rs.information_distance(*ends, within=family) == pytest.approx(distance, rel=1e-6)


@pytest.mark.parametrize("variables", [5, 7, 20])
def test_normals_of_many_variables_have_the_known_distances(variables):
    rng = np.random.default_rng(variables)
    factor, shift = rng.normal(size=(variables, variables)), rng.normal(size=variables)
    ends = [{"mean": mean, "cov": factor @ factor.T} for mean in (0 * shift, factor @ shift)]
    # With equal covariances (Pinele, Strapasson and Costa, 2020).
    known = np.sqrt(2) * np.arccosh(1 + shift @ shift / 4)
    assert rs.information_distance(*ends, within=F.MultivariateNormal()) == pytest.approx(known)
    x, y = rng.normal(size=(2, 200, variables))
    test = rs.two_sample_test(x, y + 1, within=F.MultivariateNormal(), method=rs.Asymptotic())
    assert test.effect_size == pytest.approx(np.sqrt(2) * np.arccosh(1 + variables / 4), rel=0.25)


def test_an_effect_size_with_many_parameters_is_close_above_the_distance():
    family, ends = F.Dirichlet(), np.random.default_rng(0).uniform(1, 3, (2, 1, 8))
    assert 1 <= family.effect_size(*ends) / family.information_distance(*ends) < 1.03


def test_many_numerical_geodesics_match_a_closed_form():
    rng = np.random.default_rng(1)
    points = [{"s": s, "scale": scale} for s, scale in rng.uniform(0.5, 1.5, (7, 2))]
    logs = [{"mean": np.log(own["scale"]), "sd": own["s"]} for own in points]
    assert rs.pairwise_distances(points, within=stats.lognorm) == pytest.approx(
        rs.pairwise_distances(logs, within=F.Normal()), rel=1e-6
    )


@pytest.mark.parametrize(
    "statistic",
    ["information", "hellinger", "wald", "likelihood-ratio", "hellinger-deviance", "score"],
)
@pytest.mark.parametrize(
    ("family", "at"), [(F.Gamma(), {"rate": 2, "shape": 3}), (F.Poisson(), {"mean": 0.3})]
)
def test_every_statistic_holds_its_level(family, at, statistic):
    samples = family.sample(8 * 400, at, rng=2).reshape(400, 8)
    options = {"within": family, "statistic": statistic, "method": rs.MonteCarlo(1999), "rng": 0}
    assert holds_level(rs.one_sample_test(samples, at, **options).pvalue)
    assert rs.one_sample_test(3 * samples[0] + 2, at, **options).pvalue < 0.05


def test_normal_tests_are_the_classical_ones():
    x, y = np.random.default_rng(3).normal([[0.5], [-0.4]], 2, (2, 12))
    ours = rs.one_sample_test(x, {"mean": 0}, within=F.Normal(sd=2), method=rs.Asymptotic())
    assert ours.pvalue == pytest.approx(2 * stats.norm.sf(abs(x.mean()) * np.sqrt(12) / 2))
    theirs = stats.permutation_test(
        (x, y), lambda a, b: abs(a.mean() - b.mean()), alternative="greater", rng=0
    )
    assert rs.two_sample_test(x, y, within=F.Normal(sd=2), rng=0).pvalue == pytest.approx(
        theirs.pvalue, abs=0.03
    )


def test_minimum_hellinger_ignores_outliers():
    x = np.append(np.random.default_rng(4).normal(10, 2, 180), np.full(20, 60.0))
    robust, likeliest = (
        rs.estimate(x, within=F.Normal(), method=m) for m in ("hellinger", "likelihood")
    )
    assert robust.parameters == pytest.approx({"mean": 10, "sd": 2}, abs=0.3)
    assert robust.standard_errors["mean"] == pytest.approx(2 / np.sqrt(200), rel=0.15)
    assert likeliest.parameters["mean"] > 14


def test_a_users_density_can_be_sampled():
    assert (
        stats.kstest(
            RAYLEIGH.sample(20_000, {"theta": 3}, rng=5), stats.rayleigh(scale=3).cdf
        ).pvalue
        > 0.001
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: F.Normal(sd=-1), "sd must be above 0"),
        (lambda: F.Gamma().information({"rate": 1}), "'shape'"),
        (lambda: F.Poisson().fit([1, 2.5]), "observation 1 is 2.5"),
        (lambda: F.Normal().fit([1.0]), "at least 2"),
        (lambda: F.MultivariateNormal(cov=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: F.FromSciPy(stats.genpareto), "moves with"),
        (
            lambda: F.Custom(lambda x, m: -((x - m) ** 2), {"m": (-9, 9)}).information({"m": 0}),
            "integrates",
        ),
        (
            lambda: rs.one_sample_test(
                [1.0, 2], {"rate": 1}, within=F.Exponential(), method=rs.Exact()
            ),
            "MonteCarlo",
        ),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(rs.InputError, match=message):
        call()
