"""Every public function with every kind of model, and every command, printing included.

Each is timed at a usual size and with ten times the observations, rows or categories. Times are
CPU seconds over all threads and child processes, which other work on the machine hardly changes.
"""

import os
import re
import sys
import tempfile
import time
from contextlib import chdir

import numpy as np

import raostat as rs
from benchmarks.corners.calls import PARTS

USUAL_SECONDS = 1
# Sorting and caches make ten times the job cost a little more than ten times; and below half a
# second, a ratio says more about the choice of method than about growth.
MOST_GROWTH, NEGLIGIBLE_SECONDS = 15, 0.5


def cpu_seconds():
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def timed(call, suspect):
    """A call is repeated only if it imported something, or its time is above ``suspect``."""
    times, modules = [], len(sys.modules)
    for _ in range(2):
        start = cpu_seconds()
        str(call())
        times.append(cpu_seconds() - start)
        if times[0] <= suspect and len(sys.modules) == modules:
            break
    return min(times)


def measured(usual, larger):
    """Both times as text, and what is wrong. A call that is slow already is not tried larger."""
    try:
        seconds = timed(usual, USUAL_SECONDS)
        if seconds > USUAL_SECONDS:
            return f"{seconds:.3f}", "", "over a second"
        allowed = max(MOST_GROWTH * seconds, NEGLIGIBLE_SECONDS)
        tenfold = timed(larger, allowed)
    except rs.InputError as error:
        return "", "", f"refused: {error!s:.100}"
    except rs.ConvergenceError as error:
        return "", "", f"failed: {error}"
    return f"{seconds:.3f}", f"{tenfold:.3f}", "grows faster than its job" * (tenfold > allowed)


def chosen(only):
    """Names, with their usual and larger calls. Either half of "PART:CALL" is a pattern."""
    parts, _, calls = only.partition(":")
    for part in (part for part in PARTS if re.search(parts, part.__name__)):
        both = (part(np.random.default_rng(3), scale) for scale in (1, 10))
        for (name, usual), (_, larger) in zip(*both, strict=True):
            if re.search(calls, name):
                yield f"{part.__name__}: {name}", usual, larger


def report(only=""):
    """Print the times of the chosen calls, and then those that are at fault."""
    heading = "| Call | Usual | Tenfold | Fault |\n|---|--:|--:|---|"
    print(f"\n### Corners\n\n{heading}")
    count, faults = 0, []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, usual, larger in chosen(only):
            cells = measured(usual, larger)
            print(line := f"| {name} | {' | '.join(cells)} |", flush=True)
            count, faults = count + 1, faults + [line] * bool(cells[-1])
    print(f"\n### Slow corners\n\n{len(faults)} of {count} calls.\n")
    print("\n".join([heading, *faults]) if faults else "")
