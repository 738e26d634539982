import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from typer.testing import CliRunner
from worlds import World, random_rows

import certimdp as cm
from certimdp.cli.app import app

ROWS, START, GAMMA = random_rows(0), {0: 1.0}, cm.Discounted(0.8)
BIT = spaces.Discrete(2)


class Shown(World):
    """Its four states as two bits, in one array that it reuses."""

    def __init__(self, space, shape):
        super().__init__(ROWS, START)
        self.observation_space, self.action_space = space, spaces.MultiDiscrete([2])
        self.shape, self.bits = shape, np.zeros(2, int)

    def show(self, state):
        self.bits[:] = divmod(state, 2)
        return self.shape(self.bits)

    def reset(self, seed=None):
        return self.show(super().reset()[0]), {}

    def step(self, action):
        state, *rest = super().step(action.item())
        return self.show(state), *rest


@pytest.mark.parametrize("criterion", [GAMMA, cm.Average()], ids=["found", "listed"])
@pytest.mark.parametrize(
    ("space", "shape"),
    [
        (spaces.Tuple([BIT, BIT]), tuple),
        (spaces.MultiDiscrete([2, 2]), lambda bits: bits),
        (spaces.MultiBinary(2), lambda bits: bits),
        (spaces.Box(0, 1, (2, 1), int), lambda bits: bits[:, None]),
        (spaces.Dict(b=BIT, a=spaces.MultiBinary(1)), lambda bits: {"b": bits[1], "a": bits[:1]}),
    ],
)
def test_observations_of_each_shape(space, shape, criterion, tmp_path):
    env = Shown(space, shape)
    cm.learn(cm.Environment(env, reward_range=(0, 1)), criterion, budget=300, seed=0).save(tmp_path)
    result = cm.verify(tmp_path)
    numbers = [result.samples.space.states.find(env.show(state)) for state in range(4)]
    tally, owners = result.samples.tally, result.samples.space.state_of
    seen = set(zip(owners[tally.pairs].tolist(), tally.successors.tolist(), strict=True))
    possible = {(numbers[s], numbers[row[0]]) for (s, _), own in ROWS.items() for row in own}
    assert len(seen) > 4
    assert seen <= possible
    assert result.policy[env.show(3)] in [(0,), (1,)]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: gym.make("CartPole-v1"), "continuous.*Binning them breaks the guarantee"),
        (lambda: wrappers.NormalizeReward(gym.make("FrozenLake-v1")), "running average"),
        (lambda: wrappers.StickyAction(gym.make("FrozenLake-v1"), 0.2), "repeats the last action"),
        (lambda: gym.make_vec("FrozenLake-v1", 2), "vector of environments"),
        (lambda: gym.make("Blackjack-v1"), "sab=False"),
        (lambda: World(ROWS, START), "Give the actions"),
        (lambda: "FrozenLake-v1", "an object with reset and step"),
    ],
)
def test_what_is_no_decision_problem_is_refused_before_any_call(make, words):
    with pytest.raises(cm.CertimdpError, match=words):
        cm.learn(cm.Environment(make, reward_range=(-1, 1)), GAMMA, budget=1)


def test_a_wrapper_is_found_to_be_part_of_the_environment():
    lake = wrappers.TransformReward(gym.make("FrozenLake-v1", is_slippery=False), lambda r: 3 * r)
    with pytest.raises(cm.CertimdpError, match=r"use Environment\(env"):
        cm.Simulator.from_gymnasium(lake)
    source = cm.Environment(lake, reward_range=(0, 3), deterministic=True)
    low, high = cm.learn(source, GAMMA, precision=0.5, seed=0).start_bounds
    assert 0 < low <= 3 * 0.8**5 <= high


def test_the_command_travels_where_no_state_is_found_to_set(tmp_path):
    words = "learn gym:Blackjack-v1,sab=False --reward-range -1 1 --total --return-range -1 1"
    more = f" --budget 3000 --seed 0 --workers 2 --json --out {tmp_path}"
    ran = CliRunner().invoke(app, (words + more).split())
    assert json.loads(ran.stdout)["calls"] == 3000, ran.output
    low, high = cm.verify(tmp_path).best_start_bounds
    assert low < -0.0466 < high
