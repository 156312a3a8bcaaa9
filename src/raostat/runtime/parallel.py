"""Independent blocks of work on all cores, or wherever ``joblib.parallel_config`` says."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from threadpoolctl import ThreadpoolController

from raostat.runtime.errors import ClusterError
from raostat.runtime.progress import tracked

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Shared = TypeVar("Shared")

_inside_task = ContextVar("inside_task", default=False)
# Times that a job is sent to a cluster. One that keeps killing its workers must come to an end.
CLUSTER_ATTEMPTS = 3


def worker_count() -> int:
    """Threads to use: joblib's ``n_jobs`` if configured, otherwise every available core."""
    if _inside_task.get():
        return 1
    _, n_jobs = _joblib_choice()
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


def map_threads(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """``function`` of each item, in order, on this process's threads. For shared memory."""
    work = list(items)
    if len(work) == 1:
        return [function(work[0])]
    return list(_shown(_on_threads(function, work), len(work)))


def map_tasks(
    function: Callable[[Shared, Item], Outcome], shared: Shared, items: Sequence[Item]
) -> Iterator[Outcome]:
    """``function(shared, item)`` for each item, in order, on threads or on joblib's backend.

    A Dask cluster receives ``shared`` once per worker.
    """
    backend, n_jobs = (None, 1) if _inside_task.get() else _joblib_choice()
    if backend is None:
        finished = _on_threads(lambda item: function(shared, item), items)
    elif hasattr(backend, "client"):
        finished = _on_cluster(backend, function, shared, items)
    else:
        finished = _on_backend(backend, n_jobs, function, _Parcel(shared), items)
    yield from _shown(finished, len(items))


def _shown(finished: Iterator[Outcome], total: int) -> Iterator[Outcome]:
    return finished if _inside_task.get() else tracked(finished, total)


def _cores() -> int:
    # Loading joblib outlasts a small test, so it is asked only if it is there or has been set up.
    if "joblib" in sys.modules or "LOKY_MAX_CPU_COUNT" in os.environ:
        from joblib import cpu_count

        return cpu_count()
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _joblib_choice() -> tuple[Any, int]:
    """The backend that was configured, if any, and ``n_jobs``."""
    joblib: Any = sys.modules.get("joblib")
    if not hasattr(joblib, "parallel_config"):
        return None, -1
    with joblib.parallel_config() as config:
        backend, n_jobs = config["backend"], config["n_jobs"]
    if not isinstance(backend, joblib.parallel.ParallelBackendBase):
        backend = None
    if not hasattr(n_jobs, "__int__"):
        # Inside a worker of the caller's own joblib loop, the cores are taken already.
        n_jobs = 1 if backend is not None and backend.nesting_level else -1
    return backend, int(n_jobs) or -1


def _on_backend(
    backend: Any, n_jobs: int, function: Callable[..., Any], parcel: Any, items: Sequence[Any]
) -> Iterator[Any]:
    from joblib import Parallel, delayed, wrap_non_picklable_objects
    from joblib.parallel import MultiprocessingBackend

    if isinstance(backend, MultiprocessingBackend):  # its plain pickle cannot carry closures
        function, parcel = (wrap_non_picklable_objects(own, False) for own in (function, parcel))
    calls = (delayed(_unpacked)(function, parcel, item) for item in items)
    form = "generator" if backend.supports_return_generator else "list"
    yield from Parallel(n_jobs=n_jobs, return_as=form)(calls)


def _on_cluster(
    backend: Any, function: Callable[..., Any], shared: Any, items: Sequence[Any]
) -> Iterator[Any]:
    """Dask reruns a dead worker's tasks, but cannot restore data that only dead workers held."""
    done = 0
    for _ in range(CLUSTER_ATTEMPTS):
        try:
            parcel = _scattered(backend, shared)
        except (OSError, CancelledError) as error:
            raise ClusterError("The Dask cluster has no workers left.") from error
        try:
            for outcome in _on_backend(backend, -1, function, parcel, items[done:]):
                done += 1
                yield outcome
            return
        except Exception:
            if parcel.status == "finished":
                raise
    raise ClusterError(f"The Dask cluster lost its workers {CLUSTER_ATTEMPTS} times in one job.")


@dataclass(eq=False)
class _Parcel:
    """Keeps Dask from looking inside what it carries."""

    contents: Any


_sent: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def _scattered(backend: Any, shared: Any) -> Any:
    """A copy on every worker, which later stages of the same job use again."""
    client, lasting = backend.client, not isinstance(shared, tuple)
    future = _sent.get(shared) if lasting else None
    if future is None or future.client is not client or future.status != "finished":
        wait = backend.wait_for_workers_timeout
        future = client.scatter([_Parcel(shared)], broadcast=True, hash=False, timeout=wait)[0]
    if lasting:
        _sent[shared] = future
    return future


def _unpacked(function: Callable[..., Outcome], parcel: Any, item: Any) -> Outcome:
    if not hasattr(parcel, "contents"):  # joblib runs tasks here when a cluster has one thread
        parcel = parcel.result()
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
        with serial_blas():
            return function(*arguments)
    finally:
        _inside_task.reset(token)


class _BlasLimit:
    """Counts overlapping users of BLAS's process-wide limit, so that the last one lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.before: dict[str, tuple[Any, int]] = {}  # by its file, each library and its threads


_blas_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas_limit.__init__)  # type: ignore[misc]


@lru_cache(maxsize=1)
def _blas_libraries(modules_loaded: int) -> list[Any]:
    """Found anew after any import, since SciPy and others each bring a BLAS of their own."""
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread, so that it does not compete with ours for the cores."""
    with _blas_limit.lock:
        for library in _blas_libraries(len(sys.modules)):
            if library.filepath not in _blas_limit.before:
                _blas_limit.before[library.filepath] = library, library.get_num_threads()
                library.set_num_threads(1)
        _blas_limit.users += 1
    try:
        yield
    finally:
        with _blas_limit.lock:
            _blas_limit.users -= 1
            while not _blas_limit.users and _blas_limit.before:
                library, threads = _blas_limit.before.popitem()[1]
                library.set_num_threads(threads)
