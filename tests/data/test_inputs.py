"""Small inputs that other tools get wrong."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import raostat as rs
from tests.common import COUNTS, NULL, STATISTICS

CHI_SQUARED = {"statistic": "pearson", "method": rs.Asymptotic()}


@pytest.mark.parametrize("null", [[0.333] * 3, [33.3] * 3, [10] * 3])
def test_rounded_percent_and_expected_nulls_are_rescaled_with_a_note(null):
    result = rs.one_sample_test([12, 9, 9], null, **CHI_SQUARED)
    assert round(result.pvalue, 3) == 0.741
    assert "rescaled" in result.notes[0]


@pytest.mark.parametrize(
    ("sample", "null", "message"),
    [
        ([1, 2, 3], [0.2, 0.3, 0.3], "sums to 0.8.*missing"),
        ([10, 2, 3, 4], [9, 3, 3, 1], "sums to 16.*ratio"),
        ([[1, 2], [0.5, 0.5]], [0.5, 0.5], "row 1, column 0.*whole counts"),
        ([[1, 2], [3, -1]], [0.5, 0.5], "row 1, column 1.*negative"),
        (
            pd.DataFrame({"a": [1, None], "b": 2}, ["x", "y"]),
            [0.5, 0.5],
            "'y', category 'a' is missing",
        ),
        ([1, "two"], [0.5, 0.5], "column 1.*number"),
        ([0, 0], [0.5, 0.5], "no observations"),
        ([], [0.5, 0.5], "nothing"),
        ([[1, 2], [3]], [0.5, 0.5], "different lengths"),
        ([1, 2, 3], [0.5, 0.5], "3 categories"),
        ({"red": 1, "pink": 2}, {"red": 0.5, "blue": 0.5}, "'pink'.*'blue'"),
        ([10**14, 1], [0.5, 0.5], "limit"),
    ],
)
def test_bad_input_names_the_cause_and_place(sample, null, message):
    with pytest.raises(rs.InputError, match=message):
        rs.one_sample_test(sample, null)


@pytest.mark.parametrize(
    "form", [dict, pd.Series, lambda d: pd.DataFrame([d]), lambda d: pl.DataFrame([d])]
)
def test_categories_are_matched_by_label(form):
    sample, null = {"red": 24, "green": 12, "blue": 4}, {"Blue": 0.1, "green ": 0.3, "red": 0.6}
    result = rs.one_sample_test(form(sample), form(null))
    assert np.allclose(
        [result.statistic, result.pvalue], np.reshape([0, 1], np.shape([result.pvalue] * 2))
    )


def test_an_unlabelled_null_between_two_orders_is_refused():
    manifold = rs.learn_manifold(
        pd.DataFrame(rs.hardy_weinberg().sample(9, rng=0), columns=[*"abc"])
    )
    with pytest.raises(rs.InputError, match="different orders"):
        rs.one_sample_test({"c": 9, "b": 5, "a": 1}, [0.49, 0.42, 0.09], within=manifold)


def test_two_samples_take_the_union_of_labels():
    assert rs.two_sample_test({"a": 14, "b": 15, "c": 1}, {"a": 20, "b": 20}).pvalue > 0.5


@pytest.mark.parametrize("statistic", STATISTICS)
def test_an_impossible_count_rejects_outright(statistic):
    rows = [[0.4, 0.6, 0], [0.5, 0.5, 0], [0.7, 0.3, 0]]
    within = rs.learn_manifold(rows) if statistic == "averaged-likelihood" else None
    sample = {"a": 5, "b": 5, "c": 1}
    result = rs.one_sample_test(sample, [0.5, 0.5, 0], statistic=statistic, within=within)
    assert result.pvalue == 0
    assert "'c'" in result.notes[-1]


def test_empty_categories_change_nothing():
    assert round(rs.one_sample_test([11, 9, 0], [0.5, 0.5, 0], **CHI_SQUARED).pvalue, 3) == 0.655
    assert round(rs.one_sample_test([11, 9, 0], [0.5, 0.5, 0]).pvalue, 3) == 0.824
    for method in (None, rs.Exact(), rs.MonteCarlo(9), rs.Asymptotic()):
        assert rs.one_sample_test([7], [1], method=method).pvalue == pytest.approx(1)


def test_ties_count_and_simulation_never_gives_zero():
    assert round(rs.one_sample_test([4, 1, 1], [1 / 3] * 3).pvalue, 3) == 0.383
    simulated = rs.one_sample_test([4, 1, 1], [1 / 3] * 3, method=rs.MonteCarlo(), rng=0)
    assert abs(simulated.pvalue - 0.383) < 4 * simulated.standard_error < 0.02
    assert rs.one_sample_test([30, 0, 0], [1 / 3] * 3, method=rs.MonteCarlo(999)).pvalue == 0.001


def test_the_reported_seed_repeats_a_run():
    first = rs.one_sample_test(COUNTS, NULL, method=rs.MonteCarlo())
    assert (
        rs.one_sample_test(COUNTS, NULL, method=rs.MonteCarlo(), rng=first.seed).pvalue
        == first.pvalue
    )


def test_sparse_and_dense_tables_agree():
    table = rs.spherical().sample(80, total=40, rng=0)
    dense, thin = (
        rs.one_sample_test(form(table[:5]), NULL, within=rs.learn_manifold(form(table[5:])), rng=1)
        for form in (np.asarray, sparse.csr_array)
    )
    assert np.allclose(dense.statistic, thin.statistic)


def test_totals_of_billions():
    manifold = rs.learn_manifold(rs.spherical().sample(100, rng=0))
    near = rs.spherical().probabilities([np.pi / 4 + 1e-4, np.arctan(np.sqrt(2))])
    samples = np.random.default_rng(0).multinomial(5 * 10**9, [NULL, near])
    for within in (None, manifold):
        found = rs.one_sample_test(samples, NULL, within=within, rng=1).pvalue
        assert found[1] < 0.001 < 0.05 < found[0]
