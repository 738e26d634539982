"""A step that terminates in a target has reached it, however the outcome arrives."""

from dataclasses import replace

import numba
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app
from certimdp.samples.tally import Tally

# From state 0, action a ends in state 1 with chance CHANCES[a], and else in state 2 or in none.
CHANCES = (0.3, 0.6)
PROBLEM = {"states": range(3), "actions": range(2), "reward_range": (0, 1), "episodic": True}
GOAL = cm.Reachability([1], avoid=[2])
ROWS = [
    (s, a, t, p, 0.0, True)
    for s in range(3)
    for a, chance in enumerate(CHANCES)
    for t, p in ((1, chance), (2, 0.2), (None, 0.8 - chance))
]


def step(state, action, rng):
    u = rng.random()
    return (1 if u < CHANCES[action] else 2 if u > 0.8 else 7), 0.0, True


def batch(state, action, size, rng):
    u = rng.random(size)
    return np.where(u < CHANCES[action], 1, np.where(u > 0.8, 2, 7)), 0.0, True


def assert_right(result):
    low, high = cm.verify(result).best_bounds[0]
    assert low <= 0.6 <= high < low + 0.3
    assert result.policy[0] == 1


def log(seed=0, size=2000):
    rng = np.random.default_rng(seed)
    rows = [(i, 0, i % 2, *step(0, i % 2, rng)) for i in range(size)]
    columns = ["episode", "state", "action", "next_state", "reward", "terminated"]
    return pd.DataFrame(rows, columns=columns)


@pytest.mark.parametrize(
    "make",
    [
        lambda: cm.Simulator(step, **PROBLEM),
        lambda: cm.Simulator(step, **PROBLEM, successors=lambda s, a: [None]),
        lambda: cm.Simulator(numba.njit(step), **PROBLEM),
        lambda: cm.Simulator(batch, batch=True, **PROBLEM),
        lambda: cm.MDP.from_rows(ROWS).simulator(),
        lambda: cm.Simulator(cm.MDP.from_rows(ROWS).simulator().step, **PROBLEM),
        lambda: cm.Simulator(step, **PROBLEM, known={(0, 1): [row[2:] for row in ROWS[3:6]]}),
    ],
)
def test_every_simulator_sees_the_arrival(make):
    result = cm.learn(make(), GOAL, precision=0.2, seed=0, start=0)
    assert_right(result)
    assert cm.solve(result.samples.model(), GOAL).values[0] == pytest.approx(0.6, abs=0.1)


def test_frozen_lake():
    lake = cm.Simulator.from_gymnasium(pytest.importorskip("gymnasium").make("FrozenLake-v1"))
    result = cm.verify(cm.learn(lake, cm.Reachability([15]), budget=20_000, seed=0))
    assert 0.1 < result.best_bounds[14][0] <= 16 / 17 <= result.best_bounds[14][1]


def test_a_declared_termination_may_land_in_the_target_unseen():
    never = cm.Simulator(lambda s, a, rng: (None, 0, True), **PROBLEM, successors=lambda *_: [None])
    result = cm.verify(cm.learn(never, GOAL, budget=1000, seed=0))
    assert 1e-3 < result.best_bounds[0][1] < 0.2


def test_listing_the_goal_for_a_termination_is_explained():
    wrong = cm.Simulator(lambda *_: (1, 0, True), **PROBLEM, successors=lambda s, a: [1, 2])
    with pytest.raises(cm.CertimdpError, match="as None, not as the state in which it lands"):
        cm.learn(wrong, GOAL, budget=100)


def test_told_answers(tmp_path):
    rng, options = np.random.default_rng(0), {"budget": 2000, "seed": 0}
    with cm.Learner(cm.problem_of(**PROBLEM), GOAL, run_dir=tmp_path, **options) as learner:
        for request in learner.ask():
            learner.tell(request, [step(0, request.action, rng) for _ in range(request.calls)])
    while True:
        with cm.Learner.open(tmp_path) as learner:
            if not (requests := learner.ask()):
                return assert_right(learner.result())
        rows = [(r.id, *step(0, r.action, rng)) for r in requests for _ in range(r.calls)]
        file = tmp_path / "answers.csv"
        pd.DataFrame(rows, columns=["id", "next_state", "reward", "terminated"]).to_csv(file)
        CliRunner().invoke(app, ["tell", str(tmp_path), str(file)], catch_exceptions=False)


