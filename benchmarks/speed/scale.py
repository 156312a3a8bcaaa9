"""Large inputs, each in a process of its own so that its peak memory shows; and a cluster."""

import multiprocessing
import operator
import resource
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import raostat as rs
from benchmarks.harness import Comparison, timed
from benchmarks.power.scenarios import log_linear


def learn_and_test(table, sample, null):
    manifold = rs.learn_manifold(table)
    return manifold.embedding, repr(rs.one_sample_test(sample, null, within=manifold))


def many_rows(rows):
    rng, family = np.random.default_rng(6), log_linear(60, 3, 9)
    table = np.empty((rows, 60), np.int64)
    for block in np.split(table, rows // 10_000):
        block[:] = rng.multinomial(1000, family(rng.uniform(size=(10_000, 3))))
    null = family(np.full((1, 3), 0.5))[0]
    return lambda: learn_and_test(table, table[0] // 2, null)


def sparse_words(rows):
    from scipy import sparse

    rng, family = np.random.default_rng(7), log_linear(20_000, 2, 10)
    blocks = (rng.multinomial(500, family(rng.uniform(size=(100, 2)))) for _ in range(rows // 100))
    table, null = (
        sparse.vstack([sparse.csr_array(b) for b in blocks]),
        family(np.full((1, 2), 0.5))[0],
    )
    return lambda: learn_and_test(table, rng.multinomial(500, null), null)


def billions(total):
    table = rs.spherical().sample(200, total=total, rng=8)
    return lambda: learn_and_test(table[1:], table[0], table[0] / total)


def many_draws(draws):
    return lambda: rs.one_sample_test([12, 9, 9], [1 / 3] * 3, method=rs.MonteCarlo(draws))


def measured(prepare, size):
    seconds = timed(prepare(size))[0]
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def cluster():
    from dask.distributed import Client
    from joblib import parallel_config

    from raostat.runtime.parallel import map_tasks

    shared, items = (np.zeros(10**6),) + (0,) * 200, range(1, 201)
    with (
        Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None),
        parallel_config(backend="dask"),
    ):
        seconds = timed(lambda: list(map_tasks(operator.getitem, shared, items)))[0]
    return Comparison("Dask's cost per task, with 8 MB shared", "", seconds / len(items), None)


def comparisons():
    for work, prepare, sizes in (
        ("Learn {:,} rows by 60, map and test", many_rows, (10_000, 100_000, 1_000_000)),
        ("The same for {:,} sparse rows by 20,000", sparse_words, (10_000,)),
        ("The same for totals of {:,}", billions, (5 * 10**9,)),
        ("{:,} draws", many_draws, (10**6, 10**8)),
    ):
        for size in sizes:
            with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
                seconds, memory = pool.submit(measured, prepare, size).result()
            yield Comparison(
                work.format(size), "", seconds, None, remark=f"{memory:.2f} GiB at most"
            )
    yield cluster()
