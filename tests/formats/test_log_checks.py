import numpy as np
import pandas as pd
import pytest
from log_cases import clean_logs

import certimdp as cm


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def read(log):
    return cm.read_samples(log, reward_range=(0, 1))


def one_state(reward, action=0, **keys):
    return pd.DataFrame({"state": 0, "action": action, "reward": reward, "next_state": 0, **keys})


@pytest.mark.parametrize("keys", [{}, {"episode": 0}, {"episode": 0, "step": range(500)}])
def test_a_reward_that_needs_a_rest_before_it(rng, keys):
    actions = rng.choice(["rest", "push"], 500, p=[0.8, 0.2])
    rewards = np.where(actions == "push", np.roll(actions, 1) == "rest", 0.3)
    with pytest.raises(cm.CertimdpError, match=r"'push', the reward .* Add the previous \w+, or"):
        read(one_state(rewards, actions, **keys))


def test_states_with_momentum(rng):
    states = np.cumsum(np.cumsum(rng.random(1000) < 0.2) % 2 * 2 - 1) % 4
    with pytest.raises(cm.CertimdpError, match=r"the next state .* when the previous state"):
        read(pd.DataFrame({"state": states, "action": 0, "reward": 0}))


def test_continuous_rewards_with_memory_in_a_corner_of_their_range(rng):
    rewards = np.convolve(rng.random(1000), np.ones(3), "valid") * 1e-6
    with pytest.raises(cm.CertimdpError, match="when the previous reward is above"):
        read(one_state(rewards))


def test_a_drift_is_placed_and_the_later_window_is_accepted(rng):
    paid = rng.random(2048) < np.repeat([0.9, 0.1], 1024)
    log = one_state(paid * 1.0, episode=np.arange(2048), step=0)
    with pytest.raises(cm.CertimdpError, match=r"before row 1024, .* drift .* later window"):
        read(log)
    low, high = cm.certify(read(log[1024:]), cm.Average()).value_bounds[0]
    assert low < 0.1 < high < 0.2


@pytest.mark.parametrize("keys", ["steps", "user ids", "shuffled times"])
def test_a_drift_is_found_by_whatever_gives_the_order(rng, keys):
    log = one_state(rng.random(2000) * np.repeat([1, 0.5], 1000), episode=0, step=range(2000))
    if keys == "user ids":
        log = log.assign(episode=rng.choice(10**9, 2000, replace=False), step=0)
    if keys == "shuffled times":
        log = log.assign(time=log.pop("step") + 2e9).drop(columns="step", errors="ignore")
        log = log.sample(frac=1, random_state=0)
    with pytest.raises(cm.CertimdpError, match="drift over time"):
        read(log)


def test_a_chance_to_terminate_that_grows_with_age(rng):
    lengths = 1 + rng.binomial(6, 0.8, 200)
    rows = [(i, t, 0, 0, 0, t + 1 == n) for i, n in enumerate(lengths) for t in range(n)]
    columns = ["episode", "step", "state", "action", "reward", "terminated"]
    with pytest.raises(cm.CertimdpError, match=r"terminated flag .* when the step"):
        read(pd.DataFrame(rows, columns=columns))


@pytest.mark.parametrize("outcome", ["reward", "next_state"])
def test_a_log_sorted_by_its_outcome_is_told_so_unless_its_keys_restore_the_order(rng, outcome):
    states = rng.integers(3, size=1001)
    log = pd.DataFrame({"state": states[:-1], "action": 0, "next_state": states[1:]})
    log = log.assign(reward=rng.random(1000), episode=0, step=range(1000)).sort_values(outcome)
    assert read(log).calls == 1000
    with pytest.raises(cm.CertimdpError, match=f"sorted by their {outcome.replace('_', ' ')}"):
        read(log.drop(columns=["episode", "step"]))


def test_clean_logs_raise_no_alarm():
    for name, log, options in clean_logs(48, 1500):
        samples = cm.read_samples(log, **options)
        assert 0 < samples.calls <= 1500, name


def test_the_result_names_what_the_logging_policy_must_not_have_seen():
    result = cm.certify(read(one_state([0.0, 1.0])), cm.Average())
    assert "saw nothing beyond the state" in " ".join(result.assumptions)


def test_added_logs_must_be_of_one_process(rng):
    def day(pay=1.0, move=0.5):
        states = (rng.random(2001) < move).astype(int)
        return read(pd.DataFrame({"state": states, "action": 0, "reward": pay * rng.random(2001)}))

    week = sum((day() for _ in range(6)), day())
    assert week.calls == 14_000
    with pytest.raises(cm.CertimdpError, match=r"mean reward is 0\.\d+ in .* keep the later log"):
        week + day(pay=0.5)
    with pytest.raises(cm.CertimdpError, match="chance of the next state"):
        week + day(move=0.8)
