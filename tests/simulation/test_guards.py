"""Simulators that would yield a false certificate, and honest ones that look like them.

Each plays a gamble: `risky` looks best but loses everything one time in ten, and `safe` is best.
"""

import copy
import functools
import itertools
import random
import secrets
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import random as bound_random

import gymnasium
import numba
import numpy as np
import pytest
from numpy.random import default_rng
from scipy import stats
from simulators import assert_identical, ring, run

import certimdp as cm
from certimdp.samples.tally import Tally
from certimdp.simulation.checks.generators import UnsoundSimulator

CRITERION = cm.Discounted(0)


def gamble(draw, **options):
    def step(state, action, rng):
        return 0, 0.95 if action == "safe" else float(draw(rng) > 0.1)

    return cm.Simulator(step, states=[0], actions=["risky", "safe"], reward_range=(0, 1), **options)


def learn(simulator, **options):
    return cm.learn(simulator, CRITERION, epsilon=0.02, **{"seed": 0} | options)


def test_repeated_samples_do_make_a_false_certificate():
    repeats = Tally.of([0, 1], [0, 0], [1.0, 0.95], [5000, 5000])
    result = cm.certify(cm.Samples(gamble(None).problem, repeats), CRITERION)
    assert result.policy[0] == "risky"
    assert result.loss_bound < 0.05


@numba.njit
def compiled_draw():
    return np.random.random() if random.random() < 0.5 else random.random()  # noqa: NPY002


frozen = stats.uniform()
GLOBAL_DRAWS = {
    "random": lambda rng: random.random(),
    "from random import": lambda rng: bound_random(),
    "numpy": lambda rng: np.random.random(),  # noqa: NPY002
    "scipy": lambda rng: frozen.rvs(),
    "numba": lambda rng: compiled_draw(),
    "spawned": lambda rng: rng.spawn(1)[0].random(),
}


@pytest.mark.parametrize("draw", GLOBAL_DRAWS.values(), ids=GLOBAL_DRAWS)
def test_global_generators_get_fresh_streams_in_each_batch(draw):
    simulator = gamble(draw, batch_size=1)
    result = run(simulator, 400)
    assert result.samples.model().rewards[0] == pytest.approx(0.9, abs=0.06)
    with ThreadPoolExecutor(3) as threads:
        assert_identical(result, run(simulator, 400, executor=threads))


def test_global_generators_are_put_back():
    def draws():
        return random.gauss(), np.random.normal()  # noqa: NPY002

    def start():
        seed_both.py_func(1)
        draws()  # Each normal generator now holds a spare value.

    start()
    expected = draws()
    start()
    run(gamble(lambda rng: sum(draws())))
    assert draws() == expected


@numba.njit
def seed_both(value):
    random.seed(value)
    np.random.seed(value)  # noqa: NPY002


def test_numbas_generators_go_on_from_the_users_seed_and_not_from_the_runs():
    def after(users, runs):
        seed_both(users)
        run(gamble(lambda rng: compiled_draw()), 50, seed=runs)
        return compiled_draw()

    assert after(1, 0) == after(1, 5) != after(2, 0)


class Carrier:
    def __init__(self, generator):
        self.parts = {"noise": [generator]}

    def draw(self, rng):
        return self.parts["noise"][0].random()


class Lazy:
    generator = None

    def draw(self, rng):
        self.generator = self.generator or np.random.default_rng(1)
        return self.generator.random()


MODULE_GENERATOR = np.random.default_rng(1)
CARRIED = {
    "module": lambda: lambda rng: MODULE_GENERATOR.random(),
    "attribute": lambda: Carrier(np.random.default_rng(1)).draw,
    "RandomState": lambda: Carrier(np.random.RandomState(1)).draw,
    "Random": lambda: Carrier(random.Random(1)).draw,
    "default": lambda: lambda rng, own=random.Random(1).random: own(),  # noqa: B008
    "lazy": lambda: Lazy().draw,
}


@pytest.mark.parametrize("make", CARRIED.values(), ids=CARRIED)
def test_a_carried_generator_is_refused_with_the_fix(make):
    with pytest.raises(UnsoundSimulator, match=r"generator of its own.*`rng` argument"):
        learn(gamble(make()))


def test_a_carried_generator_that_is_seldom_used_is_refused():
    own = np.random.default_rng(1)
    with pytest.raises(UnsoundSimulator, match="`own`"):
        learn(gamble(lambda rng: own.random() if rng.random() < 0.005 else rng.random()))


