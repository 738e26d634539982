"""What an environment needs beyond a simulator: resets, and a way to every state that matters."""

from collections.abc import Sequence

import numpy as np

from certimdp.certificate.certificate import Certificate
from certimdp.certificate.start import Resets
from certimdp.methods.task import Task
from certimdp.model.arrays import Floats
from certimdp.model.naming.labels import Labels
from certimdp.samples.samples import Samples

PATIENCE = 1_000_000  # The calls before a state that was never stepped from is given up.
NEVER_ENTERED = (
    "The bound has stopped falling, and no step was ever taken from {count} of the states: "
    "{states}. No finite sample can rule out a rare path to them. If they cannot occur, leave "
    "them out of states=, or declare successors, min_probability or max_successors. If a time "
    "limit or a small batch_size cuts the way to them short, raise that."
)


def wanted_resets(task: Task, certificate: Certificate) -> float:
    """The resets at which the start's ball takes a small part of the aim, by inequality (2)."""
    start, aim = task.start, task.aim(certificate)
    if not isinstance(start, Resets) or (weights := start.frequencies) is None:
        return 0.0
    assert certificate.best_bounds is not None
    both = np.c_[certificate.value_bounds, certificate.best_bounds]
    target, resets = aim.target or aim.bound / 2, float(start.counts.sum())
    if not np.isfinite([*both.ravel(), target]).all() or not target:
        return resets
    widths = np.ptp(both, axis=1)
    room = max(widths.max(), np.ptp(start.beyond or (0, 0)))
    varying: Floats = widths * min(1, target / (weights @ widths + 1e-300))
    if aim.on_values:
        varying, room = both.mean(axis=1), np.ptp(both)
    variance = weights @ (varying - weights @ varying) ** 2
    nats = min(start.ball[2][0] * resets, 15 + 4 * np.count_nonzero(weights))
    share = target * (0.15 if aim.on_values else 0.05)
    return float(max(2 * nats * variance / share**2, nats * room / share))


def never_entered(samples: Samples, news: int, bounds: Sequence[tuple[int, float]]) -> str | None:
    """Why to stop, if no pair has been new for long, and the `bounds` by calls have settled."""
    earlier = [bound for calls, bound in bounds if calls <= samples.calls / 8]
    if samples.calls < max(PATIENCE, 8 * news) or not earlier or bounds[-1][1] < 0.8 * earlier[-1]:
        return None
    space = samples.space
    states = np.flatnonzero(np.add.reduceat(samples.counts, space.offsets[:-1]) == 0)
    if not len(states):
        return None
    names = Labels(space.states[state] for state in states[:9].tolist())
    return NEVER_ENTERED.format(count=f"{len(states):,}", states=names)
