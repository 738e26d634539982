"""Tabulating a transition, and the exact model."""

import random
from itertools import count, product

import numba
import numpy as np
import pytest
from shock_cases import poisson, shop, transition

import certimdp as cm
from certimdp.simulation.shocks import tabulating


def lost_sales(state, order, demand):
    left = np.maximum(state[0] - demand, 0)
    return (left + state[1], order), left + 4.0 * np.maximum(demand - state[0], 0)


def orders(state):
    return range(min(3, 5 - sum(state)) + 1)


def test_the_model_is_that_of_the_rows():
    rows = [
        (stock, order, left, chance, reward)
        for stock in range(9)
        for order in range(9 - stock)
        for demand, chance in enumerate(poisson())
        for left, reward in [transition(stock, order, demand)]
    ]
    expected = cm.solve(cm.MDP.from_rows(rows), cm.Discounted(0.9))
    for chances in poisson(), dict(enumerate(poisson())):
        found = cm.solve(shop().model(chances), cm.Discounted(0.9))
        assert dict(found.values) == pytest.approx(dict(expected.values))
    assert shop().reward_range == (-6 - 3.4 * 8, 64)


@pytest.mark.parametrize("kind", ["plain", "batch", "numba"])
def test_every_kind_of_transition_finds_the_listed_states_and_table(kind):
    states = [state for state in product(range(6), range(4)) if sum(state) <= 5]
    listed = cm.Shocks(lost_sales, values=range(5), states=states, actions=orders)
    function = numba.njit(lost_sales) if kind == "numba" else lost_sales
    found = cm.Shocks(
        function, values=range(5), start=(0, 0), actions=orders, batch=kind == "batch"
    )
    assert repr(list(found.states)) == repr(states)
    assert np.array_equal(found.rule.successors, listed.rule.successors)
    assert np.array_equal(found.rule.rewards, listed.rule.rewards)


@pytest.mark.parametrize("batch", [False, True])
def test_several_shocks_text_states_and_endings(batch):
    def machine(state, action, shock):
        wear, storm = shock
        broken = (wear > 0) & (action == "run")
        return np.where(broken, "down", "up")[()], 1.0 * (state == "up") - storm, storm > 0

    values = list(product(range(2), range(2)))
    options = {"values": values, "start": "up", "actions": ["run", "fix"], "episodic": True}
    plant = cm.Shocks(machine, **options, batch=batch)
    assert list(plant.states) == ["down", "up"]
    model = plant.model({(0, 0): 0.25, (1, 0): 0.25, (0, 1): 0.5})
    assert cm.solve(model, cm.Total()).values["up"] == pytest.approx(1)
    samples = plant.observe(np.array([[0, 0], [1, 0], [0, 1], [0, 1]]))
    assert cm.solve(samples.model(), cm.Total()).values["up"] == pytest.approx(1)


calls, carried = count(), np.random.default_rng(0)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda s, a, w: (s + w, 0), r"transition\(\d, 0, \d\) returned the next state 3, which"),
        (lambda s, a, w: (s, 1 / w), r"transition\(0, 0, 0\) raised ZeroDivisionError.*line"),
        (lambda s, a, w: (s, np.nan), "the reward nan"),
        (lambda s, a, w: (s, "1"), "the reward '1'"),
        (lambda s, a, w: s, r"not \(next_state, reward\)"),
        (lambda s, a, w: (s, 0, True), "episodic=True"),
        (lambda s, a, w: ({s}, 0), "Make the state a tuple"),
        (lambda s, a: (s, 0), r"transition\(state, action, value\)"),
        (lambda s, a, w: (s, w == 1 and random.random() < 1e-9), "draws random numbers"),
        (lambda s, a, w: (s, float(carried.random() < 1e-9)), "draws random numbers"),
        (lambda s, a, w: (s, np.random.default_rng().random()), "is random"),
        (lambda s, a, w: (s, float(np.random.default_rng().random() < 1e-9)), "makes a random"),
        (lambda s, a, w: (s, next(calls)), "is random"),
    ],
)
def test_a_wrong_transition_is_named(function, message):
    with pytest.raises(cm.CertimdpError, match=message):
        cm.Shocks(function, values=range(3), states=range(3), actions=[0])


