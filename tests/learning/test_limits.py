"""min_probability, max_successors and deterministic, from the declaration to the checker."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import certimdp as cm
from certimdp.certificate.closing import Closed
from certimdp.checker.check import check
from certimdp.checker.closing import close
from certimdp.samples.tally import Tally

LINE = {"states": range(3), "actions": ["stay", "go"], "reward_range": (0, 1)}


def verified(result):
    check(result.samples, result.criterion, result.delta, result.task.start, result.certificate)
    return result


def walk(state, action, rng):
    return (state + (action == "go")) % 3, float(state == 2)


def log(*rows, **declared):
    table = pd.DataFrame(rows, columns=["state", "action", "next_state", "reward", "count"])
    return cm.read_samples(table, **LINE, columns={"count": "count"}, **declared)


@pytest.mark.parametrize("criterion", [cm.Discounted(0.99), cm.Total()])
def test_taxi_is_exact_after_one_call_a_pair(criterion):
    env = pytest.importorskip("gymnasium").make("Taxi-v4")
    taxi = cm.Simulator.from_gymnasium(env, deterministic=True)
    result = verified(cm.learn(taxi, criterion, epsilon=1e-6, seed=0))
    assert result.certified
    assert (result.samples.counts == 1).all()
    assert result.samples.checks < 330
    exact = cm.solve(cm.MDP.from_gymnasium(env), criterion).values
    assert all(result.value_bounds[s] == pytest.approx((exact[s],) * 2, abs=1e-5) for s in exact)


def lake_successors(env):
    return lambda s, a: len({None if end else t for _, t, _, end in env.unwrapped.P[s][a]})


@pytest.mark.parametrize("name", ["min_probability", "max_successors"])
def test_the_lake_is_certified_by_a_limit_alone(name):
    env = pytest.importorskip("gymnasium").make("FrozenLake-v1")
    limit = {"min_probability": 0.3, "max_successors": lake_successors(env)}[name]
    lake, goal = cm.MDP.from_gymnasium(env), cm.Reachability([15])
    result = cm.learn(lake.simulator(**{name: limit}), goal, epsilon=0.1, start=0, seed=0)
    low, high = verified(result).best_bounds[0]
    assert result.certified
    assert low <= 14 / 17 <= high
    assert cm.evaluate(lake, result.policy, goal).values[0] >= 14 / 17 - 0.1


@pytest.mark.parametrize("method", [cm.Adaptive(), cm.Uniform()])
def test_a_loop_is_sampled_until_it_closes(method):
    rows = [(0, "wait", 0, 1, 0), (0, "try", 1, 0.5, 0), (0, "try", 2, 0.5, 0)]
    model = cm.MDP.from_rows([*rows, (1, "wait", 1, 1, 0), (2, "wait", 2, 1, 0)])
    asked = {"criterion": cm.Reachability([1]), "precision": 0.1, "method": method, "seed": 0}
    assert cm.learn(model.simulator(), **asked).status == "stalled"
    result = verified(cm.learn(model.simulator(min_probability=1e-6), **asked))
    assert result.certified
    assert result.samples.counts[0] > 1e7


@pytest.mark.parametrize("method", [cm.Adaptive(), cm.Uniform()])
def test_only_the_deterministic_pairs_are_called_once(method, tmp_path):
    def step(state, action, rng):
        return walk(state, action, rng) if action == "go" else (state, float(rng.random() < 0.2))

    simulator = cm.Simulator(step, **LINE, deterministic=lambda _, action: action == "go")
    cm.learn(simulator, cm.Average(), epsilon=0.3, method=method, seed=0, run_dir=tmp_path)
    result = verified(cm.load(tmp_path))
    assert (result.samples.counts[1::2] == 1).all()
    assert (result.samples.counts[::2] > 1).all()
    assert any("3 of the 6 pairs, the step is deterministic" in x for x in result.assumptions)


@pytest.mark.parametrize(
    "slips",
    [
        lambda rng: rng.random() < 1e-6,
        lambda rng: rng.choice(2, p=[1 - 1e-6, 1e-6]),
        lambda rng: rng.integers(1000) == 999,
        lambda rng: 0.2 < rng.random() < 0.8,
        lambda rng: np.random.random() < 0.5,  # noqa: NPY002
    ],
)
def test_trial_calls_find_one_random_pair(slips):
    def step(state, action, rng):
        return 0 if (state, action) == (37, "go") and slips(rng) else state, 0.0

    simulator = cm.Simulator(step, **LINE | {"states": range(50)}, deterministic=True)
    with pytest.raises(cm.CertimdpError, match=r"state 37.*'go'.*not deterministic"):
        cm.learn(simulator, cm.Discounted(0.9), epsilon=0.1, seed=0)


def test_many_pairs_are_searched_only_if_the_step_can_draw():
    def windy(state, action, rng):
        return 0 if state == 555 and rng.random() < 0.01 else state, 0.0

    many = LINE | {"states": range(600), "deterministic": True}
    with pytest.raises(cm.CertimdpError, match="state 555"):
        cm.learn(cm.Simulator(windy, **many), cm.Discounted(0.5), epsilon=0.1)
    assert cm.learn(cm.Simulator(walk, **many), cm.Discounted(0.5), epsilon=0.1).calls < 1200 + 330


def test_a_message_says_what_the_limits_still_lack():
    rows = [(state, action, state, 0.0, 50) for state in range(3) for action in LINE["actions"]]
    early = cm.certify(log(*rows, min_probability=0.01), cm.Reachability(2), precision=0.1)
    assert "once each pair there has had 1,233 calls" in early.message
    loose = cm.certify(log(*rows, max_successors=2), cm.Reachability(2), precision=0.1)
    assert "max_successors leaves room" in loose.message


def test_a_random_model_is_not_taken_for_deterministic():
    rows = (0, "a", 0, 1 - 1e-9, 0), (0, "a", 1, 1e-9, 0), (1, "a", 1, 1, 1), (1, "b", 0, 1, 0)
    model = cm.MDP.from_rows(rows)
    with pytest.raises(cm.CertimdpError, match="not deterministic"):
        cm.learn(model.simulator(deterministic=True), cm.Discounted(0.9), epsilon=0.1)


@pytest.mark.parametrize(
    ("declared", "second", "complaint"),
    [
        ({"deterministic": True}, (2, 0.0, 1), "both state 0 with reward 0.0 and state 2"),
        ({"deterministic": True}, (0, 0.5, 1), "not deterministic"),
        ({"max_successors": 1}, (2, 0.0, 1), "more than max_successors=1"),
        ({"min_probability": 0.6}, (2, 0.0, 900), "more than min_probability=0.6"),
        ({"min_probability": 0.1}, (2, 0.0, 5), "state 2 followed in 5 of 1,005 calls"),
    ],
)
def test_counts_that_contradict_a_limit_are_refused(declared, second, complaint):
    one, other = (1, "go", 0, 0.0, 1000), (1, "go", *second)
    with pytest.raises(cm.CertimdpError, match=f"state 1.*'go'.*{complaint}"):
        log(one, other, **declared)
    with pytest.raises(cm.CertimdpError, match=complaint):
        log(one, **declared) + log(other)
    problem = cm.problem_of(**LINE, **declared)
    with pytest.raises(cm.CertimdpError, match=complaint):
        cm.Learner(problem, cm.Average(), epsilon=0.1, samples=log(one, other))


def test_tell_takes_nothing_of_an_answer_with_too_many_successors():
    learner = cm.Learner(cm.problem_of(**LINE, max_successors=2), cm.Average(), epsilon=0.1)
    request = learner.ask()[0]
    with pytest.raises(cm.CertimdpError, match="3 successors were seen"):
        learner.tell(request, [(call % 3, 0.0) for call in range(request.calls)])
    assert learner.ask()[0] == request


def test_a_resumed_run_rests_on_its_own_declarations(tmp_path):
    asked = {"criterion": cm.Discounted(0.9), "epsilon": 1, "seed": 0, "run_dir": tmp_path}
    sure = cm.learn(cm.Simulator(walk, **LINE, deterministic=True), **asked)
    open_ = verified(cm.learn(cm.Simulator(walk, **LINE), **asked))
    assert sure.loss_bound < 1e-9
    assert open_.certified
    assert open_.samples.counts.min() > 1
    assert min(each.loss_bound for each in open_.history) > 0.1
    assert not any("deterministic" in text for text in open_.assumptions)
    assert cm.learn(cm.Simulator(walk, **LINE, deterministic=True), **asked).loss_bound < 1e-9


def test_the_checker_does_not_close_a_reach_on_the_provers_word():
    result = cm.learn(cm.Simulator(walk, **LINE, min_probability=0.4), cm.Average(), epsilon=0.1)
    weaker = result.samples.under(cm.problem_of(**LINE, min_probability=1e-9))
    with pytest.raises(cm.CertimdpError, match="support"):
        check(weaker, result.criterion, result.delta, None, verified(result).certificate)


def test_a_reach_closes_wrongly_no_more_often_than_its_share_of_delta():
    """The worst case is a pair with 1 / p equal successors, stopped as soon as it closes."""
    space = {"states": range(4), "actions": [0], "reward_range": (0, 1)}
    empty = cm.Samples(cm.problem_of(**space, min_probability=0.25))
    calls = Closed.of(empty, 0.5).closes_at[0]
    missed = 4 * 0.75**calls - 6 * 0.5**calls + 4 * 0.25**calls
    assert 0.7 * 0.025 < 4 * missed <= 0.025
    for count in calls - 1, calls:
        cells = Tally.of(np.zeros(1), np.ones(1), np.zeros(1), np.array([count]))
        samples = replace(empty, tally=cells)
        for closed, delta, *_ in Closed.of(samples, 0.5), close(samples, 0.5):
            assert closed.problem.knowledge.support.successors.tolist() == [1] * int(count == calls)
            assert delta == pytest.approx(0.475)


@pytest.mark.parametrize(
    "declared",
    [
        {"min_probability": 0},
        {"min_probability": 30},
        {"min_probability": float("nan")},
        {"max_successors": 2.5},
        {"max_successors": lambda state, action: 0},
        {"deterministic": "no"},
    ],
)
def test_a_limit_that_makes_no_sense_is_refused(declared):
    with pytest.raises(cm.CertimdpError, match=f"{next(iter(declared))} must be"):
        cm.problem_of(**LINE, **declared)


@pytest.mark.parametrize("criterion", [cm.Reachability([15]), cm.FiniteHorizon(6), cm.Total()])
def test_a_deterministic_lake_is_exact_under_every_criterion(criterion):
    env = pytest.importorskip("gymnasium").make("FrozenLake-v1", is_slippery=False)
    lake = cm.Simulator.from_gymnasium(env, deterministic=True)
    result = verified(cm.learn(lake, criterion, precision=1e-6, start=0, seed=0))
    assert result.certified
    assert result.samples.counts.max() == 1
    assert result.best_bounds[0] == pytest.approx((1, 1), abs=1e-6)


def test_where_an_episode_ends_is_part_of_a_deterministic_outcome():
    game = cm.Simulator(
        lambda state, action, rng: (1 + int(rng.random() < 0.5), 0.0, True),
        **LINE,
        episodic=True,
        deterministic=True,
    )
    with pytest.raises(cm.CertimdpError, match=r"termination in state .* not deterministic"):
        cm.learn(game, cm.Reachability([2]), epsilon=0.1, seed=0)
