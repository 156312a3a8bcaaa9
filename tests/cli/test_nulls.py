"""Nulls that the command takes by name."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import raostat as rs
from raostat.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def first(text, line, command="test data.csv --seed 1"):
    Path("data.csv").write_text(text)
    run = CliRunner().invoke(main, f"{command} --format json {line}")
    assert run.exit_code == 0, run.output
    return json.loads(run.stdout)["results"][0]


def test_genotypes_in_any_order():
    found = first("snp,AB,BB,AA\nrs1,190,10,9800\n", "--null hardy-weinberg")
    assert found["pvalue"] == pytest.approx(1.2702e-7, rel=1e-4)


def test_a_family_by_our_name_or_by_scipy_and_its_report():
    text = "x\n" + "\n".join(map(str, stats.expon.rvs(size=200, random_state=0)))
    ours = first(text, "--value x --null lognormal --report page.html")
    assert ours["pvalue"] == first(text, "--value x --null lognorm")["pvalue"] < 0.01
    assert ours["departure"] in Path("page.html").read_text()


def test_benford_of_counts_or_of_amounts():
    counts = [20, 20, 10, 10, 10, 10, 10, 5, 5]
    expected = stats.chisquare(counts, 100 * np.log10(1 + 1 / np.arange(1, 10))).statistic
    table = "who,9,8,7,6,5,4,3,2,1\na," + ",".join(map(str, counts[::-1]))
    amounts = np.repeat(np.arange(1, 10), counts) * np.tile([0.1, -1000, 1.01, 1e-7], 25)
    column = "x\n" + "\n".join(f"{own:.6g}" for own in amounts)
    named = "who,d9,d8,d7,d6,d5,d4,d3,d2,d1\n" + table.split("\n")[1]
    for text, flags in ((table, "--header 1"), (named, ""), (column, "--value x")):
        assert first(text, f"--null benford {flags}")["statistic"] == pytest.approx(expected)


def test_an_added_profile():
    Path("profiles.csv").write_text("name,a,b,c,d\np,7,1,1,1\nq,1,7,1,1\nr,1,1,7,1\n")
    line = "--null mixture --profiles profiles.csv --added r"
    assert first("id,a,b,c,d\ns,30,30,30,10\n", line)["pvalue"] < 0.01
    assert first("id,a,b,c,d\ns,40,40,10,10\n", line)["pvalue"] == 1


def test_weights_of_profiles_with_intervals():
    Path("profiles.csv").write_text("name,a,b\np,1,0\nq,0,1\nr,1,1\n")
    found = first("id,a,b\ns,300,700\n", "--profiles profiles.csv --mix p,q", "estimate data.csv")
    assert (found["sample"], found["profile"], found["weight"]) == ("s", "p", pytest.approx(0.3))
    wilson = stats.binomtest(300, 1000).proportion_ci(method="wilson")
    assert (found["low"], found["high"]) == pytest.approx(wilson, abs=0.001)


def test_weights_of_the_stress_are_matched_by_name_and_not_overwritten():
    rng, names = np.random.default_rng(0), list("stuvwxyz")
    rows = pd.DataFrame(rng.integers(20, 99, (8, 4)), names, list("abcd"))
    pairs = rng.integers(1, 30, (8, 8)) ** 2
    pd.DataFrame(pairs + pairs.T, names, names).iloc[::-1, ::-1].to_csv("pairs.csv")
    found = first(rows.to_csv(), "--dim 1 --weights pairs.csv", "learn data.csv")
    expected = rs.learn_manifold(rows, dim=1, weights=pairs + pairs.T).embedding[0, 0]
    assert found["z1"] == pytest.approx(expected)
    run = CliRunner().invoke(main, "learn data.csv --weights pairs.csv -o pairs.csv")
    assert "would overwrite" in run.output
