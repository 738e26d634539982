"""Environments with a known model, which can only be reset and stepped."""

import random
from bisect import bisect
from itertools import accumulate

import numpy as np

import certimdp as cm


class World:
    """Plays `rows[state, action]`, each (next_state, probability, reward, terminated)."""

    def __init__(self, rows, start, limit=None):
        self.rows, self.start, self.limit = rows, start, limit
        self.sums = {pair: list(accumulate(x[1] for x in own)) for pair, own in rows.items()}
        self.rng, self.resets, self.steps = random.Random(0), 0, 0

    def reset(self, seed=None, options=None):
        self.resets, self.age = self.resets + 1, 0
        [self.state] = self.rng.choices(list(self.start), list(self.start.values()))
        return self.state, {}

    def step(self, action):
        self.steps, self.age = self.steps + 1, self.age + 1
        sums, own = self.sums[self.state, action], self.rows[self.state, action]
        self.state, _, reward, ended = own[bisect(sums, self.rng.random() * sums[-1])]
        return self.state, reward, ended, self.age == self.limit, {}


def random_rows(seed, size=4, ending=0.0):
    """Two actions, each with three successors, of which one keeps the states connected."""
    rng, rows = np.random.default_rng(seed), {}
    for state in range(size):
        for action in range(2):
            successors = [(state + 1) % size, *rng.integers(size, size=2).tolist()]
            chances = (rng.dirichlet([2, 2, 2]) * (1 - ending)).tolist()
            own = zip(successors, chances, rng.integers(3, size=3).tolist(), strict=True)
            rows[state, action] = [(to, chance, paid / 2, False) for to, chance, paid in own]
            rows[state, action] += [(state, ending, 0.0, True)] * (ending > 0)
    return rows


def model_of(rows):
    return cm.MDP.from_rows([(*pair, *row) for pair, own in rows.items() for row in own])


def declared(rows, listed=True):
    states = {"states": sorted({state for state, _ in rows})} if listed else {}
    return {"actions": sorted({action for _, action in rows}), "reward_range": (0, 1), **states}


def mean(values, start):
    return sum(chance * values[state] for state, chance in start.items())


def require_true(result, rows, start):
    """The claims at the start hold in the true model, and the checker agrees with them."""
    model, criterion = model_of(rows), result.criterion
    policy = result.policy
    if not isinstance(policy, cm.Schedule):
        policy = {state: policy[state] for state in model.states}
    best = mean(cm.solve(model, criterion).values, start)
    own = mean(cm.evaluate(model, policy, criterion).values, start)
    assert abs(best - own) <= result.loss_bound + 1e-9
    for value, (low, high) in (own, result.start_bounds), (best, result.best_start_bounds):
        assert low - 1e-9 <= value <= high + 1e-9
    cm.verify(result)
