"""A user's policy as the chance of each pair of a form, with a row per step over a horizon."""

import numpy as np

from certimdp.certificate.form import Form
from certimdp.certificate.objectives.horizon import HorizonReward
from certimdp.model.arrays import Floats, row_argmax
from certimdp.model.strategy import Strategy

CAUTION = 0.1, 0.4, 1.5  # The parts of its doubt that a change must earn, in the policies tried.


def chances_by_step(form: Form, policy: Strategy) -> Floats:
    """The end's pair has chance 1."""
    objective, ends = form.objective, form.state_of >= form.n_listed
    if not isinstance(objective, HorizonReward):
        return policy.chances(len(ends)) + ends
    return np.array([policy.chances(len(ends), step) + ends for step in range(objective.steps)])


def strategy_of(form: Form, chances: Floats) -> Strategy:
    """The reverse. A policy cannot toss coins and change with time, so then it keeps to step 0."""
    offsets = form.offsets[: form.n_listed + 1]
    rows = np.atleast_2d(chances)[:, : offsets[-1]]
    if chances.ndim == 1 or np.count_nonzero(rows) > len(rows) * form.n_listed:
        return Strategy.mixing(rows[0], offsets)
    return Strategy(np.array([row_argmax(offsets, row) for row in rows]))
