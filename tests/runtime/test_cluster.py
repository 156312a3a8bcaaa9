import os
import uuid

import dask
import joblib
import numpy as np
import pytest
from click.testing import CliRunner
from dask.distributed import Client, LocalCluster

import raostat as rs
from raostat.cli import main
from raostat.runtime.errors import ClusterError
from raostat.runtime.parallel import map_tasks
from tests.common import NULL
from tests.runtime.test_parallel import SAMPLES, other_work, work

LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
LOCAL["scheduler_kwargs"] = {
    "dashboard": False,
    "dashboard_address": "127.0.0.1:0",
}  # any free port
WORDS = ["--null", "uniform", "--seed", "1", "--draws", "999"]


@pytest.fixture(scope="module")
def client():
    # Dask's memory manager drops spare copies on a timer, and then they are sent again.
    with (
        dask.config.set({"distributed.scheduler.active-memory-manager.start": False}),
        LocalCluster(n_workers=2, **LOCAL) as cluster,
        Client(cluster, timeout=600) as connected,
    ):
        yield connected


@pytest.fixture
def screen(tmp_path):
    np.savetxt(tmp_path / "s.csv", SAMPLES, "%d", ",", header="a,b,c,d,e,f,g", comments="")
    return ["test", str(tmp_path / "s.csv"), *WORDS]


@pytest.mark.parametrize("job", [work, other_work])
def test_a_cluster_changes_nothing(client, job):
    with joblib.parallel_config(n_jobs=1):
        expected = job()
    with joblib.parallel_config(backend="dask"):
        assert job() == expected


def test_the_command_uses_a_scheduler(client, screen):
    def transitions():
        return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.transition_counter)

    alone, before = CliRunner().invoke(main, screen), transitions()
    shared = CliRunner().invoke(main, [*screen, "--scheduler", client.scheduler.address])
    assert (shared.exit_code, shared.stdout) == (0, alone.stdout)
    assert transitions() > before


def test_a_job_goes_once_to_each_worker(client, tmp_path):
    class Watched:
        def __reduce__(self):
            return lambda: (tmp_path / f"{os.getpid()}-{uuid.uuid4()}").touch(), ()

    with joblib.parallel_config(backend="dask"):
        assert list(map_tasks(lambda _, item: item, Watched(), range(40))) == list(range(40))
    receivers = [path.name.split("-")[0] for path in tmp_path.iterdir()]
    workers = client.run(os.getpid).values()
    assert max(receivers.count(str(worker)) for worker in workers) == 1


def test_a_task_keeps_its_own_error(client):
    with joblib.parallel_config(backend="dask"), pytest.raises(ZeroDivisionError):
        list(map_tasks(lambda shared, item: shared[0] / item, (1,), [1, 0]))


def test_a_job_survives_a_death(client, tmp_path):
    def task(shared, item):
        if item == 20 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os._exit(1)
        return shared[0] * item

    with joblib.parallel_config("dask", wait_for_workers_timeout=600):
        assert list(map_tasks(task, (2,), range(40))) == list(range(0, 80, 2))
    assert (tmp_path / "killed").exists()


def test_a_cluster_of_one_thread():
    expected = rs.one_sample_test(SAMPLES[:9], NULL, rng=1).pvalue
    with (
        LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOCAL) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        assert np.array_equal(rs.one_sample_test(SAMPLES[:9], NULL, rng=1).pvalue, expected)


def test_every_worker_gone_during_a_job():
    with (
        LocalCluster(n_workers=1, **LOCAL | {"threads_per_worker": 2}) as cluster,
        Client(cluster),
        joblib.parallel_config("dask", wait_for_workers_timeout=0.1),
    ):
        cluster.workers[0].status = type(cluster.workers[0].status).closing_gracefully  # no restart
        with pytest.raises(ClusterError, match="no workers"):
            list(map_tasks(lambda *_: os._exit(1), (), range(9)))


def test_no_workers_is_one_line_and_its_own_status(screen):
    with (
        LocalCluster(n_workers=0, **LOCAL) as cluster,
        Client(cluster),
        joblib.parallel_config("dask", wait_for_workers_timeout=0.1),
    ):
        result = CliRunner().invoke(main, screen)
    assert result.exit_code == 5
    assert result.stderr.splitlines()[-1] == "Error: The Dask cluster has no workers left."
