import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import raostat as rs
from tests.cli.test_commands import folder, run  # noqa: F401
from tests.procedures.test_k_sample import JOBS

LEVELS = "unhappy,mixed,content,glad"


def printed(line):
    return json.loads(run(f"{line} --seed 1 --format json").stdout)


def test_rows_are_compared_with_each_other():
    Path("arms.csv").write_text("arm,x,y\na,30,10\nb,28,12\n<c>,8,32\n")
    found = printed("test arms.csv --report arms.html")
    theirs = stats.chi2_contingency([[30, 10], [28, 12], [8, 32]])
    assert found["results"][0]["statistic"] == pytest.approx(theirs.statistic)
    assert found["differing"] == ["<c>"] and len(found["pairwise"]) == 3
    page = Path("arms.html").read_text(encoding="utf-8")
    assert "Pairs of groups" in page and "&lt;c&gt;" in page


def test_strata_and_levels_in_a_file_of_events():
    lines = [
        f"{'abcd'[row % 4]},{'fm'[row // 4]},{level}"
        for row, counts in enumerate(JOBS)
        for level in np.repeat(LEVELS.split(","), counts)[::-1]
    ]
    Path("jobs.csv").write_text("\n".join(["income,sex,mood", *lines]))
    line = "test jobs.csv --rows income --strata sex --category mood"
    assert printed(line)["results"][0]["statistic"] == pytest.approx(10.2, abs=1e-4)
    ours = rs.k_sample_test(JOBS, list("abcd" * 2), list("ffffmmmm"), within=rs.ordered(), rng=1)
    assert printed(f"{line} --levels {LEVELS}")["results"][0]["pvalue"] == ours.pvalue
    assert "--levels" in run(f"{line} --model ordered", status=2).stderr


def test_a_faster_release_passes_the_gate():
    times = np.random.default_rng(0).lognormal(4, 0.5, (2, 500)) * [[1], [0.7]]
    for name, own in zip(("old", "new"), times, strict=True):
        np.savetxt(f"{name}.csv", own, header="ms", comments="")
    gate = "--value ms --alternative greater --fail-on-reject"
    found = printed(f"test new.csv --versus old.csv {gate}")["results"][0]
    assert found["median_shift"] == pytest.approx(np.diff(np.median(times, axis=1))[0])
    assert "99th percentile" in run(f"test old.csv --versus new.csv {gate}", status=1).stdout
