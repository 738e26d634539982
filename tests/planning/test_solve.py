"""Answers known in closed form, and what `solve` and `evaluate` say to bad input."""

import pickle
from dataclasses import replace
from fractions import Fraction
from functools import cache
from math import inf

import numpy as np
import pytest
from planning_oracles import distance, random_model

import certimdp as cm


def moves(*rows):
    """A deterministic model from (state, action, next state, reward). None terminates."""
    return cm.MDP.from_rows((s, a, to, 1, reward, to is None) for s, a, to, reward in rows)


FORK = moves(("a", "left", "b", 5), ("a", "right", "c", 0), ("b", 0, "b", 1), ("c", 0, "c", 2))


def test_periodic_gain_and_bias():
    solution = cm.solve(moves((0, 0, 1, 1), (1, 0, 2, 0), (2, 0, 0, 0)), cm.Average())
    assert solution.values.array == pytest.approx([1 / 3] * 3, abs=1e-12)
    assert solution.bias.array == pytest.approx([1 / 3, -1 / 3, 0], abs=1e-12)


def test_a_gain_for_each_state():
    assert cm.solve(FORK, cm.Average()).values == pytest.approx({"a": 2, "b": 1, "c": 2})
    assert cm.solve(FORK, cm.Average(minimize=True)).policy["a"] == "left"


def test_among_equal_gains_the_better_way_there_is_taken():
    mdp = moves(
        (0, "quick", 2, 3), (0, "rich", 1, 0), (1, 0, 2, 50), (2, 0, 2, 1), (3, 0, 3, 7)
    )  # fmt: skip
    solution = cm.solve(mdp, cm.Average())
    assert solution.policy[0] == "rich"
    assert solution.bias[0] == pytest.approx(48)


@pytest.mark.parametrize("criterion", [cm.Total(), cm.Discounted(1 - 1e-9)])
def test_the_policy_does_not_loop_for_nothing(criterion):
    mdp = moves((0, "wait", 0, 0), (0, "on", 1, 0), (1, "back", 0, 0), (1, "out", None, 1))
    assert cm.solve(mdp, criterion).policy == {0: "on", 1: "out"}


def test_a_free_loop_beats_an_exit_that_costs():
    solution = cm.solve(moves((0, "out", None, 1), (0, "wait", 0, 0)), cm.Total(minimize=True))
    assert (solution.policy[0], solution.values[0]) == ("wait", pytest.approx(0, abs=1e-9))


def test_infinite_totals():
    mdp = moves((0, "loop", 0, 1), (0, "out", None, 9), (1, 0, 1, -1), (2, 0, None, 4))
    solution = cm.solve(mdp, cm.Total())
    assert solution.values == {0: inf, 1: -inf, 2: pytest.approx(4)}
    assert (solution.policy[0], solution.value_at({0: 0, 2: 1})) == ("loop", pytest.approx(4))
    with pytest.raises(cm.CertimdpError, match="mixes values of inf and -inf"):
        solution.value_at({0: 0.5, 1: 0.5})


def test_totals_that_do_not_exist_are_refused():
    with pytest.raises(cm.CertimdpError, match=r"state 0 is undefined: .* cancel"):
        cm.solve(moves((0, 0, 1, 1), (1, 0, 0, -1)), cm.Total())
    rows = [("toss", 0, 1, 0.5, 0), ("toss", 0, 2, 0.5, 0), (1, 0, 1, 1, 1), (2, 0, 2, 1, -1)]
    with pytest.raises(cm.CertimdpError, match="state 'toss' is undefined: chance"):
        cm.solve(cm.MDP.from_rows(rows), cm.Total())


def test_a_fair_bet_is_worth_nothing_however_it_rounds():
    mdp = cm.MDP.from_rows([(0, 0, 0, 0.7, 3), (0, 0, 0, 0.1, -7), (0, 0, 0, 0.2, -7)])
    assert cm.solve(mdp, cm.Total()).values[0] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("until", [["b", "c"], {"b", "c"}, "ends"])
def test_total_until_targets(until):
    mdp = replace(FORK, labels={"ends": ["b", "c"]})
    assert cm.solve(mdp, cm.Total(until)).values.array == pytest.approx([5, 0, 0], abs=1e-9)


