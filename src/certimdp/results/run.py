"""The whole state of a run, and the steps from one state to the next."""

import secrets
from dataclasses import dataclass, field, replace
from time import time
from typing import Any, Self
from zlib import crc32

import numpy as np

from certimdp.methods.method import Advice, Memory, Method
from certimdp.methods.task import Task
from certimdp.methods.travel.journey import Journey
from certimdp.model.arrays import Ints, exact_sum
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.results.forecast import Forecast
from certimdp.results.pace import Pace
from certimdp.results.result import Round
from certimdp.samples.matching import moved_up
from certimdp.samples.samples import Samples
from certimdp.samples.tally import MAX_COUNT, Tally
from certimdp.simulation.checks.signature import Signature
from certimdp.simulation.checks.simulator_checks import Check


@dataclass(frozen=True, eq=False)
class Run:
    """Immutable, and replaced in one assignment, so that Ctrl-C never finds it half changed.

    Attributes:
        method: Its `identity`: a built-in method itself, or the `repr` of another.
        request: The calls of this round that are not yet in `samples`. None between rounds.
        rounds: The rounds opened, under any task. It numbers the requests of `ask`.
        loose, batches: The cells of the first batches of `request`, and how many those are. They
            are merged at fixed points, so that rounding does not depend on timing.
        signature: The simulator's, or None if it has not run yet or runs elsewhere.
        audited: The calls when the simulator was last checked.
        origin: The calls that the run started from. It keeps the seeds of `ask` from repeating.
        journey: In an environment, what takes the place of `request`.
        skipped: The ids that earlier rounds would have had for the pairs met since.
        id_offset: Drawn at random and added to the ids of `ask`, so that no other run takes them.
    """

    task: Task
    method: Method | str
    samples: Samples
    memory: Memory = field(default_factory=dict)
    history: tuple[Round, ...] = ()
    request: Ints | None = None
    rounds: int = 0
    loose: tuple[Tally, ...] = ()
    batches: int = 0
    signature: Signature | None = None
    audited: int = 0
    origin: int = 0
    skipped: int = 0
    id_offset: int = 0
    pace: Pace = field(default_factory=Pace)
    journey: Journey | None = None

    @property
    def stream_key(self) -> tuple[int, ...]:
        """How the names of this round's random streams begin.

        A stage's calls must be fresh, also for a policy that was chosen on this seed's streams.
        """
        task, samples = self.task, self.samples
        given = [each for each in (task.policy, task.baseline) if each and samples.stage]
        marks = [crc32(each.pairs.astype("<i8").tobytes()) for each in given]
        return task.seed, samples.calls - samples.checks, *marks

    @property
    def calls_left(self) -> float:
        return np.inf if self.task.budget is None else max(0, self.task.budget - self.samples.calls)

    @property
    def first_id(self) -> int:
        """The id of this round's request at the first pair."""
        return self.id_offset + (self.rounds - 1) * self.samples.space.n_pairs + 1 - self.skipped

    def within(self, problem: Problem) -> Self:
        """On a problem whose states begin with those met so far. The task is left as it is."""
        old, new = self.samples.space, problem.space
        more = new.n_pairs - old.n_pairs
        return replace(
            self,
            samples=self.samples.within(problem),
            request=None if self.request is None else np.pad(self.request, (0, more)),
            loose=tuple(moved_up(old, new, cells) for cells in self.loose),
            skipped=self.skipped + max(self.rounds - 1, 0) * more,
        )

    def with_samples(self, **changes: Any) -> Self:
        return replace(self, samples=replace(self.samples, **changes))

    def history_to(self, advice: Advice) -> tuple[Round, ...]:
        """The history, ending with the advice on the present samples."""
        earlier = (each for each in self.history if each.calls < self.samples.calls)
        task = self.task.given(self.samples)
        last = Round.of(task, self.samples.calls, advice.certificate, advice.forecast)
        return *earlier, replace(last, forecast_range=advice.forecast_range)

    @property
    def forecast(self) -> Forecast | None:
        """The forecast of the last round that was opened, less the calls made since."""
        if not self.history or (calls := self.history[-1].forecast_range) is None:
            return None
        return Forecast.of(calls, self.calls_made, self.pace)

    @property
    def calls_made(self) -> int:
        """With those of the loose cells."""
        resets = len(self.journey.starts) if self.journey else 0
        return self.samples.calls + resets + sum(exact_sum(cells.counts) for cells in self.loose)

    def checked(self, check: Check | None) -> Self:
        """With a check of the simulator paid for."""
        if check is None:
            return self
        streams, checks = self.samples.streams | check.streams, self.samples.checks + check.calls
        run = self.with_samples(streams=streams, checks=checks)
        if check.signature is None:
            return run
        return replace(run, signature=check.signature, audited=max(256, run.samples.calls))

    def opened(self, advice: Advice, check: Check | None, most: float = np.inf) -> Self:
        """With the advice as the open request, up to `most` calls and what the check leaves."""
        run = self.checked(check)
        most = min(most, run.calls_left)
        if advice.request is None or (request := trim(advice.request, most)) is None:
            return run
        run.samples.space.require_actions(np.flatnonzero(request))
        if request.min() < 0:
            raise RuntimeError(f"{self.method} asked for a negative number of calls.")
        if (request > MAX_COUNT - run.samples.counts).any():
            raise CertimdpError(
                f"{str(self.method).partition('(')[0]} asks for more calls than can be counted "
                f"({MAX_COUNT:.0e} at each pair). Raise epsilon."
            )
        return replace(
            run.with_samples(
                streams=run.samples.streams | {f"seed {run.task.seed}"},
                stage=advice.stage or run.samples.stage,
            ),
            memory=advice.memory,
            history=self.history_to(advice),
            request=request,
            rounds=run.rounds + 1,
            id_offset=run.id_offset or 2**29 + secrets.randbits(29),  # Ids fit in 31 bits.
            pace=run.pace.faded(time()),
        )

    def after(self, cells: Tally, batches: int) -> Self:
        """With the next batches drawn: of the request, or with none open, all that were owed."""
        owed = self.samples.owed
        run = self.with_samples(owed=owed.after(batches)) if owed else self
        if self.request is None:
            return replace(run, samples=run.samples.drawing(cells))
        return replace(run, loose=(*self.loose, cells), batches=self.batches + batches)

    def merged(self) -> Self:
        """With the loose cells in the samples. The round ends when nothing is left to ask for."""
        if self.loose and (journey := self.journey):
            resets = np.bincount(journey.starts, minlength=self.samples.space.n_states)
            samples = replace(self.samples.add(*self.loose), resets=self.samples.starts + resets)
            journey = replace(journey, starts=journey.starts[:0])
            return replace(self, samples=samples, loose=(), journey=journey)
        if not self.loose or self.request is None:
            return self
        samples = self.samples.drawing(*self.loose)
        left = self.request - (samples.counts - self.samples.counts)
        request = left if np.any(left) else None
        return replace(self, samples=samples, request=request, loose=(), batches=0)


def trim(request: Ints, calls: float) -> Ints | None:
    """`request`, scaled down to `calls` if it is more. None if nothing is left of it."""
    request = np.asarray(request, np.int64)
    if (asked := exact_sum(request)) <= calls:
        return request
    if calls <= 0:
        return None
    shares = request * (calls / asked * (1 - 2.0**-50))  # Rounding must never add a call.
    trimmed = shares.astype(np.int64)
    order = np.argsort(trimmed - shares, kind="stable")
    trimmed[order[request[order] > trimmed[order]][: int(calls) - exact_sum(trimmed)]] += 1
    return trimmed
