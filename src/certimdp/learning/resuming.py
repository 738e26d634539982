"""Joining what a folder or a log already holds to the problem and the task of a new run."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from certimdp.methods.method import Method
from certimdp.methods.task import Task
from certimdp.model.building.growth import meeting
from certimdp.model.contradictions import checked_rewards
from certimdp.model.durations import checked_durations
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.results.run import Run, trim
from certimdp.samples.samples import Samples
from certimdp.storage.labels import storable, storable_rule
from certimdp.storage.loading import COUNTS, load
from certimdp.storage.schema import storable_task

SAME_SIMULATOR = (
    "The simulator's outcomes have the same distribution as when the folder's earlier samples were "
    "drawn. This was declared with same_simulator=True, and not checked."
)


def adopt(samples: Samples | None, problem: Problem) -> Samples:
    """Earlier samples as samples of `problem`, with their notes on how a log was read."""
    if samples is None:
        return Samples(problem)
    if not isinstance(samples, Samples):
        raise CertimdpError(
            f"samples must be a Samples, such as result.samples or read_samples(path, ...), "
            f"not a {type(samples).__name__}."
        )
    if samples.space is not problem.space and samples.space == storable(problem.space):
        samples = replace(samples, problem=replace(samples.problem, space=problem.space))
    if _draws_alike(samples.problem, problem) and problem.rule:
        samples = replace(samples, problem=replace(samples.problem, rule=problem.rule))
    notes = tuple(dict.fromkeys(problem.notes + samples.problem.notes))
    return replace(samples.under(replace(problem, notes=notes)), streams=samples.sources)


def _draws_alike(saved: Problem, problem: Problem) -> bool:
    """Whether both have no shock, or the same values and keys but for what saving does to them."""
    if saved.rule is None or problem.rule is None:
        return saved.rule is problem.rule
    return saved.rule.draws_alike(storable_rule(problem.rule))


def resume(saved: Run, new: Run, folder: Path, same_simulator: bool) -> Run:
    """The saved run, under the problem, the task and the method of `new`."""
    old, problem = saved.samples.problem, new.samples.problem
    if old.space.unlisted and problem.space.unlisted:  # A new start may be a new state.
        live = replace(old, space=replace(old.space, unlisted=problem.space.unlisted))
        saved = saved.within(old := meeting(live, problem.space.states))
    if not new.samples.sources <= saved.samples.sources:
        raise CertimdpError(
            f"The run in {folder} did not start from these samples, and may hold some of them "
            "already. Leave them out to resume it, or choose another folder."
        )
    same_space, same_shock = old.space == storable(problem.space), _draws_alike(old, problem)
    for what, same in (
        ("the states or the actions changed", same_space),
        (
            "the states were listed only once",
            bool(old.space.unlisted) == bool(problem.space.unlisted),
        ),
        ("the values or the keys of the shock changed", same_shock),
        (f"the reward range was {old.reward_range}", old.reward_range == problem.reward_range),
        (f"duration_range was {old.duration_range}", old.duration_range == problem.duration_range),
        (f"episodic was {old.episodic}", old.episodic == problem.episodic),
        ("one is an Environment, and the other is not", old.travels == problem.travels),
    ):
        if not same and not same_simulator:
            raise changed(folder, what)
    if same_simulator or not same_question(saved, new):
        saved = saved.merged()
        journey = saved.journey.halted() if saved.journey and problem.travels else None
        saved = replace(saved, journey=journey)
        kept = _same(saved, new, ("criterion", "delta", "start", "policy", "baseline"))
        lasts = isinstance(new.method, Method) and new.method.outlasts_budget()
        lasts &= saved.method == new.method and saved.task.epsilon == new.task.epsilon
        memory = saved.memory if kept and lasts and not same_simulator else {}
        saved = replace(saved, memory=memory, history=saved.history if kept else ())
        told = saved.signature is None and not saved.samples.owed
        if not (told and same_space and same_shock):  # Else answers may be on their way.
            saved = replace(saved, request=None)
    if old.statements != problem.statements:  # Earlier bounds rested on other declarations.
        saved = replace(saved, history=())
    if same_simulator and saved.samples.counts.any():
        problem = replace(problem, notes=(*problem.notes, SAME_SIMULATOR))
    samples = adopt(saved.samples, problem)
    new.task.check(samples.problem)
    for cells in saved.loose:  # There may be new declarations.
        checked_rewards(problem, cells.pairs, cells.successors, cells.rewards)
        checked_durations(problem, cells.pairs, cells.durations)
    if saved.request is not None:
        samples = replace(samples, streams=samples.streams | {f"seed {new.task.seed}"})
    signature = None if same_simulator else saved.signature
    run = replace(saved, task=new.task, method=new.method, samples=samples, signature=signature)
    if run.request is None or same_question(saved, new):
        return run
    return replace(run, request=trim(run.request, run.calls_left))


def same_question(one: Run, other: Run) -> bool:
    """Whether both have the same task and method."""
    names = tuple(field.name for field in fields(Task))
    return one.method == other.method and _same(one, other, names)


def _same(one: Run, other: Run, names: tuple[str, ...]) -> bool:
    mine, theirs = (storable_task(run.task, run.samples.space) for run in (one, other))
    return all(np.array_equal(getattr(mine, name), getattr(theirs, name)) for name in names)


def changed(folder: Path, what: str) -> CertimdpError:
    """The refusal to mix the samples of two simulators."""
    return CertimdpError(
        f"The samples in {folder} may be from another simulator: {what}. Choose another folder. "
        "If the outcomes have the same distribution as before, keep the samples with "
        "same_simulator=True (--same-simulator)."
    )


def require_nothing_lost(folder: Path, samples: Samples) -> None:
    """Refuse to write over a saved result whose samples this run does not hold."""
    if (folder / COUNTS).exists() and not load(folder).samples.sources <= samples.sources:
        raise CertimdpError(
            f"{folder} holds a result with other samples, which this run would replace. Choose "
            f"another folder, or continue from them with samples=load(...).samples (--samples)."
        )
