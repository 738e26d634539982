"""Answering a learner's requests from a simulator."""

from collections.abc import Iterator
from contextlib import closing
from math import inf
from time import monotonic, time
from typing import Any

from certimdp.learning.endings import too_slow
from certimdp.learning.forecasting import out_of_reach
from certimdp.learning.learner import Learner
from certimdp.learning.meeting import delivered, states_to_try
from certimdp.learning.progress import Progress
from certimdp.learning.resuming import changed
from certimdp.model.arrays import exact_sum
from certimdp.model.errors import CertimdpError
from certimdp.results.pace import Pace
from certimdp.results.result import Status
from certimdp.results.run import Run
from certimdp.samples.batches import Batches, Owed
from certimdp.samples.tally import Tally
from certimdp.simulation.checks.signature import Signature
from certimdp.simulation.checks.simulator_checks import Check, SimulatorChecks
from certimdp.simulation.checks.steadiness import require_own_draws
from certimdp.simulation.execution.engines import Engine
from certimdp.simulation.execution.jobs import (
    SHORTEST_JOB,
    Delivery,
    Job,
    is_interrupt,
    wave,
)
from certimdp.simulation.failures import SimulatorError
from certimdp.simulation.sources.source import Source, StepSource

FASTEST_CALL = 1e-9

CHECK_GROWTH = 16
WIDER = 6  # A simulator is tried anew once there are so many times the states to try it in.
REDRAWN = (
    "The simulator failed once or more, and the failed calls were made again on the same random "
    "numbers. Either these still lead to the same outcomes, or failing did not depend on them."
)


class TooSlow(CertimdpError):
    """The method is sure to ask for days of calls."""


