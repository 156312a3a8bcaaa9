"""The one way a loop is compiled.

Kernels are serial and release the GIL, which is safe from threads and after ``fork``. A cached
kernel is not rebuilt when a callee in another file changes, so callees stay in the same file.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys


def kernel(nogil: bool = True, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """``numba.njit`` without the GIL, cached on disk wherever a folder is writable."""

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(
            nogil=nogil, error_model="numpy", pipeline_class=_AnnouncingCompiler, **options
        )(function)
        if compiled is function:  # NUMBA_DISABLE_JIT: integers must still wrap round in silence
            return np.errstate(all="ignore")(function)
        try:
            compiled._cache = _QuickCache(function)
        except RuntimeError:
            logging.getLogger("raostat").debug("No writable cache for %s", function.__name__)
        return compiled

    return decorate


class _QuickCache(FunctionCache):
    """Loads machine code with numba's runtime alone.

    Its parent first imports all that a compiler could need, SciPy's LAPACK included, which takes
    longer than a small test. On a miss the compiler does that for itself.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


@cache
def _announce() -> None:
    logging.getLogger("raostat").info("Compiling for this machine, once for each kind of work.")


class _AnnouncingCompiler(Compiler):
    """Sees our kernels alone, where an event listener would see the whole process's."""

    def define_pipelines(self) -> Any:
        _announce()
        return super().define_pipelines()