def test_an_unseeded_generator_is_refused_only_where_it_would_be_replayed(tmp_path):
    assert learn(gamble(Carrier(np.random.default_rng()).draw)).certified
    with ThreadPoolExecutor(2) as threads, pytest.raises(UnsoundSimulator):
        learn(gamble(Carrier(np.random.default_rng()).draw), executor=threads)
    run(gamble(Carrier(np.random.default_rng(2**127)).draw), run_dir=tmp_path)
    with pytest.raises(UnsoundSimulator):
        run(gamble(Carrier(np.random.default_rng(2**127)).draw), rounds=2, run_dir=tmp_path)


def seeds_random(rng):
    random.seed(0)
    return random.random()


def seeds_numpy(rng):
    np.random.seed(0)  # noqa: NPY002
    return np.random.random()  # noqa: NPY002


LAKE = gymnasium.make("FrozenLake-v1").unwrapped
KEPT, KEPT_PYTHON = np.random.RandomState(4), random.Random(4)
FIXED = {
    "random.seed": seeds_random,
    "numpy.random.seed": seeds_numpy,
    "numba": lambda rng: seed_both(4) or compiled_draw(),
    "default_rng": lambda rng: np.random.default_rng(4).random(),
    "a random number of draws": lambda rng: np.random.default_rng(4).random(rng.integers(1, 99))[0],
    "Philox": lambda rng: np.random.Generator(np.random.Philox(key=4)).random(),
    "RandomState": lambda rng: np.random.RandomState(4).random(),
    "Random": lambda rng: random.Random(4).random(),
    "scipy": lambda rng: frozen.rvs(random_state=4),
    "reset": lambda rng: LAKE.reset(seed=0) and LAKE.np_random.random(),
    "kept": lambda rng: KEPT.seed(4) or KEPT.random(),
    "kept Random": lambda rng: KEPT_PYTHON.seed(4) or KEPT_PYTHON.random(),
    "a copy": lambda rng: copy.deepcopy(MODULE_GENERATOR).random(),
}


@pytest.mark.parametrize("draw", FIXED.values(), ids=FIXED)
@pytest.mark.parametrize("batch", [False, True])
def test_a_fixed_seed_is_refused_at_one_pair_of_many_and_beside_rng(draw, batch):
    def step(state, action, *rest):
        rng = rest[-1]
        reward = draw(rng) if (state, action) == (37, 1) else 0.5
        return rng.integers(50, size=rest[0] if batch else None), reward

    simulator = ring(step, states=range(50), batch=batch)
    with pytest.raises(UnsoundSimulator, match="At state 37, action 1, step sets a fixed seed"):
        run(simulator, 3)


def test_a_seed_from_the_state_alone_is_refused_in_compiled_code_too():
    def step(state, action, rng):
        np.random.seed(state)  # noqa: NPY002
        return rng.integers(0, 3), np.random.random()  # noqa: NPY002

    for each in step, numba.njit(step):
        with pytest.raises(UnsoundSimulator, match="fixed seed"):
            run(ring(each), 3)


@pytest.mark.parametrize("name", ["default_rng", "RandomState", "Random", "numpy.random.seed"])
def test_a_fixed_seed_in_a_rare_branch_is_refused(name):
    with pytest.raises(UnsoundSimulator, match="fixed seed"):
        run(gamble(lambda rng: FIXED[name](rng) if rng.random() < 0.05 else 1, batch_size=99), 9000)


def test_a_fixed_seed_is_refused_where_most_batches_miss_it():
    def step(state, action, rng):
        return 0, FIXED["default_rng"](rng) if state == 2 and rng.random() < 0.02 else 1

    with pytest.raises(UnsoundSimulator, match="fixed seed"):
        run(ring(step, batch_size=5), 1000)


def test_watching_leaves_the_libraries_as_they_were():
    before = random.Random.seed, np.random.bit_generator.ISeedSequence
    with pytest.raises(UnsoundSimulator):
        learn(gamble(FIXED["Random"]))
    assert (random.Random.seed, np.random.bit_generator.ISeedSequence) == before


