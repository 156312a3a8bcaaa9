"""From flags to the library's settings, and to where its work runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import raostat as rs
from raostat.cli.flags import Flags, at_most_one
from raostat.runtime.errors import InputError
from raostat.runtime.seeds import resolve_seed


def settings(flags: Flags) -> dict[str, Any]:
    """The ``statistic``, ``method`` and ``rng`` of a test."""
    named = None if flags["statistic"] == "auto" else flags["statistic"]
    rival = at_most_one(flags | {"statistic": named}, "statistic", "cressie_read", "no_guard")
    statistic = flags["statistic"]
    if rival == "cressie_read":
        statistic = rs.CressieRead(flags["cressie_read"])
    elif rival == "no_guard":
        statistic = rs.AveragedLikelihood(guard=False)
    return {"statistic": statistic, "method": _method(flags), "rng": resolve_seed(flags["seed"])}


def _method(flags: Flags) -> Any:
    name, draws = flags["method"], flags["draws"]
    if draws is not None and name not in (None, "monte-carlo"):
        raise InputError(f"--draws is for Monte Carlo, not for --method {name}.")
    if name == "monte-carlo" or draws is not None:
        return rs.MonteCarlo() if draws is None else rs.MonteCarlo(draws)
    if name in ("exact", "asymptotic"):
        return rs.Exact() if name == "exact" else rs.Asymptotic()
    from raostat.calibration.sequential import Automatic

    aim = flags["alpha"], flags.get("adjust", "bh")
    if name == "sequential":
        return rs.Sequential(*aim)
    simulated = flags.get("samples") and not (flags["controls"] or flags["groups"])
    return Automatic(*aim) if simulated and aim != (0.05, "bh") else None


@contextmanager
def workers(flags: Flags) -> Iterator[None]:
    """Threads or a cluster."""
    with ExitStack() as stack:
        if at_most_one(flags, "jobs", "scheduler"):
            from joblib import parallel_config

            if flags["scheduler"]:
                stack.enter_context(_client(flags["scheduler"]))
                stack.enter_context(parallel_config(backend="dask"))
            else:
                stack.enter_context(parallel_config(n_jobs=flags["jobs"]))
        yield


def _client(address: str) -> Any:
    try:
        from dask.distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs the dask extra. In raostat's folder, run: pip install '.[dask]'"
        ) from None
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
