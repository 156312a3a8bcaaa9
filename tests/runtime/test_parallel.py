import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest

import raostat as rs
from raostat.runtime.parallel import worker_count
from tests.common import NULL

SAMPLES = np.random.default_rng(0).multinomial(np.arange(30, 70), NULL)


def work(manifold=None):
    manifold = manifold or rs.learn_manifold(rs.spherical().sample(300, rng=0))
    screen = rs.one_sample_test(SAMPLES, NULL, within=manifold, rng=1)
    long = rs.one_sample_test(SAMPLES[0], NULL, method=rs.MonteCarlo(100_000), rng=1)
    pairs = rs.two_sample_test(SAMPLES[:9], SAMPLES[9], within=manifold, rng=1)
    controls = rs.control_test(SAMPLES[:3], SAMPLES[3:], rng=1)
    power = rs.power(rs.spherical().sample(9, rng=1), NULL, n=30, within=manifold, rng=1)
    parts = (
        screen.pvalue,
        screen.effect_size,
        long.pvalue,
        pairs.pvalue,
        controls.pvalue,
        power.power,
    )
    return np.hstack(parts).tolist()


@pytest.fixture(scope="module")
def serial():
    with joblib.parallel_config(n_jobs=1):
        return work()


def test_threads_change_nothing(serial):
    with joblib.parallel_config(n_jobs=3):
        assert work() == serial


def test_calls_from_several_threads_share_a_manifold(serial):
    manifold = rs.learn_manifold(rs.spherical().sample(300, rng=0))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, [manifold] * 3)) == [serial] * 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_calls_after_fork(serial):
    work()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(work) == serial


def test_no_writable_cache_folder():
    code = """
from numba.core import caching
caching.CacheImpl._locator_classes = []
import raostat as rs
print(rs.one_sample_test([30, 0, 0], [1 / 3] * 3, method=rs.MonteCarlo(999)).pvalue)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "0.001"


@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential"])
def test_joblib_backends_change_nothing(serial, backend):
    manifold = rs.learn_manifold(rs.spherical().sample(300, rng=0))
    with joblib.parallel_config(backend, n_jobs=2):
        screen = rs.one_sample_test(SAMPLES, NULL, within=manifold, rng=1)
    assert screen.pvalue.tolist() == serial[: len(SAMPLES)]


@pytest.mark.parametrize("n_jobs", [1, np.int64(1), np.int32(3), 5])
def test_n_jobs_may_be_any_integer(n_jobs):
    with joblib.parallel_config(n_jobs=n_jobs):
        assert worker_count() == n_jobs


def test_the_callers_own_workers_start_no_threads():
    calls = [joblib.delayed(worker_count)()] * 2
    assert joblib.Parallel(2, backend="threading")(calls) == [1, 1]


def other_work():
    rng, groups = np.random.default_rng(1), np.arange(len(SAMPLES)) % 2
    days = [{"x": rng.normal(size=40), "kind": rng.choice(["a", "b"], 40)} for _ in range(10)]
    records = rs.Records(
        pd.concat(pd.DataFrame(own).assign(day=at) for at, own in enumerate(days)), by="day"
    )
    changes = rs.change_points(np.vstack([SAMPLES, SAMPLES[:, ::-1]]), rng=1)
    results = (
        rs.control_test(SAMPLES[:10], SAMPLES[10:], rng=1),
        rs.group_test(SAMPLES, groups, rng=1),
        rs.k_sample_test(SAMPLES[:4], rng=1),
        rs.one_sample_test(SAMPLES[:9], rs.spherical(), method=rs.MonteCarlo(99), rng=1),
        rs.one_sample_test(
            rs.Measurements(list(rng.gamma(3, size=(9, 30)))), rs.families.Normal(), rng=1
        ),
        rs.two_sample_test(records, rs.Records(pd.DataFrame(days[0])), rng=1),
    )
    return np.hstack(
        [*(own.pvalue for own in results), changes.positions, changes.pvalues]
    ).tolist()


def test_threads_change_nothing_in_groups_fits_records_and_changes():
    with joblib.parallel_config(n_jobs=1):
        expected = other_work()
    with joblib.parallel_config(n_jobs=3):
        assert other_work() == expected
