"""Reachability and finite horizons, against enumeration and published answers."""

from dataclasses import replace
from fractions import Fraction
from functools import cache, partial

import numpy as np
import planning_cases
import pytest
from planning_oracles import MODELS, distance, exact_values, optimum, random_model
from scipy import optimize, sparse

import certimdp as cm
from certimdp.planning.criteria import reachability


def exact_chances(mdp, pairs, target, avoid):
    """By paying 1 on leaving a target, in a model rebuilt row by row."""
    own, size, rows = mdp.outcomes, mdp.space.n_states, []
    for state, pair in enumerate(pairs):
        if state in target or state in avoid:
            rows.append((state, 0, state, 1, float(state in target), True))
            continue
        for k in range(*own.indptr[pair : pair + 2]):
            to = int(own.successors[k])
            if own.landings is not None and own.landings[k] in target:
                to = int(own.landings[k])
            rows.append((state, 0, to % size, own.probabilities[k], 0, to == size))
    return exact_values(cm.MDP.from_rows(rows), range(size), 1 - Fraction(1, 10**80))


@pytest.mark.parametrize("settings", [{}, {"ending": 0.15}, {"rare": 1e-5, "ending": 0.1}])
@pytest.mark.parametrize("as_if_large", [False, True])
def test_reachability_against_every_policy(settings, as_if_large, monkeypatch):
    if as_if_large:
        monkeypatch.setattr(reachability, "SMALL", 0)
    for seed in range(MODELS):
        rng = np.random.default_rng(seed)
        mdp = random_model(rng, **settings)
        target, avoid = (rng.choice(len(mdp.states), n).tolist() for n in (1, seed % 3))
        criterion = cm.Reachability(target, avoid, minimize=bool(seed % 2))
        worth = partial(exact_chances, target=target, avoid=avoid)
        solution = cm.solve(mdp, criterion)
        best, earned = optimum(mdp, worth, criterion.minimize), worth(mdp, solution.policy.array)
        bound = solution.error_bound + 1e-15  # Rebuilding the rows rounds them once more.
        assert max(distance(solution.values.array, best), distance(earned, best)) <= bound <= 1e-6
        again = cm.evaluate(mdp, solution.policy, criterion)
        assert distance(again.values.array, earned) <= again.error_bound + 1e-15


def least_ceiling(mdp, pairs, target, over):
    """The greatest chances with `pairs` alone, by a linear program."""
    pairs = pairs[~over[mdp.space.state_of[pairs]]]
    own = sparse.eye_array(len(over), format="csr")[mdp.space.state_of[pairs]]
    limits = np.c_[target, target | ~over]
    rises, exact = mdp.transitions[pairs] - own, {"primal_feasibility_tolerance": 1e-10}
    return optimize.linprog(np.ones(len(over)), rises, 0 * pairs, bounds=limits, options=exact).x


@pytest.mark.parametrize("name", ["garnet", "basins", "cycle", "clusters", "islands", "corridor"])
def test_sweeps_against_a_linear_program(name, monkeypatch):
    monkeypatch.setattr(reachability, "SMALL", 0)
    rng = np.random.default_rng(0)
    mdp = getattr(planning_cases, name)(rng)
    draws = rng.random(len(mdp.states))
    target, over = draws < 0.03, draws < 0.15
    sets = np.flatnonzero(target), np.flatnonzero(over)
    solution = cm.solve(mdp, cm.Reachability(*sets))
    for pairs in np.arange(mdp.space.n_pairs), solution.policy.array:
        error = np.abs(least_ceiling(mdp, pairs, target, over) - solution.values.array).max()
        assert error - 1e-8 <= solution.error_bound <= 1e-6
    least = cm.solve(mdp, cm.Reachability(*sets, minimize=True))
    earned = least_ceiling(mdp, least.policy.array, target, over)
    assert np.abs(earned - least.values.array).max() - 1e-8 <= least.error_bound <= 1e-6


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("minimize", [False, True])
def test_a_long_fair_walk_which_sweeps_cannot_settle(shuffled, minimize):
    size = 6000
    name = np.random.default_rng(0).permutation(size) if shuffled else np.arange(size)
    steps = (np.arange(size)[:, None, None] + [[-1, 1], [0, 1]]).clip(0, size - 1)
    steps[:, 1, 1] = 0
    mdp = planning_cases.build(name[steps][np.argsort(name)], 0.5, np.zeros((size, 2)))
    solution = cm.solve(mdp, cm.Reachability(name[-1], name[0], minimize))
    exact = np.arange(size) == size - 1 if minimize else np.linspace(0, 1, size)
    assert np.abs(solution.values.array[name] - exact).max() <= solution.error_bound + 1e-15 < 1e-6


