import multiprocessing
import os
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from click.testing import CliRunner
from dask.distributed import Client, LocalCluster

import raostat as rs
from raostat.cli import main
from raostat.runtime.files import atomic_write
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
        assert pool.apply_async(work).get(120) == serial


def test_no_writable_cache_folder():
    code = """
from numba.core import caching
caching.CacheImpl._locator_classes = []
import raostat as rs
print(rs.one_sample_test([30, 0, 0], [1 / 3] * 3, method=rs.MonteCarlo(999)).pvalue)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "0.001"


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as connected:
        yield connected


def watched(folder, fatal):
    """A statistic that records each copy of itself that arrives, and may kill one worker."""

    class Watched(rs.AveragedLikelihood):
        def __getstate__(self):
            return {"guard": True}

        def __setstate__(self, state):
            self.__dict__.update(state)
            (folder / f"{os.getpid()}-{uuid.uuid4()}").touch()

        def one_sample(self, model, null, size):
            if fatal and size == 50 and not (folder / "killed").exists():
                (folder / "killed").touch()
                os._exit(1)
            return super().one_sample(model, null, size)

    return Watched()


def test_a_cluster_changes_nothing(client, serial):
    with joblib.parallel_config(backend="dask"):
        assert work() == serial


@pytest.mark.parametrize("fatal", [False, True])
def test_a_job_goes_once_to_each_worker_and_survives_a_death(client, tmp_path, fatal):
    options = {"within": rs.learn_manifold(rs.spherical().sample(300, rng=0)), "rng": 1}
    samples = SAMPLES + 20 * np.eye(7, dtype=int)[4] * (np.arange(40) % 3 == 0)[:, None]
    expected = rs.one_sample_test(samples, NULL, **options).pvalue
    client.wait_for_workers(2)
    with joblib.parallel_config(backend="dask"):
        found = rs.one_sample_test(samples, NULL, statistic=watched(tmp_path, fatal), **options)
    assert np.array_equal(found.pvalue, expected)
    assert (tmp_path / "killed").exists() == fatal
    receivers = [path.name.split("-")[0] for path in tmp_path.glob("*-*")]
    receivers = [pid for pid in receivers if pid != str(os.getpid())]
    assert 1 <= len(receivers) == len(set(receivers))


def test_the_command_uses_a_scheduler(client, tmp_path):
    np.savetxt(tmp_path / "s.csv", SAMPLES, "%d", ",", header="a,b,c,d,e,f,g", comments="")
    words = ["test", str(tmp_path / "s.csv"), "--null", "uniform", "--seed", "1", "--draws", "999"]
    client.wait_for_workers(2)
    alone = CliRunner().invoke(main, words)
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.transition_counter)
    shared = CliRunner().invoke(main, [*words, "--scheduler", client.scheduler.address])
    assert (shared.exit_code, shared.stdout) == (0, alone.stdout)
    assert (
        client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.transition_counter) > before
    )


def test_a_cluster_of_one_thread():
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    expected = rs.one_sample_test(SAMPLES[:9], NULL, rng=1).pvalue
    with Client(host="127.0.0.1", **options), joblib.parallel_config("dask"):
        assert np.array_equal(rs.one_sample_test(SAMPLES[:9], NULL, rng=1).pvalue, expected)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "out") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
