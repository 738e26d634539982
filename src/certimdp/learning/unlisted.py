"""How a question begins where the states are not listed: from a simulator, a folder or a log."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from certimdp.learning.hints.more_data import more_data
from certimdp.learning.hints.trials import hints
from certimdp.methods.task import Task
from certimdp.methods.unlisted.answer import Listing
from certimdp.methods.unlisted.tasks import (
    first_states,
    require_certifiable,
    require_finite_terminal,
)
from certimdp.model.building.growth import meeting
from certimdp.model.criteria import Criterion
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels
from certimdp.model.policy import AnyPolicy
from certimdp.model.problem import Problem
from certimdp.model.space import Space
from certimdp.model.unlisted import Unlisted
from certimdp.results.result import Result, Round, Status
from certimdp.samples.samples import Samples
from certimdp.storage.checkpoint import states_in

_NOT_PLAIN = (
    "A folder gives back only states that are made of numbers, text and tuples, and these "
    "are not listed, so the run could not be taken up again. Use such states, or list them."
)


def begun(
    problem: Problem,
    criterion: object,
    start: object,
    samples: object = None,
    run_dir: str | PathLike[str] | None = None,
) -> Problem:
    """`problem` with the states of the folder, the samples and the question, in that order."""
    if problem.space.unlisted is None:
        return problem
    first = first_states(criterion, start)
    like = first[0] if first else None
    earlier = [] if run_dir is None else states_in(run_dir)
    for space in earlier + ([samples.space] if isinstance(samples, Samples) else []):
        problem = meeting(problem, _as_given(space, like))
    problem = meeting(problem, first)
    if run_dir is not None and problem.space.unlisted and not problem.space.unlisted.plain:
        raise CertimdpError(f"{_NOT_PLAIN} Or leave out run_dir.")
    return problem


def _as_given(space: Space, like: Any) -> Iterable[Any]:
    """A folder has named tuples as plain ones. They get back the type of the start."""
    if space.unlisted is None or space.unlisted.functions is not None:
        return space.states
    if not space.unlisted.plain:
        raise CertimdpError(_NOT_PLAIN)
    return _named_like(space.states, like) if hasattr(like, "_fields") else space.states


def _named_like(states: Labels, like: Any) -> Iterable[Any]:
    return (like._make(x) if type(x) is tuple and len(x) == len(like) else x for x in states)


def typed_like(samples: Samples, start: object) -> Samples:
    """Samples from a folder or a log, with the start's type if that is a named tuple."""
    like = next(iter(first_states(None, start)), None)
    if not hasattr(like, "_fields") or samples.problem.rule:
        return samples
    space = replace(samples.space, states=Labels(_named_like(samples.space.states, like)))
    return replace(samples, problem=replace(samples.problem, space=space))


def falling_back(problem: Problem, fallback: Any, *given: AnyPolicy | None) -> Problem:
    """In a state that was never met, the first `given` policy acts, or else the fallback."""
    policy = next((each for each in given if each is not None), None)
    if policy is None or problem.space.unlisted is None:
        return problem.choosing(fallback)
    if fallback is not None:
        raise CertimdpError("A policy or a baseline also acts in new states. Leave out fallback.")
    return problem.choosing(policy.__getitem__ if isinstance(policy, Mapping) else policy)


def as_read(samples: Samples) -> Samples:
    """A log as `read_samples` gave it, whatever was asked of it since."""
    if samples.problem.listed or samples.space.unlisted is None:
        return samples
    space = replace(samples.space, unlisted=None)
    return replace(samples, problem=replace(samples.problem, space=space))


def distrusted(samples: Samples, criterion: Criterion, start: object) -> Samples:
    """A log whose states were not declared, as one that may have missed any number of them."""
    problem, space = samples.problem, samples.space
    if (known := problem.knowledge) and (
        len(known.support.successors) or len(known.exact.successors)
    ):
        raise CertimdpError(
            "The log may not show every state, so successors, known rows and rewards by next state "
            "need the states too. Declare them with states= (--states)."
        )
    require_certifiable(problem, criterion, start)
    require_finite_terminal(criterion)
    own = space.actions_in(0)
    alike = np.array_equal(space.action_ids, np.tile(space.action_ids[: len(own)], space.n_states))
    if alike and (np.diff(space.offsets) == len(own)).all():
        unlisted = Unlisted(constants={"actions": Labels(own, "action")}, functions={})
    else:
        unlisted = Unlisted(by_state=("actions",), functions={})
    return replace(samples, problem=replace(problem, space=replace(space, unlisted=unlisted)))


def unlisted_result(task: Task, samples: Samples) -> Result:
    """What `certify` returns."""
    listing, aimed = Listing.of(task, samples), task.epsilon or task.precision
    if not (aimed and task.certifies(certificate := listing.answer().certificate)):
        certificate = listing.answer(cautious=True).certificate
    status, message = Status.FINISHED, more_data(samples)
    if task.certifies(certificate):
        status, message = Status.CERTIFIED, f"{task.aim(certificate).name.capitalize()} is reached."
    elif samples.problem.states_from_log:
        message += " The bound allows for states that the log never shows."
        message = f"{message} {hints(task, as_read(samples), certificate, unlisted=True)}".rstrip()
    history = (Round.of(task, samples.calls, certificate),)
    return Result(task, samples, certificate, status, message, history)
