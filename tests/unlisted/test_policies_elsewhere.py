"""A policy from states that were not listed, used on a model that lists others."""

import pytest

import certimdp as cm

STATES, MOVES, DISCOUNT = range(30), ["stay", "on"], cm.Discounted(0.5)


def step(place, move, rng):
    return place + (move == "on"), min(place, 2) / 2 * (move == "stay")


MODEL = cm.MDP.from_rows(
    [
        (s, a, min(s + (a == "on"), 29), 1, min(s, 2) / 2 * (a == "stay"))
        for s in STATES
        for a in MOVES
    ]
)


def learned(criterion, start=0, **given):
    walk = cm.Simulator(step, actions=lambda place: MOVES, reward_range=(0, 1))
    return cm.learn(walk, criterion, budget=3000, start=start, seed=0, **given)


@pytest.mark.parametrize("given", [{}, {"policy": lambda place: {"stay": 0.5, "on": 0.5}}])
def test_it_is_asked_about_every_state_of_the_model(given):
    policy = learned(DISCOUNT, **given).policy
    table = {state: policy[state] for state in STATES}
    assert set(policy) != set(STATES)
    assert cm.evaluate(MODEL, policy, DISCOUNT).values == cm.evaluate(MODEL, table, DISCOUNT).values
    both = {"policy": policy, "baseline": table}
    samples = (result := cm.learn(MODEL.simulator(), DISCOUNT, budget=500, seed=0, **both)).samples
    assert result.improvement == (0, 0)
    assert cm.certify(samples, DISCOUNT, policy=table, baseline=policy).improvement == (0, 0)


def test_a_schedule_keeps_its_later_steps():
    """From state 1 it pays to move on at first, but not at the last step."""
    horizon = cm.FiniteHorizon(4)
    policy = learned(horizon, start=1).policy
    found = cm.evaluate(MODEL, policy, horizon)
    assert found.values[1] == pytest.approx(3)
    assert [found.policy.at(step)[1] for step in (0, 3)] == ["on", "stay"]


def test_a_loaded_policy_names_the_state_that_it_cannot_answer(tmp_path):
    walk = cm.Simulator(step, actions=MOVES, reward_range=(0, 1), fallback=lambda place: "on")
    cm.learn(walk, DISCOUNT, budget=200, start=0, seed=0).save(tmp_path)
    with pytest.raises(cm.CertimdpError, match="never met state"):
        cm.evaluate(MODEL, cm.load(tmp_path).policy, DISCOUNT)
