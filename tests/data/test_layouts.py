"""An input is taken for what it is, or refused."""

import datetime
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse, stats

import raostat as rs
from raostat.data.tables import as_table

TALLIES = {
    "Counter": Counter,
    "pandas": lambda x: pd.Series(x).value_counts(),
    "pandas, reset": lambda x: pd.Series(x).value_counts().reset_index(),
    "pandas, to_frame": lambda x: pd.Series(x).value_counts().to_frame(),
    "pandas, MultiIndex": lambda x: pd.DataFrame({"x": x}).value_counts(),
    "pandas, categorical": lambda x: pd.Series(x, dtype="category").value_counts(),
    "pandas, nullable": lambda x: pd.Series(x).convert_dtypes().value_counts(),
    "pandas, size": lambda x: pd.DataFrame({"x": x}).groupby("x", as_index=False).size(),
    "pandas, dict": lambda x: pd.Series(Counter(x)),
    "polars": lambda x: pl.Series("x", x).value_counts(),
    "polars, len": lambda x: pl.DataFrame({"x": x}).group_by("x").len(),
    "polars, dicts": lambda x: pl.Series("x", x).value_counts().to_dicts(),
    "arrow": lambda x: pa.array(x).value_counts(),
    "pandas, unnamed size": lambda x: pd.DataFrame({"of": x}).groupby("of").size().reset_index(),
    "arrow, grouped": lambda x: pa.table({"x": x}).group_by("x").aggregate([("x", "count")]),
    "numpy": np.unique_counts,
}
DAYS = datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)


@pytest.mark.parametrize("form", TALLIES)
@pytest.mark.parametrize("labels", [("a", "b"), (0, 1), (2.5, 7.0), (False, True), DAYS], ids=str)
def test_a_tally_is_one_sample_matched_by_label(form, labels):
    (a, b), tally = labels, TALLIES[form]
    result = rs.two_sample_test(tally([a] * 30 + [b] * 5), tally([b] * 30 + [a] * 5))
    assert result.pvalue == pytest.approx(stats.fisher_exact([[30, 5], [5, 30]]).pvalue)
    assert rs.one_sample_test(tally([b] * 30 + [a] * 10), {a: 0.25, b: 0.75}).pvalue > 0.999


@pytest.mark.parametrize("form", ["Counter", "pandas", "pandas, reset", "polars", "arrow"])
@pytest.mark.parametrize("labels", [(1, 0), ("a", "b"), ("AA", "aa"), (True, False)], ids=str)
def test_samples_with_nothing_in_common_are_far_apart(form, labels):
    first, second = (TALLIES[form]([label] * 20) for label in labels)
    expected = stats.fisher_exact([[20, 0], [0, 20]]).pvalue
    assert rs.two_sample_test(first, second).pvalue == pytest.approx(expected)


@pytest.mark.parametrize(
    ("sample", "null"),
    [
        ({True: 30, False: 10}, {0: 0.25, 1: 0.75}),
        ({True: 30, False: 10}, pd.Series([0.25, 0.75])),
        ({"1.0": 30, np.float32(0): 10}, {0: 0.25, 1: 0.75}),
        ({DAYS[1]: 30, DAYS[0]: 10}, pd.Series([0.25, 0.75], pd.to_datetime(DAYS))),
        ({np.datetime64(DAYS[1], "ns"): 30, "2020-01-01": 10}, {DAYS[0]: 0.25, DAYS[1]: 0.75}),
        ({None: 10, np.nan: 10, pd.NA: 10, "a": 10}, {"a": 0.25, None: 0.75}),
        (pl.Series([None] * 3 + ["a"]).value_counts(), {"a": 0.25, np.nan: 0.75}),
        ({"a": 10, "b": 30}, pd.Series([0.25, 0.75])),
        (Counter("bbaa"), [0.5, 0.5]),
        (pl.Series([10, 30]), [0.25, 0.75]),
        (pa.array([10, 30]), [0.25, 0.75]),
        (pd.DataFrame({"seen": [30, 10]}, ["b", "a"]), {"a": 0.25, "b": 0.75}),
        ({"kind": ["b", "a"], "seen": [30, 10]}, {"a": 0.25, "b": 0.75}),
        (np.array([[10], [30]]), [0.25, 0.75]),
        (sparse.dok_array(np.array([10, 30])), [0.25, 0.75]),
        ({"a": 10, "b": 30, "Total": 40}, {"a": 25, "b": 75, "Total": 100}),
    ],
)
def test_a_sample_that_equals_its_null(sample, null):
    assert rs.one_sample_test(sample, null).pvalue == pytest.approx(1)


