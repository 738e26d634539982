"""`learn` under total reward and reachability, against closed forms and published answers."""

import gymnasium
import numpy as np
import pytest

import certimdp as cm
from certimdp.learning.comparison import true_loss


def with_successors(model):
    rows, space = model.outcomes, model.space

    def successors(*labels):
        own = rows.successors[slice(*rows.indptr[space.pair(*labels) :][:2])].tolist()
        return [None if number == space.end else space.states[number] for number in own]

    return model.simulator(successors=successors)


def ruin(goal=6):
    """A gambler stakes 1 at a table that wins with chance 0.45, or at one with 0.4."""
    rows = [(end, "stop", end, 1, 0) for end in (0, goal)]
    for fortune in range(1, goal):
        for table in 0.45, 0.4:
            rows += [(fortune, table, fortune + 1, table, 1)]
            rows += [(fortune, table, fortune - 1, 1 - table, 1)]
    return cm.MDP.from_rows(rows)


@pytest.mark.parametrize(("minimize", "table"), [(False, 0.45), (True, 0.4)])
def test_a_precision_brackets_the_gamblers_chance(minimize, table):
    criterion, odds = cm.Reachability([6], avoid=[0], minimize=minimize), (1 - table) / table
    result = cm.verify(cm.learn(ruin().simulator(), criterion, precision=0.02, start=3, seed=0))
    low, high = result.best_bounds[3]
    assert result.certified
    assert low <= (1 - odds**3) / (1 - odds**6) <= high <= low + 0.02
    assert result.start_bounds == result.value_bounds[3]
    assert result.start_bounds[0] <= result.values[3] <= result.start_bounds[1]
    assert result.samples.counts[result.samples.space.pair(6, "stop")] == 0
    assert result.unseen == []


@pytest.mark.parametrize("minimize", [False, True])
def test_samples_alone_can_prove_that_every_policy_ends(minimize):
    criterion = cm.Total(until=[0, 6], minimize=minimize)
    result = cm.verify(cm.learn(ruin().simulator(), criterion, epsilon=0.2, seed=0))
    assert result.certified
    assert true_loss(result, cm.solve(ruin(), criterion)) <= result.loss_bound


@pytest.mark.parametrize(("size", "chance"), [("4x4", 14 / 17), ("8x8", 1)])
def test_the_policy_on_a_frozen_lake_really_arrives(size, chance):
    model = cm.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1", map_name=size))
    criterion = cm.Reachability([len(model.states) - 1])
    result = cm.verify(cm.learn(with_successors(model), criterion, epsilon=0.02, seed=0))
    assert result.certified
    assert result.best_bounds[0][0] <= chance <= result.best_bounds[0][1]
    assert cm.evaluate(model, result.policy, criterion).values[0] >= chance - 0.02


def test_an_undeclared_loop_stalls_early_and_names_the_declaration():
    model = cm.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    result = cm.learn(model.simulator(), cm.Reachability([15]), epsilon=0.02, seed=0)
    assert (result.status, result.best_bounds[0][1]) == ("stalled", 1)
    assert result.calls < 50_000
    assert "[0, 1, 2, 3]" in result.message
    assert "declare successors" in result.message


def test_a_budget_that_runs_out_on_such_a_loop_names_the_declaration_too():
    lake = cm.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1")).simulator()
    result = cm.learn(lake, cm.Reachability([15]), epsilon=0.02, budget=3000, seed=0)
    assert result.status == "budget"
    assert "declare successors" in result.message


@pytest.mark.parametrize(("pay", "advice"), [(0, "return_range"), (1, "FiniteHorizon")])
def test_a_policy_that_may_never_end_gets_no_finite_claim(pay, advice):
    model = cm.MDP.from_rows([(0, "wait", 0, 1, pay), (0, "leave", None, 1, 2, True)])
    result = cm.verify(cm.learn(model.simulator(), cm.Total(), epsilon=0.1, seed=0))
    assert (result.status, result.loss_bound) == ("stalled", np.inf)
    assert result.calls < 2_000
    assert advice in result.message


def test_a_return_range_bounds_a_free_loop():
    model = cm.MDP.from_rows([(0, "wait", 0, 1, 0), (0, "leave", None, 1, 2, True)])
    result = cm.learn(model.simulator(), cm.Total(return_range=(0, 2)), epsilon=0.1, seed=0)
    assert cm.verify(result).certified
    assert result.policy[0] == "leave"


@pytest.mark.parametrize("minimize", [False, True])
def test_the_range_of_one_reward_given_as_the_return_range_is_refused(minimize):
    criterion = cm.Total(until=[0, 6], return_range=(0, 1), minimize=minimize)
    with pytest.raises(cm.CertimdpError, match="outside return_range"):
        cm.learn(ruin().simulator(), criterion, epsilon=0.2, seed=0)


def test_a_pair_with_few_calls_is_not_forgotten_while_the_bound_is_infinite():
    criterion = cm.Total(until=[0, 12])
    for seed in range(4):
        result = cm.learn(with_successors(ruin(12)), criterion, precision=3, start=6, seed=seed)
        assert result.certified
        assert result.calls < 2e7


@pytest.mark.parametrize(
    ("name", "criterion", "answer"),
    [
        ("consensus.2.K2", cm.Reachability("finished & !agree"), 13 / 120),
        ("consensus.2.K2", cm.Total("finished", minimize=True), 48),
        ("csma.2-2", cm.Reachability("all_delivered", avoid="collision_max_backoff"), 7 / 8),
    ],
)
def test_the_published_answers_lie_in_the_intervals(shared, name, criterion, answer):
    model = cm.read_mdp(shared / "outside" / "qvbs" / f"{name}.drn")
    result = cm.learn(with_successors(model), criterion, precision=answer / 5, start=0, seed=0)
    low, high = cm.verify(result).best_bounds[0]
    assert low <= answer <= high <= low + answer / 5


SHAPED = [(0, "on", 1, 1, 1), (1, "on", 0, 1, -1), (0, "off", 2, 1, 0), (1, "off", 2, 1, 0)]
FAIR_BET = [(0, "on", 0, 0.5, 1), (0, "on", 0, 0.5, -1), (0, "off", 2, 1, 0.3)]


@pytest.mark.parametrize(
    ("rows", "declared"),
    [(SHAPED, {}), (SHAPED, {"deterministic": True}), (FAIR_BET, {"max_successors": 1})],
)
def test_a_loop_whose_rewards_cancel_stalls_early(rows, declared):
    simulator = cm.MDP.from_rows([*rows, (2, "off", 2, 1, 0)]).simulator(**declared)
    criterion = cm.Total(until=2, return_range=(-5, 5))
    result = cm.verify(cm.learn(simulator, criterion, epsilon=0.05, seed=0))
    assert result.status == "stalled"
    assert "go on for ever" in result.message
    assert result.calls < 1e8


def test_a_trap_that_the_start_avoids_waits_for_the_other_reaches_to_close():
    rows = [(0, "on", 1, 0.5, 1), (0, "on", 2, 0.5, 2), (0, "fall", 3, 1, 1), (1, "on", 2, 1, 1)]
    model = cm.MDP.from_rows([*rows, (2, "on", 2, 1, 0), (3, "on", 3, 1, 1)])
    simulator = model.simulator(min_probability=0.01)
    result = cm.learn(simulator, cm.Total(until=2, minimize=True), epsilon=0.5, start=0, seed=0)
    low, high = cm.verify(result).best_bounds[0]
    assert result.certified
    assert low <= 2 <= high
