"""Run a kernel on several cores, each taking a range of states.

Plain threads serve here, rather than numba's own, which break forked workers or callers on
several threads, depending on the layer installed. `NUMBA_NUM_THREADS` sets how many are used.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba

ENTRIES_PER_THREAD = 400_000  # Less work than this does not repay waking a thread.
MAX_THREADS = 8  # The kernels wait on memory, so more do not help.


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """The pool of one process; a forked child inherits its parent's pool but not the threads."""
    return ThreadPoolExecutor(MAX_THREADS - 1, "certimdp")


def extremes(
    function: Callable[..., tuple[float, float]], size: int, entries: int, *arguments: Any
) -> tuple[float, float]:
    """The least and greatest that `function(first, last, *arguments)` finds over `range(size)`."""
    parts = min(entries // ENTRIES_PER_THREAD, numba.config.NUMBA_NUM_THREADS, MAX_THREADS)
    if parts < 2:
        return function(0, size, *arguments)
    cuts = [size * part // parts for part in range(parts + 1)]
    pool = _pool(os.getpid())
    others = [pool.submit(function, *cuts[i : i + 2], *arguments) for i in range(1, parts)]
    lows, highs = zip(function(*cuts[:2], *arguments), *(f.result() for f in others), strict=True)
    return min(lows), max(highs)
