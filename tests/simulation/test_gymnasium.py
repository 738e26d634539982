import gymnasium as gym
import pytest
from simulators import run, true_loss

import certimdp as cm


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FrozenLake-v1", 0.5420259320),
        ("FrozenLake8x8-v1", 0.4146403618),
        ("CliffWalking-v1", -12.2478977001),
        ("Taxi-v4", 6.3274643149),
    ],
)
def test_tables_have_their_known_values(name, value):
    if name not in gym.registry:
        pytest.skip(f"this Gymnasium has no {name}")
    mdp = cm.MDP.from_gymnasium(gym.make(name))
    values = cm.solve(mdp, cm.Discounted(0.99)).values
    assert sum(p * values[state] for state, p in mdp.start.items()) == pytest.approx(
        value, abs=1e-6
    )


def test_the_real_environment_is_stepped():
    env = gym.make("FrozenLake-v1")
    steps, step = [], env.unwrapped.step
    env.unwrapped.step = lambda action: steps.append(action) or step(action)
    result = cm.learn(cm.Simulator.from_gymnasium(env), cm.Discounted(0.9), epsilon=0.3, seed=0)
    assert len(steps) == result.calls
    assert true_loss(cm.MDP.from_gymnasium(env), result) <= result.loss_bound <= 0.3


def test_a_run_resumes_on_a_new_environment_but_not_on_another(tmp_path):
    def lake(**options):
        env = gym.make("FrozenLake-v1", **options)
        env.reset()
        return cm.Simulator.from_gymnasium(env)

    run(lake(), 5, run_dir=tmp_path)
    assert run(lake(), 6, run_dir=tmp_path).samples.counts.min() == 11
    with pytest.raises(cm.CertimdpError, match="P changed"):
        run(lake(is_slippery=False), run_dir=tmp_path)


def test_what_is_not_the_same_finite_problem_is_refused():
    taxi = next(name for name in gym.registry if name.startswith("Taxi"))
    for env, message in [
        (gym.make("CartPole-v1"), "Box, not Discrete"),
        (gym.make(taxi, fickle_passenger=True), "hidden state"),
        (gym.wrappers.ClipReward(gym.make("FrozenLake-v1"), 0, 0.5), "ClipReward"),
        ("FrozenLake-v1", "gymnasium.make"),
    ]:
        for read in cm.Simulator.from_gymnasium, cm.MDP.from_gymnasium:
            with pytest.raises(cm.CertimdpError, match=message):
                read(env)


class Ring(gym.Env):
    """An honest environment, which counts its steps only to cut an episode short."""

    observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(2)
    shift = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s, self.time, self.goal = 0, 0, self.np_random.integers(3)
        return self.shift, {}

    def step(self, action):
        reward = float(self.pays())
        self.s, self.time = (self.s + action + self.np_random.integers(2)) % 3, self.time + 1
        return self.s + self.shift, reward, False, self.time >= 50, {}

    def pays(self):
        return self.s == 0


@pytest.mark.parametrize(
    ("changes", "evidence"),
    [
        ({"shift": 1, "observation_space": gym.spaces.Discrete(3, start=1)}, "`s` is 0 where"),
        ({"pays": lambda self: self.s == self.goal}, "another outcome in a real episode"),
        ({"pays": lambda self: self.time < 40}, "another outcome in a real episode"),
    ],
)
def test_s_must_be_the_observation_and_the_whole_state(changes, evidence):
    with pytest.raises(cm.CertimdpError, match=evidence):
        cm.Simulator.from_gymnasium(type("Odd", (Ring,), changes)(), reward_range=(0, 1))


def test_a_time_limit_is_no_hidden_state():
    simulator = cm.Simulator.from_gymnasium(Ring(), reward_range=(0, 1))
    assert run(simulator, 20).samples.model().rewards.tolist() == [1, 1, 0, 0, 0, 0]


def test_a_step_may_reset_an_environment_before_it_hands_over_rng():
    env = gym.make("FrozenLake-v1").unwrapped

    def step(state, action, rng):
        env.reset()
        env.np_random = rng
        return 0, float(env.step(action)[0] == 4)

    simulator = cm.Simulator(step, states=[0], actions=[0, 1], reward_range=(0, 1))
    for _ in range(2):
        low, high = cm.learn(simulator, cm.Average(), budget=3000, seed=0).value_bounds[0]
        assert 0.25 < low < 1 / 3 < high
