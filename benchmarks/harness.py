"""Timing raostat beside a peer in the same run."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Comparison:
    """One row of the benchmark, as the modules under ``speed/`` yield from ``comparisons()``."""

    work: str
    peer: str
    seconds: float
    peer_seconds: float | None  # None where there is no peer, or it is not installed
    target: float | None = 2  # the least ratio of the peer's time to ours
    agrees: bool | None = None  # whether the answers match; None where they are not comparable
    remark: str = ""


def timed(work: Callable[[], Any], budget: float = 2.0) -> tuple[float, Any]:
    """The least wall time over the runs that fit in ``budget`` seconds, and the answer.

    There are at least two runs, unless the first takes over five budgets, so warm-up is excluded.
    """
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < budget and len(times) < 50):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
        if times[0] > 5 * budget:
            break
    return min(times), answer


def compare(
    work: str,
    peer: str,
    ours: Callable[[], Any],
    theirs: Callable[[], Any],
    agree: Callable[[Any, Any], bool],
    target: float = 2,
) -> Comparison:
    """Time both sides, and check their answers with ``agree(ours, theirs)``."""
    seconds, answer = timed(ours)
    peer_seconds, peer_answer = timed(theirs)
    return Comparison(work, peer, seconds, peer_seconds, target, bool(agree(answer, peer_answer)))
