"""Answering a learner from an environment, by walking the legs that it plans."""

from collections.abc import Iterator
from contextlib import closing
from time import monotonic, time
from typing import Any, NoReturn

import numpy as np

from certimdp.learning.driver import REDRAWN
from certimdp.learning.forecasting import out_of_reach
from certimdp.learning.progress import Progress
from certimdp.learning.resuming import changed
from certimdp.learning.travelling import TravellingLearner
from certimdp.methods.travel.journey import goes_on
from certimdp.model.arrays import Ints
from certimdp.model.criteria import Reachability
from certimdp.model.errors import CertimdpError
from certimdp.results.result import Status
from certimdp.samples.batches import Owed
from certimdp.samples.trail import HIDDEN, Trail
from certimdp.simulation.checks.contents import Contents
from certimdp.simulation.checks.signature import Signature
from certimdp.simulation.checks.simulator_checks import Check
from certimdp.simulation.environments.environment import Environment
from certimdp.simulation.environments.legs import Reading, menus_of, met, replay_of
from certimdp.simulation.environments.seeds import FIXED_SEED, Marks, streams_of
from certimdp.simulation.environments.spaces import known_memory
from certimdp.simulation.environments.walker import Leg, Order, walk
from certimdp.simulation.execution.engines import Engine
from certimdp.simulation.failures import SimulatorError

UNREPLAYED = (
    "The environment failed once or more, and the run went on without the calls that failed. "
    "Failing did not depend on their outcomes."
)


class Traveller:
    """Hands out legs, takes them in order, and tests what they show."""

    def __init__(
        self,
        learner: TravellingLearner,
        environment: Environment,
        engine: Engine[Any],
        progress: Progress,
    ) -> None:
        self.learner, self.environment = learner, environment
        self.engine, self.progress = engine, progress
        self.trail, self.marks = Trail(), Marks()
        self.continues = learner.run.samples.calls > 0

    def drive(self) -> Status | None:
        """Travel until the learner is done. However that ends, the calls are tested first."""
        learner = self.learner
        if hidden := known_memory(self.environment.env):
            raise SimulatorError(f"The observation hides {hidden}.")
        self._recognise()
        try:
            if owed := learner.run.samples.owed:
                self._replay(owed)
            while not learner.done and not learner.clock.over:
                if not learner.journey.walking and out_of_reach(learner.run, learner.clock):
                    return Status.STALLED
                learner.ask_legs(self.environment.batch_size)
                self._walk_stage()
        finally:
            self._recognise(walked=True)
            self._test()
        return Status.TIME_LIMIT if learner.clock.over else None

    def _recognise(self, walked: bool = False) -> None:
        """A folder knows its environment by the code and the variables that calls leave alone."""
        learner, old = self.learner, self.learner.run.signature
        if learner.folder is None:
            return
        parts = Contents(self.environment.env, "env").fingerprint
        if learner.unrecognised and self.continues and not walked:
            if old is None:
                raise changed(learner.folder.path, "they were told from outside")
            found = [f"{name} changed" for name, x in parts.items() if old.parts.get(name, x) != x]
            if found:
                raise changed(learner.folder.path, "; ".join(found[:3]))
        kept = parts if old is None else dict(sorted(parts.items() & old.parts.items()))
        learner.tell_check(Check(0, signature=Signature(kept)))

    def _walk_stage(self) -> None:
        learner, mark = self.learner, monotonic()
        legs: Any = self.engine.map(walk, self._orders())
        with closing(legs):
            while (leg := self._next(legs)) is not None:
                self._take(leg)
                waited = -mark + (mark := monotonic())
                learner.tell_pace(learner.run.pace.sampled(len(leg.seen), waited))
                self.progress.show(learner.run)
                if self.trail.due:
                    self._recognise(walked=True)
                    self._test()
                learner.save(if_due=True)
        self._end_stage()

    def _orders(self) -> Iterator[tuple[Order]]:
        run, clock = self.learner.run, self.learner.clock
        journey = self.learner.journey
        menus = menus_of(run.samples.space, journey.chances)
        for number, calls in list(enumerate(journey.legs))[journey.walked :]:
            if (seconds := clock.left) <= 0:
                return
            key = run.task.seed, journey.begun, number
            yield (Order(key, calls, menus, goes_on(run.task), deadline=time() + seconds),)

    def _next(self, legs: Iterator[Leg]) -> Leg | None:
        try:
            leg = next(legs, None)
        except SimulatorError:  # A worker died for good.
            self.learner.tell_assumption(UNREPLAYED)
            raise
        if self.engine.repeated:
            self.learner.tell_assumption(REDRAWN)
        return leg

    def _take(self, leg: Leg, expected: Ints | None = None) -> None:
        """Count a leg, up to any call that failed. Of a replay, count only the call in question."""
        learner, skipped, streams = self.learner, 0, frozenset[str]()
        if leg.fresh and len(leg.seen) and expected is None:
            streams = streams_of(leg.marks)
        if self.marks.repeat(leg.marks):
            self._refute(FIXED_SEED)
        if streams & learner.run.samples.streams:
            raise SimulatorError(f"This copy was not used, as it repeats another. {FIXED_SEED}")

        listed = learner.problem.space.unlisted is None
        lands = listed or isinstance(learner.run.task.criterion, Reachability)
        if not listed:
            leg = met(leg, lands, lambda labels: learner.meet(labels).samples.space)
        reading = Reading.of(leg, learner.problem, lands)
        if expected is None:
            self.trail.add(reading.calls, leg.copy)
        elif np.array_equal(reading.tried, expected):
            skipped = len(expected) - 1
        else:
            skipped = len(reading.outcomes)
        learner.tell_leg(*reading.counted(skipped), reading.cut_ages, Check(skipped, streams))
        if reading.error is not None:
            if leg.first >= 0:
                learner.tell_assumption(UNREPLAYED)
            elif expected is None and reading.failed:
                learner.tell_failure(reading.owed(leg.key))
            self._end_stage(halt=True)
            raise reading.error
        if leg.cut:
            learner.clock.stop()

    def _end_stage(self, halt: bool = False) -> None:
        if unlike := self.learner.end_legs(halt):
            self._test()
            if not self.continues:
                self._refute(f"The observation hides state. {unlike} {HIDDEN}")
            raise SimulatorError(
                f"The new outcomes are not like the earlier ones, so they were not taken. {unlike} "
                "Either the earlier samples are of another process, or the observation hides state."
            )

    def _replay(self, owed: Owed) -> None:
        """Go the same way again, on the same random numbers, up to the call that failed."""
        learner, run = self.learner, self.learner.run
        order, expected = replay_of(owed, run.samples.space)
        if order.calls > run.calls_left:
            raise CertimdpError(
                f"The {order.calls:,} calls up to the failure must be made again first. Raise the "
                "budget."
            )
        learner.tell_assumption(REDRAWN)
        self._take(self.engine.call(walk, order), expected)
        learner.tell_failure(None)
        self._end_stage(halt=True)

    def _test(self) -> None:
        samples = self.learner.run.samples
        if not samples.refuted and (found := self.trail.finding(samples.space)):
            self._refute(found)

    def _refute(self, reason: str) -> NoReturn:
        self.learner.tell_refutation(reason)
        raise SimulatorError(f"No certificate may rest on these samples. {reason}")
