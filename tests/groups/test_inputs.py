"""Bad labels, the command and its report, and the two ways of comparing groups that mislead."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.spatial.distance import pdist, squareform

import raostat as rs
from benchmarks.power.groups import rows_about
from raostat.cli import main

ROW = np.arange(24)
LABELS = pd.DataFrame(
    {
        "diet": np.array(["meat", "<b>$fish$", "_plants"])[ROW % 3],
        "site": ROW // 6,
        "subject": [f"p{row % 12}" for row in ROW],
        "age": 20.5 + ROW**2 % 11,
    },
    pd.Index([f"s{row}" for row in ROW], name="sample"),
)
COUNTS = rows_about(np.random.default_rng(0), 0.6 * (ROW % 3), count=24)
FRAME = pd.DataFrame(COUNTS, LABELS.index).add_prefix("taxon ")
HALVES = ROW // 12


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LABELS.join(FRAME).to_csv("study.csv")
    FRAME.to_csv("counts.csv")
    LABELS[::-1].to_csv("labels.tsv", sep="\t")


def run(line, status=0, **options):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def answer(line, **options):
    output = run(f"test {line} --seed 1 --draws 999 --format json", **options).stdout
    return [json.loads(output)["results"][0][name] for name in ("statistic", "pvalue")]


def expected(table, groups, **options):
    result = rs.group_test(table, groups, **options, method=rs.MonteCarlo(999), rng=1)
    return pytest.approx([result.statistic, result.pvalue])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ["a"] * 24}, "only one group, 'a'"),
        ({"groups": [*"ab" * 11, "a", None]}, "missing for row 's23'"),
        ({"groups": LABELS.diet[1:]}, "row 's0' of the table cannot be found"),
        ({"groups": list(LABELS.index)}, "Every group has only one row"),
        ({"groups": ROW == 0}, "'True' has only one row.*control_test"),
        ({"strata": ROW // 6}, "confounded with the strata.*units="),
        ({"covariates": LABELS.site.astype(str)}, "confounded with the covariates"),
        ({"covariates": np.random.default_rng(0).normal(size=(24, 22))}, "too few rows"),
        ({"units": ROW // 2, "strata": ROW % 2}, "lies in several strata"),
        ({"distance": "unifrac"}, "no distance 'unifrac'"),
        ({"distance": np.ones((24, 24))}, "may hold similarities"),
        ({"distance": np.triu(np.ones((24, 24)), 1)}, "differs from the distance back"),
        ({"distance": np.zeros((5, 5))}, "24 rows in the table, but 5"),
        ({"statistic": "wald"}, "cannot compare groups"),
        ({"method": rs.Asymptotic()}, "no chi-squared limit"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.group_test(FRAME, **{"groups": HALVES} | options)


def test_too_few_permutations_are_named():
    result = rs.group_test(COUNTS[:6], list("aaabbb"))
    assert "too few permutations to reach level 0.05" in result.notes[-1]
    assert result.least_pvalue == 0.1
    assert rs.group_test(COUNTS[:7], list("aaabbbb")).least_pvalue == 1 / 35
    shown = run("test counts.csv --metadata labels.tsv --groups diet --draws 99 --alpha 0.001")
    assert shown.stdout.startswith("There are too few permutations") and "draws" in shown.stdout


def test_whole_numbers_that_repeat_name_groups_and_others_are_a_trend():
    assert list(rs.group_test(COUNTS, ROW % 3).groups) == ["0", "1", "2"]
    trend = rs.group_test(COUNTS, ROW % 3 * 1.0, rng=0)
    assert trend.pairwise == () and ("0", "rises") in [own[::2] for own in trend.drivers_at(1)]
    assert rs.group_test(COUNTS, ROW).samples == ("trend",)
    line = "counts.csv --metadata labels.tsv --groups site"
    assert answer(line) == expected(COUNTS, ROW // 6)
    assert answer(f"{line} --numeric") == expected(COUNTS, ROW // 6 * 1.0)


@pytest.mark.parametrize("role", ["strata:site", "units:subject", "covariates:age,site"])
def test_the_command_matches_the_library_in_every_layout(role):
    role, names = role.split(":")
    wanted = expected(FRAME, LABELS.diet, **{role: LABELS[names.split(",")]})
    flags = f"--groups diet --{role} {names}"
    FRAME.T.to_csv("turned.csv")
    long = LABELS.join(FRAME).reset_index().melt(["sample", *LABELS], None, "taxon", "reads")
    long.to_csv("long.csv", index=False)
    for source in (
        "study.csv --drop site,subject,age",
        "counts.csv --metadata labels.tsv",
        "turned.csv --transpose --metadata labels.tsv",
        "long.csv --rows sample --category taxon --count reads",
    ):
        assert answer(f"{source} {flags}") == wanted


def test_labels_from_standard_input_with_no_row_names():
    text = FRAME.assign(half=HALVES).to_csv(index=False)
    assert answer("- --groups half", input=text) == expected(COUNTS, HALVES)


def test_metadata_as_qiime_writes_it_with_a_filter_and_a_matrix():
    lines = Path("labels.tsv").read_text().replace("sample", "#SampleID").splitlines()
    lines[1:1] = ["#q2:types" + "\tcategorical" * 3 + "\tnumeric", "unused\t\t\t\t"]
    Path("labels.tsv").write_text("\n".join(lines))
    distances = squareform(pdist(COUNTS, "cityblock"))
    pd.DataFrame(distances, LABELS.index, LABELS.index).to_csv("distances.csv")
    line, kept = "counts.csv --metadata labels.tsv --groups diet", LABELS.diet != "meat"
    wanted = expected(FRAME[kept], LABELS.diet, covariates=LABELS.age)
    assert answer(f"{line} --covariates age --metadata-where diet!=meat") == wanted
    wanted = expected(FRAME, LABELS.diet, distance=distances)
    assert answer(f"{line} --distance distances.csv") == wanted


def test_measurements_from_the_command():
    values = np.random.default_rng(0).normal(HALVES[:, None], size=(24, 6))
    long = {"plot": LABELS.index.repeat(6), "side": HALVES.repeat(6), "height": values.ravel()}
    pd.DataFrame(long).to_csv("heights.csv", index=False)
    wanted = expected(rs.Measurements(values), HALVES)
    assert answer("heights.csv --value height --rows plot --groups side") == wanted


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("s7\t", "s_7\t", "row 's7' of the table cannot be found in labels.tsv"),
        ("s3\tmeat", "s3\tNA", "line 22, column 2 ('diet') is 'NA'"),
        ("s1\t", "s0\t_plants\t0\tp0\t1\ns1\t", "unlike an earlier line of the same sample"),
        ("diet", "food", "names 'diet'"),
    ],
)
def test_bad_metadata_exits_with_2(old, new, message):
    Path("labels.tsv").write_text(Path("labels.tsv").read_text().replace(old, new))
    assert message in run("test counts.csv --metadata labels.tsv --groups diet", 2).stderr


def test_report_and_json_hold_the_pairs_and_drivers():
    line = "test counts.csv --metadata labels.tsv --groups diet --seed 1 --draws 999"
    found = json.loads(run(f"{line} --format json --report out.html --fail-on-reject", 1).stdout)
    page = Path("out.html").read_text()
    assert len(found["pairwise"]) == 3 and found["differs_in"] == "location"
    assert found["drivers"][0]["category"] in page and "Pairs of groups" in page
    assert page.count("<img") == 3 and "<b>" not in page and "&lt;b&gt;$fish$" in page


def test_planning_from_the_command():
    line = "power counts.csv --metadata labels.tsv --groups diet --seed 1 --format json"
    pilot = rs.group_test(FRAME, LABELS.diet, rng=1)
    assert json.loads(run(line).stdout)["results"][0]["n"] == rs.group_sample_size(pilot).n
    found = json.loads(run(f"{line} --n 9 --n 12").stdout)["results"]
    assert found[1]["power"] == pytest.approx(rs.group_power(pilot, n=12).power)


def test_sums_of_unlike_rows_are_refused():
    wide = FRAME.assign(half=np.where(HALVES, "a", "b"))
    wide.to_csv("wide.csv")
    wide.reset_index().melt(["sample", "half"], None, "taxon", "n").to_csv("long.csv", index=False)
    for name, layout in (("wide.csv", ""), ("long.csv", "--category taxon --count n")):
        line = f"test {name} {layout} --rows half --versus {name}"
        line += " --samples-where half=a --versus-where half=b"
        assert "group_test (--groups COLUMN)" in run(line, 2).stderr
        run(f"{line} --independent")


def test_sums_of_draws_from_one_distribution_are_not():
    rng = np.random.default_rng(0)
    for total in (3, 30, 3000):
        counts = rng.multinomial(total, COUNTS[0] / COUNTS[0].sum(), 24)
        frame = pd.DataFrame(counts).add_prefix("taxon ").assign(half=np.where(HALVES, "a", "b"))
        frame.to_csv("lanes.csv", index=False)
        assert not rs.read_table("lanes.csv", rows="half").overdispersed


def test_tables_of_different_samples_are_not_paired():
    with pytest.raises(rs.InputError, match=r"name different rows.*group_test"):
        rs.two_sample_test(FRAME[:12], FRAME[12:])


def test_a_word_among_many_is_not_taken_for_an_identifier(tmp_path):
    names = [f"w_{word}" for word in (*"abcdefghijklmnopqrstuvwxyz", "no")]
    counts = np.random.default_rng(0).poisson(9, (6, len(names)))
    frame = pd.DataFrame(counts, list("uvwxyz"), names)
    frame.to_csv(tmp_path / "words.csv")
    assert rs.read_table(tmp_path / "words.csv").columns == tuple(names)
    frame.rename(columns={"w_no": "paper_no"}).to_csv(tmp_path / "words.csv")
    with pytest.raises(rs.InputError, match="paper_no"):
        rs.read_table(tmp_path / "words.csv")


def test_measured_variables_are_not_taken_for_shares():
    rng, groups = np.random.default_rng(0), np.repeat(["small", "large"], 20)
    table = rng.normal([40, 200, 4000], [3, 10, 300], (40, 3))
    table[20:] *= 1.2  # which changes no share
    with pytest.raises(rs.InputError, match="neither counts nor shares"):
        rs.group_test(table, groups)
    assert rs.group_test(rs.Measurements(table, variables=3), groups, rng=1).pvalue < 0.001
    assert rs.group_test(table / table.sum(axis=1, keepdims=True), groups, rng=1).pvalue > 0.05


def test_a_wide_frame_of_unlike_columns_must_say_what_it_holds():
    values = np.random.default_rng(0).normal(size=(30, 4))
    frame = pd.DataFrame(values, columns=[*"abcd"])
    assert len(rs.Measurements(frame)) == 30
    with pytest.raises(rs.InputError, match="variables=4"):
        rs.Measurements(frame.assign(d=frame.d + 100))


def test_euclidean_permanova_of_signed_variables():
    values, groups = np.random.default_rng(0).normal(size=(20, 4)), np.arange(20) % 2
    points, matrix = rs.Measurements(values, variables=4), squareform(pdist(values))
    ours = rs.group_test(points, groups, distance="euclidean", rng=1)
    assert ours.statistic == pytest.approx(rs.group_test(None, groups, distance=matrix).statistic)
    assert "euclidean" in repr(ours)
