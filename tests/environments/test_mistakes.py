import copy
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from worlds import World, declared, random_rows, require_true

import certimdp as cm

ROWS, START, GAMMA = random_rows(0), {0: 0.7, 2: 0.3}, cm.Discounted(0.8)
either = pytest.mark.parametrize("listed", [True, False], ids=["listed", "found"])


def learn(kind, limit=6, listed=True, **asked):
    source = cm.Environment(kind(ROWS, START, limit), **declared(ROWS, listed))
    return cm.learn(source, GAMMA, **{"epsilon": 0.1, "seed": 0} | asked)


def resetting(first):
    def reset(self, seed=None):
        first(self, seed)
        return World.reset(self)

    return type("Seeded", (World,), {"reset": reset, "template": random.Random(1)})


class Numpy:
    def __init__(self, rng):
        self.random = rng.random

    def choices(self, states, chances):
        return [states[int(self.random() > chances[0])]]


@pytest.mark.parametrize(
    "first",
    [
        lambda self, seed: self.rng.seed(42),
        lambda self, seed: setattr(self, "rng", random.Random(42)),
        lambda self, seed: setattr(self, "rng", Numpy(np.random.default_rng(42))),
        lambda self, seed: setattr(self, "rng", random.seed(42) or random),
        lambda self, seed: setattr(self, "rng", copy.deepcopy(self.template)),
    ],
)
def test_a_fixed_seed_is_refused(first):
    with pytest.raises(cm.SimulatorError, match="sets a fixed seed, so") as caught:
        learn(resetting(first))
    assert caught.value.samples.calls < 200


def test_a_default_seed_does_no_harm():
    result = learn(resetting(lambda self, seed: self.rng.seed(seed or 0)), epsilon=0.3)
    require_true(result, ROWS, START)


def test_copies_do_not_replay_a_generator_seeded_when_they_were_made():
    rows = {(0, 0): [(0, 0.01, k / 99, False) for k in range(100)]}

    def rewards(seed):
        source = cm.Environment(World(rows, {0: 1}), **declared(rows))
        return cm.learn(source, cm.Average(), budget=30, seed=seed).samples.tally.rewards.tolist()

    assert rewards(0) == rewards(0) != rewards(1)


def test_copies_that_seed_a_generator_on_first_use_are_refused():
    kind = resetting(lambda self, seed: self.resets or setattr(self, "rng", random.Random(7)))
    samples = learn(kind, budget=100).samples
    with pytest.raises(cm.SimulatorError, match="sets a fixed seed, so"):
        learn(kind, samples=samples)


class Done(World):
    def step(self, action):
        state, reward, _, cut, info = super().step(action)
        return state, reward, cut, False, info


class Normalised(World):
    scale = 0.1

    def step(self, action):
        state, reward, *rest = super().step(action)
        self.scale += 1e-3 * (1 - self.scale)
        return state, reward * self.scale, *rest


class Sticky(World):
    last = 0

    def step(self, action):
        action, self.last = self.last if self.rng.random() < 0.5 else action, action
        return super().step(action)


class Unreset(World):
    state = 0

    def reset(self, seed=None):
        self.age = 0
        return self.state, {}


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (Done, "a time limit is reported as terminated"),
        (Normalised, "hides state.* reward is"),
        (Sticky, "hides state"),
        (Unreset, "hides state. At a reset"),
    ],
)
def test_hidden_state_ends_the_run_and_keeps_its_samples(kind, words):
    with pytest.raises(cm.SimulatorError, match=words) as caught:
        learn(kind, precision=0.01, budget=10**5)
    samples = caught.value.samples
    assert samples.calls >= 200
    with pytest.raises(cm.CertimdpError, match="No certificate may rest"):
        cm.certify(samples, GAMMA)
    with pytest.raises(cm.CertimdpError, match="No certificate may rest"):
        learn(World, samples=samples)


def test_copies_that_differ_are_refused():
    def make():
        return World(random_rows(ord(threading.current_thread().name[-1])), START)

    source = cm.Environment(make, **declared(ROWS), batch_size=20)
    with ThreadPoolExecutor(2) as pool, pytest.raises(cm.SimulatorError, match="hides state"):
        cm.learn(source, GAMMA, precision=0.01, budget=10**5, executor=pool, seed=0)


def test_a_finding_withdraws_the_result_of_the_folder(tmp_path):
    learn(Unreset, budget=50, run_dir=tmp_path)
    for _ in range(2):
        with pytest.raises(cm.CertimdpError, match="hides state"):
            learn(Unreset, precision=0.01, budget=10**5, run_dir=tmp_path)
    for folder, words in (tmp_path, "no saved result"), (tmp_path / "withdrawn-1", "hides state"):
        with pytest.raises(cm.CertimdpError, match=words):
            cm.verify(folder)


def test_a_time_limit_that_the_observation_shows_is_no_finding():
    rows = {(t, a): [(min(t + 1, 2), 1.0, a, t == 2)] for t in range(3) for a in range(2)}
    source = cm.Environment(World(rows, {0: 1}), **declared(rows))
    require_true(cm.learn(source, GAMMA, precision=0.05, seed=0), rows, {0: 1})


