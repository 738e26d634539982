"""A run with a baseline that cannot reach its epsilon must still prove what it can."""

import pytest

import certimdp as cm

COSTS, SPEEDS = cm.Discounted(0.8, minimize=True), ["slow", "fast"]


def step(length, speed, rng):
    served = length > 0 and rng.random() < (0.8 if speed == "fast" else 0.3)
    cost = 0.8 * length / (length + 3) + 0.2 * (speed == "fast")
    return min(length - served + (rng.random() < 0.4), 12), cost


def queue(listed):
    states = range(13) if listed else None
    return cm.Simulator(step, states=states, actions=SPEEDS, reward_range=(0, 1))


def today(length):
    return "slow" if length else "fast"


@pytest.mark.parametrize("listed", [True, False])
def test_a_budget_too_small_for_epsilon_still_proves_the_gain(listed):
    asked = {"epsilon": 0.01, "budget": 60_000, "start": 0, "seed": 0}
    result = cm.learn(queue(listed), COSTS, baseline=today, **asked)
    alone = cm.learn(queue(listed), COSTS, **asked)
    assert result.status == "budget"
    assert result.improvement[0] > 0.3
    assert result.loss_bound < 3 * alone.loss_bound
    assert "give precision" in result.message
    assert "precision" not in alone.message


@pytest.mark.parametrize("listed", [True, False])
def test_a_baseline_does_not_make_epsilon_dearer(listed):
    asked = {"epsilon": 0.2, "start": 0, "seed": 0}
    result = cm.learn(queue(listed), COSTS, baseline=today, **asked)
    assert result.certified
    assert result.improvement[0] >= -result.loss_bound >= -0.2
    assert result.calls <= 1.1 * cm.learn(queue(listed), COSTS, **asked).calls
