"""A line on standard error: the calls, the bound, and a forecast of what is left."""

from collections import deque
from time import monotonic
from typing import Any

from rich import progress as bars
from rich.console import Console

from certimdp.results.run import Run

REFRESH = 0.2
LOG_INTERVAL = 5.0


class Progress:
    """A live bar on a terminal or in a notebook, and a line now and then in a log.

    By default (None) a log gets nothing.
    """

    def __init__(self, wanted: bool | None) -> None:
        self.console = Console(stderr=True, highlight=False, markup=False)
        self.live = self.console.is_terminal or self.console.is_jupyter
        self.wanted = self.live if wanted is None else wanted
        self._marks: deque[tuple[float, int]] = deque(maxlen=50)
        self._due, self._logged = 0.0, -LOG_INTERVAL
        self._bar: Any = None

    def show(self, run: Run, calls: int) -> None:
        if not self.wanted or (now := monotonic()) < self._due or not run.history:
            return
        self._due = now + REFRESH
        self._marks.append((now, calls))
        # The older half of the marks may span the first compile, which says nothing of the pace.
        then, earlier = self._marks[len(self._marks) // 2]
        goal = min(filter(None, (run.history[-1].forecast, run.task.budget)), default=None)
        rate = (calls - earlier) / (now - then) if now > then else 0
        last, task = run.history[-1], run.task
        aim = (last.width, task.precision) if last.width else (last.loss_bound, task.epsilon)
        text = describe(calls, *aim, goal, rate)
        if self.live:
            self._draw(text, None if goal is None else calls / max(goal, calls, 1))
        elif now >= self._logged + LOG_INTERVAL:
            self._logged = now
            self.console.print(text, soft_wrap=True)

    def _draw(self, text: str, share: float | None) -> None:
        if self._bar is None:
            columns = bars.BarColumn(12), bars.TextColumn("{task.description}", markup=False)
            self._bar = bars.Progress(
                *columns, console=self.console, transient=True, redirect_stdout=False
            )
            self._bar.add_task(text, total=1)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=text, completed=share or 0)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()


def describe(
    calls: int, bound: float, epsilon: float | None, goal: float | None, rate: float
) -> str:
    """The state of a run in one line. `rate` is in calls per second."""
    text = f"{_count(calls)} calls, bound {bound:.3g}"
    if epsilon is not None:
        text += f" (aim {epsilon:g})"
    if goal is None or not calls < goal < float("inf"):
        return text
    time = f", {_duration((goal - calls) / rate)}" if rate else ""
    return f"{text}; left: about {goal - calls:.2g} calls{time}"


def _count(calls: int) -> str:
    return f"{calls:,}" if calls < 10**9 else f"{calls:.3g}"


def _duration(seconds: float) -> str:
    units = ("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60)
    unit, size = next(((unit, size) for unit, size in units if seconds >= 2 * size), ("s", 1))
    return f"{round(seconds / size):.3g} {unit}"
