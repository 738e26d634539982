"""`learn` and `certify` end with true bounds, over declarations, episodes and every discount.

`make test` runs these with bounds checks too. CERTIMDP_RUNS sets the runs of each criterion.
"""

import os
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import certimdp as cm
from certimdp.certificate.prove import evidence_of
from certimdp.methods.adaptive.projected.balls import upper_at

RUNS = int(os.environ.get("CERTIMDP_RUNS", 6))
CRITERIA = [
    *map(cm.Discounted, [0, 0.9, 1 - 1e-4, 1 - 1e-7, 1 - 1e-9]),
    cm.Average(),
    cm.FiniteHorizon(6, 0.9, {0: 2}),
    cm.Reachability(0, avoid=1),
]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # Where NaNs are born.


def random_rows(rng, episodic):
    """Layers that end, or a tangle with loops, traps and rare outcomes."""
    size, rows = int(rng.integers(2, 12)), []
    layered = episodic and rng.random() < 0.5
    for state in range(size):
        for action in range(rng.integers(1, 4)):
            choices = np.arange(state + 1 if layered else 0, size + episodic)
            reached = rng.choice(choices, min(rng.integers(1, 5), len(choices)), replace=False)
            weights = rng.dirichlet([rng.choice([0.2, 3])] * len(reached)) + 1e-9
            for successor, chance in zip(reached.tolist(), weights / weights.sum(), strict=True):
                reward = float(rng.choice([0, 0, 1, rng.normal()]))
                rows.append((state, action, successor % size, chance, reward, successor == size))
    return rows


def declarations(rng, rows):
    """A random choice of true statements about the model."""
    paid = {}
    for state, action, successor, _, reward, ended in rows:
        paid.setdefault((state, action), {})[None if ended else successor] = reward
    every = {
        "successors": lambda state, action: list(paid[state, action]),
        "rewards": lambda state, action, after: paid[state, action].get(after, 0.0),
    }
    return {name: given for name, given in every.items() if rng.random() < 0.6}


def check(mdp, result, start):
    criterion = result.criterion
    best, own = cm.solve(mdp, criterion), cm.evaluate(mdp, result.policy, criterion)
    slack = best.error_bound + own.error_bound
    losses = criterion.sign * (best.values.array - own.values.array)
    assert (losses.max() if start is None else losses[start]) <= result.loss_bound + slack
    for state in mdp.states:
        low, high = result.value_bounds[state]
        assert low - slack <= own.values[state] <= high + slack


@pytest.mark.parametrize("criterion", CRITERIA, ids=str)
@pytest.mark.parametrize("seed", range(RUNS))
def test_bounds_hold_on_random_problems(criterion, seed):
    rng = np.random.default_rng([seed, CRITERIA.index(criterion)])
    rows = random_rows(rng, episodic=criterion != cm.Average() and seed % 3 > 0)
    mdp, criterion = cm.MDP.from_rows(rows), replace(criterion, minimize=bool(rng.integers(2)))
    start, epsilon = rng.choice([None, 0]), rng.choice([None, 1, 1e-2])
    simulator = mdp.simulator(reward_range=(-6, 6), **declarations(rng, rows))
    task = {"start": start, "delta": 1e-4}
    budget = int(10 ** rng.uniform(2.5, 9))
    result = cm.learn(simulator, criterion, epsilon=epsilon, budget=budget, seed=seed, **task)
    assert result.calls <= budget
    check(mdp, result, start)
    first = {state: mdp.space.actions_in(mdp.space.state(state))[0] for state in mdp.states}
    check(mdp, cm.certify(result.samples, criterion, policy=first, **task), start)


def season(periods, units):
    """Selling a stock over some periods, with every successor and reward declared."""
    rows = []
    for period, stock, price in np.ndindex(periods, units + 1, 5):
        price, last = 10 + 5 * price, period == periods - 1
        demand = stats.poisson(6 * np.exp(-price / 14))
        chances = np.append(demand.pmf(range(stock)), demand.sf(stock - 1))
        for sold, chance in enumerate(chances):
            after = min(period + 1, periods - 1), stock - sold
            rows.append(((period, stock), price, after, chance, price * sold, last))
    mdp = cm.MDP.from_rows(rows)
    return mdp, mdp.simulator(
        reward_range=(0, 30 * units),
        successors=lambda s, _: (
            [None] if s[0] == periods - 1 else [(s[0] + 1, left) for left in range(s[1] + 1)]
        ),
        rewards=lambda s, price, to: (0, price * s[1]) if to is None else price * (s[1] - to[1]),
    )


def test_a_season_at_the_greatest_discount():
    mdp, simulator = season(10, 15)
    criterion, start = cm.Discounted(1 - 1e-9), (0, 15)
    result = cm.learn(simulator, criterion, epsilon=5, start=start, seed=0, budget=20_000_000)
    check(mdp, result, mdp.space.state(start))

    confidence = evidence_of(result.samples, criterion, 0.05, None).confidence
    rounded_down = np.maximum(confidence.form.calls, 1) * (1 - 1e-15)
    planned = upper_at(rounded_down, confidence)
    assert planned.centre.min() >= 0
