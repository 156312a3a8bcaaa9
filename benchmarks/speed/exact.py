"""Exact p-values of three statistics, beside R's XNomial and ExactMultinom's recorded times."""

import shutil
import subprocess
from functools import partial

import numpy as np

import raostat as rs
from benchmarks.harness import Comparison, compare, timed

STATISTICS = "pearson", "likelihood-ratio", "probability"
FIVE = [0.1, 0.15, 0.2, 0.25, 0.3]
SEVEN = [13, 8, 9, 14, 18, 13, 25], [0.09, 0.09, 0.09, 0.25, 0.16, 0.16, 0.16]
EIGHT = [15, 8, 30, 32, 25, 25, 32, 33], [0.06, 0.08, 0.1, 0.12, 0.13, 0.15, 0.17, 0.19]
TEN = [0.05, 0.06, 0.07, 0.08, 0.09, 0.11, 0.12, 0.13, 0.14, 0.15]
# ExactMultinom 0.1.2 on one core of an AMD EPYC: seconds, Pearson's p-value, and our target.
RECORDED = [
    ([12, 14, 30, 15, 29], FIVE, 0.0015, 0.0492542189, 2),
    ([45, 60, 104, 114, 177], FIVE, 0.0216, 0.0499018626, 2),
    (*SEVEN, 0.2805, 0.0490573092, 10),
    (*EIGHT, 36.379, 0.0497081704, 100),
    ([1, 1, 2, 1, 5, 5, 3, 11, 14, 7], TEN, 20.11, 0.0498353580, 100),
]
XNOMIAL = """
took <- system.time(found <- XNomial::xmulti(c({}), c({}), detail = 0, safety = 1e12))
cat(took[["elapsed"]], format(c(found$pChi, found$pLLR, found$pProb), digits = 12))
"""


def pvalues(counts, null, statistics=STATISTICS):
    return [
        rs.one_sample_test(counts, null, statistic=s, method=rs.Exact()).pvalue for s in statistics
    ]


def beside_xnomial():
    seconds, found = timed(partial(pvalues, *SEVEN))
    work, script = (
        "Three exact p-values, k = 7, n = 100",
        XNOMIAL.format(*(str(own)[1:-1] for own in SEVEN)),
    )
    run = shutil.which("Rscript") and subprocess.run(["Rscript", "-e", script], capture_output=True)
    if not run or run.returncode:
        return Comparison(work, "XNomial", seconds, None, remark="skipped: R or XNomial is absent")
    took, *theirs = map(float, run.stdout.split())
    return Comparison(work, "XNomial", seconds, took, 100, np.allclose(found, theirs, atol=2e-8))


def comparisons():
    yield beside_xnomial()
    for counts, null, recorded, pvalue, target in RECORDED:
        seconds, found = timed(partial(pvalues, counts, null))
        work = f"Three exact p-values, k = {len(null)}, n = {sum(counts)}"
        agrees = abs(found[0] - pvalue) < 2e-8
        yield Comparison(
            work, "ExactMultinom", seconds, recorded, target, agrees, "timed on another machine"
        )
    for counts, null in (EIGHT, ([1, 1, 2, 1, 6, 6, 4, 12, 15, 7], TEN)):
        expected = sum(counts) * np.array(null)

        def agree(ours, draws, counts=counts, expected=expected):
            simulated = (draws**2 @ (1 / expected) >= np.square(counts) @ (1 / expected)).mean()
            return abs(ours[0] - simulated) < 0.003

        yield compare(
            f"One exact p-value, k = {len(null)}, n = {sum(counts)}",
            "NumPy drawing 250,000 samples",
            partial(pvalues, counts, null, ["pearson"]),
            partial(np.random.default_rng(0).multinomial, sum(counts), null, 250_000),
            agree,
            1,
        )
