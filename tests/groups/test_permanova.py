"""Classical PERMANOVA against vegan 2.7-1's adonis2, SciPy and brute force."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform

import raostat as rs
from raostat.laws.exchange import Exchange
from raostat.statistics.groups.overlap import bray_curtis

ROW, COLUMN = np.arange(24), np.arange(8)
GROUPS = np.array(list("abc"))[ROW % 3]
CELLS = (ROW[:, None] ** 2 * 7 + COLUMN * 13 + ROW[:, None] * COLUMN**2 * 5) % 23
TABLE = CELLS * (CELLS > 4) + 7 * (ROW[:, None] % 3 == COLUMN)
SHARES = TABLE / TABLE.sum(axis=1, keepdims=True)
AGE = ROW**2 % 11 + 0.5 + ROW % 3
COVARIATES = {"age": AGE, "sex": np.array(list("fm"))[ROW**2 % 5 % 2]}


# The p-values are from 19,999 permutations. Covariates enter first, with by="terms"; units are
# how(plots=Plots(strata=subject, type="free")).
@pytest.mark.parametrize(
    ("options", "pseudo_f", "pvalue"),
    [
        ({}, 0.8791920777, 0.58495),
        ({"distance": "jaccard"}, 1.240105018, 0.33225),
        ({"distance": "hellinger"}, 0.9366811392, 0.52635),
        ({"distance": "aitchison"}, 0.9786649004, 0.47755),
        ({"distance": "chi-squared"}, 0.9372463131, 0.5201),
        ({"distance": "euclidean"}, 1.040177587, 0.4227),
        ({"strata": ROW // 4}, 0.8791920777, 0.43955),
        ({"groups": AGE}, 1.284284594, 0.282),
        ({"covariates": COVARIATES}, 1.079827834, 0.3931),
        ({"covariates": COVARIATES, "strata": ROW // 4}, 1.079827834, 0.2544),
        ({"units": ROW % 12}, 0.8791920777, 0.35155),
    ],
)
def test_agrees_with_adonis2(options, pseudo_f, pvalue):
    result = rs.group_test(TABLE, **{"groups": GROUPS, "distance": "bray-curtis"} | options, rng=0)
    assert result.statistic == pytest.approx(pseudo_f, rel=1e-9)
    assert result.pvalue == pytest.approx(pvalue, abs=0.025)


def test_effect_size_is_adjusted_r_squared():
    result = rs.group_test(TABLE, GROUPS, distance="bray", method=rs.MonteCarlo(19))
    assert result.r_squared == pytest.approx(0.07726313711)
    assert result.effect_size == pytest.approx(1 - (1 - 0.07726313711) * 23 / 21)


def test_one_column_is_the_analysis_of_variance():
    values, groups = TABLE[:9, :1] + 1.5, np.repeat(list("abc"), [2, 3, 4])
    parts = np.split(values[:, 0], [2, 5])
    expected = stats.permutation_test(
        parts, lambda *own, axis: stats.f_oneway(*own, axis=axis)[0], alternative="greater"
    )
    result = rs.group_test(rs.Table(values), groups, distance="euclidean")
    assert (result.statistic, result.pvalue) == pytest.approx((expected.statistic, expected.pvalue))


def test_a_given_matrix_in_any_form():
    names, order = [f"s{row}" for row in ROW], np.random.default_rng(0).permutation(24)
    condensed = pdist(SHARES, "braycurtis")
    frame = pd.DataFrame(squareform(condensed), names, names).iloc[order, ::-1]
    for table, distance, groups in (
        (TABLE, condensed, GROUPS),
        (None, squareform(condensed), GROUPS),
        (pd.DataFrame(TABLE, names), frame, GROUPS),
        (None, frame, dict(zip(names, GROUPS, strict=True))),
    ):
        result = rs.group_test(table, groups, distance=distance, method=rs.MonteCarlo(99))
        assert result.statistic == pytest.approx(0.8791920777)
        assert "pseudo-F" in repr(result)


def test_information_distance_with_and_without_a_model():
    counts = TABLE[:, :3] + 1
    shares = counts / counts.sum(axis=1, keepdims=True)
    arcs = 2 * np.arccos(np.minimum(np.sqrt(shares) @ np.sqrt(shares).T, 1)) * (1 - np.eye(24))
    angles = np.arcsin(np.sqrt(shares @ [1, 0.5, 0]))[:, None]
    for within, distances in ((None, arcs), (rs.hardy_weinberg(), pdist(angles))):
        result = rs.group_test(counts, GROUPS, statistic="information", within=within)
        expected = rs.group_test(counts, GROUPS, distance=distances, method=rs.MonteCarlo(19))
        assert result.statistic == pytest.approx(expected.statistic, rel=1e-5)


def test_bray_curtis_across_tiles_and_strips():
    rng = np.random.default_rng(0)
    table = rng.poisson(0.7, (601, 23)) + (np.arange(23) == 0)
    shares, groups = table / table.sum(axis=1, keepdims=True), rng.integers(2, size=601)
    expected = squareform(pdist(shares, "braycurtis"))
    np.testing.assert_allclose(bray_curtis(shares), expected, atol=1e-14)
    within = sum((expected[groups == g][:, groups == g] ** 2).mean(axis=1).sum() for g in (0, 1))
    pseudo_f = ((expected**2).mean(axis=1).sum() / within - 1) * 599
    result = rs.group_test(table, groups, distance="bray", method=rs.MonteCarlo(19))
    assert result.statistic == pytest.approx(pseudo_f)


@pytest.mark.parametrize("strata", [[0] * 6, [0, 1, 0, 1, 1, 2]])
def test_arrangements_are_enumerated_and_drawn_evenly(strata):
    labels, strata = np.array([0, 1, 1, 2, 0, 0]), np.array(strata)
    law, orders = Exchange(labels, strata), map(list, permutations(range(6)))
    expected = {tuple(labels[own]) for own in orders if (strata[own] == strata).all()}
    found = [tuple(row) for batch, _ in law.outcomes() for row in batch]
    assert (sorted(found), law.n_outcomes) == (sorted(expected), len(expected))
    drawn, counts = np.unique(law.draw(6000, np.random.default_rng(0)), axis=0, return_counts=True)
    assert set(map(tuple, drawn)) == expected
    assert stats.chisquare(counts).pvalue > 1e-4


def test_wide_keys_shuffle_within_strata():
    labels, strata = np.arange(5000), np.arange(5000) % 3
    drawn = Exchange(labels, strata).draw(3, np.random.default_rng(0))
    assert (np.sort(drawn) == labels).all() and (drawn % 3 == strata).all()
    assert abs(np.corrcoef(drawn[0], labels)[0, 1]) < 0.06