FRAME = pd.DataFrame({"site": ["x", "y"], "a": [1, 3], "b": [2, 0]})


@pytest.mark.parametrize(
    "data",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.astype({"site": "category", "a": float}),
        FRAME.set_index("site").astype(pd.SparseDtype(int, 0)),
        FRAME.to_dict("list"),
        FRAME.to_dict("records"),
        FRAME.to_records(index=False),
        dict(FRAME.set_index("site").iterrows()),
        pl.from_pandas(FRAME),
        pa.table(FRAME),
        {"x": {"a": 1, "b": 2}, "y": {"a": 3}},
        {"x": pl.Series([*"abb"]).value_counts().sort(""), "y": pl.Series([*"aaa"]).value_counts()},
        pd.crosstab(np.array([*"xxxyyy"]), np.array([*"abbaaa"]), margins=True),
        pd.crosstab(np.array([*"xxxyyy"]), np.array([*"abbaaa"]), margins=True, margins_name="Sum"),
    ],
)
def test_one_table_in_many_containers(data):
    table = as_table(data, "it")
    assert (table.rows, table.columns) == (("x", "y"), ("a", "b"))
    assert (table.values.tolist(), table.values.dtype) == ([[1, 2], [3, 0]], np.int64)


def test_a_first_column_of_identifiers_is_no_category():
    table = as_table(pl.DataFrame({"year": [2020, 2021], "a": [1, 3], "b": [2, 0]}), "it")
    assert (table.rows, table.columns) == (("2020", "2021"), ("a", "b"))


def test_the_margin_of_shares_is_set_aside():
    table = pd.crosstab(np.array([*"xxy"]), np.array([*"aba"]), margins=True, normalize="index")
    assert as_table(table, "it").rows == ("x", "y")


def test_a_reference_of_tallies_is_counts():
    tallies = [pl.Series([1] * ones + [2] * 5).value_counts() for ones in range(1, 9)]
    assert sorted(rs.learn_manifold(tallies).reference.columns) == ["1", "2"]


def test_rows_may_spell_a_label_differently():
    assert as_table([{"Red": 1, "AA": 2}, {"red ": 3, "aa": 4}], "it").columns == (
        "Red",
        "AA",
        "aa",
    )


