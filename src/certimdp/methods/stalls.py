"""When more samples would not help, and what to say then."""

from dataclasses import replace

import numpy as np

from certimdp.certificate.proof import Obstacle, Proof
from certimdp.methods.method import Aim, Task
from certimdp.model.arrays import Ints
from certimdp.model.naming.labels import Labels
from certimdp.samples.excess import successors_seen
from certimdp.samples.samples import Samples

MAX_CALLS = 10**18  # Counts are 64-bit integers.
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


def obstacle_to(proof: Proof, aim: Aim, budget: int | None) -> Obstacle | None:
    """The proof's obstacle, which is not real while a reach in it has yet to close."""
    if (obstacle := proof.obstacle(aim.target or 0, budget)) is None:
        return None
    closing = _closing(proof) * (obstacle.calls > 0)
    return replace(obstacle, calls=np.maximum(obstacle.calls, closing))


def stall(task: Task, samples: Samples, proof: Proof, aim: Aim) -> str | None:
    """Why sampling should end short of its aim, or None if it should go on."""
    obstacle = obstacle_to(proof, aim, task.budget)
    if obstacle and (proof.form.calls >= obstacle.calls).all():
        return in_words(obstacle, proof, samples)
    if proof.form.known.all() or samples.calls > MAX_CALLS:
        limit = "float64 and 64-bit counts"
        return f"More calls cannot lower the bound within {limit}. Raise {aim.name}."
    return None
