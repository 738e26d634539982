"""What runs in a worker: it keeps a copy of the simulator, and carries out orders on it."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from certimdp.model.errors import CertimdpError
from certimdp.samples.tally import Tally
from certimdp.simulation.execution.jobs import keep_traceback
from certimdp.simulation.execution.shipping import unpack
from certimdp.simulation.execution.streams import shield_from_dask
from certimdp.simulation.failures import SimulatorError

Work = tuple[Any, ...]


@dataclass(frozen=True)
class Order:
    """One task, in an object that an executor passes on without looking inside.

    Attributes:
        name: Random, which keeps Dask from taking a second try for a repeat of the first.
        token, payload: The simulator's name and, if the worker has asked for it, its copy.
    """

    name: str
    token: str
    payload: bytes | None
    function: Callable[..., Any]
    arguments: Work
    may_repeat: bool


_held = threading.local()  # Each thread has its own copy, since a step may use scratch variables.


def carry_out(order: Order) -> Any:
    """The result, or None if the worker lacks the simulator."""
    sources, token = vars(_held), order.token
    if token not in sources:
        if order.payload is None:
            return None
        for stale in list(sources)[:-3]:
            del sources[stale]
        sources[token] = unpack(order.payload)
        shield_from_dask()
    if not order.may_repeat and _begun_before(order.name):
        raise unrepeatable()
    try:
        result = order.function(sources[token], *order.arguments)
    except CertimdpError as error:
        keep_traceback(error)
        raise
    keep_traceback(getattr(result, "error", None))
    return result


def _begun_before(name: str) -> bool:
    """Dask hands a dead worker's task to another without a word, so each task leaves a flag."""
    if (dask := sys.modules.get("distributed")) is None:
        return False
    try:
        dask.get_worker()
    except ValueError:
        return False
    flag = dask.Event(f"certimdp {name}")
    if not (begun := bool(flag.is_set())):
        flag.set()
    return begun


def unrepeatable() -> SimulatorError:
    return SimulatorError(
        "A worker died, and its calls cannot be made again, since the simulator has randomness "
        "that is not from `rng`. If an outcome caused the failure, other calls would hide that "
        "outcome. Mend the cause, or draw only from `rng`. If the failure had nothing to do with "
        "outcomes, go on from the run's folder or from this error's samples."
    )


def start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
    nothing = np.zeros(0, np.int64)
    Tally.of_runs(nothing, nothing, nothing, np.zeros(0), 0)  # All load the kernel side by side.
