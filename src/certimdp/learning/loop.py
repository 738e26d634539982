"""The one loop: samples in, advice out, and a request for more."""

import secrets
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from certimdp.learning.endings import ending, require_affordable
from certimdp.learning.resuming import adopt, require_nothing_lost, resume, same_question
from certimdp.methods.method import Advice, Method, Task
from certimdp.model.arrays import Ints
from certimdp.model.criteria import Learnable
from certimdp.model.errors import CertimdpError
from certimdp.model.policy import start_weights
from certimdp.model.problem import Problem
from certimdp.results.result import Result, Round, Status
from certimdp.samples.samples import Samples, total
from certimdp.samples.tally import MAX_COUNT
from certimdp.simulation.simulator import whole
from certimdp.storage.checkpoint import Run, RunFolder
from certimdp.storage.schema_methods import identity


class Loop:
    """A run and its method. `learn` answers its requests from a simulator, a `Learner` by hand."""

    def __init__(self, run: Run, method: Method, folder: RunFolder | None) -> None:
        self.run, self.method, self.folder = run, method, folder
        self.unrecognised = False  # The folder's samples may be from another simulator.
        self.same_question = False
        self._advised: tuple[Any, Advice] | None = None

    @classmethod
    def start(
        cls,
        problem: Problem,
        criterion: Learnable,
        *,
        epsilon: float | None,
        delta: float,
        budget: int | None,
        start: object,
        seed: int | None,
        method: Method | None,
        samples: Samples | None,
        run_dir: str | PathLike[str] | None,
        same_simulator: bool,
    ) -> "Loop":
        """Check the arguments of `learn`, and take up what `run_dir` holds."""
        if epsilon is None and budget is None:
            raise CertimdpError(
                "Say when to stop: give epsilon (the loss that you can accept), a budget of "
                "simulator calls, or both."
            )
        task = Task(
            criterion,
            epsilon,
            delta,
            None if budget is None else whole("budget", budget, 0),
            start_weights(problem.space, start),
            secrets.randbits(53) if seed is None else whole("seed", seed, 0),
        )
        task.check(problem)
        method = _method(method)
        require_affordable(method, method.need(task, problem), task, problem)
        samples = adopt(samples, problem)
        task.check(samples.problem)
        run = Run(task, identity(method), samples, origin=samples.calls)
        loop = cls(run, method, None if run_dir is None else RunFolder(run_dir))
        try:
            loop._take_up(seed is None, same_simulator)
        except BaseException:
            loop.close()
            raise
        return loop

    def _take_up(self, any_seed: bool, same_simulator: bool) -> None:
        if self.folder is None:
            return
        run, saved = self.run, self.folder.read()
        if saved is None:
            require_nothing_lost(self.folder.path, run.samples)
            return
        if any_seed:
            run = replace(run, task=replace(run.task, seed=saved.task.seed))
        self.run = resume(saved, run, self.folder.path, same_simulator)
        self.unrecognised, self.same_question = not same_simulator, same_question(saved, run)
        if self.run.request is not None and not self.same_question:
            self.run = replace(self.run, request=trim(self.run.request, self.calls_left))

    @property
    def calls_left(self) -> float:
        budget = self.run.task.budget
        return np.inf if budget is None else max(0, budget - self.run.samples.calls)

    def advice(self, run: Run | None = None) -> Advice:
        """The method's answer to the samples. It is asked once for each state of the samples."""
        run = run or self.run
        if self._advised is None or self._advised[0] is not run.samples.tally:
            advice = self.method.advise(run.task, run.samples, run.memory)
            if advice.request is not None and not advice.request.any():
                advice = replace(advice, request=None)
            self._advised = run.samples.tally, advice
        return self._advised[1]

    @property
    def done(self) -> bool:
        """Whether no request is open and none will follow."""
        return self.run.request is None and (self.advice().request is None or not self.calls_left)

    def open_round(self, run: Run | None = None) -> None:
        """Turn the advice into the open request. `run` is the present one, with checks added."""
        run, advice = run or self.run, self.advice()
        samples, task = run.samples, run.task
        left = np.inf if task.budget is None else task.budget - samples.calls
        request = None if advice.request is None else trim(advice.request, left)
        if request is None:
            self.run = run
            return
        if request.min() < 0:
            raise RuntimeError(f"{self.method!r} asked for a negative number of calls.")
        if (request > MAX_COUNT - samples.counts).any():
            raise CertimdpError(
                f"{type(self.method).__name__} asks for more calls than can be counted "
                f"({MAX_COUNT:.0e} at each pair). Raise epsilon."
            )
        self.run = replace(
            run,
            samples=replace(samples, streams=samples.streams | {f"seed {task.seed}"}),
            memory=advice.memory,
            history=_extended(run.history, self.run.samples.calls, advice),
            request=request,
            rounds=run.rounds + 1,
            id_offset=run.id_offset or 2**29 + secrets.randbits(29),  # Ids fit in 31 bits.
        )

    def result(self, cut_short: Status | None = None) -> Result:
        """The best policy so far, from every sample gathered."""
        run = self.run.merged()
        advice, calls = self.advice(run), run.samples.calls
        return Result(
            run.task,
            run.samples,
            advice.certificate,
            *ending(run.task, advice, calls, cut_short),
            history=_extended(run.history, calls, advice),
            method=repr(self.method),
            details=advice.details,
        )

    def save(self) -> None:
        if self.folder is not None:
            self.folder.write(self.run)

    def save_if_due(self) -> None:
        if self.folder is not None:
            self.folder.write_if_due(self.run)

    def close(self) -> None:
        if self.folder is not None:
            self.folder.close()


def trim(request: Ints, calls: float) -> Ints | None:
    """`request`, scaled down to `calls` if it is more. None if nothing is left of it."""
    request = np.asarray(request, np.int64)
    if (asked := total(request)) <= calls:
        return request
    if calls <= 0:
        return None
    shares = request * (calls / asked * (1 - 2.0**-50))  # Rounding must never add a call.
    trimmed = shares.astype(np.int64)
    order = np.argsort(trimmed - shares, kind="stable")
    trimmed[order[request[order] > trimmed[order]][: int(calls) - total(trimmed)]] += 1
    return trimmed


def _extended(history: tuple[Round, ...], calls: int, advice: Advice) -> tuple[Round, ...]:
    earlier = tuple(each for each in history if each.calls < calls)
    return *earlier, Round(calls, advice.certificate.loss_bound, advice.forecast)


def _method(method: object) -> Method:
    if method is None:
        from certimdp.methods.adaptive.adaptive import Adaptive

        return Adaptive()
    if not isinstance(method, Method):
        raise CertimdpError(f"method must be a method such as Uniform(), not {method!r}.")
    return method
