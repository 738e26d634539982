"""The learner of an environment, which asks for legs of a journey and not for calls by pair."""

from dataclasses import replace

import numpy as np

from certimdp.learning.learner import Learner
from certimdp.methods.method import Advice
from certimdp.methods.stalls import EXHAUSTED
from certimdp.methods.travel.journey import Journey
from certimdp.methods.travel.needs import never_entered, wanted_resets
from certimdp.model.arrays import Ints
from certimdp.model.errors import CertimdpError
from certimdp.results.run import Run
from certimdp.samples.drift import reset_drift
from certimdp.samples.tally import Tally
from certimdp.simulation.checks.simulator_checks import Check
from certimdp.simulation.checks.steadiness import drift_from


class TravellingLearner(Learner):
    """A round of the method becomes a number of calls, and a behaviour policy for each stage."""

    @property
    def journey(self) -> Journey:
        return self._run.journey or Journey()

    @property
    def done(self) -> bool:
        return not self._under_way and super().done

    @property
    def _under_way(self) -> bool:
        """The first stage needs no advice: there may be no state yet to give it on."""
        run, journey = self._run, self.journey
        more = journey.left > 0 or not run.samples.resets.any()
        return journey.walking or (more and run.calls_left > 0)

    def _advice(self, run: Run) -> Advice:
        if not run.samples.space.n_states:
            raise CertimdpError("The run ended before its first reset, so no state is known.")
        advice, task = super()._advice(run), run.task.given(run.samples)
        resets = run.samples.resets.sum()
        known = (advice.stall or "").startswith(EXHAUSTED)  # Of the pairs, not of the reset.
        if known and (not resets or wanted_resets(task, advice.certificate) > resets):
            return replace(advice, request=np.ones_like(run.samples.counts), stall=None)
        if advice.request is None or run.journey is None:
            return advice
        aim, rounds = task.aim(advice.certificate), run.history_to(advice)
        bounds = [(x.calls, (x.width if aim.on_values else None) or x.loss_bound) for x in rounds]
        listed = run.samples.space.unlisted is None
        if listed and (stall := never_entered(run.samples, run.journey.news, bounds)):
            return replace(advice, request=None, stall=stall)
        return advice

    def ask_legs(self, size: int | None) -> None:
        """Open a stage with legs of `size` calls, unless one is open."""
        run, journey = self._run, self.journey
        if journey.walking:
            return
        task = run.task.given(run.samples)
        if not self._under_way:
            advice = self._advice(run)
            run = replace(run.opened(advice, None), request=None)
            journey = journey.toward(task, run.samples, advice)
        most = max(min(run.calls_left, self.clock.calls_left(run)), 1)
        run = run.with_samples(streams=run.samples.streams | {f"seed {task.seed}"})
        journey = journey.staged(task, run.samples, size, most)
        self._run = replace(run, journey=journey, rounds=run.rounds or 1)

    def tell_leg(self, cells: Tally, starts: Ints, cut_ages: Ints, check: Check) -> None:
        """The next leg's counts, which stay loose until `end_legs`."""
        run, journey = self._run.checked(check), self.journey.after(starts, cut_ages)
        self._run = replace(run, loose=(*run.loose, cells), journey=journey)

    def end_legs(self, halt: bool = False) -> str | None:
        """Merge the stage, or drop it and return the evidence that it is unlike the rest."""
        run, journey = self._run, self.journey.halted() if halt else self.journey
        old, unlike = run.samples, None
        if run.loose:
            starts = np.bincount(journey.starts, minlength=old.space.n_states)
            unlike = drift_from(old, run.loose) or reset_drift(old.space, old.starts, starts)
        if unlike:
            journey = replace(journey.halted(), starts=journey.starts[:0])
            run = replace(run, loose=())
        self._run = replace(run, journey=journey).merged()
        return unlike

    def tell_refutation(self, reason: str) -> None:
        self._run = self._run.with_samples(refuted=reason)
