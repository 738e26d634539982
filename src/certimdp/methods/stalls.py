"""When more samples would not help, and what to say then."""

from dataclasses import replace

import numpy as np

from certimdp.certificate.proof import Obstacle, Proof
from certimdp.methods.method import Aim, Task
from certimdp.model.naming.labels import Labels
from certimdp.model.space import Space
from certimdp.samples.samples import Samples

MAX_CALLS = 10**18  # Counts are 64-bit integers.


def in_words(obstacle: Obstacle, space: Space) -> str:
    names = Labels(space.states[state] for state in obstacle.states[:9])
    return obstacle.reason.format(count=f"{len(obstacle.states):,}", states=names)


def obstacle_to(proof: Proof, aim: Aim, budget: int | None) -> Obstacle | None:
    """The proof's obstacle, which is not real while a reach in it has yet to close."""
    if (obstacle := proof.obstacle(aim.target or 0, budget)) is None:
        return None
    closing = np.where(proof.form.closes_at < MAX_CALLS, proof.form.closes_at, 0).astype(np.int64)
    return replace(obstacle, calls=np.maximum(obstacle.calls, closing * (obstacle.calls > 0)))


def stall(task: Task, samples: Samples, proof: Proof, aim: Aim) -> str | None:
    """Why sampling should end short of its aim, or None if it should go on."""
    obstacle = obstacle_to(proof, aim, task.budget)
    if obstacle and (proof.form.calls >= obstacle.calls).all():
        return in_words(obstacle, samples.space)
    if proof.form.known.all() or samples.calls > MAX_CALLS:
        limit = "float64 and 64-bit counts"
        return f"More calls cannot lower the bound within {limit}. Raise {aim.name}."
    return None
