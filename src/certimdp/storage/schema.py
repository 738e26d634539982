"""The names in saved files. docs/reference/format.md describes them, and none may ever change.

A line gives a record's name, its class and its members. `member=attribute` is for an attribute
that is called otherwise. A new member needs a default in its class, for files that lack it.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from certimdp.certificate.certificate import (
    Certificate,
    ClassGains,
    Enclosed,
    Gain,
    GainWitness,
    Improvement,
    Mixture,
    MovingPair,
    MovingWitness,
    Unrolled,
    Witness,
)
from certimdp.certificate.sparse.witness import SparseWitness
from certimdp.certificate.start import Resets
from certimdp.methods.task import Task
from certimdp.model.by_state import mask_of, states_of
from certimdp.model.criteria import Average, Discounted, FiniteHorizon, Reachability, Total
from certimdp.model.errors import CertimdpError
from certimdp.model.limits import Limits
from certimdp.model.outcomes import Outcomes
from certimdp.model.problem import Knowledge, Problem, Support
from certimdp.model.rule import Rule
from certimdp.model.space import Space
from certimdp.model.strategy import Strategy
from certimdp.model.unlisted import Unlisted
from certimdp.results.result import Round
from certimdp.samples.batches import Batches, Owed
from certimdp.samples.samples import Samples
from certimdp.samples.spans import Spans
from certimdp.samples.stage import Stage
from certimdp.samples.tally import Tally
from certimdp.storage.labels import stand_in, storable

VERSION = 2

Schema = Mapping[str, tuple[type, str]]

CRITERIA: Schema = {
    "Discounted": (Discounted, "minimize gamma"),
    "Average": (Average, "minimize"),
    "Total": (Total, "minimize until return_range"),
    "FiniteHorizon": (FiniteHorizon, "minimize steps discount terminal"),
    "Reachability": (Reachability, "minimize target avoid"),
}
STATE_SETS = {"until", "target", "avoid"}  # The attributes of criteria that hold states.

RECORDS: Schema = {
    **CRITERIA,
    "Samples": (
        Samples,
        "problem tally streams checks owed cut spans landings strays resets refuted stage",
    ),
    "Stage": (Stage, "number pairs pilot block planned drawn whole partner"),
    "Spans": (Spans, "episodes first last"),
    "Problem": (
        Problem,
        "space reward_range duration_range episodic "
        "knowledge listed notes costs rule labels rewarded travels",
    ),
    "Rule": (Rule, "values keys key_of successors rewards terminated"),
    "Space": (Space, "states actions offsets action_ids unlisted"),
    "Unlisted": (Unlisted, "max_states constants by_state plain"),
    "Enclosed": (Enclosed, "listed sinks order visits"),
    "Knowledge": (Knowledge, "low high support exact statements limits"),
    "Limits": (Limits, "min_probability max_successors deterministic"),
    "Support": (Support, "indptr successors low high"),
    "Outcomes": (Outcomes, "indptr successors probabilities rewards durations landings"),
    "Tally": (Tally, "pairs successors rewards counts scatter pooled times"),
    "Owed": (Owed, "key batches"),
    "Batches": (Batches, "indptr pairs sizes names"),
    "Certificate": (
        Certificate,
        "pairs loss_bound value_bounds doubt cut_off witness proof best_bounds schedule weights "
        "improvement",
    ),
    "Improvement": (Improvement, "low high bounds baseline gains"),
    "Gain": (Gain, "bounds proof witness mean values"),
    "GainWitness": (GainWitness, "split reverse bracket ceilings caps centre reference"),
    "ClassGains": (ClassGains, "classes biases gains inner outer"),
    "Unrolled": (Unrolled, "split window"),
    "MovingPair": (MovingPair, "keys directions lower upper"),
    "Mixture": (Mixture, "anchor gains"),
    "Strategy": (Strategy, "pairs weights"),
    "Witness": (Witness, "split upper lower policy_upper errors regret gates reference gains"),
    "SparseWitness": (
        SparseWitness,
        "split upper lower policy_upper errors regret gates reference gains "
        "values gain weights sweeps balance",
    ),
    "MovingWitness": (MovingWitness, "keys directions upper lower policy_upper"),
    "Task": (
        Task,
        "criterion epsilon delta budget start seed precision target_is_test policy baseline "
        "alike_outside",
    ),
    "Round": (Round, "calls loss_bound forecast width forecast_range"),
}


def attributes(members: str) -> dict[str, str]:
    """The attribute behind each member of a line."""
    return {word.split("=")[0]: word.split("=")[-1] for word in members.split()}


def take_apart(value: Any, schema: Schema) -> tuple[str, dict[str, Any]] | None:
    """The name and the members of a record, or None if `value` is not one of `schema`."""
    for name, (cls, members) in schema.items():
        if type(value) is cls:
            return name, {key: getattr(value, own) for key, own in attributes(members).items()}
    return None


def put_together(name: str, members: Mapping[str, Any], schema: Schema) -> Any:
    """The inverse of `take_apart`. An unknown name may change the meaning, so it is refused."""
    if name not in schema:
        raise too_new(f"the record {name!r}")
    cls, own = schema[name][0], attributes(schema[name][1])
    if unknown := members.keys() - own.keys():
        raise too_new(f"the member {min(unknown)!r} of {name}")
    return cls(**{own[key]: value for key, value in members.items()})


def too_new(what: str) -> CertimdpError:
    """The refusal of what only a later release can have written."""
    return CertimdpError(f"This certimdp does not know {what}. Upgrade certimdp.")


def storable_task(task: Task, space: Space) -> Task:
    """`task` with the states that its criterion names as they will be read back.

    A start at the resets is left out, since `Task.given` takes it from the samples.
    """
    if isinstance(task.start, Resets):
        task = replace(task, start=None)
    sets: dict[str, Any] = {
        name: _storable_set(states, space)
        for name in STATE_SETS
        if not isinstance(states := getattr(task.criterion, name, None), str | None)
    }
    return replace(task, criterion=replace(task.criterion, **sets)) if sets else task


def _storable_set(states: Any, space: Space) -> tuple[Any, ...]:
    """Of a function, that is the states met that pass it. A state never met keeps its name."""
    if callable(states):
        states = states_of(mask_of(states, space), space)
    saved, numbers = storable(space).states, map(space.states.find, states)
    return tuple(
        stand_in(x) if i is None else saved[i] for x, i in zip(states, numbers, strict=True)
    )