def test_a_randomised_policy_reaches_with_its_own_chance():
    rows = [(0, "win", 1, 1, 9), (0, "lose", 2, 1, 9), (0, "wait", 0, 1, 9), (1, 0, 2, 1, 9)]
    mdp = cm.MDP.from_rows([*rows, (2, 0, 2, 1, 9)])
    policy = {0: {"win": 0.1, "lose": 0.3, "wait": 0.6}, 1: 0, 2: 0}
    values = cm.evaluate(mdp, policy, cm.Reachability(1)).values
    assert values == {0: pytest.approx(0.25), 1: 1, 2: 0}


@pytest.mark.parametrize(("name", "goal", "chance"), [("4x4", 15, 14 / 17), ("8x8", 63, 1)])
def test_frozen_lake_with_a_policy_that_arrives(name, goal, chance):
    gymnasium = pytest.importorskip("gymnasium")
    mdp = cm.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1", map_name=name))
    solution = cm.solve(mdp, cm.Reachability(goal))
    assert abs(solution.value_at() - chance) <= solution.error_bound + 1e-15
    arrived = cm.evaluate(mdp, solution.policy, cm.FiniteHorizon(5000))
    assert arrived.value_at() == pytest.approx(chance, abs=1e-6)


def test_an_episode_that_ends_in_the_target_has_reached_it(tmp_path):
    rows = [("a", 0, "goal", 0.25, 0, True), ("a", 0, "a", 0.25, 0, True), ("a", 0, "a", 0.5, 0)]
    mdp = cm.MDP.from_rows([*rows, ("goal", 0, None, 1, 0, True)])
    cm.write_mdp(mdp, tmp_path / "model.csv")
    for model in mdp, cm.read_mdp(tmp_path / "model.csv"):
        assert cm.solve(model, cm.Reachability("goal")).values["a"] == pytest.approx(0.5)


@pytest.mark.parametrize("discount", [0, 0.7, 1])
@pytest.mark.parametrize("minimize", [False, True])
def test_discount_and_terminal_values_against_recursion(discount, minimize):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        mdp = random_model(rng, ending=0.1)
        own, offsets, size = mdp.outcomes, mdp.space.offsets, mdp.space.n_states
        terminal = rng.normal(20, 10, size)

        @cache
        def best(state, left, mdp=mdp, own=own, offsets=offsets, size=size, terminal=terminal):
            if state == size or left == 0:
                return 0 if state == size else Fraction(terminal[state])
            return (min if minimize else max)(
                Fraction(mdp.rewards[pair])
                + sum(
                    Fraction(discount)
                    * Fraction(own.probabilities[k])
                    * best(own.successors[k], left - 1)
                    for k in range(*own.indptr[pair : pair + 2])
                )
                for pair in range(*offsets[state : state + 2])
            )

        criterion = cm.FiniteHorizon(5, discount, terminal, minimize=minimize)
        solution, exact = cm.solve(mdp, criterion), [best(state, 5) for state in range(size)]
        by_label = replace(criterion, terminal=dict(enumerate(terminal)))
        for found in solution, cm.evaluate(mdp, solution.policy, by_label):
            assert distance(found.values.array, exact) <= found.error_bound < 1e-10
