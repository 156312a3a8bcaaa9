"""Reading files, and whole processes of the command."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import raostat as rs
from benchmarks.harness import Comparison, compare, timed

ROOT = Path(__file__).parents[2]
SAMPLE, NULL, REFERENCE = (
    ROOT / f"examples/example4/{n}.csv" for n in ("sample", "null", "reference")
)
EXAMPLE = "test", SAMPLE, "--null", NULL, "--reference", REFERENCE, "--format", "json"


def python(*words, **environment):
    command = [sys.executable, *map(str, words)]
    return subprocess.run(
        command, capture_output=True, check=True, env=os.environ | environment
    ).stdout


raostat = partial(python, "-m", "raostat")
script = partial(python, ROOT / "benchmarks/pipeline.py", SAMPLE, NULL, REFERENCE)


def reading(folder):
    counts = np.random.default_rng(5).poisson(np.geomspace(1, 300, 30), (100_000, 30))
    frame = pd.DataFrame(counts, [f"s{i}" for i in range(100_000)], [f"c{j}" for j in range(30)])
    frame.to_csv(folder / "clean.csv")
    frame.assign(Total=frame.sum(axis=1)).to_csv(
        folder / "untidy.csv", sep=";", lineterminator="\r\n"
    )
    (folder / "untidy.csv").write_bytes(
        b"Counts by site\r\n\r\n" + (folder / "untidy.csv").read_bytes()
    )
    for name, options in (("clean", {}), ("untidy", {"sep": ";", "skiprows": 2})):
        yield compare(
            f"Read 100,000 rows by 30, {name}",
            "pandas.read_csv",
            partial(rs.read_table, folder / f"{name}.csv"),
            partial(pd.read_csv, folder / f"{name}.csv", index_col=0, **options),
            lambda ours, theirs: np.array_equal(ours.values, theirs.iloc[:, :30]),
            1 / 3,
        )
    frame.iloc[:10_000].to_csv(folder / "screen.csv")
    frame.iloc[:1000].to_csv(folder / "small.csv")
    frame.iloc[:10_000, :8].assign(kind=np.where(counts[:10_000, 7] > 4, "a", "b")).to_csv(
        folder / "rows.csv"
    )


def comparisons():
    def agree(ours, theirs):
        # The statistics differ, and the recipe's p-value is 0.012 to 0.076 over reference samples.
        pvalues = json.loads(ours)["results"][0]["pvalue"], float(theirs)
        return min(pvalues) > 0.01 and max(pvalues) < 0.09

    compileall.compile_dir(Path(rs.__file__).parent, quiet=1)  # as installing it would
    peer = "a script of the pipeline"
    warm = compare("Example 4, whole process", peer, partial(raostat, *EXAMPLE), script, agree, 2)
    yield warm
    with tempfile.TemporaryDirectory() as name:
        folder, start = Path(name), time.perf_counter()
        raostat(*EXAMPLE, NUMBA_CACHE_DIR=name)
        yield Comparison(
            "The same, compiling", peer, time.perf_counter() - start, warm.peer_seconds, 0.1
        )
        yield from reading(folder)
        null = ":".join(map(str, np.geomspace(1, 300, 30)))
        for work, words in {
            "raostat --help": ["--help"],
            "raostat test, with a report": [*EXAMPLE, "--report", folder / "report.html"],
            "raostat test, 10,000 samples": [
                "test",
                folder / "screen.csv",
                "--null",
                null,
                "--format",
                "csv",
            ],
            "raostat learn, 100,000 rows": [
                "learn",
                folder / "clean.csv",
                "-o",
                folder / "saved.npz",
            ],
            "raostat power, a sample size": ["power", "1:2:1", "--null", "9:42:49"],
            "raostat distance, 1,000 rows": ["distance", folder / "small.csv", "--format", "csv"],
            "raostat classify, 10,000 rows": [
                "classify",
                *[folder / "rows.csv"] * 2,
                "--label",
                "kind",
            ],
        }.items():
            yield Comparison(work, "", timed(partial(raostat, *words))[0], None)
