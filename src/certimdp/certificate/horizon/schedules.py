"""The schedules worth a proof, as `plays[step, state]`. The bounds hold for all at once."""

from collections.abc import Callable

import numpy as np

from certimdp.certificate.form import Form
from certimdp.certificate.objectives.horizon import HorizonReward
from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Floats, Ints, row_argmax, row_sums, rows_of

Returns = Callable[[Floats], Floats]
"""From the next step's values to the return of each pair."""


def horizon_of(form: Form) -> HorizonReward:
    assert isinstance(form.objective, HorizonReward)
    return form.objective


def expected(form: Form) -> Returns:
    """In the model of the frequencies, where a pair that was never seen stays and earns least."""
    seen = form.seen
    matrix, rewards = (
        seen.matrix(seen.centre, form.state_of, form.n_states),
        seen.mean(seen.rewards),
    )
    return lambda values: rewards + form.gamma * (matrix @ values)


def worst(balls: Balls, gamma: float) -> Returns:
    """In the worst model within the balls."""
    opposite = balls.negated()
    return lambda values: -opposite.maxima(-values, gamma).returns


def best_schedule(form: Form, returns_on: Returns) -> tuple[Ints, Floats]:
    """The best schedule that takes an unseen pair only where it has no other, and its values.

    Of pairs that tie, it takes the one that is best known.
    """
    objective = horizon_of(form)
    plays, values = np.empty((objective.steps, form.n_states), np.intp), objective.terminal
    familiar = np.where(form.known, 1, form.calls / (1 + form.calls.max()))
    for pairs in plays[::-1]:
        returns = returns_on(values)
        scores = np.where(form.unseen, -np.inf, returns + form.seen.rounding(values) * familiar)
        pairs[:] = row_argmax(form.offsets, scores)
        values = returns[pairs]
    return plays, values


def amended(
    objective: HorizonReward,
    offsets: Ints,
    baseline: Floats,
    returns_on: Returns,
    costs: Callable[[Floats, Floats], Floats],
) -> Floats:
    """The best chances of each pair at each step, if it costs extra not to do as `baseline` does.

    `costs` is given the next step's values and the baseline's chances.
    """
    values, policy, state_of = objective.terminal, baseline.copy(), rows_of(offsets)
    for chances in policy[::-1]:
        returns = returns_on(values)
        net = returns - costs(values, chances)
        best, kept = row_argmax(offsets, net), row_sums(offsets, chances * returns)
        chances[(net[best] > kept)[state_of]] = 0
        chances[best[net[best] > kept]] = 1
        values = np.maximum(kept, net[best])
    return policy


def values_of(form: Form, returns_on: Returns, plays: Ints | None = None) -> Floats:
    """What the schedule is worth at the first step, or without one, what the best is worth."""
    objective = horizon_of(form)
    values = objective.terminal
    for step in reversed(range(objective.steps)):
        returns = returns_on(values)
        if plays is None:
            values = np.maximum.reduceat(returns, form.offsets[:-1])
        else:
            values = returns[plays[step]]
    return values