@pytest.mark.parametrize("minimize", [False, True])
def test_finite_horizon_against_recursion(minimize):
    for seed in range(30):
        mdp = random_model(np.random.default_rng(seed), ending=0.1)
        own, offsets, size = mdp.outcomes, mdp.space.offsets, mdp.space.n_states

        @cache
        def best(state, left, mdp=mdp, own=own, offsets=offsets, size=size):
            if state == size or left == 0:
                return 0
            return (min if minimize else max)(
                Fraction(mdp.rewards[pair])
                + sum(
                    Fraction(own.probabilities[k]) * best(own.successors[k], left - 1)
                    for k in range(*own.indptr[pair : pair + 2])
                )
                for pair in range(*offsets[state : state + 2])
            )

        criterion = cm.FiniteHorizon(7, minimize=minimize)
        solution = cm.solve(mdp, criterion)
        for found in solution, cm.evaluate(mdp, solution.policy, criterion):
            exact = [best(state, 7) for state in range(size)]
            assert distance(found.values.array, exact) <= found.error_bound < 1e-11


def test_a_schedule_changes_with_the_time_left():
    mdp = moves((0, "cash", 0, 1), (0, "sow", 1, 0), (1, "reap", 0, 5))
    policy = cm.solve(mdp, cm.FiniteHorizon(2)).policy
    assert (policy[0], policy.at(0)[0], policy.at(1)[0]) == ("sow", "sow", "cash")
    assert cm.evaluate(mdp, policy.at(1), cm.FiniteHorizon(9)).values[0] == 9
    with pytest.raises(cm.CertimdpError, match="covers 2 steps, not 3"):
        cm.evaluate(mdp, policy, cm.FiniteHorizon(3))


@pytest.mark.parametrize(
    ("criterion", "value"),
    [
        (cm.Discounted(0.5), 0.25 * 6 + 0.75 * 2),
        (cm.Average(), 0.25 * 1 + 0.75 * 2),
        (cm.Total(["b", "c"]), 0.25 * 5),
        (cm.FiniteHorizon(3), 0.25 * 7 + 0.75 * 4),
    ],
)
def test_randomised_policies(criterion, value):
    policy = {"a": {"left": 0.25, "right": 0.75}, "b": 0, "c": {0: 1}}
    solution = cm.evaluate(FORK, policy, criterion)
    assert solution.values["a"] == pytest.approx(value)
    assert solution.policy["a"] == policy["a"]


def test_a_tolerance_beyond_float64_is_reported():
    with pytest.warns(cm.PrecisionWarning, match="not 1e-20"):
        solution = cm.solve(FORK, cm.Discounted(0.9), tolerance=1e-20)
    assert 1e-20 < solution.error_bound < 1e-12


def test_an_answer_that_cannot_be_proved_is_not_returned():
    rows = [(s, 0, to, p, s) for s in (0, 1) for to, p in ((s, 1), (1 - s, 1e-40))]
    with pytest.raises(cm.CertimdpError, match="no closer proof was found"):
        cm.solve(cm.MDP.from_rows(rows), cm.Average())


def series(links, *more):
    """From state 0, `links` rare steps in a row lead to state `links`. A miss leads back to 0."""
    rows = [(s, 0, to, p, 0) for s in range(links) for to, p in ((s + 1, 1e-8), (0, 1 - 1e-8))]
    return cm.MDP.from_rows([*rows, *more])


@pytest.mark.parametrize("links", [2, 5])
def test_gains_that_follow_from_the_graph(links):
    loop = [(links, 0, "far", 1, 0), ("far", 0, links, 1, 2)]
    for others in (
        [],
        [(0, "stay", 0, 1, 0.5)],
        [("apart", 0, "apart", 1, 7)],
        [("far", "back", 0, 1, 50)],
        [(links, "toss", to, 0.5, 0) for to in ("far", "twin")] + [("twin", 0, "twin", 1, 1)],
    ):
        mdp = series(links, *loop, *others)
        solution = cm.solve(mdp, cm.Average())
        assert abs(solution.values[0] - 1) <= solution.error_bound <= 1e-6
        assert cm.evaluate(mdp, solution.policy, cm.Average()).values[0] == pytest.approx(1)


