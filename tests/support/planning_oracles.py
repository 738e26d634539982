"""Small random models of every class, and their answers by enumeration in exact arithmetic."""

import os
from fractions import Fraction
from itertools import product
from math import inf

import numpy as np

from certimdp import MDP

MODELS = int(os.environ.get("CERTIMDP_MODELS", 80))
NEARLY_ONE = 1 - Fraction(1, 10**80)


def random_model(rng, rewards=None, ending=0.0, rare=None):
    """Sparse enough to be often periodic, multichain or tied. `rare` adds weak links."""
    size, rows = int(rng.integers(1, 6)), []
    for state in range(size):
        for action in range(rng.integers(1, 4 if size < 5 else 3)):
            reward = rng.normal() if rewards is None else rng.choice(rewards)
            weights = rng.integers(1, 4, rng.choice([1, 1, 2, 3])).astype(float)
            if rare and rng.random() < 0.5:
                weights = np.append(weights, rare)
            for chance in weights / weights.sum():
                successor = state if rng.random() < 0.25 else int(rng.integers(size))
                rows.append((state, action, successor, chance, reward, rng.random() < ending))
    return MDP.from_rows(rows)


def exact_values(mdp, pairs, gamma):
    """The discounted values of a policy."""
    return solved(mdp, pairs, [Fraction(gamma)] * len(pairs))


def solved(mdp, pairs, discounts):
    """The same with a discount for each state, by Gauss-Jordan elimination on fractions."""
    size, own = mdp.space.n_states, mdp.outcomes
    system = []
    for state, pair in enumerate(pairs):
        entries = range(own.indptr[pair], own.indptr[pair + 1])
        total = sum(Fraction(own.probabilities[k]) for k in entries)
        row = [Fraction(state == s) for s in range(size)] + [Fraction(mdp.rewards[pair])]
        for k in entries:
            if own.successors[k] < size:
                row[own.successors[k]] -= discounts[state] * Fraction(own.probabilities[k]) / total
        system.append(row)
    for i in range(size):
        system[i] = [x / system[i][i] for x in system[i]]
        for j in range(size):
            if j != i and system[j][i]:
                system[j] = [
                    x - system[j][i] * y for x, y in zip(system[j], system[i], strict=True)
                ]
    return [row[-1] for row in system]


def exact_gains(mdp, pairs):
    return [(1 - NEARLY_ONE) * value for value in exact_values(mdp, pairs, NEARLY_ONE)]


def exact_totals(mdp, pairs):
    values = exact_values(mdp, pairs, NEARLY_ONE)
    return [value if abs(value) < 1e45 else inf if value > 0 else -inf for value in values]


def optimum(mdp, worth, minimize):
    """The best of `worth(mdp, pairs)` in each state, over all deterministic policies."""
    offsets = mdp.space.offsets
    policies = product(*map(range, offsets[:-1], offsets[1:]))
    columns = zip(*(worth(mdp, pairs) for pairs in policies), strict=True)
    return [(min if minimize else max)(column) for column in columns]


def distance(first, second):
    """The largest difference, without rounding. Equal infinities do not differ."""
    return max(
        0 if a == b else inf if inf in (abs(a), abs(b)) else abs(Fraction(a) - Fraction(b))
        for a, b in zip(first, second, strict=True)
    )
