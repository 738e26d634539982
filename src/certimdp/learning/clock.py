"""A time limit, and the calls that it leaves."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from math import ceil, inf
from time import monotonic

from certimdp.methods.task import Task
from certimdp.model.errors import CertimdpError, require_between
from certimdp.results.run import Run

PATIENCE = 0.25  # The share of the time for which a run with an aim ignores the limit.


class Clock:
    """Counts down from `limit`, and keeps back the time that the last proof will take."""

    def __init__(self, limit: float | timedelta | None = None) -> None:
        if isinstance(limit, str):
            raise CertimdpError(f"time_limit must be seconds or a timedelta, not {limit!r}.")
        seconds = limit.total_seconds() if isinstance(limit, timedelta) else limit
        self.limit = inf if seconds is None else require_between("time_limit", seconds, 0)
        self._start = monotonic()
        self._end = self._start + self.limit
        self._proofs = deque([0.0], maxlen=2)

    @property
    def left(self) -> float:
        """The seconds left for calls."""
        return self._end - monotonic() - self.proof

    @property
    def proof(self) -> float:
        """The seconds that a proof takes. Of the last two, the longer may have compiled."""
        return min(self._proofs)

    @property
    def spent(self) -> float:
        return monotonic() - self._start

    @property
    def over(self) -> bool:
        return self.left <= 0

    def stop(self) -> None:
        """The time is up, by a worker's clock or this one."""
        self._end = -inf

    @contextmanager
    def proving(self) -> Iterator[None]:
        over, start = self.over, monotonic()
        yield
        self._proofs.append(monotonic() - start)
        if over:  # A quick last proof does not open the run again.
            self.stop()

    def calls_left(self, run: Run) -> float:
        """The calls that the time left should buy. While it is above 0, that is at least one."""
        calls = max(self.left, 0) / run.pace.per_call if run.pace.per_call else inf
        return ceil(calls) if calls < inf else inf

    def task_of(self, run: Run) -> Task:
        """The run's task, with the time left as a budget.

        A run that reaches its aim early never meets that budget, and so does not depend on timing.
        """
        task, calls = run.task, self.calls_left(run)
        aims = task.epsilon is not None or task.precision is not None
        if calls >= run.calls_left or (aims and self.left > (1 - PATIENCE) * self.limit):
            return task
        return replace(task, budget=run.samples.calls + max(int(calls), 1))
