"""The one way that the package compiles a kernel."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk where some cache folder can be written.

    A kernel may call only kernels of its own file, since the cache misses changes to any other.
    Kernels release the interpreter lock, and `planning.threads` runs them side by side.
    """
    njit = functools.partial(numba.njit, nogil=True, error_model="numpy", **options)

    def decorate(function: Function) -> Function:
        try:
            return njit(cache=True)(function)
        except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
            return njit()(function)

    return decorate


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the pause, once, when a kernel of this package is not in the cache."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        dispatcher = compilation.data["dispatcher"]
        if self.announced or not str(dispatcher.py_func.__module__).startswith("certimdp."):
            return
        self.announced = True
        outlook = (
            "They are kept for later runs."
            if dispatcher.stats.cache_path
            else "To keep them for later runs, set NUMBA_CACHE_DIR to a writable folder."
        )
        print(f"certimdp: compiling kernels, which takes some seconds. {outlook}", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