def test_a_word_that_is_not_a_total_stays():
    assert as_table({"the": 9, "of": 4, "all": 2}, "it").width == 3
    assert as_table({"l": 1, "m": 2, "n": 3}, "it").width == 3
    assert as_table([{"m": 3, "n": 1}, {"m": 4, "n": 2}], "it").columns == ("m", "n")
    assert as_table(pd.DataFrame({"y": [3, 4], "n": [5, 1]}), "it").columns == ("y", "n")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ([1, 2, 3], {"a": 3, "b": 4}, "3 in the first"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [1, 2], "'a' appears more than once"),
        ([1e200, 1e200], [1, 2], "limit"),
        ([10**400, 1], [1, 2], "number"),
        (np.array([2**63 - 1] * 2), [1, 2], "limit"),
        (pd.DataFrame({"a": ["1", "3"], "b": 2, "c": 3}), [1, 2], "counts or row names"),
        (pd.DataFrame({"a": pd.Categorical([1, 3]), "b": 2, "c": 3}), [1, 2], "or row names"),
        (pd.DataFrame({"a": 1, "b": ["2", "x"]}), [1, 2], "row '1', category 'b' is 'x'"),
        (pd.DataFrame({"a": 1, "b": pd.array([2, None])}), [1, 2], "'b' is missing"),
        (pd.DataFrame({"a": 1, "b": pd.to_datetime(DAYS)}), [1, 2], "'b' is '2020-01-01'"),
        (np.array([1, 2], "m8[ns]"), [1, 2], "must be a number"),
        ([True, False, True], [True, True, False], "count labels first"),
        (pd.Series([1, 2], dtype="category"), [1, 2], "count labels first"),
        (np.ma.masked_equal([1, -9], -9), [1, 2], "column 1 is missing"),
        (pd.DataFrame({"a": [1, 1], "b": [1, 2]}).value_counts().reset_index(), [1], "Pivot"),
        ({0: 30, 1: 10}, {"yes": 30, "no": 10}, "No category is shared"),
        ({"red": 3, "blue": 1}, {"rot": 3, "blau": 1}, "No category is shared"),
        (pd.Series([5, 9, 2]), {1: 5, 2: 9, 3: 2}, "labels or positions"),
        (pd.Series([1, 1, 0]).value_counts(), [1, 2], "order in which they were counted"),
        ({1: 2, 0: 1}, [1, 2], "Label it, or sort them"),
        (pl.DataFrame({"year": [1, 1], "a": 2, "b": 3}), [1, 2], "its values repeat"),
        (Counter("bba"), [1, 2], "order in which they were counted"),
        ({"mean": 1, "sd": 1}, {"mean": 2, "sd": 1}, "parameters of a family"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(first, second, message):
    with pytest.raises(rs.InputError, match=message):
        rs.two_sample_test(first, second)


@pytest.mark.parametrize("form", [list, pd.DataFrame])
@pytest.mark.parametrize("names", [("mean", "sd"), ("a", "b")])
def test_points_of_a_family_are_not_a_reference_table(form, names):
    with pytest.raises(rs.InputError, match="parameters of a family"):
        rs.learn_manifold(form([dict(zip(names, (x / 2, 1), strict=False)) for x in range(9)]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_one_rule_says_what_is_counts(form):
    counts = np.array([[3, 0, 7], [1, 1, 0]])
    for values in (counts, counts.astype(np.float32), counts / 10 * 10):
        assert rs.Table(form(values)).is_counts
    for values in (counts / 10, counts + 0.5, np.eye(3, dtype=int)):
        assert not rs.Table(form(values)).is_counts


@pytest.mark.parametrize(
    "null",
    [
        [50.0, 30.0, 19.9, 0.0],
        [50.1, 30.0, 19.9, 0.0],
        np.array([50.1, 30.0, 19.9, 0.0]) / 100,
        np.float32([0.501, 0.3, 0.199, 0]),
        [51, 30, 19, 0],
    ],
)
def test_a_zero_in_a_rounded_null_is_rounded(null):
    result = rs.one_sample_test([500, 300, 199, 1], null, rng=0)
    assert result.pvalue > 0.2
    assert any("rounded" in note for note in result.notes)
    assert rs.one_sample_test([490, 290, 190, 30], null, rng=0).pvalue < 0.001


@pytest.mark.parametrize(
    "null", [[0.5, 0.5, 0], [25, 75, 0], [1 / 3, 2 / 3, 0], [63 / 64, 1 / 64, 0]]
)
def test_a_zero_in_an_exact_null_is_exact(null):
    assert rs.one_sample_test([50, 50, 1], null).pvalue == 0


@pytest.mark.parametrize(("size", "hidden"), [(100, 0.00049), (1000, 0.00049), (20_000, 0)])
def test_the_size_with_a_rounded_zero(size, hidden):
    rng = np.random.default_rng(size)
    samples = rng.multinomial(size, [0.601 - hidden / 2, 0.399 - hidden / 2, hidden], 200)
    method = rs.MonteCarlo(99)
    found = [rs.one_sample_test(s, [60.1, 39.9, 0], method=method, rng=rng).pvalue for s in samples]
    assert np.mean(np.array(found) <= 0.05) < 0.085


RISING = pd.Series(np.repeat([1, 2, 3], [5, 10, 30]))


@pytest.mark.parametrize(
    ("tally", "cause"),
    [
        (np.unique(RISING, return_counts=True), "numpy.unique"),
        (RISING.value_counts().to_dict(), "order in which"),
        (RISING.map({1: "c", 2: "a", 3: "b"}).value_counts(ascending=True), "order in which"),
        (pd.DataFrame({"face": [1, 2, 3], "rolls": [5, 10, 30]}), "counts up"),
    ],
)
def test_a_tally_that_nothing_marks_is_refused(tally, cause):
    with pytest.raises(rs.InputError, match=cause):
        rs.one_sample_test(tally, [0.1, 0.2, 0.7])


def test_a_tally_is_not_taken_for_measurements():
    for tally in (RISING.value_counts(), np.unique(RISING, return_counts=True)):
        with pytest.raises(rs.InputError, match="repeat"):
            rs.one_sample_test(tally, stats.poisson(2))
    assert rs.Measurements(Counter(RISING)).sizes == [45]
    assert rs.Measurements(RISING.rename("count")[RISING != 2]).sizes == [35]


def test_labels_and_variables_match_despite_noise_and_case():
    assert rs.two_sample_test({0.1: 30, 0.1 + 0.2: 5}, {0.1: 30, 0.3: 5}).pvalue == 1
    frame = pd.DataFrame({"h": np.arange(20.0), "w": np.arange(20.0) ** 2})
    turned = frame[["w", "h"]]
    assert rs.two_sample_test(rs.Measurements(frame), turned.rename(columns=str.upper)).pvalue == 1
    with pytest.raises(rs.InputError, match="variables"):
        rs.two_sample_test(rs.Measurements(frame), turned.rename(columns={"h": "height"}))


def survey(seed, depth=(50, 5000), rows=120):
    """Counts whose shares vary from row to row, as real ones do."""
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.geomspace(9, 0.3, 8), rows)
    totals = np.geomspace(*depth, rows).round().astype(int)
    return pd.DataFrame(rng.multinomial(rng.permutation(totals), shares), columns=[*"pqrstuvw"])


def in_memory_and_from_a_file(frame, folder):
    frame.to_csv(path := folder / "t.csv", index=False)
    return lambda: as_table(frame, "it"), lambda: rs.read_table(path)


@pytest.mark.parametrize("place", [0, 8])
@pytest.mark.parametrize(
    ("depth", "bounds", "sign"),
    [
        ((50, 5000), (1, 3), "varies less"),
        ((50, 5000), (18, 80), "does not grow"),
        ((900, 900), (0, 500), "left over"),
    ],
)
def test_whole_numbers_that_do_not_vary_as_counts_do(tmp_path, place, depth, bounds, sign):
    frame = survey(0, depth)
    frame.insert(place, "m", np.random.default_rng(1).integers(*bounds, len(frame)))
    with pytest.raises(rs.InputError, match=f"'m'.*{sign}"):
        in_memory_and_from_a_file(frame, tmp_path)[1]()
    with pytest.raises(rs.InputError, match="'age' may be"):
        as_table(frame.rename(columns={"m": "age"}), "it")
    assert rs.read_table(tmp_path / "t.csv", columns="*").width == 9


def test_a_name_alone_does_not_stop_a_program():
    assert as_table(survey(0).rename(columns={"p": "run", "w": "year"}), "it").width == 8


def test_counts_are_not_taken_for_metadata():
    for seed in range(100):
        depth = [(50, 5000), (5, 40), (300, 300), (100, 130)][seed % 4]
        assert as_table(survey(seed, depth, rows=[12, 40, 200][seed % 3]), "it").width == 8


def test_files_and_frames_set_aside_the_same_totals(tmp_path):
    frame = pd.DataFrame({"site": ["x", "y", "x total", "z", "All"], "a": [1, 3, 4, 9, 13]})
    frame = frame.assign(b=[2, 5, 7, 1, 8], Sum=[3, 8, 11, 10, 21])
    for read in in_memory_and_from_a_file(frame, tmp_path):
        assert (read().rows, read().values.tolist()) == (("x", "y", "z"), [[1, 2], [3, 5], [9, 1]])


def test_a_result_names_the_columns_at_both_ends():
    frame = survey(0, rows=2).assign(x=4, visits=7)
    assert rs.k_sample_test(frame).contents.endswith(
        "10 categories (p, q, r, s, t, ..., x, visits)"
    )
