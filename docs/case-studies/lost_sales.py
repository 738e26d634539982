"""Does anything beat a base-stock rule, when orders take two periods and unmet demand is lost?"""

import numpy as np

import certimdp as cm

HOLDING, PENALTY, MEAN_DEMAND = 1, 4, 5


def period(state, order, demand):
    on_hand, arriving = state
    left = max(on_hand - demand, 0)
    return (left + arriving, order), HOLDING * left + PENALTY * max(demand - on_hand, 0)


def base_stock(state):
    """Order up to 16, counting what is on its way."""
    return max(16 - sum(state), 0)


warehouse = cm.Shocks(period, values=range(21), start=(0, 0), actions=lambda s: range(21 - sum(s)))
cost = cm.Average(minimize=True)

history = np.random.default_rng(0).poisson(MEAN_DEMAND, 3000).clip(0, 20)  # Put yours here.
result = cm.verify(cm.certify(warehouse.observe(history), cost, baseline=base_stock))
low, high = result.improvement
print(f"Proved saving per period: {low:.2f} to {high:.2f}")
print(f"No policy saves more than another {result.loss_bound:.2f}")
for state in (0, 0), (3, 4), (6, 5), (10, 5):
    print(f"At {state}: order {result.policy[state]}, and not {base_stock(state)}")

# The history was made up, so the truth is known here.
chances = np.cumprod([np.exp(-MEAN_DEMAND), *(MEAN_DEMAND / np.arange(1, 21))])
model = warehouse.model(dict(enumerate(chances / chances.sum())))
old, new = (cm.evaluate(model, rule, cost).values[0, 0] for rule in (base_stock, result.policy))
best = cm.solve(model, cost).values[0, 0]
print(f"True costs: base-stock {old:.2f}, this policy {new:.2f}, the best {best:.2f}")
assert low <= old - new <= high
