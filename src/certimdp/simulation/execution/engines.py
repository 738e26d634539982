"""Where the simulator runs: in this process, on local workers, or on any executor."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import numpy as np

from certimdp.model.errors import CertimdpError
from certimdp.samples.tally import Tally
from certimdp.simulation.execution.jobs import keep_traceback
from certimdp.simulation.execution.shipping import pack, unpack
from certimdp.simulation.execution.streams import draw_compiled, seed_compiled, shield_from_dask
from certimdp.simulation.failures import SimulatorError
from certimdp.simulation.simulator import whole
from certimdp.simulation.sources.source import Source

MAX_WORKERS = 1024
MAX_RESTARTS = 5
Work = tuple[Any, ...]


class Engine:
    """Runs `function(source, *arguments)` in this process.

    Attributes:
        may_repeat: Whether the work of a dead worker may be done again.
        repeated: Whether some has been.
    """

    copies = False
    may_repeat, repeated = True, False

    def __init__(self, source: Source) -> None:
        self.source = source
        self._users_seeds = [int(draw * 2**32) for draw in draw_compiled()]

    def width(self) -> int:
        """How many calls can run at once."""
        return 1

    def map(self, function: Callable[..., Any], work: Iterator[Work]) -> Iterator[Any]:
        """The results in the order of `work`: taking the first to finish would bias the samples."""
        return (function(self.source, *arguments) for arguments in work)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        [result] = self.map(function, iter([arguments]))
        return result

    def close(self) -> None:
        """Stop what this engine started, and leave numba's generators on streams of the user's."""
        seed_compiled(*self._users_seeds)


@dataclass
class _Ticket:
    arguments: Work
    future: Future[Any] = field(default_factory=Future)
    result: Any = None


class Pool(Engine):
    """Runs on an executor. A worker that lacks the simulator says so, and is then sent it."""

    copies = True

    def __init__(self, source: Source, executor: Any, width: Callable[[], int]) -> None:
        super().__init__(source)
        self.executor, self._width = executor, width
        self.token, self.payload = uuid4().hex, pack(source)

    def width(self) -> int:
        return max(1, self._width())

    def map(self, function: Callable[..., Any], work: Iterator[Work]) -> Iterator[Any]:
        width, restarts = self.width(), 0
        queue: deque[_Ticket] = deque()
        try:
            while True:
                try:
                    self._advance(function, work, queue, width)
                except BrokenExecutor as error:
                    if not self.may_repeat:
                        raise _unrepeatable() from error
                    self._restart(error, restarts := restarts + 1)
                    self.repeated = True
                    for ticket in queue:
                        if ticket.result is None:
                            self._submit(function, ticket)
                    continue
                if not queue:
                    return
                restarts = 0
                yield queue.popleft().result
        finally:
            for ticket in queue:
                ticket.future.cancel()

    def _advance(
        self, function: Callable[..., Any], work: Iterator[Work], queue: deque[_Ticket], width: int
    ) -> None:
        """Keep the workers fed until the first ticket has its result, or none is left."""
        while True:
            running = [ticket for ticket in queue if ticket.result is None]
            while len(running) < width and len(queue) < 8 * width:
                if (arguments := next(work, None)) is None:
                    break
                queue.append(ticket := _Ticket(arguments))
                running.append(ticket)
                self._submit(function, ticket)
            if not queue or queue[0].result is not None:
                return
            wait([ticket.future for ticket in running], timeout=1, return_when=FIRST_COMPLETED)
            for ticket in running:
                if ticket.future.done():
                    ticket.result = _result(ticket.future)
                    if ticket.result is None:
                        self._submit(function, ticket, self.payload)

    def _submit(
        self, function: Callable[..., Any], ticket: _Ticket, payload: bytes | None = None
    ) -> None:
        # The random id keeps Dask from taking a second try for a repeat of the first.
        order = uuid4().hex, self.token, payload, function, ticket.arguments, self.may_repeat
        try:
            ticket.future = self.executor.submit(_on_worker, _Sealed(order))
        except BrokenExecutor as error:
            ticket.future = Future()
            ticket.future.set_exception(error)
        except RuntimeError as error:
            raise SimulatorError(f"The executor takes no work: {error}.") from error

    def _restart(self, error: BrokenExecutor, restarts: int) -> None:
        raise SimulatorError(
            "A worker died and broke the executor. Run again with a new one, or with workers=N, "
            "which replaces dead workers."
        ) from error


class LocalPool(Pool):
    """Processes of its own, which it replaces when one dies."""

    def __init__(self, source: Source, workers: int) -> None:
        super().__init__(source, None, lambda: workers)
        self._start()

    def _start(self) -> None:
        from loky import ProcessPoolExecutor

        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        self.executor = ProcessPoolExecutor(
            self.width(),
            initializer=_start_worker,
            initargs=(os.getpid(),),
            env={name: os.environ.get(name, one) for name, one in threads.items()},
        )
        self.executor.submit(int)  # They start now, while the first round is planned.

    def _restart(self, error: BrokenExecutor, restarts: int) -> None:
        if restarts > MAX_RESTARTS:
            raise SimulatorError(
                f"Workers died {restarts} times in a row on the same calls. The simulator may be "
                "crashing or running out of memory: run it without workers to see."
            ) from error
        self.close()
        self._start()

    def close(self) -> None:
        self.executor.shutdown(wait=True, kill_workers=True)


def engine_for(source: Source, workers: int | None, executor: Any) -> Engine:
    """With an executor, `workers` says how many calls it can run at once."""
    if workers is not None and (workers := whole("workers", workers, 1)) > MAX_WORKERS:
        raise CertimdpError(f"workers is limited to {MAX_WORKERS}.")
    if executor is None:
        return Engine(source) if workers in (None, 1) else LocalPool(source, workers or 1)
    dask = sys.modules.get("distributed")
    if dask and isinstance(executor, dask.Client):
        executor = executor.get_executor(pure=False)
    if not callable(getattr(executor, "submit", None)):
        raise CertimdpError(
            f"executor must be a concurrent.futures.Executor or a Dask client, not {executor!r}."
        )
    if dask and workers is None and isinstance(getattr(executor, "_client", None), dask.Client):
        return Pool(source, executor, lambda: sum(executor._client.nthreads().values()))
    size = workers or getattr(executor, "_max_workers", None) or os.cpu_count() or 1
    return Pool(source, executor, lambda: size)


def _result(future: Future[Any]) -> Any:
    try:
        return future.result()
    except (BrokenExecutor, CertimdpError):
        raise
    except Exception as error:
        raise SimulatorError(f"A worker failed with {type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class _Sealed:
    """Arguments that an executor passes on without looking inside."""

    order: Work


_held = threading.local()  # Each thread has its own copy, since a step may use scratch variables.


def _on_worker(sealed: _Sealed) -> Any:
    name, token, payload, function, arguments, may_repeat = sealed.order
    sources = vars(_held)
    if token not in sources:
        if payload is None:
            return None
        for stale in list(sources)[:-3]:
            del sources[stale]
        sources[token] = unpack(payload)
        shield_from_dask()
    if not may_repeat and _begun_before(name):
        raise _unrepeatable()
    try:
        result = function(sources[token], *arguments)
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


def _unrepeatable() -> SimulatorError:
    return SimulatorError(
        "A worker died, and its calls cannot be made again, since the simulator has randomness "
        "that is not from `rng`. If an outcome caused the failure, other calls would hide that "
        "outcome. Mend the cause, or draw only from `rng`. If the failure had nothing to do with "
        "outcomes, go on from the run's folder or from this error's samples."
    )


def _start_worker(parent: int) -> None:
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
