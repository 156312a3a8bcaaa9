import numpy as np
import pytest
from scipy import special, stats
from sklearn.datasets import load_breast_cancer

import raostat as rs

F = rs.families
X = np.array([0.3, 2.9, -1.1, 1.4])
AMONG = {"narrow": {"mean": 0, "sd": 1}, "wide": {"mean": 1, "sd": 3}}


def test_the_papers_rules_for_a_normal_sample():
    mean = rs.classify_sample(X, AMONG, within=F.Normal(), rule="mean")
    expected = rs.classify_sample(X, AMONG, within=F.Normal(), rule="expected")
    for label, at in AMONG.items():
        z = (X - at["mean"]) / at["sd"]
        norm = z.sum() ** 2 / 4 + (z**2 - 1).sum() ** 2 / 8
        assert mean.discriminants[label] == pytest.approx(norm)
        assert expected.discriminants[label] == pytest.approx(norm + 2)
    assert mean.label == "wide"


def test_expected_is_the_mean_squared_distance_to_the_populations_samples():
    family, at = F.Poisson(), {"mean": 2.5}
    others = np.column_stack([np.arange(40), np.zeros(40)])  # the sum is sufficient
    squares = [rs.score_distance([4, 5], own, within=family, at=at) ** 2 for own in others]
    found = rs.classify_sample([4, 5], {"a": at}, within=family, rule="expected")
    assert found.discriminants["a"] == pytest.approx(stats.poisson(5).pmf(range(40)) @ squares)


def test_the_default_is_bayes_rule_across_families():
    among = {"normal": AMONG["wide"], "logistic": (F.Logistic(), {"location": 0, "scale": 1})}
    found = rs.classify_sample(X, among, within=F.Normal(), priors=[0.9, 0.1])
    logs = [own.logpdf(X).sum() for own in (stats.norm(1, 3), stats.logistic())]
    posterior = special.softmax(logs + np.log([0.9, 0.1]))
    assert list(found.probabilities.values()) == pytest.approx(posterior)


def test_populations_may_be_fitted():
    seen = {"a": [0, 1, 2, 1], "b": [4, 6, 5]}
    stated = {"a": {"mean": 1}, "b": {"mean": 5}}
    fitted, given = (rs.classify_sample([3, 4], own, within=F.Poisson()) for own in (seen, stated))
    assert fitted.probabilities == pytest.approx(given.probabilities)


@pytest.mark.parametrize("at", [0.3, [0.3], [0.09, 0.42, 0.49]])
def test_the_distance_under_hardy_weinberg_is_that_of_allele_counts(at):
    found = rs.score_distance([5, 10, 5], [1, 9, 10], within=rs.hardy_weinberg(), at=at)
    assert found == pytest.approx((20 - 11) / np.sqrt(40 * 0.3 * 0.7), rel=1e-5)


def test_counts_among_members_of_a_submodel():
    found = rs.classify_sample([5, 10, 5], {"a": 0.3, "b": 0.6}, within=rs.hardy_weinberg())
    likelihoods = stats.binom.pmf(20, 40, [0.3, 0.6])
    assert found.probabilities["b"] == pytest.approx(likelihoods[1] / likelihoods.sum())
    assert (
        rs.classify_sample([5, 0, 1], {"a": 0, "b": 0.5}, within=rs.hardy_weinberg()).label == "b"
    )


@pytest.mark.parametrize(
    ("y", "at", "cause"),
    [
        ([1, 1, 1], 0.3, "one size"),
        ([9, 9, 2], 0, "bound"),
        ([9, 9, 2], "a", "vector"),
        ([9, 9, 2], 2, ""),
    ],
)
def test_bad_input_within_a_submodel(y, at, cause):
    with pytest.raises(rs.InputError, match=cause or None):
        rs.score_distance([5, 10, 5], y, within=rs.hardy_weinberg(), at=at)


def test_default_coordinates_are_z_scores_and_the_named_family_is_the_full_form():
    table = load_breast_cancer().data
    z = stats.zscore(table)
    assert rs.ScoreCoordinates().fit_transform(table) == pytest.approx(z)
    full = rs.ScoreCoordinates(F.Normal()).fit_transform(table)
    assert full[:, 1::2] == pytest.approx((z**2 - 1) / np.sqrt(2))
