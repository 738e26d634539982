"""The one way that the package compiles a kernel."""

import functools
import gc
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk where some cache folder can be written.

    A kernel may call only kernels of its own file, since the cache misses changes to any other.
    Kernels release the interpreter lock, and `planning.threads` runs them side by side.
    One that makes no array, and says so with `_nrt=False`, compiles in about half the time.
    """
    njit = functools.partial(numba.njit, nogil=True, **_OPTIONS | options)

    def decorate(function: Function) -> Function:
        try:
            return njit(cache=True)(function)
        except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
            return njit()(function)

    return decorate


def inner(**options: Any) -> Callable[[Function], Function]:
    """A part of a kernel. It makes no array, and has no way in from Python, which would crash."""
    return numba.njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS | options)


@intrinsic
def bits_of(context: Any, number: Any) -> Any:
    """A float64 as the uint64 with the same bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(numba.uint64))

    return numba.uint64(numba.float64), generate


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the pause, once, when a kernel of this package is not in the cache.

    It also rests the garbage collector meanwhile, which would add a tenth to the pause.
    """

    announced = False
    resting_for: Any = None

    def on_start(self, compilation: Any) -> None:
        dispatcher = compilation.data["dispatcher"]
        if not str(dispatcher.py_func.__module__).startswith("certimdp."):
            return
        if gc.isenabled():
            self.resting_for = dispatcher
            gc.disable()
        if self.announced:
            return
        self.announced = True
        outlook = (
            "They are kept for later runs."
            if dispatcher.stats.cache_path
            else "To keep them for later runs, set NUMBA_CACHE_DIR to a writable folder."
        )
        print(f"certimdp: compiling kernels, which takes some seconds. {outlook}", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] is self.resting_for:
            self.resting_for = None
            gc.enable()


event.register("numba:compile", _Announcer())
