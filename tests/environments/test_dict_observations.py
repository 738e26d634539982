"""Users' functions read a dict observation as they know it."""

import pytest

import certimdp as cm

DISCOUNT = cm.Discounted(0.5)


class Ladder:
    def reset(self, seed=None):
        self.rung = 0
        return self.seen(), {}

    def step(self, up):
        self.rung += up
        return self.seen(), float(up), self.rung == 2, False, {}

    def seen(self):
        return {"rung": self.rung, "gear": {"rope": True}}


def climb(seen):
    return int("gear" in seen and seen["gear"]["rope"] and seen.get("rung") < 5)


@pytest.mark.parametrize("listed", [True, False])
def test_policies_targets_and_actions_read_by_key(listed, tmp_path):
    states = [{"rung": rung, "gear": {"rope": True}} for rung in range(3)] if listed else None
    actions = lambda seen: [0, 1] if seen["rung"] < 2 else [1]  # noqa: E731
    ladder = cm.Environment(Ladder, states=states, actions=actions, reward_range=(0, 1))
    for budget in 1000, 2000:
        result = cm.learn(ladder, DISCOUNT, policy=climb, budget=budget, seed=0, run_dir=tmp_path)
    low, high = result.start_bounds
    assert 1 < low <= 1.5 <= high
    assert result.policy[(("gear", (("rope", True),)), ("rung", 0))] == 1
    again = cm.certify(cm.load(tmp_path).samples, DISCOUNT, policy=climb)
    assert again.start_bounds == pytest.approx((low, high))
    top = cm.Reachability(lambda seen: seen == {"rung": 2, "gear": {"rope": True}})
    assert cm.learn(ladder, top, budget=5000, seed=0).start_bounds[0] > 0.5
