"""A year of data frames, beside the column tests that drift tools run.

evidently needs an environment of its own, with pandas 2, which ``EVIDENTLY_PYTHON`` names.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import raostat as rs
from benchmarks.harness import Comparison, timed

DAYS, ROWS, NUMBERS, LABELS = 365, 1000, 40, 10
PEER_DAYS = 10  # the peers repeat the same work each day, so their time is scaled up
EVIDENTLY = """
import sys, time, pandas
from evidently import Report
from evidently.presets import DataDriftPreset
frame = pandas.read_csv(sys.argv[1])
baseline, first, *days = (own.drop(columns="day") for _, own in frame.groupby("day"))
Report([DataDriftPreset()]).run(first, baseline)
start = time.perf_counter()
for day in days:
    Report([DataDriftPreset()]).run(day, baseline)
print((time.perf_counter() - start) / len(days))
"""


def year(rng):
    day = np.arange(DAYS).repeat(ROWS)
    drift = rng.normal(size=(DAYS, 3)) @ rng.normal(size=(3, NUMBERS)) / 30
    frame = pd.DataFrame(rng.normal(size=(len(day), NUMBERS)) + drift[day]).add_prefix("x")
    labels = {f"c{at}": rng.choice(list("abcdef"), len(day)) for at in range(LABELS)}
    return frame.assign(**labels, day=day)


def column_tests(frame, baseline):
    for _, day in frame.groupby("day"):
        for name, column in baseline.items():
            if column.dtype.kind == "f":
                stats.ks_2samp(day[name], column)
            else:
                counts = pd.concat([day[name].value_counts(), column.value_counts()], axis=1)
                stats.chi2_contingency(counts.fillna(0))


def evidently_seconds(frame):
    if not (python := os.environ.get("EVIDENTLY_PYTHON")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        frame[frame.day < PEER_DAYS + 2].to_csv(path := Path(folder, "days.csv"), index=False)
        settings = os.environ | {"DO_NOT_TRACK": "1"}
        return DAYS * float(subprocess.check_output([python, "-c", EVIDENTLY, path], env=settings))


def comparisons():
    frame = year(np.random.default_rng(5))
    baseline = frame[frame.day == 0].drop(columns="day")

    def among_controls():
        past = rs.Records(frame, by="day")
        return rs.control_test(past, past, within=rs.learn_manifold(past), rng=1)

    def against_baseline():
        past = rs.Records(frame, by="day")
        return rs.two_sample_test(past, baseline, within=rs.learn_manifold(past), rng=1)

    loop = timed(lambda: column_tests(frame[frame.day.between(1, PEER_DAYS)], baseline))[0]
    peers = (
        ("SciPy's column tests", loop * DAYS / PEER_DAYS, 5),
        ("evidently", evidently_seconds(frame), 20),
    )
    for name, work in (("control", among_controls), ("two-sample", against_baseline)):
        title = f"Learn and {name} test {DAYS} batches of {ROWS:,} by {NUMBERS + LABELS}"
        seconds = timed(work)[0]
        for peer, theirs, target in peers:
            yield Comparison(title, peer, seconds, theirs, target)
