"""The fewest calls at which a bound is expected to reach its target.

Minimising the total calls subject to an outlook's inequalities is nearly a convex program. Its
multipliers, the *prices*, are a flow: the occupancy of the policies that could still be better. At
the optimum each pair's calls equal its *pressure*, the priced slope of all needs in its log calls.
A few primal-dual Newton steps each round, from last round's plan, track that optimum.
"""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from certimdp.certificate.form import Frame
from certimdp.certificate.prove import Proof
from certimdp.methods.adaptive.newton import Slacks, discounted_moves
from certimdp.methods.adaptive.projections import Outlook, outlooks
from certimdp.methods.method import Memory
from certimdp.model.arrays import Floats

BARRIER = 0.02  # The share of the cost that the log barrier may add.
ELASTICITY = 0.6  # Calls grow as this power of their price.
MAX_CALLS = 1e30


@dataclass(frozen=True, eq=False)
class Plan:
    """Calls per pair, the vector `rise`, and the prices of an outlook's inequalities.

    `cost` is the total calls, plus the price of what the inequalities still lack.
    """

    calls: Floats
    rise: Floats
    prices: Floats
    starts: Floats
    cost: float

    @classmethod
    def first(cls, frame: Frame) -> Self:
        """Prices at which the present calls would be about right, for returns of typical noise."""
        calls = np.maximum(frame.calls, 100.0)
        prices = 0.3 * calls**1.5
        return cls(
            calls, np.zeros(frame.n_states), prices, np.full(frame.n_states, calls.mean()), np.inf
        )


def cheapest_plan(proof: Proof, loss: float, memory: Memory) -> tuple[Plan, Memory]:
    """Update a plan for each bound that is in the running. Returns the best, and all as memory."""
    names, kept, plans = [field.name for field in fields(Plan)], dict(memory), []
    ways = outlooks(proof)
    costs = {way: float(memory.get(f"{way}.cost", 0)) for way in ways}
    best = min((cost for cost in costs.values() if cost), default=np.inf)
    for way, outlook in ways.items():
        if costs[way] > 2.5 * best:  # A costly plan rests, and is looked at again in a few rounds.
            kept[f"{way}.cost"] = np.array(min(costs[way] / 1.3, 10 * best))
            continue
        if costs[way]:
            last: dict[str, Any] = {name: memory[f"{way}.{name}"] for name in names}
            plan = improve(Plan(**last), outlook, loss, steps=4 if costs[way] == best else 2)
        else:
            plan = improve(Plan.first(proof.evidence.frame), outlook, loss, steps=12)
        plans.append(plan)
        kept |= {f"{way}.{name}": np.asarray(getattr(plan, name)) for name in names}
    return min(plans, key=lambda plan: plan.cost), kept


def improve(plan: Plan, outlook: Outlook, loss: float, steps: int) -> Plan:
    """A plan nearer the cheapest that proves `loss`, in standard units."""
    evidence, pairs = outlook.proof.evidence, outlook.proof.policy.pairs
    frame, spent = evidence.frame, np.maximum(evidence.frame.calls, 1.0)
    # What a unit of d = rise + fall in each state takes from the loss allowed per step.
    start = frame.by_state(np.zeros(0) if evidence.start is None else evidence.start)
    start *= 1 - frame.gamma
    moves = discounted_moves(frame)

    calls, rise, prices, starts = np.maximum(plan.calls, spent), plan.rise, plan.prices, plan.starts
    pace, moved = 1.0, np.zeros(len(calls))
    for _ in range(steps):
        needs = outlook.needs(calls, rise)
        d = rise + needs.fall
        # An unseen outcome may lead anywhere, so to where d is 0: that flow leaves the rows.
        leak = np.minimum(needs.radius, 1)
        slack = loss / frame.units.horizon - start @ d + rise[frame.state_of] - needs.need
        slack += frame.gamma * leak * min(d.max(), 0)
        total, lack = calls.sum(), prices @ np.maximum(-slack, 0) + starts @ np.maximum(d, 0)
        barrier = BARRIER * total / (len(prices) + len(starts))
        give = ELASTICITY * (needs.own + needs.shared) + np.maximum(slack, barrier / prices)
        room = np.maximum(np.abs(d), barrier / starts)
        wanted, wanted_room = barrier / prices - slack, barrier / starts + d

        rows = Slacks(frame, moves, 1 - leak, start)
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
    return Plan(calls, rise, prices, starts, float(max(calls.sum(), total + lack)))


def _scaled(prices: Floats, change: Floats, pace: float) -> Floats:
    return (prices * (1 + np.nan_to_num(change)).clip(0.15, 6) ** pace).clip(1e-9, MAX_CALLS**2)
