"""The fewest calls at which a bound is expected to reach its target, from round to round."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from certimdp.model.arrays import Floats

MAX_CALLS = 1e30


@dataclass(frozen=True, eq=False)
class Allocation:
    """Calls per pair, and what its planner takes up again in the next round.

    Attributes:
        rise: How far the bound's vector is expected to lie above the estimates.
        prices, starts: What it is worth to tighten the bound at each pair, and from each state.
        cost: The total calls, plus the price of what the bound would still lack.
    """

    calls: Floats
    rise: Floats
    prices: Floats
    starts: Floats
    cost: float


Plans = Mapping[str, Allocation]
Planner = Callable[[Allocation | None, float, int], Allocation]
"""From the last plan, a loss in standard units and a number of steps, to a better plan."""


def cheapest_plan(
    planners: Mapping[str, Planner], loss: float, plans: Plans
) -> tuple[Allocation, Plans]:
    """Update the plan of each bound that is in the running. Returns the best, and all of them."""
    kept, fresh = dict(plans), []
    best = min((plans[way].cost for way in planners if way in plans), default=np.inf)
    for way, planner in planners.items():
        last = plans.get(way)
        if last and last.cost > 2.5 * best:  # It rests, and is looked at again in a few rounds.
            kept[way] = replace(last, cost=min(last.cost / 1.3, 10 * best))
            continue
        kept[way] = planner(last, loss, 12 if last is None else 4 if last.cost == best else 2)
        fresh.append(kept[way])
    return min(fresh, key=lambda plan: plan.cost), kept
