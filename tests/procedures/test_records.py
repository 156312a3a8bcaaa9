"""What is read from a frame, what is refused, and how records are saved and shown."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import raostat as rs
from raostat.cli import main
from tests.contracts.test_records import FEW, drifting, frame

X = np.random.default_rng(0).normal(size=(2, 60))


def compared(first, second, **options):
    return rs.two_sample_test(rs.Records(first), rs.Records(second), rng=1, **options)


def test_the_exact_pvalue_is_the_share_of_splits():
    pool = pd.DataFrame({"x": [5, 4, None, 1, 2, 2, 0], "c": list("aabbbcb")})
    tests = [compared(pool.loc[[*own]], pool.drop([*own])) for own in combinations(range(7), 3)]
    values = np.array([own.statistic for own in tests])
    assert tests[0].method == "exact"
    assert [own.pvalue for own in tests] == pytest.approx(
        (values >= values[:, None] - 1e-9).mean(1)
    )


def rated(low):
    return pd.Categorical(["low"] * low + ["high"] * (60 - low), ["low", "high"], ordered=True)


def stamped(start, values, unit):
    return pd.Timestamp(start) + pd.to_timedelta(np.rint(values), unit)


@pytest.mark.parametrize(
    ("first", "second", "change"),
    [
        ([2] * 9, [1] * 9, "higher, median 2 against 1"),
        (X[0] * 5, X[1], "wider"),
        ([None] * 20, ["a", "b"] * 10, "missing, 100% against 0%"),
        (X[0] < 1.5, X[1] < 0, "higher, m"),
        (rated(10), rated(50), "higher, median 'high' against 'low'"),
        (stamped("1980", X[0] * 900, "D"), stamped("1984", X[1] * 900, "D"), "lower, median 19"),
        (
            stamped("2020-01-02 15:30", X[0], "m"),
            stamped("2020-01-01 09:30", X[1], "m"),
            "higher, median 15:",
        ),
        ([f"9:{at:02}:00" for at in range(60)], [f"15:{at:02}" for at in range(60)], "lower"),
        ([2] * 50 + [None] * 10, [1] * 60, "higher, median 2 against 1; missing, 16.7% against 0%"),
        (["1.2.10"] * 9, ["1.2.11"] * 9, "new value '1.2.10'"),
        ([10**7 + 1] * 9, [10**7] * 9, "higher, median 10000001 against 10000000"),
        ([0] * 990 + [600] * 10, [0] * 9900 + [10] * 100, "another shape, range 0 to 600"),
        (
            [f"a {at}" if at % 3 else None for at in range(60)],
            [f"b {at}" for at in range(60)],
            "missing, 33.3% against 0%",
        ),
        ([*X[0], *[np.inf] * 40], X[1] * 1e-3, ""),
    ],
)
def test_each_type_of_column(first, second, change):
    result = compared(pd.DataFrame({"x": first}), pd.DataFrame({"x": second}), method=FEW)
    assert result.pvalue <= 0.05
    assert result.drivers[0].change.startswith(change)
    assert rs.plots.column(result, "x").patches


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("user_id", 7 * np.arange(60), 7 * np.arange(60, 120)),
        ("line", np.arange(60), np.arange(60, 120)),
        ("comment", [f"a {at}" for at in range(60)], [f"b {at}" for at in range(60)]),
        ("when", ["2020-01-02"] * 60, ["2020-01-01"] * 60),
        ("when", ["1/2/2020"] * 60, ["1/1/2020"] * 60),
        ("when", ["2020-02"] * 60, ["2020-01"] * 60),
        ("when", ["02-Jan-2020"] * 60, ["01-Jan-2020"] * 60),
        ("OrderDate", [20200102] * 60, [20200101] * 60),
        ("created_at", 1.6e9 + 86400 + 9 * np.arange(60), 1.6e9 + 9 * np.arange(60)),
        ("order_no", 7 * np.arange(60), 7 * np.arange(60, 120)),
        ("month", [3] * 60, np.arange(60) % 12),
    ],
)
def test_what_names_a_row_or_a_batch_is_set_aside(name, first, second):
    result = compared({"x": X[0], name: first}, {"x": X[1], name: second}, method=FEW)
    assert result.statistic == compared({"x": X[0]}, {"x": X[1]}, method=FEW).statistic
    assert f"Set aside {name!r}" in result.notes[0]


@pytest.mark.parametrize(("name", "others"), [("id", 8), ("line", 60)])
def test_a_small_samples_identifiers_are_set_aside(name, others):
    first = {"x": X[0, :8], name: np.arange(100, 108)}
    assert name in compared(first, {"x": X[1, :others], name: np.arange(others)}).notes[0]


def test_another_mix_of_clusters_with_the_same_means_is_seen():
    rng = np.random.default_rng(3)
    centres = 2 * rng.normal(size=(2, 40))
    first, second = (own * rng.choice([-1, 1], (30, 1)) for own in centres)
    pair = [np.vstack([first[:24], second[:6]]), np.vstack([first[:6], second[:24]])]
    assert compared(*(own + rng.normal(size=own.shape) for own in pair), method=FEW).pvalue <= 0.05


def test_many_columns_of_many_labels_keep_their_joint_scores_few():
    labels = np.random.default_rng(0).integers(30, size=(300, 200))
    records = rs.Records(pd.DataFrame(labels).astype("category"), by=np.arange(300) % 3)
    assert len(rs.learn_manifold(records).space.whitening) <= 1000


def test_constant_columns_are_no_evidence():
    assert compared({"x": [1] * 9, "y": [None] * 9}, {"x": [1] * 5, "y": [None] * 5}).pvalue == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compared({"x": X[0]}, {"x": ["a", "b"]}), "'x' has changed type"),
        (lambda: compared(*({"x": [*map(str, x), "?"]} for x in X)), "as text, among them '.'"),
        (lambda: compared({"x": X[0], "y": X[1]}, {"x": X[1]}), "'y' .* absent from the second"),
        (
            lambda: compared({"x": X[0]}, {"x": X[1]}, within=drifting()),
            "of the reference is absent",
        ),
        (lambda: compared({"x": X[0]}, {"x": X[1]}, statistic="pearson"), "one statistic"),
        (lambda: compared({"x": X[0]}, {"x": X[1]}, within=rs.hardy_weinberg()), "Records cannot"),
        (lambda: rs.one_sample_test(rs.Records(X), [0.5, 0.5]), "two_sample_test"),
        (
            lambda: rs.confidence_region(frame(np.random.default_rng(0), 9), within=drifting()),
            "no stated",
        ),
        (lambda: rs.learn_manifold(rs.Records(X)), "by="),
        (lambda: rs.Records({"x": [1, 2]}, by="day"), "names 'day'"),
        (lambda: rs.Records({"x": [1, 2], "day": [1, None]}, by="day"), "Row 1"),
        (lambda: rs.Records(np.zeros((2, 5000))), "limit is 4,096"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rs.InputError, match=message):
        call()


def test_measurements_of_many_variables_are_records():
    first, second = np.random.default_rng(1).normal(size=(2, 40, 6))
    wide = rs.two_sample_test(rs.Measurements(first, variables=6), second, method=FEW)
    assert wide.statistic == pytest.approx(compared(first, second, method=FEW).statistic)


def test_a_saved_manifold_gives_the_same_answers(tmp_path):
    drifting().save(tmp_path / "past.npz")
    rng, loaded = np.random.default_rng(2), rs.load_manifold(tmp_path / "past.npz")
    today, baseline = frame(rng, 30, shift=0.2), frame(rng, 90)
    ours, theirs = (
        compared(today, baseline, within=own, method=FEW) for own in (drifting(), loaded)
    )
    assert (ours.statistic, ours.pvalue) == (theirs.statistic, theirs.pvalue)
    assert loaded.dim == 1
    assert loaded.place(today) == pytest.approx(drifting().place(today))
    with pytest.raises(rs.InputError, match="saved manifold"):
        rs.reference_gain(loaded)


def test_batches_that_a_sample_pools_are_held_out_of_the_reference():
    rows = np.random.default_rng(5).normal(size=(240, 5))
    manifold = rs.learn_manifold(rs.Records(rows[:180], by=np.arange(180) // 30))
    notes = [compared(rows[:n], rows[180:], within=manifold, method=FEW).notes for n in (90, 180)]
    assert "learnt without it" in notes[0][0]
    assert not notes[1]


def test_a_manifold_finds_a_few_rows_of_one_tight_batch():
    rng = np.random.default_rng(6)
    rows = 2 * rng.normal(size=(160, 1, 4)) + rng.normal(size=(160, 20, 4))
    manifold = rs.learn_manifold(rs.Records(np.vstack(rows[:60, :10]), by=np.arange(600) // 10))
    samples = rs.Records(np.vstack(rows[60:, :3]), by=np.arange(300) // 3)
    result = rs.two_sample_test(samples, np.vstack(rows[:60, 10:]), within=manifold, rng=1)
    assert np.mean(result.pvalue <= 0.05) > 0.6


def test_the_sizes_of_batches_are_no_difference_between_groups():
    rng, batches = np.random.default_rng(7), np.arange(16).repeat([150] * 4 + [8] * 12)
    studies = (
        rs.Records({"x": rng.random(696) < 0.03, "y": rng.poisson(0.3, 696)}, by=batches)
        for _ in range(100)
    )
    tests = (rs.group_test(own, np.arange(16) < 4, method=FEW, rng=1) for own in studies)
    assert sum(own.pvalue <= 0.05 for own in tests) <= 6


def test_two_rows_of_a_new_label_stand_out_among_controls():
    rng = np.random.default_rng(8)
    past, today = frame(rng, 100, 60), frame(rng, 100).drop(columns="day", errors="ignore")
    today.loc[:1, "carrier"] = "ZZ"
    result = rs.control_test(rs.Records(today), rs.Records(past, by="day"), rng=1)
    assert result.pvalue <= 0.05
    assert str(result.drivers[0]) == "carrier: new value 'ZZ'"


def test_the_gain_of_a_reference():
    assert rs.reference_gain(drifting(), n=10, rng=1).gains


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(4)
    frame(rng, 50, 19).to_csv("past.csv", index=False)
    frame(rng, 50).assign(day=19, carrier="<ZZ>").to_csv("today.csv", index=False)
    line = "test today.csv --controls past.csv --rows day --format json"
    refused = CliRunner().invoke(main, line)
    assert (refused.exit_code, "--records" in refused.stderr) == (2, True)
    found = json.loads(CliRunner().invoke(main, f"{line} --records --report r.html").stdout)
    assert [(own["sample"], own["pvalue"]) for own in found["results"]] == [("19", 0.05)]
    assert "carrier: new value &#39;&lt;ZZ&gt;&#39;" in (tmp_path / "r.html").read_text("utf-8")
    assert not CliRunner().invoke(main, "learn past.csv --records --rows day -o past.npz").exit_code
    line = "test today.csv --versus past.csv --manifold past.npz --rows day --fail-on-reject"
    assert CliRunner().invoke(main, line).exit_code == 1