def test_a_problem_past_the_limit_is_refused_before_it_is_tabulated(monkeypatch):
    with pytest.raises(cm.CertimdpError, match="50,000,000 pairs times values"):
        cm.Shocks(lambda *_: 1 / 0, values=range(100), states=range(10**4), actions=range(10**3))
    monkeypatch.setattr(tabulating, "MAX_FOUND", 1000)
    made = count()
    with pytest.raises(cm.CertimdpError, match="cap the state"):
        cm.Shocks(lambda s, a, w: (s - w, 0 * next(made)), values=range(50), start=0, actions=[0])
    assert next(made) < 3000


@pytest.mark.parametrize(
    ("chances", "message"),
    [
        ({0: 0.5, 1: 0.4}, "sum to 0.9"),
        ({0: 0.5, 9: 0.5}, "9, which is not among the values"),
        ({0: 1.5, 1: -0.5}, "the chance -0.5"),
        ([0.5, 0.5], "one for each value"),
    ],
)
def test_wrong_probabilities_are_refused(chances, message):
    with pytest.raises(cm.CertimdpError, match=message):
        shop().model(chances)


def test_each_key_has_its_own_distribution():
    def sell(state, price, demand):
        return state, price * demand

    market = cm.Shocks(sell, values=[0, 1], states=[0], actions=[2, 5], depends_on=lambda s, a: a)
    solution = cm.solve(market.model({2: [0.1, 0.9], 5: {0: 0.7, 1: 0.3}}), cm.Average())
    assert (solution.policy[0], solution.values[0]) == (2, pytest.approx(1.8))
    with pytest.raises(cm.CertimdpError, match="of the shock for 5 too"):
        market.model({2: [0.1, 0.9]})
    with pytest.raises(cm.CertimdpError, match="3 is not a key"):
        market.observe({3: [0, 1]})
    with pytest.raises(cm.CertimdpError, match="a mapping from each key"):
        market.observe([0, 1])


def test_a_transition_written_for_arrays_needs_no_flag():
    def rule(stock, order, demand):
        left, profit = transition(stock, order, demand)
        return np.where(left > 0, left, 0), np.where(left >= 0, profit, 0)

    for space in {"states": range(9)}, {"start": range(2)}:
        found = cm.Shocks(rule, values=range(9), actions=lambda s: range(9 - s), **space).rule
        assert np.array_equal(found.successors, shop().rule.successors)
        assert np.array_equal(found.rewards, shop().rule.rewards)


@pytest.mark.parametrize(
    ("function", "start"),
    [
        (lambda s, a, w: (np.max(np.abs(s - w), 0), w), 0),
        (lambda s, a, w: (s, w - w.mean()), 0),
        (lambda s, a, w: ([w, 0 * w + s[0]], w), (0, 0)),  # Two columns, or two rows?
    ],
)
def test_a_batch_that_mixes_the_values_is_refused(function, start):
    with pytest.raises(cm.CertimdpError, match="With batch=True"):
        cm.Shocks(function, values=[0, 1], start=start, actions=[0], batch=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depends_on": lambda s, a: random.random() < 1e-9}, "depends_on draws random numbers"),
        ({"depends_on": lambda s, a: np.random.default_rng().integers(9)}, "two different keys"),
        ({"actions": lambda s: range(8 // s)}, r"actions\(0\) raised ZeroDivisionError"),
    ],
)
def test_wrong_keys_and_actions_are_named(options, message):
    with pytest.raises(cm.CertimdpError, match=message):
        shop(**options)


def test_a_target_function_never_misses_the_state_in_which_an_episode_ends():
    def jump(wealth, bet, toss):
        after = wealth + 3 * toss - 1
        return after, 0, not 0 < after < 6

    rule = {"values": [0, 1], "actions": [0], "episodic": True}
    tosses, rich = np.random.default_rng(0).integers(2, size=500), cm.Reachability(lambda s: s >= 5)
    with pytest.raises(cm.CertimdpError, match="an episode can end outside the states"):
        cm.certify(cm.Shocks(jump, start=4, **rule).observe(tosses), rich)
    listed = cm.Shocks(jump, states=range(8), **rule)
    for criterion in cm.Reachability([5, 6, 7]), cm.Reachability(rich.target, avoid=0):
        assert cm.certify(listed.observe(tosses), criterion).value_bounds[4][0] > 0.5
