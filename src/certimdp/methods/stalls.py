"""When more samples would not help, and what to say then."""

from dataclasses import dataclass

import numpy as np

from certimdp.certificate.proof import Obstacle, Proof
from certimdp.methods.task import Aim, Task
from certimdp.model.arrays import Ints
from certimdp.model.naming.labels import Labels
from certimdp.samples.excess import successors_seen
from certimdp.samples.samples import Samples

MAX_CALLS = 10**18  # Counts are 64-bit integers.
EXHAUSTED = "More calls cannot lower the bound within float64 and 64-bit counts."
_NOT_YET = (
    "At {count} of the states, the declarations do not yet rule out an unseen successor: {states}. "
    "They will once each pair there has had "
)
_ROOM = (
    " There, max_successors leaves room for one more than was seen. Give each pair its own, as a "
    "function of the state and the action, or declare min_probability."
)


def in_words(obstacle: Obstacle, proof: Proof, samples: Samples) -> str:
    """The obstacle's reason, and what the declared limits have to do with it."""
    space, reason = samples.space, obstacle.reason
    if limits := samples.problem.limits:
        blamed = obstacle.calls[: space.n_pairs] > 0
        closing = _closing(proof)[: space.n_pairs] * blamed
        kinds = np.bincount(successors_seen(samples.tally)[0], minlength=space.n_pairs)
        if closing.any():
            reason = f"{_NOT_YET}{closing.max():,} calls."
        elif (blamed & (kinds < limits.max_successors) & (limits.min_probability == 0)).any():
            reason += _ROOM
    names = Labels(space.states[state] for state in obstacle.states[:9])
    return reason.format(count=f"{len(obstacle.states):,}", states=names)


def _closing(proof: Proof) -> Ints:
    """The calls at which each pair's reach will close, or 0."""
    return np.where(proof.form.closes_at < MAX_CALLS, proof.form.closes_at, 0).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Stall:
    """Why more samples may not help. It is final unless some pair has yet to reach its `calls`."""

    reason: str
    calls: Ints | None = None


def stall_of(task: Task, samples: Samples, proof: Proof, aim: Aim) -> Stall | None:
    """What stands in the way of the aim. An obstacle is not real while a reach has yet to close."""
    found = None
    if obstacle := proof.obstacle(aim.target or 0, task.budget):
        calls = np.maximum(obstacle.calls, _closing(proof) * (obstacle.calls > 0))
        real = (proof.form.calls >= calls).all()
        found = Stall(in_words(obstacle, proof, samples), None if real else calls)
        if real:
            return found
    if proof.form.known.all() or samples.calls > MAX_CALLS:
        advice = f" Raise {aim.name}." if aim.target else ""
        return Stall(EXHAUSTED + advice)
    return found