class Driver:
    """Hands out jobs, and takes their counts in order."""

    def __init__(self, learner: Learner, engine: Engine[Source], progress: Progress) -> None:
        self.learner, self.engine, self.progress = learner, engine, progress
        self.need = learner.method.need(learner.run.task, learner.problem)
        self.checks, self.clock = SimulatorChecks(engine), learner.clock
        self.costly = isinstance(engine.source, StepSource)  # Else any number of calls is as quick.
        self.width = 1
        self.pace: float | None = None  # Seconds per call on one worker, lately.
        self.deliveries = self.handed_out = 0

    def drive(self) -> Status | None:
        """Sample until the learner is done. Returns the reason if it stops before."""
        learner = self.learner
        self._require_time(FASTEST_CALL)
        if learner.unrecognised:
            learner.tell_check(self._recognise(learner.run))
        while not learner.done:
            run = learner.run
            if self.clock.over:
                return Status.TIME_LIMIT
            if run.request is None and out_of_reach(run, self.clock):
                return Status.STALLED
            if run.request is None and run.samples.owed is None:
                learner.ask_round(self._check(run))
            elif run.signature is None:
                learner.tell_check(self._check(run))
            elif run.request is None:
                self._repay(run)
            else:
                self._sample(run)
        return None

    def _check(self, run: Run) -> Check | None:
        """Check the simulator at the start of a run, and whenever the run has grown a lot."""
        states = states_to_try(run)
        if run.signature is None or len(states) >= WIDER * max(len(run.signature.states), 1):
            return self._first_check(run, self._allowance(run), Signature({}, states=states))
        if run.signature.repeatable and run.samples.calls >= CHECK_GROWTH * run.audited:
            allowance = min(self._allowance(run), self.clock.calls_left(run) / (10 * self.width))
            return self.checks.again(run.signature, allowance)
        return None

    def _first_check(self, run: Run, allowance: float, like: Signature) -> Check:
        """The trial calls also give the first idea of the pace."""
        check = self.checks.first(run.samples, allowance, like, self.clock.left)
        if seconds := self.checks.signature.seconds:
            self.learner.tell_pace(Pace().sampled(self.engine.width(), seconds))
        return check

    def _recognise(self, run: Run) -> Check | None:
        """Make sure, as far as can be, that the folder's samples came from this simulator."""
        assert self.learner.folder is not None
        folder, old, allowance = self.learner.folder.path, run.signature, self._allowance(run)
        if old is None:
            if run.rounds:
                raise changed(folder, "they were told from outside")
            return None
        check = self._first_check(run, max(allowance, 2 * len(old.pairs)), old)
        if found := self.checks.changes_since(old):
            raise changed(folder, "; ".join(found[:3]))
        # A resumed run must equal an unbroken one, so these calls count only under a new task.
        calls = 0 if self.learner.same_question else int(min(allowance, check.calls))
        return Check(calls, check.streams)

    def _allowance(self, run: Run) -> float:
        """The calls that a check may make: those not promised, and not sure to be needed."""
        owed = run.samples.owed
        promised = owed.batches.sizes if owed and run.request is None else run.request
        kept = max(0 if promised is None else exact_sum(promised), self.need - run.samples.calls)
        return max(0, run.calls_left - kept)

    def _sample(self, run: Run) -> None:
        """Draw the open request, or as much of it as is cut at once."""
        assert run.request is not None
        learner, self.width = self.learner, self.engine.width()
        self._require_time(self.checks.signature.seconds)
        if run.samples.owed and not (run.signature and run.signature.repeatable):
            learner.tell_assumption(REDRAWN)
        key = run.stream_key
        batches = self.engine.source.cut(run.request, run.samples.counts)
        self.progress.show(run)
        deliveries: Any = delivered(self.engine, self._jobs(key, batches), run, learner.meet)
        failure, mark = None, monotonic()
        late: list[Tally] = []
        try:
            with closing(deliveries):
                for delivery in deliveries:
                    if self.engine.repeated:
                        learner.tell_assumption(REDRAWN)
                    if late or delivery.cut:
                        self.clock.stop()
                        late.append(delivery.cells)
                    else:
                        learner.tell_batches(delivery.cells, delivery.batches)
                    if (failure := delivery.error) is not None:
                        break
                    waited, mark = monotonic() - mark, monotonic()
                    self._time(delivery, waited)
                    self.progress.show(learner.run)
                    learner.save(if_due=True)
        except SimulatorError:  # A worker died, in any of the batches that it had.
            self._owe(key, batches, self.handed_out)
            raise
        if failure is not None:
            if not is_interrupt(failure):
                self._owe(key, batches, self.handed_out if late else learner.run.batches + 1)
            raise failure
        if self.costly and learner.run.batches == len(batches):
            require_own_draws(learner.problem.space, batches, learner.run.loose)
        learner.end_batches([cells for cells in late if len(cells.pairs)])

    def _jobs(self, key: tuple[int, ...], batches: Batches) -> Iterator[tuple[Job]]:
        """The batches not yet drawn, in waves of one job for each worker, until the time is up.

        Batches that are owed are drawn whole, however late, as a cut could hide what failed.
        """
        run, calls = self.learner.run, exact_sum(batches.sizes) / len(batches)
        self.handed_out = run.batches
        owed = run.batches + (len(run.samples.owed.batches) if run.samples.owed else 0)
        while left := len(batches) - self.handed_out:
            for count in wave(left, self.width, self.pace and self.pace * calls):
                if (seconds := inf if self.handed_out < owed else self.clock.left) <= 0:
                    return
                first, self.handed_out = self.handed_out, self.handed_out + count
                part = batches.part(first, self.handed_out)
                yield (self.checks.job(key, part, deadline=time() + seconds),)

    def _owe(self, key: tuple[int, ...], batches: Batches, stop: int) -> None:
        """Record the failed batches. If the request stays open, they are simply its next ones."""
        run = self.learner.run
        stop = max(stop, run.batches + (len(run.samples.owed.batches) if run.samples.owed else 1))
        self.learner.tell_failure(Owed(key, batches.part(run.batches, stop)))

    def _repay(self, run: Run) -> None:
        """Draw the batches that failed under an earlier request, before anything else."""
        self.learner.tell_assumption(REDRAWN)
        owed = run.samples.owed
        assert owed is not None
        if (calls := exact_sum(owed.batches.sizes)) > run.calls_left:
            raise CertimdpError(
                f"The {calls:,} calls that failed must be made again first. Raise the budget."
            )
        jobs = iter([(self.checks.job(owed.key, owed.batches),)])
        [delivery] = delivered(self.engine, jobs, run, self.learner.meet)
        if delivery.error is not None:
            raise delivery.error
        self.learner.tell_batches(delivery.cells, delivery.batches)

    def _time(self, delivery: Delivery, waited: float) -> None:
        """Note how fast the simulator is. A worker's first job may have loaded or compiled."""
        if not (calls := exact_sum(delivery.cells.counts)):
            return
        if self.deliveries >= self.width or not self.costly:
            self.learner.tell_pace(self.learner.run.pace.sampled(calls, waited * self.costly))
        pace = delivery.seconds / calls
        self.pace = pace if self.pace is None else (self.pace + pace) / 2
        self.deliveries += 1
        if self.deliveries > self.width + 1 and delivery.seconds > SHORTEST_JOB:  # Warm by now.
            self._require_time(min(pace, self.pace))

    def _require_time(self, pace: float) -> None:
        """Stop a method whose fixed need would take days. A limit is leave to spend it."""
        run = self.learner.run
        if self.need and self.costly and run.task.budget is None and self.clock.limit == inf:
            promised = 0 if run.request is None else exact_sum(run.request)
            need = min(max(self.need, run.samples.calls + promised), 10**300)
            seconds = (need - run.samples.calls) * pace / self.width
            if message := too_slow(self.learner.method, need, seconds):
                raise TooSlow(message)
