"""When more samples would not help, and what to say then."""

import numpy as np

from certimdp.certificate.prove import Proof
from certimdp.methods.method import Task
from certimdp.model.arrays import Ints
from certimdp.model.naming.labels import Labels
from certimdp.model.space import Space
from certimdp.samples.samples import Samples

MAX_CALLS = 10**18  # Counts are 64-bit integers.
CUT_OFF_CALLS = 1_000_000  # Calls to spend on states that look cut off before giving them up,
CUT_OFF_EACH = 1_000  # and the fewest at each of their pairs.


def cut_off_calls(task: Task, proof: Proof) -> Ints:
    """The calls that each pair should have before states that look cut off are given up."""
    frame = proof.evidence.frame
    doubtful = (proof.evidence.shortfall > (task.epsilon or 0))[frame.state_of] & ~frame.known
    return doubtful * max(CUT_OFF_EACH, CUT_OFF_CALLS // max(int(doubtful.sum()), 1))


def cut_off_sentence(space: Space, states: Ints) -> str:
    names = Labels(space.states[state] for state in states[:9])
    return f"{len(states):,} of the states look cut off from the best average reward: {names}."


def stall(task: Task, samples: Samples, proof: Proof) -> str | None:
    """Why sampling should end short of epsilon, or None if it should go on."""
    frame = proof.evidence.frame
    cut_off = np.flatnonzero(proof.evidence.shortfall > (task.epsilon or 0))
    if len(cut_off) and (frame.calls >= cut_off_calls(task, proof)).all():
        return (
            f"{cut_off_sentence(samples.space, cut_off)} "
            "No finite sample can rule out a rare path from them, so the bound cannot fall. "
            "Use a discount, or leave those states out."
        )
    if frame.known.all() or samples.calls > MAX_CALLS:
        return "More calls cannot lower the bound within float64 and 64-bit counts. Raise epsilon."
    return None