def test_totals_that_follow_from_the_graph():
    mdp = series(3, (3, 0, 3, 1, 5, True), (0, "quit", 0, 1, 4, True))
    assert set(cm.solve(mdp, cm.Total()).values.values()) == {5}


def test_no_tolerance_is_advised_where_none_would_help():
    with pytest.raises(cm.CertimdpError, match=r"No bound on the error .* Use a discount\.$"):
        cm.solve(series(5, (5, 0, 5, 1, 0, True), (0, 0, 0, 1e-12, 1)), cm.Total(minimize=True))


def test_a_solution_converts_and_pickles():
    solution = pickle.loads(pickle.dumps(cm.solve(replace(FORK, start={"b": 1}), cm.Average())))
    frame = solution.to_frame()
    assert list(frame) == ["state", "action", "value", "bias"]
    assert frame.iloc[0].tolist() == ["a", "right", pytest.approx(2), pytest.approx(-2)]
    assert solution.value_at() == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cm.solve(FORK, 0.9), "The criterion must be Discounted"),
        (lambda: cm.solve(FORK, cm.Average), "The criterion must be Discounted"),
        (lambda: cm.solve("model.csv", cm.Average()), "needs an MDP, not a str"),
        (lambda: cm.solve(FORK, cm.Average(), tolerance=0), "tolerance must be"),
        (lambda: cm.solve(FORK, cm.Total("goal")), "neither a state nor a label"),
        (lambda: cm.solve(FORK, cm.Total(["z"])), "'z' is not a state"),
        (lambda: cm.solve(FORK, cm.FiniteHorizon(10**12)), "pass the limit"),
        (lambda: cm.solve(FORK, cm.Average()).value_at(), "no start state"),
        (lambda: cm.Discounted(1), "discount must be from 0"),
        (lambda: cm.Discounted(float("nan")), "discount must be from 0"),
        (lambda: cm.evaluate(FORK, {"a": "left"}, cm.Average()), "no action for state 'b'"),
        (lambda: cm.evaluate(FORK, {"a": "up"}, cm.Average()), "'a' has no action 'up'"),
        (lambda: cm.evaluate(FORK, {"a": {"left": -1}}, cm.Average()), "of 'left' is -1"),
        (
            lambda: cm.evaluate(FORK, {"a": {"left": 0.5}, "b": 0, "c": 0}, cm.Average()),
            "state 'a', the policy's probabilities sum to 0.5",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(cm.CertimdpError, match=message):
        call()


@pytest.mark.parametrize(
    ("name", "options", "discounted", "total"),
    [
        ("FrozenLake-v1", {}, 0.5420259320, 14 / 17),
        ("FrozenLake-v1", {"map_name": "8x8"}, 0.4146403618, 1),
        ("CliffWalking-v1", {}, -12.2478977001, -13),
        ("Taxi-v4", {}, 6.3274643149, 7.93),
    ],
)
def test_gymnasium_tasks(name, options, discounted, total):
    gymnasium = pytest.importorskip("gymnasium")
    if name not in gymnasium.registry:
        pytest.skip(f"this Gymnasium has no {name}")
    mdp = cm.MDP.from_gymnasium(gymnasium.make(name, **options))
    assert cm.solve(mdp, cm.Discounted(0.99)).value_at() == pytest.approx(discounted, abs=1e-9)
    solution = cm.solve(mdp, cm.Total())
    assert solution.value_at() == pytest.approx(total, abs=1e-7)
    assert cm.evaluate(mdp, solution.policy, cm.Total()).value_at() == pytest.approx(
        total, abs=1e-6
    )


@pytest.mark.parametrize("length", [30, 200, 5000])
def test_a_sure_corridor_is_solved_though_every_early_policy_loops(length):
    moves = [(s, step, max(s + step, 0)) for s in range(length) for step in (-1, 1)]
    mdp = cm.MDP.from_rows((s, step, t, 1, -1, t == length) for s, step, t in moves)
    solution = cm.solve(mdp, cm.Total())
    assert abs(solution.values[0] + length) <= solution.error_bound <= 1e-6
