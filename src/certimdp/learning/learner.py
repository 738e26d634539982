"""The one owner of a run: `ask` it for calls, and `tell` it their outcomes."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from os import PathLike
from pathlib import Path
from time import time
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from certimdp.learning.clock import Clock
from certimdp.learning.endings import ending
from certimdp.learning.forecasting import with_range
from certimdp.learning.meeting import Asked, grown, told
from certimdp.learning.opening import first_run
from certimdp.learning.requests import Request, open_requests, pairs_of, require_answered
from certimdp.learning.resuming import require_nothing_lost, resume, same_question
from certimdp.methods.adaptive.adaptive import Adaptive
from certimdp.methods.method import Advice, Method
from certimdp.methods.unlisted.exploring import Exploring
from certimdp.model.arrays import Floats, Ints, exact_sum
from certimdp.model.contradictions import checked_rewards
from certimdp.model.criteria import Criterion
from certimdp.model.durations import checked_durations
from certimdp.model.errors import CertimdpError
from certimdp.model.policy import AnyPolicy
from certimdp.model.problem import Problem
from certimdp.results.forecast import Forecast
from certimdp.results.pace import Pace
from certimdp.results.result import Result, Status
from certimdp.results.run import Run
from certimdp.samples.batches import Owed
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally
from certimdp.simulation.checks.independence import Answers
from certimdp.simulation.checks.simulator_checks import Check
from certimdp.simulation.checks.steadiness import require_steady
from certimdp.simulation.shocks.shocks import Shocks
from certimdp.simulation.simulator import Simulator
from certimdp.storage.checkpoint import RunFolder
from certimdp.storage.schema_methods import identity


class Learner:
    """`learn` for a simulator that certimdp does not call. The arguments are those of `learn`.

    `problem` comes from `problem_of(states=..., actions=..., reward_range=...)`, or is a
    `Simulator`. With `run_dir`, every answer is on the disk when `tell` returns; use the learner in
    a `with` block, or `close` it, to free the folder.
    """

    _answers = Answers()
    _asked: Asked = MappingProxyType({})
    _advised: tuple[Samples, Advice] | None = None
    unrecognised = False  # The folder's samples may be from another simulator.
    same_question = False  # The folder's run had this task and method.

    def __init__(
        self,
        problem: Problem | Simulator | Shocks,
        criterion: Criterion,
        *,
        epsilon: float | None = None,
        precision: float | None = None,
        delta: float = 0.05,
        budget: int | None = None,
        time_limit: float | timedelta | None = None,
        start: object = None,
        fallback: Any = None,
        policy: AnyPolicy | None = None,
        baseline: AnyPolicy | None = None,
        seed: int | None = None,
        method: Method | None = None,
        samples: Samples | None = None,
        run_dir: str | PathLike[str] | None = None,
        same_simulator: bool = False,
    ) -> None:
        self.clock = Clock(time_limit)
        self._asked = {"policy": policy, "baseline": baseline}
        self.method = Adaptive() if method is None else method
        self._run = run = first_run(
            problem,
            criterion,
            self.method,
            self._asked,
            timed=time_limit is not None,
            epsilon=epsilon,
            precision=precision,
            delta=delta,
            budget=budget,
            start=start,
            fallback=fallback,
            seed=seed,
            samples=samples,
            run_dir=run_dir,
        )
        self.folder = folder = None if run_dir is None else RunFolder(run_dir)
        try:
            if folder and (saved := folder.read()):
                saved.samples.require_unrefuted()
                if seed is None:
                    run = replace(run, task=replace(run.task, seed=saved.task.seed))
                self._run = resume(saved, run, folder.path, same_simulator)
                self.unrecognised = not same_simulator
                self.same_question = same_question(saved, run)
            elif folder:
                require_nothing_lost(folder.path, run.samples)
        except BaseException:
            self.close()
            raise

    @classmethod
    def open(cls, run_dir: str | PathLike[str], method: Method | None = None) -> Self:
        """The run in a folder, at its last checkpoint. Pass its `method` if that is your own."""
        folder = RunFolder(run_dir) if any(Path(run_dir).glob("checkpoint*.npz")) else None
        try:
            if folder is None or (run := folder.read()) is None:
                raise CertimdpError(
                    f"There is no run in {run_dir}. Start one with run_dir=, or with "
                    "`certimdp ask` and the options that describe the problem."
                )
            method = method or (run.method if isinstance(run.method, Method) else None)
            if method is None or run.method not in (identity(method), repr(method)):
                raise CertimdpError(f"The run in {run_dir} uses {run.method}. Pass that as method.")
        except BaseException:
            if folder is not None:
                folder.close()
            raise
        learner = cls.__new__(cls)
        learner._run, learner.method, learner.folder, learner.clock = run, method, folder, Clock()
        return learner

    @property
    def run(self) -> Run:
        """The present state. Only this class replaces it."""
        return self._run

    @property
    def problem(self) -> Problem:
        return self._run.samples.problem

    @property
    def done(self) -> bool:
        """Whether the run has ended, so that `ask` has nothing to ask."""
        run = self._run
        if run.request is not None:
            return False
        return self._advice(run).request is None or not run.calls_left or self.clock.over

    @property
    def forecast(self) -> Forecast | None:
        """The calls and the time that the aim may take, as of the last `ask`."""
        return self._run.forecast

    def _advice(self, run: Run) -> Advice:
        """The method's answer to the samples. It is asked once for each state of the samples."""
        if self._advised is None or not self._advised[0].proves_as(run.samples):
            run.task.require_landings(run.samples)
            task = self.clock.task_of(run) if self.method.FOLLOWS_CLOCK else run.task
            method = Exploring() if run.samples.space.unlisted else self.method
            with self.clock.proving():
                advice = method.advise(task.given(run.samples), run.samples, run.memory)
            if advice.request is not None and not advice.request.any():
                advice = replace(advice, request=None)
            self._advised = run.samples, with_range(advice, run, self.method)
        return self._advised[1]

    def ask(self) -> list[Request]:
        """The open requests, at most one for each pair. Asking again gives the same ones."""
        labels = self.problem.space.labels
        rows = zip(*(column.tolist() for column in self.ask_arrays()), strict=True)
        return [Request(id, *labels(pair), calls, seed) for id, pair, calls, seed in rows]

    def ask_arrays(self) -> tuple[Ints, Ints, Ints, Ints]:
        """The id, pair number, calls and seed of each open request."""
        if self.problem.travels:
            raise CertimdpError(
                "An environment cannot be put into the states that ask would name. Use learn."
            )
        self._require_nothing_owed()
        self.end_batches()
        if self._run.request is None and not self.done:
            self.ask_round()
        self.save()
        return open_requests(self._run)

    def tell(self, request: Request | int, outcomes: Iterable[Sequence[Any]]) -> None:
        """Answer a request, given whole or by its id, with what `step` would have returned."""
        number = request.id if isinstance(request, Request) else request
        pair, returned = self.pairs_of(np.array([number])), list(outcomes)
        before = self._run
        self._run, (successors, rewards, durations) = told(before, pair, returned, self._asked)
        try:
            self._accept(pair, pair.repeat(len(returned)), successors, rewards, None, durations)
        except CertimdpError:
            self._run = before  # A refused answer leaves no state behind.
            raise

    def meet(self, labels: Iterable[Hashable]) -> Run:
        """If the states are not listed, number the new ones among `labels`, after the others."""
        self._run = grown(self._run, labels, self._asked)
        return self._run

    def tell_arrays(
        self,
        ids: Ints,
        successors: Ints,
        rewards: Floats,
        counts: Ints | None = None,
        durations: Floats | None = None,
    ) -> None:
        """Answer whole requests with a row per outcome. One wrong row rejects them all."""
        pairs = self.pairs_of(ids)
        self._accept(
            np.flatnonzero(np.bincount(pairs)), pairs, successors, rewards, counts, durations
        )

    def expect_costs(self) -> None:
        """Take the answers as costs from now on. This is refused if the run maximises."""
        self._run.task.check(problem := replace(self.problem, costs=True))
        self._run = self._run.with_samples(problem=problem)

    def pairs_of(self, ids: Ints) -> Ints:
        """The pair number of each request, all of which must be open."""
        return pairs_of(self._run, ids)

    def _accept(
        self,
        asked: Ints,
        pairs: Ints,
        successors: Ints,
        rewards: Floats,
        counts: Ints | None,
        durations: Floats | None,
    ) -> None:
        self._require_nothing_owed()
        run = self._run
        rewards = checked_rewards(self.problem, pairs, successors, rewards)
        durations = checked_durations(self.problem, pairs, durations)
        cells = Tally.of(pairs, successors, rewards, counts, durations)
        require_answered(run, asked, cells)
        answers = self._answers
        if counts is None or (counts == 1).all():
            answers = answers.extended(self.problem.space, pairs, successors, rewards, durations)
        require_steady(run.samples, [cells])
        run = replace(run, pace=run.pace.answered(exact_sum(cells.counts), time()))
        run = run.after(cells, 1).merged()
        run.samples.within_limits()
        if self.folder is not None:
            self.folder.write(run)
        self._run, self._answers = run, answers

    def _require_nothing_owed(self) -> None:
        if self._run.samples.owed is not None:
            raise CertimdpError(
                "These samples stop at a failure of the simulator, and going on without the failed "
                "calls would hide their outcome. Continue them with learn, which makes those again."
            )

    # `learn` asks and tells in whole rounds, which it cuts into batches.

    def ask_round(self, check: Check | None = None) -> None:
        """Open the next request, after paying for a check of the simulator."""
        run = self._run
        advice = self._advice(run)
        most = self.clock.calls_left(run) if self.method.FOLLOWS_CLOCK else np.inf
        run = replace(run, pace=replace(run.pace, proof=self.clock.proof))
        self._run = run.opened(advice, check, most)

    def tell_check(self, check: Check | None) -> None:
        """The simulator passed a check, and so is taken to be this run's."""
        self._run, self.unrecognised = self._run.checked(check), False

    def tell_batches(self, cells: Tally, batches: int) -> None:
        """The counts of the next `batches` batches. They stay loose until `end_batches`."""
        self._run = self._run.after(cells, batches)

    def end_batches(self, late: Sequence[Tally] = ()) -> None:
        """Merge the loose cells, and the `late` ones of jobs that the time limit cut short.

        Those are no whole batches, so no checkpoint may hold them loose.
        """
        run = self._run.after(Tally.join(late), 0) if late else self._run
        if run.loose:
            require_steady(run.samples, run.loose)
        self._run = run.merged()

    def tell_pace(self, pace: Pace) -> None:
        self._run = replace(self._run, pace=pace)

    def tell_failure(self, owed: Owed | None) -> None:
        """These batches failed, and must be drawn before any others."""
        self._run = self._run.with_samples(owed=owed)

    def tell_assumption(self, text: str) -> None:
        if text not in (notes := self.problem.notes):
            self._run = self._run.with_samples(problem=replace(self.problem, notes=(*notes, text)))

    def result(self, cut_short: Status | None = Status.RUNNING) -> Result:
        """The best policy so far and its bound, which hold at any time."""
        run = self._run.merged()
        advice = self._advice(run)
        if self.done:
            cut_short = None if advice.request is None or not self.clock.over else Status.TIME_LIMIT
        run = replace(run, history=run.history_to(advice))
        task = run.task.given(run.samples)
        return Result(
            task,
            run.samples,
            advice.certificate,
            *ending(task, advice, run.samples.calls, cut_short, run.forecast),
            history=run.history,
            forecast=run.forecast,
            method=repr(self.method),
            details=advice.details,
        )

    def save(self, if_due: bool = False) -> None:
        """Write a checkpoint, if there is a folder."""
        if self.folder is not None and (not if_due or self.folder.due):
            self.folder.write(self._run)

    def close(self) -> None:
        """Free the folder."""
        if self.folder is not None:
            self.folder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
