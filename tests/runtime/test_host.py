"""The program that imports raostat finds its libraries as it left them."""

import json
import os
import subprocess
import sys

import pytest


def printed(code, **environment):
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", code]
    return subprocess.check_output(command, text=True, env=os.environ | environment).strip()


def test_nothing_global_changes():
    printed("""
import logging, os, random, signal, sys
import matplotlib, numba, numpy as np, scipy.linalg, threadpoolctl
from numba.core import event

def state():
    return repr([
        {kind: own for kind, own in event._registered.items() if own}, np.geterr(),
        np.get_printoptions(), np.random.get_state(), random.getstate(), dict(os.environ),
        logging.root.level, logging.root.handlers, logging.getLogger("raostat").level,
        signal.getsignal(signal.SIGINT), sys.getrecursionlimit(), matplotlib.rcParams,
        sorted(map(str, threadpoolctl.threadpool_info())),
    ])

before = state()
import raostat as rs
from raostat.cli import main
rs.one_sample_test([9, 5, 1], [1 / 3] * 3, method=rs.MonteCarlo(200_000))
main(["--version"], standalone_mode=False)
assert state() == before
made = {}
exec("def double(x): return 2 * x", made)
assert numba.njit(made["double"])(2) == 4
""")


def test_kernels_give_the_same_answers_uncompiled():
    code = """
import raostat as rs
manifold = rs.learn_manifold(rs.spherical().sample(30, rng=0), dim=2, graph=rs.Nearest(6))
counts, null, few = [3, 5, 1, 2, 0, 4, 1], manifold.reference.values[0], rs.MonteCarlo(199)
print([
    manifold.stress,
    float(rs.one_sample_test(counts, null, within=manifold, method=few, rng=1).pvalue),
    float(rs.two_sample_test(counts, counts[::-1], method=few, rng=1).pvalue),
    float(rs.one_sample_test([9, 5, 1, 3], [0.25] * 4, method=rs.Exact()).pvalue),
])
"""
    plain = json.loads(printed(code, NUMBA_DISABLE_JIT="1"))
    assert plain == pytest.approx(json.loads(printed(code)), rel=1e-4)


def test_loky_max_cpu_count():
    code = "from raostat.runtime.parallel import worker_count; print(worker_count())"
    assert printed(code, LOKY_MAX_CPU_COUNT="1") == "1"


def test_a_blas_loaded_late_is_limited_and_then_restored():
    printed("""
import numpy
from threadpoolctl import threadpool_info, threadpool_limits
from raostat.runtime.parallel import serial_blas

def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

with serial_blas():
    pass
import scipy.linalg
threadpool_limits(2)
before = threads()
with serial_blas():
    assert threads() <= {1}
assert threads() == before
""")


def test_a_cached_kernel_loads_without_compiling(tmp_path):
    (tmp_path / "loops.py").write_text(
        "import math, numpy as np\nfrom raostat.runtime.jit import kernel\n"
        "@kernel()\ndef loop(n): return len(np.empty(n)) * math.lgamma(3) / 5\n"
    )
    code = f"""
import logging, sys
logging.basicConfig(stream=sys.stdout, level="INFO")
sys.path.append({str(tmp_path)!r})
from loops import loop
print(round(loop(5), 4), sum(loop.stats.cache_hits.values()))
"""
    first, second = printed(code), printed(code)
    assert "Compiling" in first and first.endswith("0.6931 0")
    assert second == "0.6931 1"


def test_a_test_without_kernels_does_not_load_numba():
    call = "rs.one_sample_test([5, 3, 9], [0.3, 0.3, 0.4], method=rs.Asymptotic())"
    assert printed(f"import sys, raostat as rs; {call}; print('numba' in sys.modules)") == "False"
