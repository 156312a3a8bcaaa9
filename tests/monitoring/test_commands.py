import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import raostat as rs
from raostat.cli.app import main
from tests.monitoring.streams import MOVED, frames, measured, varying

START = ["--controls", "past.csv", "--state", "state.npz", "--seed", "1"]
# The command, which stops inside its write of the state until its standard input has a line.
PAUSED = """
import sys, numpy
from raostat.cli.app import main
savez = numpy.savez
def paused(file, **arrays):
    file.write(b"half"), file.flush()
    print("writing", file=sys.stderr, flush=True), sys.stdin.readline()
    file.seek(0), savez(file, **arrays)
numpy.savez = paused
main()
"""


@pytest.fixture(autouse=True)
def days(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts = np.vstack([varying(1, 40), varying(2, 50, shift=np.outer(MOVED, [2, 0, 0, 0, 0]))])
    days = pd.DataFrame(counts, pd.date_range("2024-01-01", periods=90, name="day"), list("abcde"))
    for name, rows in {"past": days[:40], "quiet": days[40:60], "new": days[40:]}.items():
        rows.to_csv(f"{name}.csv")
    for day in (60, 61):
        days[day : day + 1].to_csv(f"{day}.csv")
    return days


def run(*words):
    return CliRunner().invoke(main, words)


def paused(file):
    words = [sys.executable, "-c", PAUSED, "monitor", file, "--state", "state.npz"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(words, text=True, **pipes)


def until_writing(process):
    assert "writing\n" in process.stderr


def test_a_batch_given_twice_is_counted_once_and_an_alarm_has_status_1(days):
    assert run("monitor", "quiet.csv", *START).exit_code == 0
    again = run("monitor", "quiet.csv", *START)
    assert (again.exit_code, again.stdout) == (0, "No new batch.\n")
    grown = run("monitor", "new.csv", "--state", "state.npz", "--format=json", "--report=a.html")
    expected = rs.Monitor(controls=days[:40], rng=1).update(days[40:])
    found = [row["evidence"] for row in json.loads(grown.stdout)["results"]]
    assert grown.exit_code == 1 and found == expected.evidence[20:].tolist()
    assert "probably began at 2024-03-11: a up" in open("a.html").read()  # noqa: SIM115
    assert run("monitor", "new.csv", "--state", "state.npz").exit_code == 1
    assert rs.load_monitor("state.npz").count == 50


def test_a_name_with_other_values_is_refused_but_unnamed_rows_may_repeat(days):
    run("monitor", "60.csv", *START)
    (days[60:61] + 1).to_csv("60.csv")
    refused = run("monitor", "60.csv", *START)
    assert refused.exit_code == 2 and "counted before, with other values" in refused.stderr
    days.iloc[[61, 61, 61]].to_csv("unnamed.csv", index=False)
    for _ in range(2):
        run("monitor", "unnamed.csv", *START)
        assert rs.load_monitor("state.npz").count == 4


def test_two_runs_at_once_take_turns():
    from filelock import FileLock, Timeout

    run("monitor", "quiet.csv", *START)
    with paused("60.csv") as first:
        until_writing(first)
        with pytest.raises(Timeout):
            FileLock("state.npz.lock").acquire(blocking=False)
        with paused("61.csv") as second:
            first.communicate("\n"), second.communicate("\n")
    assert (first.returncode, second.returncode) == (0, 0)
    assert rs.load_monitor("state.npz").count == 22


def test_a_kill_in_the_middle_of_a_write_loses_nothing():
    run("monitor", "quiet.csv", *START)
    with paused("60.csv") as process:
        until_writing(process)
        process.kill()
    assert rs.load_monitor("state.npz").count == 20
    assert run("monitor", "60.csv", "--state", "state.npz").exit_code == 0
    assert rs.load_monitor("state.npz").count == 21


def test_strata_of_counts_and_of_measurements(days):
    days["kind"] = np.where(days.index.day_of_week < 5, "work", "rest")
    long = days[["kind"]].iloc[np.arange(90).repeat(25)]
    long = long.assign(x=measured(0, np.append(np.zeros(40), 2 * MOVED)).ravel())
    for table, more in ((days, []), (long, ["--value", "x", "--rows", "day"])):
        table[:"2024-02-09"].to_csv("past.csv"), table["2024-02-10":].to_csv("new.csv")
        result = run("monitor", "new.csv", "--controls", "past.csv", "--strata", "kind", *more)
        assert result.exit_code == 1 and "began at 2024-03-11" in result.stdout


def test_records_from_a_growing_file():
    new = frames(2, MOVED)
    frames(1, np.zeros(40)).to_csv("past.csv", index=False)
    for last, status, more in ((20, 0, [*START, "--records"]), (50, 1, ["--state", "state.npz"])):
        new[new.day < last].to_csv("new.csv", index=False)
        result = run("monitor", "new.csv", "--rows", "day", *more)
        assert result.exit_code == status
    assert "began at 30: delay location up" in result.stdout
    assert rs.load_monitor("state.npz").count == 50


def test_changes():
    result = run("changes", "new.csv", "--format", "json", "--report", "a.html", "--seed", "1")
    assert [row["sample"] for row in json.loads(result.stdout)["results"]] == ["2024-03-11"]
    assert "not enough evidence" in run("changes", "past.csv", "--report", "b.html").stdout


def test_small_unnamed_batches_that_agree_are_told_apart_by_their_files():
    for counts, total in (("1,0,0,0,0", 2), ("600,500,400,300,200", 3)):
        for file in ("monday.csv", "tuesday.csv", "monday.csv"):
            Path(file).write_text(f"a,b,c,d,e\n{counts}\n")
            assert run("monitor", file, *START).exit_code == 0
        assert rs.load_monitor("state.npz").count == total


def test_the_number_of_a_day_is_no_new_category_and_a_day_may_be_empty():
    run("monitor", "quiet.csv", *START)
    for line in ("900,120,100,80,60,40", "901,0,0,0,0,0"):
        Path("day.csv").write_text(f"day,a,b,c,d,e\n{line}\n")
        result = run("monitor", "day.csv", *START, "--format=json")
        assert (
            result.exit_code == 0 and json.loads(result.stdout)["results"][0]["sample"] == line[:3]
        )
