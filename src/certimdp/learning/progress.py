"""A line on standard error: the calls, the bound, and a forecast of what is left."""

from dataclasses import replace
from math import inf
from time import monotonic
from typing import Any

from certimdp.learning.clock import Clock
from certimdp.results.forecast import Forecast, duration
from certimdp.results.run import Run

REFRESH = 0.2
LOG_INTERVAL = 5.0
WELL_TIMED = 0.25  # Seconds of calls, below which their overhead may hide their pace.
COMPILING = 3  # The rounds whose proofs may be slow only because they compile.


class Progress:
    """A live bar on a terminal or in a notebook, and a line now and then in a log.

    By default (None) a log gets nothing.
    """

    def __init__(self, wanted: bool | None, clock: Clock) -> None:
        self.clock, self.wanted = clock, False
        self._due, self._logged = 0.0, -LOG_INTERVAL
        self._bar: Any = None
        if wanted is not False:
            from rich.console import Console

            self.console = Console(stderr=True, highlight=False, markup=False)
            self.live = self.console.is_terminal or self.console.is_jupyter
            self.wanted = wanted or self.live

    def show(self, run: Run) -> None:
        if not self.wanted or (now := monotonic()) < self._due or not run.history:
            return
        self._due = now + REFRESH
        text = describe(run, self.clock.left)
        if self.live:
            goal = min(run.history[-1].forecast or inf, run.task.budget or inf)
            self._draw(text, max(run.calls_made / goal, self.clock.spent / self.clock.limit))
        elif now >= self._logged + LOG_INTERVAL:
            self._logged = now
            self.console.print(text, soft_wrap=True)

    def _draw(self, text: str, share: float) -> None:
        if self._bar is None:
            from rich import progress as bars
            from rich.table import Column

            words = bars.TextColumn("{task.description}", markup=False, table_column=Column())
            columns = bars.BarColumn(12), words  # A plain column wraps in a narrow window.
            self._bar = bars.Progress(
                *columns, console=self.console, transient=True, redirect_stdout=False
            )
            self._bar.add_task(text, total=1)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=text, completed=min(share, 1))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()


def describe(run: Run, seconds_left: float = inf) -> str:
    """The state of a run in one line."""
    last, task, calls, pace = run.history[-1], run.task, run.calls_made, run.pace
    bound, aim = (last.width, task.precision) if last.width else (last.loss_bound, task.epsilon)
    text = f"{calls:,}" if calls < 10**9 else f"{calls:.3g}"
    text += f" calls, bound {bound:.3g}" + (f" (aim {aim:g})" if aim else "")
    proof = pace.proof if len(run.history) > COMPILING else 0
    forecast, timed = run.forecast, max(pace.seconds, proof) >= WELL_TIMED
    if forecast is None and calls < (last.forecast or 0) < inf:  # As the method states it.
        forecast = Forecast.of((last.forecast or 0,) * 2, calls, pace)
    if forecast:
        forecast = forecast if timed else replace(forecast, seconds=None)
        time = forecast.time_in_words and f", {forecast.time_in_words} more"
        text += f"; needs {forecast.calls_in_words} calls{time}"
    if timed and pace.per_call:
        seconds_left = min(seconds_left, ((task.budget or inf) - calls) * pace.per_call)
    if seconds_left < (forecast.seconds[1] if forecast and forecast.seconds else inf):
        text += f"; limit in {duration(max(seconds_left, 0))}"
    return text
