import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.spatial.distance import cdist, pdist, squareform

import raostat as rs
from tests.common import holds_level, outcomes

F, COV = rs.families, [[2, 0.6], [0.6, 1]]
HEAVY, PLANE = ([-0.7, 1.9, 3.2], [0.1, -2.4, 0.8]), ([2.2, 0.4], [-0.3, 0.9])
NORMAL = [0.3, 2.9, -1.1], [1.8, 3.5, 0.6]


@pytest.mark.parametrize(
    ("family", "at", "pair", "square"),
    [
        (F.Poisson(), {"mean": 3.5}, ([2, 5, 3, 6], [1, 4, 0, 3]), 4.57143),
        (F.Weibull(shape=2.5), {"rate": 0.7}, ([0.9, 1.6, 2.2], [0.4, 1.1, 1.3]), 3.4861),
        (F.Gamma(shape=3), {"rate": 1.5}, ([1.2, 2.8, 3.1], [0.7, 1.9, 1.5]), 2.25),
        (F.Exponential(), {"rate": 0.8}, ([0.5, 2.1, 1.4], [0.2, 0.9, 0.6]), 1.12853),
        (F.Binomial(12), {"p": 0.35}, (7, 3), 5.86081),
        (F.NegativeBinomial(4), {"p": 0.4}, (9, 2), 3.26667),
        (F.Normal(sd=2), {"mean": 1}, NORMAL, 1.20333),
        (F.Normal(mean=1), {"sd": 2}, NORMAL, 0.0222),
        (F.Normal(), {"mean": 1, "sd": 2}, NORMAL, 1.22554),
        (F.Multinomial(10), {"p": [0.2, 0.3, 0.5]}, ([4, 1, 5], [1, 5, 4]), 10.03333),
        (F.NegativeMultinomial(3), {"p": [0.15, 0.25]}, ([2, 4], [3, 0]), 12.33333),
        (F.StudentT(5), {"location": 0.5, "scale": 1.5}, HEAVY, 3.93515),
        (F.Cauchy(), {"location": 0.5, "scale": 1.5}, HEAVY, 3.56744),
        (F.Logistic(), {"location": 1, "scale": 0.8}, ([0.2, 2.5, 1.4], [-0.9, 1.1, 0.3]), 2.90909),
        (F.Wald(), {"mean": 1.5, "shape": 3}, ([0.8, 2.6, 1.4], [0.5, 1.1, 1.9]), 0.88895),
        (F.MultivariateNormal(cov=COV), {"mean": [1, -0.5]}, PLANE, 5.03049),
        (F.MultivariateNormal(mean=[1, -0.5]), {"cov": COV}, PLANE, 11.71228),
        (F.MultivariateNormal(), {"mean": [1, -0.5], "cov": COV}, PLANE, 16.74277),
    ],
)
def test_the_papers_distances_as_corrected(family, at, pair, square):
    assert rs.score_distance(*pair, within=family, at=at) ** 2 == pytest.approx(square, abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_propositions_2_1_to_2_4(seed):
    rng = np.random.default_rng(seed)
    (x, y), (m, s), counts = rng.normal(size=(2, 4)), rng.uniform(0.5, 2, 2), rng.poisson(3, (2, 4))
    normal = rs.score_distance(x, y, within=F.Normal(), at={"mean": m, "sd": s})
    # 1: another reference measure, as from a change of variable.
    assert rs.score_distance(
        np.exp(x), np.exp(y), within=stats.lognorm, at={"s": s, "scale": np.exp(m)}
    ) == pytest.approx(normal)
    # 2: a sufficient statistic.
    poisson = rs.score_distance(*counts, within=F.Poisson(), at={"mean": m})
    assert rs.score_distance(
        *counts.sum(axis=1), within=F.Poisson(), at={"mean": 4 * m}
    ) == pytest.approx(poisson)
    # 3: more parameters.
    fewer, more = (
        rs.score_distance(x**2, y**2, within=f, at={"rate": m, "shape": s})
        for f in (F.Gamma(shape=s), F.Gamma())
    )
    assert fewer <= more
    # 4: independent parts.
    both = np.column_stack([x, counts[0]]), np.column_stack([y, counts[1]])
    at = [{"mean": m, "sd": s}, {"mean": m}]
    assert rs.score_distance(
        *both, within=F.Product([F.Normal(), F.Poisson()]), at=at
    ) == pytest.approx(np.hypot(normal, poisson))


def test_mahalanobis_is_a_special_case():
    X = np.random.default_rng(0).normal(size=(60, 5)) @ np.tri(5)
    found = rs.pairwise_score_distances(X, within=F.MultivariateNormal(cov=np.cov(X.T)))
    assert squareform(found) == pytest.approx(pdist(X, "mahalanobis"))


@pytest.mark.parametrize("dim", [3, 12])
def test_the_matrix_the_coordinates_and_the_definition_agree(dim):
    X, family = np.random.default_rng(1).normal(size=(40, dim)), F.MultivariateNormal()
    at = family.fit(X)
    expected = cdist(
        *[family.score(X, at)] * 2, "mahalanobis", VI=np.linalg.inv(family.information(at))
    )
    assert squareform(rs.pairwise_score_distances(X, within=family)) == pytest.approx(
        squareform(expected)
    )
    assert pdist(rs.ScoreCoordinates(family).fit_transform(X)) == pytest.approx(
        squareform(expected)
    )


def test_many_variables_need_no_information_matrix():
    at = {"mean": np.zeros(600), "cov": np.eye(600)}
    assert rs.score_distance(
        np.eye(600)[0], np.eye(600)[1], within=F.MultivariateNormal(), at=at
    ) == pytest.approx(np.sqrt(3))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_mixed_table(frame):
    table = frame(
        {
            "eggs": [0, 2, 4, 2],
            "coat": ["red", "red", "red", "grey"],
            "mass": [1.5, None, 2.5, 2.0],
            "same": [1] * 4,
        }
    )
    mass = {"within": {"mass": F.Normal(sd=1), "eggs": F.Poisson()}}
    assert rs.pairwise_score_distances(table, **mass)[0] ** 2 == pytest.approx(
        [0, 2 + 0.25, 8 + 1, 2 + 4 + 4 / 3 + 0.25]
    )
    assert "'same'" in rs.ScoreCoordinates(**mass).fit(table).notes_[-1]


def test_the_estimator():
    lone = rs.score_estimate([2.5], within=F.Normal())
    assert (lone.parameters["mean"], lone.expected_squared_distance, lone.unique) == pytest.approx(
        (2.5, 2.5, False)
    )
    cauchy = rs.score_estimate([-3, 3], within=F.Cauchy(scale=1))
    assert [abs(own["location"]) for own in cauchy.solutions] == pytest.approx(
        [8**0.5, 8**0.5, 0], abs=1e-5
    )
    wald = rs.score_estimate([2.5, 3, 7], within=F.Wald(shape=2))
    assert (wald.parameters["mean"], wald.unique) == pytest.approx((12.5 / 3, True))
    genotypes = rs.score_estimate([12, 10, 18], within=rs.hardy_weinberg())
    assert (*genotypes.parameters, genotypes.expected_squared_distance) == pytest.approx(
        (0.4353, 11.48482), abs=1e-5
    )


def test_the_ratio_test_is_students_and_pearsons():
    x = [1.2, -0.3, 2.1, 0.8, 1.7, 0.4, 2.6, -0.9]
    assert rs.score_estimate(x, within=F.Normal(), restriction={"mean": 0}).parameters[
        "sd"
    ] == pytest.approx(1.92494, abs=1e-5)
    ours = rs.score_ratio_test(x, {"mean": 0}, within=F.Normal(), rng=0)
    assert ours.statistic == pytest.approx(2.32666, abs=1e-5)
    assert abs(ours.pvalue - stats.ttest_1samp(x, 0).pvalue) < 3 * ours.standard_error
    assert rs.score_ratio_test(
        x, {"mean": 0}, within=F.Normal(), method=rs.Asymptotic()
    ).pvalue == pytest.approx(0.10333, abs=1e-5)
    simple = rs.score_ratio_test([12, 10, 18], [0.25, 0.25, 0.5])
    assert simple.statistic == pytest.approx(
        1 + stats.chisquare([12, 10, 18], [10, 10, 20]).statistic / 2
    )


@pytest.mark.parametrize("n", [5, 12])
def test_the_level_under_hardy_weinberg(n):
    every, model = outcomes(n, 3), rs.hardy_weinberg()
    rejected = rs.score_ratio_test(every, model).pvalue <= 0.05
    sizes = [
        stats.multinomial.pmf(every, n, model.probabilities([t])) @ rejected
        for t in np.linspace(0.02, 0.5, 25)
    ]
    assert 0.02 < max(sizes) <= 0.05


def test_the_level_with_a_nuisance_shape():
    samples = np.random.default_rng(2).gamma(1.5, size=(80, 6))
    assert holds_level(
        rs.score_ratio_test(
            samples, {"rate": 1}, within=F.Gamma(), method=rs.MonteCarlo(39), rng=0
        ).pvalue
    )


def test_feature_names_follow_scikit_learn():
    from sklearn.utils import estimator_checks as checks

    checks.check_transformer_get_feature_names_out("", rs.ScoreCoordinates())
    checks.check_transformer_get_feature_names_out_pandas("", rs.ScoreCoordinates())
    fitted = rs.ScoreCoordinates(rs.families.Poisson()).fit([[1, 2], [3, 5]])
    assert fitted.get_feature_names_out(["a", "b"]).tolist() == ["a_0", "b_0"]
