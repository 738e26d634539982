"""Models with exact answers, offered as simulators that do not list their states."""

from functools import cache

import numpy as np

import certimdp as cm


def hidden(rows, actions=(0, 1), reward_range=(0, 1), episodic=False, **options):
    """`rows[state, action]` lists (next state, chance, reward[, terminated])."""

    @cache
    def table(state, action):
        own = rows[state, action]
        return own, np.cumsum([row[1] for row in own])[:-1].tolist()

    def step(state, action, rng):
        own, edges = table(state, action)
        luck = rng.random()
        successor, _, *rest = own[sum(luck >= edge for edge in edges)]
        return successor, *rest

    return cm.Simulator(
        step, actions=actions, reward_range=reward_range, episodic=episodic, **options
    )


def model_of(rows):
    return cm.MDP.from_rows([(*pair, *row) for pair, own in rows.items() for row in own])


def random_rows(seed, states=12, episodic=False, low=0.0):
    """Two actions with three outcomes each, of very unequal chances."""
    rng, rows = np.random.default_rng(seed), {}
    for state in range(states):
        for action in 0, 1:
            chances = rng.dirichlet([2, 1, 0.1]) * (0.7 if episodic else 1)
            own = zip(
                rng.choice(states, 3, False).tolist(), chances, rng.uniform(low, 1, 3), strict=True
            )
            rows[state, action] = [(*row, False) if episodic else row for row in own]
            if episodic:
                rows[state, action].append((int(rng.integers(states)), 0.3, low, True))
    return rows


def true_values(policy, model, criterion):
    """What a result's policy is worth, with the action that it gives for every state."""
    steps = range(getattr(criterion, "steps", 0))
    if steps and isinstance(policy, cm.Schedule):
        choices = [[policy.at(step)[state] for state in model.states] for step in steps]
        return cm.evaluate(model, cm.Schedule(model.space, np.array(choices)), criterion).values
    return cm.evaluate(model, {state: policy[state] for state in model.states}, criterion).values


def require_true(result, model, criterion):
    """Every claim of `result` passes the checker, and holds in the exact model."""
    cm.verify(result)
    best, own = cm.solve(model, criterion).values, true_values(result.policy, model, criterion)
    loss = sum(weight * abs(best[state] - own[state]) for state, weight in result.start.items())
    assert loss <= result.loss_bound + 1e-5
    for values, bounds in (own, result.value_bounds), (best, result.best_bounds):
        for state, (low, high) in bounds.items():
            assert low - 1e-5 <= values[state] <= high + 1e-5
