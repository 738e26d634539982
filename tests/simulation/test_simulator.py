import numba
import numpy as np
import pytest
from scipy.stats import chisquare
from simulators import assert_identical, ring, run, walk

import certimdp as cm
from certimdp.simulation.failures import SimulatorError
from certimdp.simulation.sources.compiled import CompiledSource


def walk_many(state, action, size, rng):
    luck = rng.random(size)
    return (state + (luck < 0.3 + 0.4 * action)) % 3, luck * state / 2


@pytest.fixture(scope="module")
def compiled_walk():
    return numba.njit(walk)


def test_the_three_paths_give_the_same_samples(compiled_walk):
    assert isinstance(ring(compiled_walk).source, CompiledSource)
    plain = run(ring(batch_size=300))
    assert_identical(plain, run(ring(walk_many, batch=True, batch_size=300)))
    assert_identical(plain, run(ring(compiled_walk, batch_size=300)))


def test_samples_follow_the_step_function_in_little_memory():
    samples = run(ring(), 20_000).samples
    assert samples.model().transitions[[2, 3], [2, 2]] == pytest.approx([0.3, 0.7], abs=0.015)
    assert samples.model().rewards == pytest.approx([0, 0, 0.25, 0.25, 0.5, 0.5], abs=0.01)
    assert len(samples.tally.counts) == 12


def grid_step(state, action, rng):
    luck = rng.random()
    return (state[1], -1 if luck < 0.5 else 4), 1.0 * action, luck > 0.9


def grid_rows(state, action, size, rng):
    luck = rng.random(size)
    return (
        np.column_stack([np.full(size, state[1]), np.where(luck < 0.5, -1, 4)]),
        action,
        luck > 0.9,
    )


def grid_columns(state, action, size, rng):
    luck = rng.random(size)
    return (state[1], np.where(luck < 0.5, -1, 4)), action, luck > 0.9


def grid_list(state, action, size, rng):
    return tuple(map(list, zip(*(grid_step(state, action, rng) for _ in range(size)), strict=True)))


@pytest.mark.parametrize("step", [grid_rows, grid_columns, grid_list, numba.njit(grid_step)])
def test_tuple_states_and_terminations_on_the_fast_paths(step):
    options = {"states": [(4, 4), (-1, 4), (4, -1), (-1, -1)], "episodic": True, "batch_size": 99}
    fast = ring(step, batch=not numba.extending.is_jitted(step), **options)
    assert_identical(run(fast), run(ring(grid_step, **options)))


def test_text_states_in_batches():
    def step(state, action, size, rng):
        return rng.choice(["up", "down"], size, p=[0.2, 0.8]), 0.0

    model = run(ring(step, states=["up", "down"], batch=True), 5000).samples.model()
    assert model.transitions.toarray()[:, 0] == pytest.approx(0.2, abs=0.03)


def test_a_set_of_states_has_the_same_order_in_every_process():
    assert list(ring(states=set("certimdp")).states) == sorted("certimdp")


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ((7, 0.0), "next state 7, which is not listed"),
        ((1.5, 0.0), "next state 1.5, which is not listed"),
        (([1], 0.0), r"next state \[1\], which is not listed"),
        ((0, float("nan")), "reward is NaN"),
        ((0, 1.001), r"reward 1.001 is outside the reward range \(0.0, 1.0\)"),
        ((0, -np.inf), "outside the reward range"),
        ((0, "1"), "It must be a number"),
        ((0, None), "It must be a number"),
        ((0, 0.0, True), "pass episodic=True"),
        (0, r"must return \(next_state, reward\)"),
        (None, "returned None"),
    ],
)
def test_a_bad_outcome_names_its_pair(outcome, message):
    def step(state, action, rng):
        return outcome if (state, action) == (2, 1) and rng.random() < 0.02 else (0, 0.0)

    with pytest.raises(cm.CertimdpError, match=f"At state 2, action 1, .*{message}") as caught:
        run(ring(step))
    assert caught.value.samples.counts[:4].tolist() == [500] * 4


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (lambda size: (np.full(size, 7), 0.0), "next state 7, which is not listed"),
        (lambda size: (np.full(size, 1.5), 0.0), "next state 1.5, which is not listed"),
        (lambda size: (np.full(size, np.nan), 0.0), "next state nan"),
        (lambda size: (np.zeros(size + 1), 0.0), "an entry for each"),
        (lambda size: (0, np.zeros((size, 2))), "an entry for each"),
        (lambda size: (0, np.full(size, 2.0)), "outside the reward range"),
        (lambda size: np.zeros(size), "must return"),
    ],
)
def test_a_bad_batch_names_its_pair(outcome, message):
    def step(state, action, size, rng):
        return outcome(size) if (state, action) == (2, 1) else (0, 0.0)

    with pytest.raises(SimulatorError if "range" not in message else cm.CertimdpError) as caught:
        run(ring(step, batch=True))
    caught.match(f"At state 2, action 1, .*{message}")


def test_a_compiled_step_is_checked_too():
    with pytest.raises(SimulatorError, match=r"next state \d.5, which is not listed"):
        run(ring(numba.njit(lambda state, action, rng: (state + 0.5, 0.0))))
    with pytest.raises(SimulatorError, match="pass episodic=True"):
        run(ring(numba.njit(lambda state, action, rng: (state, 0.0, False))))


def test_a_reward_off_by_rounding_is_taken():
    result = run(ring(lambda *_: (0, 0.1 + 0.2), reward_range=(0, 0.3)))
    assert set(result.samples.tally.rewards) == {0.3}


def test_an_exception_keeps_its_cause_and_the_samples():
    calls = iter(range(2000))

    def step(state, action, rng):
        next(calls)
        return walk(state, action, rng)

    with pytest.raises(SimulatorError, match=r"state 1, action 1, .*StopIteration") as caught:
        run(ring(step))
    assert isinstance(caught.value.__cause__, StopIteration)
    assert 1950 < caught.value.samples.calls <= 2000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"states": [1, 2, 1]}, "listed twice"),
        ({"actions": lambda state: range(state)}, "State 0 has no action"),
        ({"reward_range": (1, 0)}, "reward_range must be"),
        ({"reward_range": (0, np.inf)}, "reward_range must be"),
        ({"reward_range": 1}, "reward_range must be"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"sucessors": None}, "no option 'sucessors'"),
        ({"step": 3}, "step must be a function"),
    ],
)
def test_a_bad_description_is_refused(options, message):
    with pytest.raises(cm.CertimdpError, match=message):
        ring(**options)


@pytest.mark.parametrize("calls", [2000, 10**15])
def test_a_model_gives_multinomial_counts(calls):
    rows = [("a", 0, "a", 0.2, 0), ("a", 0, "b", 0.5, 0), ("a", 0, "b", 0.3, 1)]
    rows += [("b", 0, "a", 0.9, 0), ("b", 0, None, 0.1, 1, True)]
    simulator = cm.MDP.from_rows(rows).simulator()
    result = run(simulator, calls)
    assert result.calls == 2 * calls
    expected = calls * np.array([0.2, 0.5, 0.3, 0.9, 0.1])
    assert chisquare(result.samples.tally.counts, expected, ddof=1).pvalue > 1e-4
    rng = np.random.default_rng(0)
    assert {simulator.step("b", 0, rng) for _ in range(99)} == {("a", 0, False), (None, 1, True)}
