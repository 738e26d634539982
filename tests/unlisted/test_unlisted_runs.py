"""Runs that discover their states: workers, folders, failures, limits, ask and tell, refusals."""

from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

import certimdp as cm

DISCOUNT = cm.Discounted(0.6)
Place = namedtuple("Place", "depth side")


def branch(state, action, rng):
    """A tree with no end, which is left for good one time in ten."""
    child = 4 * state + 2 * action + int(rng.random() < 0.2) + 1
    return child, child % 3 / 2, rng.random() < 0.1


def tree(step=branch, **options):
    return cm.Simulator(
        step, **{"actions": [0, 1], "reward_range": (0, 1), "episodic": True} | options
    )


def run(simulator, criterion=DISCOUNT, **options):
    return cm.learn(simulator, criterion, **{"budget": 1500, "start": 0, "seed": 3} | options)


def contents(result):
    tally = result.samples.tally
    cells = (column.tolist() for column in (tally.pairs, tally.successors, tally.counts))
    return list(result.policy.items()), result.loss_bound, result.calls, *cells


@pytest.fixture(scope="module")
def unbroken():
    return run(tree())


def test_the_states_are_numbered_alike_on_any_workers(unbroken):
    assert len(unbroken.policy) > 30
    with ThreadPoolExecutor(3) as executor:
        assert contents(run(tree(), executor=executor)) == contents(unbroken)


def test_calls_go_only_where_they_matter_from_the_start():
    def step(state, action, rng):
        paid = float(state == 0 == action)
        return (0 if paid else 10 * state + action + int(rng.integers(1, 4))), paid

    result = run(tree(step, episodic=False), epsilon=0.2, budget=None)
    assert result.certified
    assert result.policy[0] == 0
    assert result.samples.counts[0] > result.calls / 2


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_a_broken_run_resumes_as_if_unbroken(error, unbroken, tmp_path):
    fuse = tmp_path / "fuse"

    def step(state, action, rng):
        if state > 25 and fuse.exists():
            raise error
        return branch(state, action, rng)

    fuse.touch()
    if error is KeyboardInterrupt:
        samples = run(tree(step), run_dir=tmp_path / "run").samples
    else:
        with pytest.raises(cm.SimulatorError, match=r"At state \d\d.*ZeroDivisionError") as caught:
            run(tree(step), run_dir=tmp_path / "run")
        samples = caught.value.samples
    assert 100 < samples.calls < 1500
    fuse.unlink()
    assert contents(run(tree(step), run_dir=tmp_path / "run")) == contents(unbroken)
    assert cm.verify(run(tree(step), samples=samples, seed=4)).calls == 1500


def test_a_folder_verifies_and_goes_on_from_another_start(tmp_path):
    criterion = cm.Reachability(lambda state: state % 7 == 6, avoid=[10**9])
    first = run(tree(fallback=1), criterion, run_dir=tmp_path, budget=400)
    saved = cm.verify(tmp_path)
    assert (saved.loss_bound, dict(saved.policy)) == (first.loss_bound, dict(first.policy))
    assert saved.policy[-1] == 1
    later = run(tree(), criterion, run_dir=tmp_path, budget=800, start={-2: 0.5, 0: 0.5})
    assert list(later.policy)[: len(first.policy) + 1] == [*first.policy, -2]
    assert (later.samples.counts[: len(first.samples.counts)] >= first.samples.counts).all()
    assert cm.verify(tmp_path).calls == 800


def test_named_tuples_come_back_from_a_folder(tmp_path):
    def step(place, action, rng):
        return Place(place.depth + 1, int(rng.random() < 0.5)), place.side * action, False

    for budget in 200, 400:
        result = run(tree(step), start=Place(0, 0), run_dir=tmp_path, budget=budget)
    assert {type(state) for state in result.policy} == {Place}


def test_a_batch_step_finds_tuples():
    def step(state, action, size, rng):
        moves = rng.integers(2, size=size)
        return (state[0] + moves, state[1] + action), moves / 2, False

    result = cm.verify(run(tree(step, batch=True), start=(0, 0), epsilon=1, budget=None))
    assert (2, 0) in list(result.policy)
    assert result.start_bounds[0] < 0.25 / 0.4 < result.start_bounds[1]


def test_a_space_that_keeps_growing_stops_at_the_limit():
    result = run(tree(lambda s, a, rng: (rng.random(), a, False), max_states=200), epsilon=0.1)
    assert result.status == "stalled"
    assert "max_states=200" in result.message
    assert 200 <= len(result.policy) < 400
    assert cm.verify(result).loss_bound > 0.1


