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
from numba.core.compiler import Compiler


def kernel(nogil: bool = True, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """``numba.njit`` without the GIL, cached on disk wherever a folder is writable."""

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(
            nogil=nogil, error_model="numpy", pipeline_class=_AnnouncingCompiler, **options
        )(function)
        if compiled is function:  # NUMBA_DISABLE_JIT: integers must still wrap round in silence
            return np.errstate(all="ignore")(function)
        try:
            compiled.enable_caching()
        except RuntimeError:
            logging.getLogger("raostat").debug("No writable cache for %s", function.__name__)
        return compiled

    return decorate


@cache
def _announce() -> None:
    logging.getLogger("raostat").info("Compiling for this machine; later runs start at once.")


class _AnnouncingCompiler(Compiler):
    """Sees our kernels alone, where an event listener would see the whole process's."""

    def define_pipelines(self) -> Any:
        _announce()
        return super().define_pipelines()
