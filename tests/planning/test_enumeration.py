"""Every bound holds on random small models, against all policies in exact arithmetic.

CERTIMDP_MODELS sets how many models each test draws.
"""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from planning_oracles import (
    MODELS,
    distance,
    exact_gains,
    exact_totals,
    exact_values,
    optimum,
    random_model,
)

import certimdp as cm

CLASSES = {
    "real": {},
    "tied": {"rewards": [0, 0, 1]},
    "episodic": {"ending": 0.15},
    "weak links": {"rare": 1e-7},
    "huge": {"rewards": [1e9, 1e9 + 1, -3e9]},
    "tiny": {"rewards": [0, 1e-9, -2e-9]},
}
TOTALS = {
    "gains": {"rewards": [0, 0, 0, 1, 2.5], "ending": 0.2},
    "losses": {"rewards": [0, 0, -1, -2.5], "ending": 0.2},
    "both signs": {"ending": 0.25},
    "free loops": {"rewards": [0, 0, 0, 1, -(2**0.5) * 3], "ending": 0.2},
    "weak links": {"rewards": [0, 1, 3], "ending": 0.2, "rare": 1e-6},
}


def cases(settings):
    for seed in range(MODELS):
        yield random_model(np.random.default_rng(seed), **settings), bool(seed % 2)


def check(mdp, criterion, worth):
    solution = cm.solve(mdp, criterion)
    values, bound = solution.values.array, solution.error_bound + 1e-40
    best, earned = optimum(mdp, worth, criterion.minimize), worth(mdp, solution.policy.array)
    assert distance(values, best) <= bound
    assert distance(values, earned) <= bound
    assert distance(earned, best) <= bound
    size = np.abs(values[np.isfinite(values)]).max(initial=0)
    scale = np.abs(mdp.rewards).max() or 1
    assert solution.error_bound <= max(1e-6 * min(scale, 1), 1e-13 * max(size, scale))
    again = cm.evaluate(mdp, dict(solution.policy), criterion)
    assert distance(again.values.array, earned) <= again.error_bound + 1e-40
    return solution


@pytest.mark.parametrize("settings", CLASSES.values(), ids=CLASSES)
@pytest.mark.parametrize("gamma", [0, 0.9, 1 - 1e-9])
def test_discounted(settings, gamma):
    for mdp, minimize in cases(settings):
        check(mdp, cm.Discounted(gamma, minimize=minimize), partial(exact_values, gamma=gamma))


@pytest.mark.parametrize("settings", CLASSES.values(), ids=CLASSES)
def test_average(settings):
    for mdp, minimize in cases(settings):
        check(mdp, cm.Average(minimize=minimize), exact_gains)


@pytest.mark.parametrize("name", ["real", "tied", "episodic"])
def test_bias_is_the_second_term_of_the_laurent_series(name):
    for mdp, minimize in cases(CLASSES[name]):
        solution = cm.solve(mdp, cm.Average(minimize=minimize))
        pairs, leak = solution.policy.array, Fraction(1, 10**20)
        terms = zip(exact_values(mdp, pairs, 1 - leak), exact_gains(mdp, pairs), strict=True)
        assert distance(solution.bias.array, [v - gain / leak for v, gain in terms]) < 1e-8


@pytest.mark.parametrize("name", TOTALS)
def test_total(name):
    refused = 0
    for mdp, minimize in cases(TOTALS[name]):
        try:
            check(mdp, cm.Total(minimize=minimize), exact_totals)
        except cm.CertimdpError as error:
            if "undefined" not in str(error) or mdp.rewards.min() * mdp.rewards.max() >= 0:
                raise
            refused += 1
    assert refused <= MODELS / 10
