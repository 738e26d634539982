"""Answering the loop's requests from a simulator."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from certimdp.learning.endings import too_slow
from certimdp.learning.loop import Loop
from certimdp.learning.progress import Progress
from certimdp.learning.vetting import Vetting
from certimdp.model.errors import CertimdpError
from certimdp.samples.batches import Batches, Owed
from certimdp.samples.samples import total
from certimdp.simulation.execution.engines import Engine
from certimdp.simulation.execution.jobs import (
    SHORTEST_JOB,
    Delivery,
    Job,
    is_interrupt,
    run_job,
    wave,
)
from certimdp.simulation.failures import SimulatorError
from certimdp.simulation.sources.source import StepSource

FASTEST_CALL = 1e-9
REDRAWN = (
    "The simulator failed once or more, and the failed calls were made again on the same random "
    "numbers. Either these still lead to the same outcomes, or failing did not depend on them."
)


class TooSlow(CertimdpError):
    """The method is sure to ask for days of calls."""


class Driver:
    """Hands out jobs, and takes their counts in order."""

    def __init__(self, loop: Loop, engine: Engine, progress: Progress) -> None:
        self.loop, self.engine, self.progress = loop, engine, progress
        self.need = loop.method.need(loop.run.task, loop.run.samples.problem)
        self.vetting = Vetting(loop, engine, self.need)
        self.width = 1
        self.pace: float | None = None  # Seconds per call on one worker, lately.
        self.deliveries = self.handed_out = 0

    def drive(self) -> None:
        """Sample until the loop is done."""
        loop = self.loop
        self._require_time(FASTEST_CALL)
        if loop.unrecognised:
            self.vetting.recognise()
        while not loop.done:
            run = loop.run
            if run.request is None and run.samples.owed is None:
                loop.open_round(self.vetting.checked())
            elif run.signature is None:
                loop.run = self.vetting.checked()
            elif run.request is None:
                self._repay()
            else:
                self._sample()

    def _sample(self) -> None:
        """Draw the open request, or as much of it as is cut at once."""
        loop, run = self.loop, self.loop.run
        assert run.request is not None
        self.width = self.engine.width()
        self._require_time(self.vetting.signature.seconds)
        if run.samples.owed and not (run.signature and run.signature.repeatable):
            self._note_redrawing()
        model = not isinstance(self.engine.source, StepSource)
        self.engine.may_repeat = model or self.vetting.signature.repeatable
        key = run.task.seed, run.samples.calls - run.samples.checks
        batches = self.engine.source.cut(run.request, run.samples.counts)
        calls = run.samples.calls + sum(total(cells.counts) for cells in run.loose)
        self.progress.show(run, calls)
        deliveries: Any = self.engine.map(run_job, self._jobs(key, batches))
        failure = None
        try:
            with closing(deliveries):
                for delivery in deliveries:
                    if self.engine.repeated:
                        self._note_redrawing()
                    loop.run = loop.run.after(delivery.cells, delivery.batches)
                    if (failure := delivery.error) is not None:
                        break
                    calls += self._time(delivery)
                    self.progress.show(loop.run, calls)
                    loop.save_if_due()
        except SimulatorError:  # A worker died, in any of the batches that it had.
            self._owe(key, batches, self.handed_out)
            raise
        if failure is not None:
            if not is_interrupt(failure):
                self._owe(key, batches, loop.run.batches + 1)
            raise failure
        loop.run = loop.run.merged()

    def _jobs(self, key: tuple[int, ...], batches: Batches) -> Iterator[tuple[Job]]:
        """The batches not yet drawn, in waves of one job for each worker."""
        self.handed_out, calls = self.loop.run.batches, total(batches.sizes) / len(batches)
        while left := len(batches) - self.handed_out:
            for count in wave(left, self.width, self.pace and self.pace * calls):
                first, self.handed_out = self.handed_out, self.handed_out + count
                yield (self._job(key, batches.part(first, self.handed_out)),)

    def _job(self, key: tuple[int, ...], batches: Batches) -> Job:
        signature = self.vetting.signature
        return Job(batches, key, (*signature.reseeded, *signature.unseeded), signature.uses_globals)

    def _owe(self, key: tuple[int, ...], batches: Batches, stop: int) -> None:
        """Record the failed batches. If the request stays open, they are simply its next ones."""
        run = self.loop.run
        stop = max(stop, run.batches + (len(run.samples.owed.batches) if run.samples.owed else 1))
        owed = Owed(key, batches.part(run.batches, stop))
        self.loop.run = replace(run, samples=replace(run.samples, owed=owed))

    def _repay(self) -> None:
        """Draw the batches that failed under an earlier request, before anything else."""
        self._note_redrawing()
        run, owed = self.loop.run, self.loop.run.samples.owed
        assert owed is not None
        if (calls := total(owed.batches.sizes)) > self.loop.calls_left:
            raise CertimdpError(
                f"The {calls:,} calls that failed must be made again first. Raise the budget."
            )
        self.engine.may_repeat = False
        delivery = self.engine.call(run_job, self._job(owed.key, owed.batches))
        if delivery.error is not None:
            raise delivery.error
        self.loop.run = replace(run, samples=replace(run.samples.add(delivery.cells), owed=None))

    def _note_redrawing(self) -> None:
        samples = self.loop.run.samples
        if REDRAWN not in (notes := samples.problem.notes):
            problem = replace(samples.problem, notes=(*notes, REDRAWN))
            self.loop.run = replace(self.loop.run, samples=replace(samples, problem=problem))

    def _time(self, delivery: Delivery) -> int:
        """Note how fast the simulator is, and return the calls delivered."""
        calls = total(delivery.cells.counts)
        pace = delivery.seconds / calls
        self.pace = pace if self.pace is None else (self.pace + pace) / 2
        self.deliveries += 1
        if self.deliveries > self.width + 1 and delivery.seconds > SHORTEST_JOB:  # Warm by now.
            self._require_time(min(pace, self.pace))
        return calls

    def _require_time(self, pace: float) -> None:
        """Stop a method whose fixed need would take days. A budget is leave to spend it."""
        run = self.loop.run
        if self.need and run.task.budget is None and isinstance(self.engine.source, StepSource):
            promised = 0 if run.request is None else total(run.request)
            need = min(max(self.need, run.samples.calls + promised), 10**300)
            seconds = (need - run.samples.calls) * pace / self.width
            if message := too_slow(self.loop.method, need, seconds):
                raise TooSlow(message)
