"""Independent blocks of work on all cores, or wherever ``joblib.parallel_config`` says."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Shared = TypeVar("Shared")

# Wraps the finished tasks of a job, given their number. The command puts its progress bar here.
progress: ContextVar[Callable[[Iterable[Any], int], Iterable[Any]]] = ContextVar(
    "progress", default=lambda finished, _: finished
)
_inside_task = ContextVar("inside_task", default=False)


def worker_count() -> int:
    """Threads to use: joblib's ``n_jobs`` if configured, otherwise every available core."""
    if _inside_task.get():
        return 1
    _, n_jobs = _joblib_choice()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return n_jobs if n_jobs and n_jobs > 0 else max(1, (cores or 1) + 1 + (n_jobs or -1))


def map_threads(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """``function`` of each item, in order, on this process's threads. For shared memory."""
    work = list(items)
    return [function(work[0])] if len(work) == 1 else list(_on_threads(function, work))


def map_tasks(
    function: Callable[[Shared, Item], Outcome], shared: Shared, items: Sequence[Item]
) -> Iterator[Outcome]:
    """``function(shared, item)`` for each item, in order, on threads or on joblib's backend.

    ``function`` must be importable. A Dask cluster receives ``shared`` once per worker.
    """
    backend, n_jobs = (None, None) if _inside_task.get() else _joblib_choice()
    if backend is None:
        finished = _on_threads(lambda item: function(shared, item), items)
    else:
        finished = _on_backend(backend, n_jobs, function, shared, items)
    yield from finished if _inside_task.get() else progress.get()(finished, len(items))


def _joblib_choice() -> tuple[Any, int | None]:
    # Nobody has configured joblib unless it is loaded, and loading it outlasts a small test.
    joblib = sys.modules.get("joblib")
    if not hasattr(joblib, "parallel_config"):
        return None, None
    with joblib.parallel_config() as config:  # type: ignore[union-attr]
        backend, n_jobs = config["backend"], config["n_jobs"]
    chosen = isinstance(backend, joblib.parallel.ParallelBackendBase)  # type: ignore[union-attr]
    return backend if chosen else None, n_jobs if isinstance(n_jobs, int) else None


def _on_backend(
    backend: Any,
    n_jobs: int | None,
    function: Callable[..., Any],
    shared: Any,
    items: Sequence[Any],
) -> Iterator[Any]:
    from joblib import Parallel, delayed

    parcel = _scattered(backend.client, shared) if hasattr(backend, "client") else _Parcel(shared)
    calls = (delayed(_unpacked)(function, parcel, item) for item in items)
    form = "generator" if backend.supports_return_generator else "list"
    yield from Parallel(n_jobs=n_jobs or -1, return_as=form)(calls)


@dataclass(eq=False)
class _Parcel:
    """Keeps Dask from looking inside what it carries."""

    contents: Any


_sent: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def _scattered(client: Any, shared: Any) -> Any:
    """A copy on every worker, which later stages of the same job use again."""
    lasting = not isinstance(shared, tuple)
    future = _sent.get(shared) if lasting else None
    if future is None or future.client is not client or future.status != "finished":
        future = client.scatter([_Parcel(shared)], broadcast=True, hash=False)[0]
    if lasting:
        _sent[shared] = future
    return future


def _unpacked(function: Callable[..., Outcome], parcel: Any, item: Any) -> Outcome:
    if not isinstance(parcel, _Parcel):  # joblib runs tasks here when a cluster has one thread
        parcel = parcel.result()
    with serial_blas():
        return _as_task(function, parcel.contents, item)


def _on_threads(function: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    workers = min(worker_count(), len(items)) if len(items) > 1 else 1
    if workers == 1:
        yield from map(function, items)
        return
    # joblib's own thread backend polls every 10 ms, which is longer than most of our jobs.
    pool = ThreadPoolExecutor(workers)
    with serial_blas():
        try:
            yield from pool.map(lambda item: _as_task(function, item), items)
        finally:
            pool.shutdown(cancel_futures=True)


def _as_task(function: Callable[..., Outcome], *arguments: Any) -> Outcome:
    token = _inside_task.set(True)
    try:
        return function(*arguments)
    finally:
        _inside_task.reset(token)


class _BlasLimit:
    """Counts overlapping users of BLAS's process-wide limit, so that the last one lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limiter: Any = None


_blas_limit = _BlasLimit()
_blas = cache(ThreadpoolController)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas_limit.__init__)  # type: ignore[misc]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread, so that it does not compete with ours for the cores."""
    with _blas_limit.lock:
        if not _blas_limit.users:
            _blas_limit.limiter = _blas().limit(limits=1, user_api="blas")
        _blas_limit.users += 1
    try:
        yield
    finally:
        with _blas_limit.lock:
            _blas_limit.users -= 1
            if not _blas_limit.users:
                _blas_limit.limiter.restore_original_limits()