@pytest.mark.parametrize("kind", ["one list", "a place for each pair", "common numbers"])
def test_a_step_that_walks_through_a_history_is_refused(kind):
    history, places = np.random.default_rng(0).random(10**5).tolist(), Counter()

    def step(state, action, rng):
        places[key := kind == "one list" or (state, action)] += 1
        place = places[key]
        luck = random.Random(place).random() if kind == "common numbers" else history[place]
        return rng.integers(3), float(luck < 0.3 + 0.4 * action)

    with pytest.raises(UnsoundSimulator, match=r"earlier calls.*history"):
        run(ring(step))


@pytest.mark.parametrize("walk", [iter, itertools.cycle, lambda days: (day for day in days)])
@pytest.mark.parametrize("kind", [list, np.array])
def test_an_iterator_is_refused_even_where_its_history_starts_quietly(walk, kind):
    days = walk(kind([1.0] * 5000 + [0.0]))
    with pytest.raises(UnsoundSimulator, match="walks through `days`"):
        run(gamble(lambda rng: next(days)))


def test_a_home_made_generator_is_refused():
    state = [1]

    def step(_, action, rng):
        state[0] = state[0] * 48271 % (2**31 - 1)
        return 0, state[0] / 2**31

    with pytest.raises(UnsoundSimulator, match="depends on earlier calls"):
        learn(cm.Simulator(step, states=[0], actions=[0, 1], reward_range=(0, 1)))


class ForgetsItsArgument:
    position = 0

    def step(self, state, action, rng):
        self.position = (self.position + action + (rng.random() < 0.5)) % 5
        return self.position, self.position / 4


def test_an_environment_that_ignores_its_state_is_refused():
    step = ForgetsItsArgument().step
    with pytest.raises(UnsoundSimulator, match=r"At state ., action ., .* earlier calls"):
        learn(cm.Simulator(step, states=range(5), actions=[0, 1], reward_range=(0, 1)))


def test_a_simulator_that_wears_out_is_refused():
    calls = itertools.count()
    with pytest.raises(UnsoundSimulator, match="earlier calls"):
        run(gamble(lambda rng: rng.random() * (next(calls) < 1000)), rounds=9)


class Reseeds:
    def __init__(self):
        self.own, self.calls, self.cache = random.Random(), 0, {}

    def draw(self, rng):
        self.calls += 1
        self.rng = rng
        self.own.seed(int(rng.integers(2**63)))
        return self.cache.setdefault("factor", 1) * self.own.random()


def seeds_globals_from_rng(rng):
    random.seed(int(rng.integers(2**63)))
    return random.random()


@functools.cache
def table(key):
    return np.random.default_rng(0).permutation(1000) / 1000


HONEST = {
    "default_rng()": lambda rng: np.random.default_rng().random(),
    "SystemRandom": Carrier(random.SystemRandom()).draw,
    "secrets": lambda rng: secrets.randbelow(1000) / 1000 + 1e-4,
    "child": lambda rng: np.random.default_rng(rng.integers(2**63)).random(),
    "reseeds its own": Reseeds().draw,
    "reseeds the global": seeds_globals_from_rng,
    "idle generator": lambda rng: rng.random() if MODULE_GENERATOR else 0,
    "fixed table": lambda rng: table(int(rng.integers(5)))[rng.integers(1000)],
    "idle seeds": lambda rng: random.Random(0) and np.random.default_rng(0) and rng.random(),
    "small seeds": lambda rng: random.Random(int(rng.integers(1000))).random(),
    "scipy": lambda rng: frozen.rvs(random_state=rng),
}


@pytest.mark.parametrize("draw", HONEST.values(), ids=HONEST)
def test_an_honest_simulator_is_allowed(draw, tmp_path):
    run(gamble(draw), 1100, rounds=3, run_dir=tmp_path)
    result = run(gamble(draw), 100, run_dir=tmp_path)
    assert result.samples.model().rewards[0] == pytest.approx(0.9, abs=0.03)


def test_a_step_that_keeps_its_first_rng_is_refused():
    kept = {}
    with pytest.raises(UnsoundSimulator, match=r"of its own|earlier calls"):
        learn(gamble(lambda rng: kept.setdefault("rng", rng).random()))


@pytest.mark.parametrize("source", [lambda rng: rng, lambda _: random, lambda _: default_rng()])
def test_a_step_that_caches_its_random_outcomes_is_refused(source):
    known = {}

    def step(state, action, rng):
        if (state, action) not in known:
            known[state, action] = source(rng).random()
        return 0, known[state, action]

    with pytest.raises(UnsoundSimulator, match="as a cache does"):
        run(ring(step))