@either
@pytest.mark.parametrize("fault", [ZeroDivisionError, 7.0])
def test_a_failure_loses_no_sample_and_cannot_hide_its_outcome(listed, fault):
    rows = {(0, 0): [(0, 0.998, 0.0, False), (0, 0.002, 1.0, False)]}

    class Fragile(World):
        def step(self, action):
            state, reward, *rest = super().step(action)
            if reward and fault is ZeroDivisionError:
                raise fault
            return state, reward and fault, *rest

    def run(world, **asked):
        source = cm.Environment(world, **declared(rows, listed))
        return cm.learn(source, GAMMA, precision=0.01, **{"budget": 10**5} | asked)

    with pytest.raises(
        cm.CertimdpError, match=r"At state 0, action 0.*(test_mistakes|7\.0)"
    ) as caught:
        run(world := Fragile(rows, {0: 1}, 5), seed=0)
    samples = caught.value.samples
    assert samples.calls == world.steps + world.resets - 1
    with pytest.raises(cm.CertimdpError, match="At state 0, action 0") as again:
        run(Fragile(rows, {0: 1}, 5), samples=samples, seed=1)
    assert again.value.samples.counts == samples.counts
    replay = again.value.samples.checks + 1
    mended = run(World(rows, {0: 1}, 5), samples=samples, budget=samples.calls + replay).samples
    assert mended.tally.counts.tolist() == [*samples.counts, 1]


@either
@pytest.mark.parametrize(
    ("changed", "words"),
    [
        (lambda *x: (x[0], x[1], x[3], x[4]), "The old `done` mixes two things"),
        (lambda *x: (x[0] + 0.5, *x[1:]), "Binning them breaks the guarantee"),
        (lambda *x: (x[0], None, *x[2:]), "the reward None"),
        (lambda *x: (x[0], np.nan, *x[2:]), "the reward is NaN"),
        (lambda *x: (*x[:2], "no", *x[3:]), "'no' for terminated"),
        (lambda *x: (*x[:2], True, False, {"TimeLimit.truncated": True}), "time limit as term"),
        (lambda *x: (object(), *x[1:]), "not listed|compared by its value"),
    ],
)
def test_what_is_no_outcome_is_refused(changed, words, listed):
    kind = type("Odd", (World,), {"step": lambda self, a: changed(*World.step(self, a))})
    with pytest.raises(cm.CertimdpError, match=f"At state ., action .*({words})"):
        learn(kind, listed=listed)


def test_a_reset_must_return_its_info():
    with pytest.raises(cm.SimulatorError, match=r"In reset.*\(observation, info\)"):
        learn(type("Old", (World,), {"reset": lambda self: World.reset(self)[0]}))


def test_one_that_resets_itself_is_read_from_its_info():
    class Eager(World):
        def step(self, action):
            state, reward, ended, cut, _ = super().step(action)
            if cut:
                return self.reset()[0], reward, ended, cut, {"final_obs": state}
            return state, reward, ended, cut, {}

    require_true(learn(Eager, limit=3, epsilon=0.3), ROWS, START)


def test_an_action_that_is_changed_in_place_stays_the_same_action():
    rows = {(s, a): [(1 - s, 1.0, float(a), False)] for s in (0, 1) for a in (0, 1)}

    class Clipping(World):
        def step(self, order):
            order[0] = min(order[0], self.state)
            return super().step(order[0])

    actions = [np.array([0]), np.array([1])]
    source = cm.Environment(Clipping(rows, {0: 1}), actions=actions, reward_range=(0, 1))
    low, high = cm.learn(source, cm.Discounted(0.5), budget=1000, seed=0).best_start_bounds
    assert 0.5 < low <= 2 / 3 <= high


def test_actions_that_are_read_from_the_environment_are_refused():
    world = World(ROWS, START)
    source = cm.Environment(
        world, actions=lambda _: [0, 1] if world.state else [1, 0], reward_range=(0, 1)
    )
    with pytest.raises(cm.CertimdpError, match=r"actions gave \[., .\] at one time and"):
        cm.learn(source, GAMMA, budget=1000, seed=0)


@pytest.mark.parametrize("lacking", ["actions", "policy"])
def test_the_call_to_a_state_that_is_refused_counts_exactly_once(lacking):
    rows = {(s, 0): [(0, 0.99, 0.0, False), (1, 0.01, 0.0, False)] for s in (0, 1)}
    path = []

    class Watched(World):
        def step(self, action):
            returned = super().step(action)
            path.append(returned[0])
            return returned

    def run(actions, **asked):
        source = cm.Environment(Watched(rows, {0: 1}), actions=actions, reward_range=(0, 1))
        return cm.learn(source, GAMMA, precision=0.01, seed=0, **asked)

    with pytest.raises(cm.CertimdpError, match="no action") as caught:
        run({0: [0]}) if lacking == "actions" else run([0], policy={0: 0})
    samples, before = caught.value.samples, path.index(1)
    replay = samples.owed.batches if samples.owed else None
    more = len(replay) + len(replay.pairs) if replay else 0
    mended = run([0], samples=samples, budget=samples.calls + more).samples
    assert mended.tally.counts.tolist() == [before, 1]


@either
def test_samples_whose_resets_led_elsewhere_are_refused(listed):
    def run(start, **asked):
        source = cm.Environment(World(ROWS, start, 2), **declared(ROWS, listed))
        return cm.learn(source, GAMMA, precision=0.01, **asked).samples

    first, other = run({0: 0.9, 2: 0.1}, budget=900, seed=0), {0: 0.1, 2: 0.9}
    with pytest.raises(cm.SimulatorError, match="At a reset, the chance of the state"):
        run(other, samples=first, budget=2000, seed=1)
    with pytest.raises(cm.CertimdpError, match="At a reset, the chance of the state"):
        first + run(other, budget=900, seed=1)


def test_a_target_that_is_given_as_a_dict_observation_is_not_read_as_its_keys():
    class Named(World):
        def step(self, action):
            state, *rest = super().step(action)
            return {"at": state}, *rest

    source = cm.Environment(Named({(0, 0): [(1, 1.0, 0.0, True)]}, {0: 1}), actions=[0])
    result = cm.learn(source, cm.Reachability({"at": 1}), precision=0.3, seed=0)
    assert result.start_bounds[0] >= 0.7
