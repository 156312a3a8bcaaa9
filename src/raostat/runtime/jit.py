"""The one way a loop is compiled.

Kernels are serial and release the GIL, which is safe from threads and after ``fork``. A cached
kernel is not rebuilt when a callee in another file changes, so callees stay in the same file.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba.core import event


def kernel(nogil: bool = True, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """``numba.njit`` without the GIL, cached on disk wherever a folder is writable."""

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(nogil=nogil, error_model="numpy", **options)(function)
        try:
            compiled.enable_caching()
        except RuntimeError:
            logging.getLogger("raostat").debug("No writable cache for %s", function.__name__)
        return compiled

    return decorate


@cache
def _announce() -> None:
    logging.getLogger("raostat").info("Compiling for this machine; later runs start at once.")


class _CompileNotice(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("raostat."):
            _announce()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
