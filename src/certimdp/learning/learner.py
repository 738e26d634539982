"""The loop, driven from outside: `ask` for calls, and `tell` their outcomes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from certimdp.learning.loop import Loop
from certimdp.methods.method import Method
from certimdp.model.arrays import Floats, Ints
from certimdp.model.contradictions import admit
from certimdp.model.criteria import Learnable
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.results.result import Result, Status
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally
from certimdp.simulation.checks.independence import Answers
from certimdp.simulation.execution.streams import stream
from certimdp.simulation.simulator import Simulator
from certimdp.simulation.sources.plain import read_outcomes
from certimdp.storage.checkpoint import RunFolder
from certimdp.storage.schema_methods import identity


@dataclass(frozen=True)
class Request:
    """Run the simulator `calls` times from `state` with `action`.

    `seed` is below 2**31 and differs between the requests of a run. Seed once, then make the calls.
    """

    id: int
    state: Any
    action: Any
    calls: int
    seed: int


class Learner:
    """`learn` for a simulator that certimdp does not call. The arguments are those of `learn`.

    `problem` comes from `problem_of(states=..., actions=..., reward_range=...)`, or is a
    `Simulator`. With `run_dir`, every answer is on the disk when `tell` returns; use the learner in
    a `with` block, or `close` it, to free the folder.
    """

    _answers = Answers()

    def __init__(
        self,
        problem: Problem | Simulator,
        criterion: Learnable,
        *,
        epsilon: float | None = None,
        delta: float = 0.05,
        budget: int | None = None,
        start: object = None,
        seed: int | None = None,
        method: Method | None = None,
        samples: Samples | None = None,
        run_dir: str | PathLike[str] | None = None,
        same_simulator: bool = False,
    ) -> None:
        problem = problem.problem if isinstance(problem, Simulator) else problem
        if not isinstance(problem, Problem):
            raise CertimdpError(
                "A Learner needs problem_of(states=..., actions=..., reward_range=...) or a "
                f"Simulator, not a {type(problem).__name__}."
            )
        self._loop = Loop.start(
            problem,
            criterion,
            epsilon=epsilon,
            delta=delta,
            budget=budget,
            start=start,
            seed=seed,
            method=method,
            samples=samples,
            run_dir=run_dir,
            same_simulator=same_simulator,
        )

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
        learner._loop = Loop(run, method, folder)
        return learner

    @property
    def problem(self) -> Problem:
        return self._loop.run.samples.problem

    @property
    def done(self) -> bool:
        """Whether the run has ended, so that `ask` has nothing to ask."""
        return self._loop.done

    def ask(self) -> list[Request]:
        """The open requests, at most one for each pair. Asking again gives the same ones."""
        labels = self.problem.space.labels
        rows = zip(*(column.tolist() for column in self.ask_arrays()), strict=True)
        return [Request(id, *labels(pair), calls, seed) for id, pair, calls, seed in rows]

    def ask_arrays(self) -> tuple[Ints, Ints, Ints, Ints]:
        """The id, pair number, calls and seed of each open request."""
        loop = self._loop
        self._require_nothing_owed()
        loop.run = loop.run.merged()
        if loop.run.request is None and not loop.done:
            loop.open_round()
        loop.save()
        run = loop.run
        request = np.zeros(0, np.int64) if run.request is None else run.request
        pairs = np.flatnonzero(request)
        ids = self._first_id + pairs
        return ids, pairs, request[pairs], _seeds(ids - run.id_offset, run.task.seed, run.origin)

    def tell(self, request: Request | int, outcomes: Iterable[Sequence[Any]]) -> None:
        """Answer a request, given whole or by its id, with what `step` would have returned."""
        number = request.id if isinstance(request, Request) else request
        pair, returned = self.pairs_of(np.array([number])), list(outcomes)
        size = np.array([len(returned)])
        successors, rewards = read_outcomes(self.problem, pair, size, returned)
        self._accept(pair, pair.repeat(size), successors, rewards, None)

    def tell_arrays(
        self, ids: Ints, successors: Ints, rewards: Floats, counts: Ints | None = None
    ) -> None:
        """Answer whole requests with a row per outcome. One wrong row rejects them all."""
        pairs = self.pairs_of(ids)
        self._accept(np.flatnonzero(np.bincount(pairs)), pairs, successors, rewards, counts)

    def expect_costs(self) -> None:
        """Take the answers as costs from now on. This is refused if the run maximises."""
        run, problem = self._loop.run, replace(self.problem, costs=True)
        run.task.check(problem)
        self._loop.run = replace(run, samples=replace(run.samples, problem=problem))

    def pairs_of(self, ids: Ints) -> Ints:
        """The pair number of each request, all of which must be open."""
        request, n_pairs = self._loop.run.request, self.problem.space.n_pairs
        if ids.dtype.kind not in "iu":
            raise CertimdpError("Name a request by what `ask` gave, or by its id.")
        pairs = ids - self._first_id
        closed = (pairs < 0) | (pairs >= n_pairs)
        closed |= True if request is None else request[pairs.clip(0, n_pairs - 1)] == 0
        foreign = (pairs >= n_pairs) | (ids <= self._loop.run.id_offset)
        if foreign.any():
            raise CertimdpError(
                f"Request {ids[foreign][0]} is not open: it is not one of this run's. Answers "
                "meant for another run would make a false certificate, so nothing was taken. Tell "
                "them to the run that asked, and keep every digit of the id."
            )
        if closed.any():
            raise CertimdpError(
                f"Request {ids[closed][0]} is not open: it was answered already, or never asked. "
                "An answer given twice would make a false certificate, so nothing was taken. "
                "Ask again to see what is open."
            )
        return pairs

    def _accept(
        self, asked: Ints, pairs: Ints, successors: Ints, rewards: Floats, counts: Ints | None
    ) -> None:
        self._require_nothing_owed()
        loop, run = self._loop, self._loop.run
        assert run.request is not None
        cells = Tally.of(pairs, successors, admit(self.problem, pairs, successors, rewards), counts)
        given = Samples(self.problem, cells).counts
        for pair in asked[given[asked] != run.request[asked]][:1]:
            raise CertimdpError(
                f"Request {self._first_id + pair} ({self.problem.space.describe(pair)}) is for "
                f"{run.request[pair]:,} calls, but has {given[pair]:,} outcomes, so nothing was "
                "taken. Answer a request whole and once: a choice among outcomes would bias them."
            )
        answers = self._answers
        if counts is None or (counts == 1).all():
            answers = answers.extended(self.problem.space, pairs, successors, rewards)
        run = replace(run, loose=(*run.loose, cells)).merged()
        if loop.folder is not None:
            loop.folder.write(run)
        loop.run, self._answers = run, answers

    def _require_nothing_owed(self) -> None:
        if self._loop.run.samples.owed is not None:
            raise CertimdpError(
                "These samples stop at a failure of the simulator, and going on without the failed "
                "calls would hide their outcome. Continue them with learn, which makes those again."
            )

    @property
    def _first_id(self) -> int:
        run = self._loop.run
        return run.id_offset + (run.rounds - 1) * self.problem.space.n_pairs + 1

    def result(self) -> Result:
        """The best policy so far and its bound, which hold at any time."""
        return self._loop.result(None if self.done else Status.RUNNING)

    def close(self) -> None:
        """Free the folder."""
        self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _seeds(ids: Ints, *key: int) -> Ints:
    """Scatter the ids over 31 bits, the most that every language takes, with no two alike."""
    mixed, mask = ids, 2**31 - 1
    for offset, factor in stream("requests", *key).integers(2**31, size=(3, 2)).tolist():
        mixed = ((mixed + offset) & mask) * (factor | 1) & mask
        mixed ^= mixed >> 15
    return mixed
