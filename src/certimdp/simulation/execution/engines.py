"""Where the simulator runs: in this process, on local workers, or on any executor."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from uuid import uuid4

from certimdp.model.errors import CertimdpError, as_whole
from certimdp.simulation.execution.jobs import uncut
from certimdp.simulation.execution.shipping import pack
from certimdp.simulation.execution.streams import draw_compiled, seed_compiled
from certimdp.simulation.execution.worker import Order, Work, carry_out, start_worker, unrepeatable
from certimdp.simulation.failures import SimulatorError
from certimdp.simulation.sources.source import Shipped

MAX_WORKERS = 1024
MAX_RESTARTS = 5

S = TypeVar("S", bound=Shipped)


class Engine(Generic[S]):
    """Runs `function(source, *arguments)` in this process.

    Attributes:
        may_repeat: Whether the work of a dead worker may be done again.
        repeated: Whether some has been.
    """

    copies = False
    may_repeat, repeated = True, False

    def __init__(self, source: S) -> None:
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


class Pool(Engine[S]):
    """Runs on an executor. A worker that lacks the simulator says so, and is then sent it."""

    copies = True

    def __init__(self, source: S, executor: Any, width: Callable[[], int]) -> None:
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
                        raise unrepeatable() from error
                    self._restart(error, restarts := restarts + 1)
                    self.repeated = True
                    for ticket in queue:
                        if ticket.result is None:
                            ticket.arguments = tuple(map(uncut, ticket.arguments))
                            self._submit(function, ticket)
                    continue
                if not queue:
                    return
                restarts = 0
                yield queue.popleft().result
        finally:
            for ticket in queue:
                self._give_up(ticket.future)

    def _give_up(self, future: Future[Any]) -> None:
        future.cancel()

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
        order = Order(uuid4().hex, self.token, payload, function, ticket.arguments, self.may_repeat)
        try:
            ticket.future = self.executor.submit(carry_out, order)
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


class LocalPool(Pool[S]):
    """Processes of its own, which it replaces when one dies."""

    def __init__(self, source: S, workers: int) -> None:
        super().__init__(source, None, lambda: workers)
        self._start()

    def _start(self) -> None:
        from loky import ProcessPoolExecutor

        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        self.executor = ProcessPoolExecutor(
            self.width(),
            initializer=start_worker,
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

    def _give_up(self, future: Future[Any]) -> None:
        """Leave it to `close`. At a cancelled future, loky fails before it kills the workers."""

    def close(self) -> None:
        self.executor.shutdown(wait=True, kill_workers=True)


def engine_for(source: S, workers: int | None, executor: Any) -> Engine[S]:
    """With an executor, `workers` says how many calls it can run at once."""
    if workers is not None and (workers := as_whole("workers", workers, 1)) > MAX_WORKERS:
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
