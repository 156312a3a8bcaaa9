import io
import sys

import numpy as np
import pytest
from scipy import stats

import raostat as rs
from raostat.runtime import progress
from tests.common import COUNTS, NULL


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


def long_test():
    return rs.one_sample_test(COUNTS, NULL, method=rs.MonteCarlo(200_000), rng=1).pvalue


def shown(monkeypatch, kind, work, quiet=-1):
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet)
    monkeypatch.setattr(sys, "stderr", kind())
    return work(), sys.stderr.getvalue()


@pytest.mark.parametrize("kind", [Terminal, Notebook])
def test_progress_is_one_line_that_is_cleared_and_changes_nothing(monkeypatch, kind):
    expected = long_test()
    found, text = shown(monkeypatch, kind, long_test)
    assert found == expected
    assert "Testing" in text and "%" in text and "\n" not in text
    assert not text.rstrip("\r").rpartition("\r")[2].strip()


def test_quick_or_unwatched_work_shows_nothing(monkeypatch):
    assert not shown(monkeypatch, io.StringIO, long_test)[1]
    assert not shown(monkeypatch, Terminal, long_test, quiet=np.inf)[1]


@pytest.mark.parametrize(
    "work",
    [
        lambda: rs.one_sample_test([5] * 20_000, [5] * 20_000, method=rs.MonteCarlo(10**9)),
        lambda: rs.one_sample_test(
            np.outer(np.arange(1, 2001), COUNTS), NULL, method=rs.MonteCarlo(10**9)
        ),
        lambda: rs.critical_region({"loc": 0, "scale": 1}, n=10**8, within=stats.gumbel_r),
    ],
)
def test_hopeless_work_is_refused(work):
    with pytest.raises(rs.InputError, match=r"many hours.*fewer draws"):
        work()
