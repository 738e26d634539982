"""Taking outcomes that may name states which the run has not met."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from certimdp.methods.unlisted.tasks import extended, has_test, over_mask
from certimdp.model.arrays import Ints
from certimdp.model.building.growth import meeting, restricted
from certimdp.model.criteria import FiniteHorizon, Reachability
from certimdp.model.errors import CertimdpError
from certimdp.model.policy import AnyPolicy
from certimdp.model.space import Space
from certimdp.results.run import Run
from certimdp.simulation.execution.engines import Engine
from certimdp.simulation.execution.jobs import Delivery, Job, run_job
from certimdp.simulation.failures import SimulatorError
from certimdp.simulation.sources.plain import read_outcomes
from certimdp.simulation.sources.sketch import END, on_part, parcel_of, sketched
from certimdp.simulation.sources.source import Drawn, Source

TRIED = 36  # The most states in which a simulator is tried.

Asked = Mapping[str, AnyPolicy | None]
"""The policy and the baseline as the user gave them, for the states that are yet to be met."""


def grown(run: Run, labels: Iterable[Hashable], asked: Asked) -> Run:
    """`run`, with the new states among `labels`."""
    old, task = run.samples.space, run.task
    if (problem := meeting(run.samples.problem, labels)) is run.samples.problem:
        return run
    criterion, more = task.criterion, problem.space.n_states - old.n_states
    given = {name: own for name in ("policy", "baseline") if (own := getattr(task, name))}
    if any(asked.get(name) is None for name in given) or task.target_is_test > has_test(criterion):
        raise CertimdpError(
            "A new state must be put to the question's own functions, and a folder keeps none. Run "
            "learn or Learner on the folder, with the question as it was given."
        )
    steps = criterion.steps if isinstance(criterion, FiniteHorizon) else None
    changes: dict[str, Any] = {k: extended(x, problem, asked[k], steps) for k, x in given.items()}
    if len(given) == 2:
        changes["policy"] = changes["policy"].matched_to(changes["baseline"], problem.space.offsets)
    if isinstance(criterion, FiniteHorizon) and criterion.terminal is not None:
        terminal = *criterion.terminal_values(old).tolist(), *[0.0] * more
        changes["criterion"] = replace(criterion, terminal=terminal)
    if isinstance(task.start, np.ndarray):
        changes["start"] = np.pad(task.start, (0, more))
    return replace(run.within(problem), task=replace(task, **changes))


def told(run: Run, pair: Ints, returned: list[Any], asked: Asked) -> tuple[Run, Drawn]:
    """The outcomes in the return values at one pair, and the run that has met their states."""
    problem, size = run.samples.problem, np.array([len(returned)])
    if problem.space.unlisted is None:
        return run, read_outcomes(problem, pair, size, returned)
    part, pairs = restricted(problem, problem.space.state_of[pair])
    part = sketched(part)
    successors, rewards, durations = read_outcomes(part, pair - pairs[0], size, returned)
    run = grown(run, named_by(run, successors, part.space.states), asked)
    return run, (renumbered(run, successors, part.space.states), rewards, durations)


def named_by(run: Run, successors: Ints, labels: Sequence[Any]) -> list[Any]:
    """The labels that a sketch's `successors` name, in order. Only a target needs the last ones."""
    lands = isinstance(run.task.criterion, Reachability) & (successors <= 2 * END)
    states = np.where((successors > END) & lands, successors - END - 1, successors)
    return [labels[state] for state in dict.fromkeys(states[states < END].tolist())]


def renumbered(run: Run, successors: Ints, labels: Sequence[Any]) -> Ints:
    """A sketch's `successors` in the numbers of the run, which has met what they name."""
    space: Space = run.samples.space
    numbers = np.array([space.states.positions.get(label, -1) for label in labels] + [-1])
    states = numbers[np.minimum(successors % (END + 1), len(labels))]
    said = (successors > END) & isinstance(run.task.criterion, Reachability)
    return np.where(successors < END, states, np.where(said, space.landed(states), space.end))


def states_to_try(run: Run) -> tuple[int, ...]:
    """If the states are not listed, the first that were sampled, or else those of the start."""
    space = run.samples.space
    if space.unlisted is None:
        return ()
    states = np.unique(space.state_of[run.samples.counts > 0])
    if not len(states):
        states = np.flatnonzero(np.asarray(run.task.start) * ~over_mask(run.task.criterion, space))
    return tuple(states[:TRIED].tolist())


def delivered(
    engine: Engine[Source], jobs: Iterator[tuple[Job]], run: Run, meet: Callable[[list[Any]], Run]
) -> Iterator[Delivery]:
    """What the jobs give, in order. `meet` takes the labels in each, and gives the run then."""
    if run.samples.space.unlisted is None:
        return engine.map(run_job, jobs)
    return _met(engine, jobs, run, meet)


def _met(
    engine: Engine[Source], jobs: Iterator[tuple[Job]], run: Run, meet: Callable[[list[Any]], Run]
) -> Iterator[Delivery]:
    problem, sent = run.samples.problem, deque[Ints]()

    def work() -> Iterator[tuple[Any, ...]]:
        for (job,) in jobs:
            part, pairs = restricted(problem, np.unique(problem.space.state_of[job.batches.pairs]))
            sent.append(pairs)
            own = replace(job.batches, pairs=np.searchsorted(pairs, job.batches.pairs))
            yield parcel_of(part), run_job, replace(job, batches=own)

    results: Any = engine.map(on_part, work())
    with closing(results):
        for first in results:
            # What a time limit cuts short is held aside, where no later state could renumber it.
            taken = [(own, x.value) for own, x in ([first, *results] if first[0].cut else [first])]
            try:
                now = meet(
                    [
                        x
                        for own, labels in taken
                        for x in named_by(run, own.cells.successors, labels)
                    ]
                )
            except CertimdpError as error:
                raise SimulatorError(str(error)) from error
            for own, labels in taken:
                successors = renumbered(now, own.cells.successors, labels)
                cells = replace(own.cells, pairs=sent.popleft()[own.cells.pairs])
                yield replace(own, cells=replace(cells, successors=successors))
