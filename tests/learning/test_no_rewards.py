"""Reachability needs no rewards, and nothing else may do without them."""

import fork
import numba
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app

REACH = cm.Reachability(1, avoid=2)
SPACE = {"states": range(3), "actions": [0.25, 0.75]}


def move(state, chance, rng):
    return 1 if rng.random() < chance else 2


def last_move(state, chance, rng):
    return 1 if rng.random() < chance else 2, True


def moves(state, chance, size, rng):
    return np.where(rng.random(size) < chance, 1, 2)


def last_moves(state, chance, size, rng):
    return moves(state, chance, size, rng), True


def log(**more):
    rng = np.random.default_rng(0)
    rows = [(0, chance, move(0, chance, rng)) for chance in [0.25, 0.75] * 500]
    return pd.DataFrame(rows, columns=["state", "action", "next_state"]).assign(**more)


def assert_right(result):
    low, high = result.best_bounds[0]
    assert (result.policy[0], low < 0.75 < high < low + 0.25) == (0.75, True)
    assert "reward" not in str(cm.verify(result))


@pytest.mark.parametrize(
    ("step", "episodic", "batch"),
    [
        (move, False, False),
        (last_move, True, False),
        (moves, False, True),
        (last_moves, True, True),
        (numba.njit(move), False, False),
        (numba.njit(last_move), True, False),
    ],
)
def test_a_step_returns_no_reward(step, episodic, batch):
    simulator = cm.Simulator(step, **SPACE, episodic=episodic, batch=batch)
    assert_right(cm.learn(simulator, REACH, precision=0.2, seed=0))


def test_a_tuple_is_a_state_and_never_a_state_and_a_reward():
    states = [(0, 0), (1, 0), (2, 0)]
    simulator = cm.Simulator(lambda *x: (move(*x), 0), states=states, actions=[0.75])
    result = cm.learn(simulator, cm.Reachability((1, 0), (2, 0)), precision=0.2, seed=0)
    assert result.best_bounds[0, 0][0] < 0.75 < result.best_bounds[0, 0][1]


@pytest.mark.parametrize(
    ("step", "options"),
    [
        (lambda *x: (move(*x), 1.0), {}),
        (lambda *x: (move(*x), 1.0, False), {"episodic": True}),
        (lambda *x: (moves(*x), moves(*x)), {"batch": True}),
        (numba.njit(lambda state, chance, rng: (1, 1.0)), {}),
    ],
)
def test_a_reward_with_no_range_is_named(step, options):
    with pytest.raises(cm.CertimdpError, match="With no reward_range, a step returns no reward"):
        cm.learn(cm.Simulator(step, **SPACE, **options), REACH, epsilon=0.1)


def test_a_log_needs_no_rewards_and_its_folder_never_invents_any(tmp_path):
    assert_right(result := cm.certify(cm.read_samples(log()), REACH))
    result.save(tmp_path)
    with pytest.raises(cm.CertimdpError, match="Discounted needs rewards"):
        cm.certify(cm.load(tmp_path).samples, cm.Discounted(0.5))


def test_a_logs_rewards_are_dropped_only_when_asked(tmp_path):
    with pytest.raises(cm.CertimdpError, match="reward_range"):
        cm.read_samples(log(cost=3))
    assert_right(cm.certify(cm.read_samples(log(cost=3), columns={"reward": None}), REACH))
    assert_right(cm.certify(cm.read_samples(log(cost=3), like=cm.problem_of(**SPACE)), REACH))
    log(cost=3).to_csv(path := tmp_path / "log.csv", index=False)
    for flags, code in ("--reach 1 --avoid 2 --precision 0.25", 0), ("--average", 2):
        assert CliRunner().invoke(app, ["certify", str(path), *flags.split()]).exit_code == code


def test_samples_without_rewards_never_pass_for_rewards_of_zero(tmp_path):
    bare = cm.learn(cm.Simulator(fork.move, **fork.SPACE), REACH, budget=50, run_dir=tmp_path)
    for earlier in {"samples": bare.samples}, {"run_dir": tmp_path, "same_simulator": True}:
        with pytest.raises(cm.CertimdpError, match="cannot be joined"):
            cm.learn(fork.simulator, cm.Average(), budget=100, **earlier)
    with pytest.raises(cm.CertimdpError, match="need a reward_range"):
        cm.problem_of(**SPACE, rewards=lambda state, action: 0)


def test_ask_and_tell_need_no_rewards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CliRunner().invoke(app, "ask run --states 0..2 --actions a --reach 1 --avoid 2 --precision .1")
    with cm.Learner.open("run") as learner:
        [request] = learner.ask()
    pd.DataFrame({"id": request.id, "next_state": [1] * request.calls}).to_csv("x.csv", index=False)
    assert CliRunner().invoke(app, "tell run x.csv").exit_code == 0
    assert cm.verify("run").values[0] == 1

    learner, rng = (
        cm.Learner(cm.problem_of(**SPACE), REACH, precision=0.2),
        np.random.default_rng(0),
    )
    while requests := learner.ask():
        for x in requests:
            learner.tell(x, [move(x.state, x.action, rng) for _ in range(x.calls)])
    assert_right(learner.result())
