"""A primal-dual planner for the bounds on discounted and average reward.

Minimising the total calls subject to a bound's inequalities is nearly a convex program. Its
multipliers, the *prices*, are a flow: the occupancy of the policies that could still be better. At
the optimum each pair's calls equal its *pressure*, the priced slope of all needs in its log calls.
A few primal-dual Newton steps each round, from last round's plan, track that optimum.
"""

import numpy as np

from certimdp.certificate.form import Form
from certimdp.certificate.start import weights_of
from certimdp.methods.adaptive.allocation import MAX_CALLS, Allocation
from certimdp.methods.adaptive.newton import Slacks, discounted_moves
from certimdp.methods.adaptive.projected.ongoing import Projected
from certimdp.model.arrays import Floats

BARRIER = 0.02  # The share of the cost that the log barrier may add.
ELASTICITY = 0.6  # Calls grow as this power of their price.


def improve(
    projected: Projected, plan: Allocation | None, loss: float, steps: int, sunk: Floats | float = 0
) -> Allocation:
    """A plan nearer the cheapest that proves `loss`, in standard units.

    The bound gets nothing from the `sunk` calls, so it is asked about the others.
    """
    evidence, pairs = projected.proof.evidence, projected.proof.policy.pairs
    form, spent = evidence.form, np.maximum(evidence.form.calls - sunk, 1.0)
    plan = plan or _first(form)
    # What a unit of d = rise + fall in each state takes from the loss allowed per step.
    weights = weights_of(evidence.start)
    start = form.by_state(np.zeros(0) if weights is None else weights)
    start *= 1 - form.gamma
    moves = discounted_moves(form)

    calls = np.maximum(plan.calls - sunk, spent)
    rise, prices, starts = plan.rise, plan.prices, plan.starts
    pace, moved = 1.0, np.zeros(len(calls))
    for _ in range(steps):
        needs = projected.needs(calls, rise)
        d = rise + needs.fall
        # An unseen outcome may lead anywhere, so to where d is 0: that flow leaves the rows.
        leak = np.minimum(needs.radius, 1)
        slack = (
            loss / form.objective.horizon * needs.times
            - start @ d
            + rise[form.state_of]
            - needs.need
        )
        slack += form.gamma * leak * min(d.max(), 0)
        total, lack = calls.sum(), prices @ np.maximum(-slack, 0) + starts @ np.maximum(d, 0)
        barrier = BARRIER * total / (len(prices) + len(starts))
        give = ELASTICITY * (needs.own + needs.shared) + np.maximum(slack, barrier / prices)
        room = np.maximum(np.abs(d), barrier / starts)
        wanted, wanted_room = barrier / prices - slack, barrier / starts + d

        rows = Slacks(form, moves, 1 - leak, start)
        pull = rows.transposed(prices * (1 + wanted / give)) - starts * (1 + wanted_room / room)
        change = rows.solve(prices / give, starts / room, pull)
        prices = _scaled(prices, (wanted - rows.apply(change)) / give, pace)
        starts = _scaled(starts, (wanted_room + change) / room, pace)
        rise = np.minimum(d + pace * change, 0) - needs.fall

        pressure = prices * needs.own
        pressure[pairs] += needs.policy_pressure(prices, starts + start * prices.sum())
        target = (
            calls * np.nan_to_num(pressure / calls, nan=1).clip(0.05, 100) ** ELASTICITY
        ).clip(spent, MAX_CALLS)
        move, distance = np.log(target / calls), np.abs(target - calls).sum()
        if (move * moved) @ calls < 0:  # It overshot.
            pace /= 2
        calls, moved = calls * np.exp(pace * move), move
        if distance + lack < 0.05 * total:
            break
    cost = max(calls.sum(), total + lack) + np.sum(sunk)
    return Allocation(calls + sunk, rise, prices, starts, float(cost))


def _scaled(prices: Floats, change: Floats, pace: float) -> Floats:
    return (prices * (1 + np.nan_to_num(change)).clip(0.15, 6) ** pace).clip(1e-9, MAX_CALLS**2)


def _first(form: Form) -> Allocation:
    """Prices at which the present calls would be about right, for returns of typical noise."""
    calls, size = np.maximum(form.calls, 100.0), form.n_states
    return Allocation(calls, np.zeros(size), 0.3 * calls**1.5, np.full(size, calls.mean()), np.inf)