@pytest.mark.parametrize("flag_on_last_row", [False, True])
def test_a_last_row_of_a_log_gives_the_landing(flag_on_last_row):
    acts = log().query("next_state != 7 or not @flag_on_last_row")
    lasts = acts.assign(state=acts.next_state, action=None, terminated=flag_on_last_row)
    acts = acts.assign(terminated=not flag_on_last_row)
    table = pd.concat([acts, lasts]).sort_index(kind="stable").drop(columns="next_state")
    by_column = cm.read_samples(acts.assign(terminated=True), **PROBLEM)
    by_row = cm.read_samples(table.reset_index(drop=True), **PROBLEM)
    assert cm.certify(by_row, GOAL).best_bounds[0] == cm.certify(by_column, GOAL).best_bounds[0]
    assert cm.certify(by_row, GOAL).best_bounds[0][0] > 0.4


def test_landings_survive_saving_adding_and_renumbering(tmp_path):
    first = cm.read_samples(log(), **PROBLEM)
    cm.certify(first, cm.Discounted(0.9)).save(tmp_path)
    second = cm.read_samples(
        log(1, 1000).drop(columns="episode"), **PROBLEM | {"states": [1, 2, 0]}
    )
    assert_right(cm.certify(both := cm.load(tmp_path).samples + second, GOAL))
    assert both.landings.counts.sum() == 3000


def test_samples_that_do_not_say_where_they_landed_are_refused():
    whole = cm.read_samples(log(), **PROBLEM)
    for blind in (
        cm.read_samples(log().drop(columns="next_state"), **PROBLEM),
        cm.read_samples(log().assign(next_state=None), **PROBLEM),
        replace(whole, landings=Tally.empty()),
        whole.under(cm.problem_of(**PROBLEM | {"states": range(8)})),
    ):
        with pytest.raises(cm.CertimdpError, match="do not say in which state"):
            cm.certify(blind, GOAL)
        assert cm.certify(blind, cm.Reachability([0])).best_bounds[0][0] > 0.99
    with pytest.raises(cm.CertimdpError, match="do not say in which state"):
        cm.verify(replace(cm.certify(whole, GOAL), samples=replace(whole, landings=Tally.empty())))


def leap(state, action, rng):
    after = state + 3 * rng.integers(2) - 1
    return after, not 0 < after < 6


def leaps(state, action, size, rng):
    after = state + 3 * rng.integers(2, size=size) - 1
    return after, (after <= 0) | (after >= 6)


@pytest.mark.parametrize("step", [leap, leaps])
def test_a_target_function_is_refused_where_a_last_state_is_not_listed(step):
    walk = cm.Simulator(step, states=range(1, 6), actions=[0], episodic=True, batch=step is leaps)
    with pytest.raises(cm.CertimdpError, match="target function is not asked") as caught:
        cm.learn(walk, cm.Reachability(lambda s: s >= 5), precision=0.1, seed=0)
    with pytest.raises(cm.CertimdpError, match="target function is not asked"):
        cm.certify(caught.value.samples, cm.Reachability(lambda s: s >= 5))
    assert cm.certify(caught.value.samples, cm.Reachability([5])).value_bounds[5][1] == 1


def test_a_target_function_allows_an_episode_to_end_in_no_state():
    def step(state, action, rng):
        return (1, False) if rng.random() < 0.3 else (None, True)

    coin = cm.Simulator(step, states=[0, 1], actions=[0], episodic=True)
    low, high = cm.learn(
        coin, cm.Reachability(lambda s: s >= 1), precision=0.1, seed=0
    ).best_bounds[0]
    assert low <= 0.3 <= high