def test_the_fallback_acts_wherever_nothing_was_sampled():
    simulator = tree(actions=lambda state: [0, 1][:: 1 - 2 * (state % 2)])
    first, chosen = (
        run(simulator, budget=100),
        run(simulator, budget=100, fallback=lambda s: s % 3 // 2),
    )
    for state in *list(first.policy)[-3:], 10**20, 10**20 + 1:
        assert (first.policy[state], chosen.policy[state]) == (state % 2, state % 3 // 2)
    assert first.loss_bound == chosen.loss_bound
    with pytest.raises(KeyError):
        first.value_bounds[10**20]


def test_a_last_state_needs_no_actions_but_any_other_does():
    def step(state, action, rng):
        return ("won", 1, True) if rng.random() < 0.5 else (state + 1, 0, False)

    simulator = tree(step, actions=lambda state: range(1 + state % 2))
    assert run(simulator, cm.Reachability("won")).start_bounds[0] > 0.5
    with pytest.raises(cm.CertimdpError, match="State 2 has no action") as caught:
        run(tree(step, actions={0: "ab", 1: "c"}))
    assert caught.value.samples.calls > 20


def test_declarations_are_asked_of_each_state_as_it_is_met():
    def step(state, action, rng):
        return state + action, min(state, 3) / 3, False

    exact = run(tree(step, deterministic=True), epsilon=1e-3)
    assert exact.certified
    assert exact.start_bounds == pytest.approx([0.2 + 0.24 + 0.216 / 0.4] * 2, abs=1e-3)
    with pytest.raises(cm.CertimdpError, match=r"At state 2, .* declared to be"):
        run(tree(step, rewards=lambda state, _: min(state, 1) / 3))
    with pytest.raises(cm.CertimdpError, match="2 successors were seen"):
        run(tree(successors=lambda state, action: [state + 1]))


def test_a_step_that_is_not_deterministic_beyond_the_start_is_found():
    def step(state, action, rng):
        return state + 1 + (state > 2 and rng.random() < 0.01), action, False

    with pytest.raises(cm.CertimdpError, match="not deterministic"):
        run(tree(step, deterministic=True), epsilon=1e-3)


def test_ask_and_tell_meet_states_across_restarts(tmp_path):
    problem = cm.problem_of(actions=[0, 1], reward_range=(0, 1), episodic=True)
    with cm.Learner(problem, DISCOUNT, budget=300, start=0, seed=0, run_dir=tmp_path) as learner:
        learner.ask()
    ids = []
    while True:
        with cm.Learner.open(tmp_path) as learner:
            if not (requests := learner.ask()):
                break
            with pytest.raises(cm.CertimdpError, match="nothing was taken"):
                learner.tell(requests[0], [("stray", 0, False)] * (requests[0].calls + 1))
            for request in requests:
                rng = np.random.default_rng(request.seed)
                pair, calls = (request.state, request.action), range(request.calls)
                learner.tell(request, [branch(*pair, rng) for _ in calls])
            ids += [request.id for request in requests]
    assert ids == sorted(set(ids))
    result = cm.verify(learner.result())
    assert result.calls == 300
    assert "stray" not in list(result.policy)


@dataclass(frozen=True)
class Cell:
    row: int


@pytest.mark.parametrize(
    ("options", "question", "words"),
    [
        ({}, {"start": None}, "needs a start"),
        ({}, {"criterion": cm.Total()}, "needs return_range"),
        ({"episodic": False}, {"criterion": cm.Average()}, "min_probability or max_successors"),
        ({}, {"criterion": cm.FiniteHorizon(3, terminal=abs)}, "plain mapping"),
        ({}, {"method": cm.Uniform()}, "needs the states to be listed"),
        ({}, {"start": [0]}, "hashable"),
        ({}, {"start": object()}, "not equal to a copy"),
        ({}, {"start": Cell(0), "run_dir": "never made"}, "could not be taken up again"),
        ({"known": {}}, {}, "needs states="),
        ({"rewards": lambda s, a, t: 0}, {}, "needs states="),
        ({"fallback": 2}, {}, "not among the actions"),
        ({"states": [0], "fallback": 1}, {}, "states that are not listed"),
        ({"max_states": 0}, {}, "max_states"),
        ({"step": lambda s, a, rng: ([s], 0, False)}, {}, "cannot name a state"),
        ({"step": lambda s, a, rng: (float("nan"), 0, False)}, {}, "not equal to a copy"),
    ],
)
def test_what_cannot_be_certified_is_refused_by_name(options, question, words):
    with pytest.raises(cm.CertimdpError, match=words):
        run(tree(**options), **question)
