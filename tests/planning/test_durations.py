"""Average reward per unit of time, against enumeration in exact arithmetic."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from planning_oracles import MODELS, distance, optimum, random_model, solved
from scipy import sparse

import certimdp as cm

ROWS = [
    ("up", "run", "up", 0.5, 4),
    ("up", "run", "down", 0.5, 4),
    ("down", "patch", "up", 1, -1),
    ("down", "rush", "up", 1, -3),
]
SHOP = cm.MDP.from_rows(ROWS, durations=[1, 3, 10, 1])


def exact_rates(mdp, pairs):
    """The limit of a discount that is tiny for each unit of time."""
    leak = Fraction(1, 10**60)
    kept = [1 / (1 + leak * Fraction(mdp.durations[pair])) for pair in pairs]
    return [leak * value for value in solved(mdp, pairs, kept)]


@pytest.mark.parametrize("settings", [{}, {"ending": 0.1}, {"rare": 1e-5}, {"rewards": [0, 1]}])
def test_rates_against_every_policy(settings):
    for seed in range(MODELS):
        rng = np.random.default_rng(seed)
        mdp = random_model(rng, **settings)
        times = 10 ** (rng.choice([0, 0.5, 2]) * rng.uniform(-1, 1, len(mdp.outcomes.successors)))
        mdp = replace(mdp, outcomes=replace(mdp.outcomes, durations=3 * times))
        criterion = cm.Average(minimize=bool(seed % 2))
        solution = cm.solve(mdp, criterion)
        best = optimum(mdp, exact_rates, criterion.minimize)
        earned, bound = exact_rates(mdp, solution.policy.array), solution.error_bound + 1e-30
        assert max(distance(solution.values.array, best), distance(earned, best)) <= bound <= 1e-6
        again = cm.evaluate(mdp, solution.policy, criterion)
        assert distance(again.values.array, earned) <= again.error_bound + 1e-30


def test_time_changes_the_best_policy():
    assert cm.solve(cm.MDP.from_rows(ROWS), cm.Average()).policy["down"] == "patch"
    solution = cm.solve(SHOP, cm.Average())
    assert (solution.policy["down"], solution.values["up"]) == ("rush", pytest.approx(5 / 5))
    assert solution.bias.array == pytest.approx([0.8, -3.2])
    mixed = {"up": "run", "down": {"patch": 0.5, "rush": 0.5}}
    assert cm.evaluate(SHOP, mixed, cm.Average()).values["up"] == pytest.approx(6 / 9.5)


def test_every_way_to_give_durations(tmp_path):
    P, rewards = np.array([[[0.5, 0.5], [0, 0]], [[1, 0], [1, 0]]]), [[4, -np.inf], [-1, -3]]
    each = np.array([[[1, 3], [0, 0]], [[10, 0], [1, 0]]])
    order = [2, 1, 3, 0]
    flat = P.reshape(4, 2)[order], np.ravel(rewards)[order], [1, 0, 1, 0]
    pairs = partial(cm.MDP.from_pairs, *flat)
    cm.write_mdp(SHOP, tmp_path / "shop.csv")
    means = {("up", "run"): 2, ("down", "patch"): 10, ("down", "rush"): 1}
    for mdp in (
        cm.read_mdp(tmp_path / "shop.csv"),
        cm.MDP.from_rows(ROWS, durations=means),
        cm.MDP.from_arrays(P, rewards, order="sas", durations=[[2, np.nan], [10, 1]]),
        cm.MDP.from_arrays(P.swapaxes(0, 1), rewards, order="ass", durations=each.swapaxes(0, 1)),
        pairs(durations=[10, 0, 1, 2]),
        pairs(durations=sparse.csr_matrix(each.reshape(4, 2)[order])),
        SHOP.with_rewards([0, 0, 0]),
    ):
        assert mdp.durations.tolist() == [2, 10, 1]
    assert cm.read_mdp(tmp_path / "shop.csv", columns={"duration": None}).durations is None


def test_other_criteria_count_steps():
    untimed = cm.MDP.from_rows(ROWS)
    for criterion in cm.FiniteHorizon(3), cm.Total("down"), cm.Reachability("down"):
        assert cm.solve(SHOP, criterion).values == cm.solve(untimed, criterion).values


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cm.solve(SHOP, cm.Discounted(0.9)), "a discount for each step would ignore"),
        (lambda: cm.solve(SHOP, cm.FiniteHorizon(3, 0.9)), "a discount for each step"),
        (lambda: cm.inspect(SHOP), "count steps"),
        (lambda: cm.write_mdp(SHOP, "shop.drn"), "DRN cannot hold"),
        (lambda: cm.MDP.from_rows(ROWS, durations=[0, 1, 0, 1]), "'patch', the mean duration is 0"),
        (lambda: cm.MDP.from_rows(ROWS, durations=[3, -1, 1, 1]), "'run', a duration is -1"),
        (lambda: cm.MDP.from_rows(ROWS, durations=[1, 1, 1, np.nan]), "a duration is nan"),
        (lambda: cm.MDP.from_rows(ROWS, durations=[1, 1]), "do not fit"),
        (lambda: cm.MDP.from_rows(ROWS, durations={}), "no duration for state 'up'"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(cm.CertimdpError, match=message):
        call()
