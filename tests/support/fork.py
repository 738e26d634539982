"""One tiny process as each kind of source. From 0, `a` leads to 1 with chance 3/4, and `b` 1/4."""

import numpy as np

import certimdp as cm

SPACE = {"states": range(3), "actions": ["a", "b"]}
HOURS = {"a": 2, "b": 1}


def rule(state, action, die):
    after = 0 if state else 1 if die < {"a": 3, "b": 1}[action] else 2
    return after, float(after == 1)


def ending_rule(state, action, die):
    return *rule(state, action, die), state > 0


def step(state, action, rng):
    return rule(state, action, rng.integers(4))


def ending_step(state, action, rng):
    return ending_rule(state, action, rng.integers(4))


def timed_step(state, action, rng):
    return *step(state, action, rng), HOURS[action]


def move(state, action, rng):
    return step(state, action, rng)[0]


def today(state):
    return "b"


def roll(rng):
    return int(rng.integers(4))


class Fork:
    def reset(self, seed=None):
        self.state, self.rng = 0, np.random.default_rng(seed)
        return self.state, {}

    def step(self, action):
        self.state, reward = step(self.state, action, self.rng)
        return self.state, reward, False, False, {}


def model(rule=rule, **timing):
    outcomes = [(s, a, rule(s, a, die)) for s in range(3) for a in "ab" for die in range(4)]
    rows = [(s, a, after, 0.25, *rest) for s, a, (after, *rest) in outcomes]
    return cm.MDP.from_rows(rows, **timing)


def timed_model():
    return model(durations={(s, a): HOURS[a] for s in range(3) for a in "ab"})


simulator = cm.Simulator(step, **SPACE, reward_range=(0, 1))
episodic = cm.Simulator(ending_step, **SPACE, reward_range=(0, 1), episodic=True)
timed = cm.Simulator(timed_step, **SPACE, reward_range=(0, 1), duration_range=(1, 2))
unpaid = cm.Simulator(move, **SPACE)
environment = cm.Environment(Fork, **SPACE, reward_range=(0, 1))
shocks = cm.Shocks(rule, values=range(4), **SPACE)
drawn = shocks.simulator(roll)
