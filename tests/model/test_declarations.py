import numpy as np
import pytest
from simulators import CRITERION, ring, run, true_loss

import certimdp as cm
from certimdp.model.contradictions import Contradiction, checked_rewards
from certimdp.samples.tally import Tally


def coin(state, action, rng):
    successor = (state + (rng.random() < 0.3 + 0.4 * action)) % 3
    return successor, successor / 2


def near(state, action):
    return state, (state + 1) % 3


def rows(state, action):
    moves = 0.3 + 0.4 * action
    return [
        (goal, p, goal / 2) for goal, p in zip(near(state, action), (1 - moves, moves), strict=True)
    ]


def test_declarations_become_arrays():
    knowledge = ring(
        successors=lambda state, action: [2, 0, 2] if state == 0 else None,
        rewards=lambda state, action: {0: 0.5, 1: (0.25, 9)}.get(state),
        known={(2, 1): [(1, 0.25, 0.0), (1, 0.5, 1.0), (1, 0.25, 0.0), (0, 0.0, 0.5)]},
    ).problem.knowledge
    assert knowledge.low.tolist() == [0.5, 0.5, 0.25, 0.25, 0, 0]
    assert knowledge.high.tolist() == [0.5, 0.5, 1, 1, 1, 1]
    assert knowledge.support.indptr.tolist() == [0, 2, 4, 4, 4, 4, 5]
    assert knowledge.support.successors.tolist() == [0, 2, 0, 2, 1]
    assert knowledge.exact.probabilities.tolist() == [0.5, 0.5]
    assert [" 2 of" in s or " 4 of" in s or " 1 of" in s for s in knowledge.statements] == [
        True
    ] * 3


def test_a_reward_by_successor_covers_every_successor_and_termination():
    simulator = ring(rewards=lambda s, a, goal: 1 if goal is None else goal / 4, episodic=True)
    support = simulator.problem.knowledge.support
    assert support.successors[:4].tolist() == [0, 1, 2, 3]
    assert support.low[:4].tolist() == support.high[:4].tolist() == [0, 0.25, 0.5, 1]


def test_declarations_save_calls_and_are_listed():
    model = cm.MDP.from_rows((s, a, *row) for s in range(3) for a in range(2) for row in rows(s, a))
    declared = ring(coin, reward_range=(-50, 50), successors=near, rewards=lambda s, a, t: t / 2)
    bare, informed = (
        cm.learn(simulator, CRITERION, epsilon=0.1, seed=0)
        for simulator in (ring(coin, reward_range=(-50, 50)), declared)
    )
    assert informed.calls < bare.calls / 2
    assert true_loss(model, informed) <= informed.loss_bound <= 0.1
    assert set(declared.problem.knowledge.statements) <= set(informed.assumptions)


def test_known_pairs_are_never_called():
    def step(state, action, rng):
        assert state == 0
        return coin(state, action, rng)

    simulator = ring(step, known=lambda state, action: rows(state, action) if state else None)
    assert cm.learn(simulator, CRITERION, epsilon=0.1, seed=0).certified
    assert cm.learn(ring(step, known=rows), CRITERION, epsilon=1e-6).calls == 0


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"successors": lambda s, a: [2] if s == 2 else None}, "state 0 followed"),
        ({"rewards": lambda s, a: 1 if s == 2 else None}, "is 0.0, but was declared to be 1.0"),
        ({"rewards": lambda s, a, t: (0.5, 1) if s == 2 else None}, "from 0.5 to 1.0"),
    ],
)
def test_a_contradiction_names_its_pair_however_it_arrives(declared, message):
    pattern = f"At state 2, action ., .*{message}"
    with pytest.raises(cm.CertimdpError, match=pattern):
        run(ring(coin, **declared))
    with pytest.raises(cm.CertimdpError, match=pattern):
        run(run(ring(coin)).samples.model().simulator(**declared))
    with pytest.raises(cm.CertimdpError, match=pattern):
        run(ring(coin, **declared), samples=cm.Samples(ring().problem, Tally.of([4], [0], [0.0])))
    learner = cm.Learner(ring(coin, **declared), CRITERION, epsilon=0.1)
    request = learner.ask()[-1]
    with pytest.raises(cm.CertimdpError, match=pattern):
        learner.tell(request, [(0, 0.0)] * request.calls)


def test_an_outcome_between_two_known_ones_is_a_contradiction():
    problem = ring(known={(0, 0): [(1, 0.5, 0.0), (1, 0.5, 1.0)]}).problem
    with pytest.raises(Contradiction, match="not among its known outcomes") as caught:
        checked_rewards(
            problem, np.array([0, 1, 0, 0]), np.ones(4, int), np.array([0, 0.5, 1, 0.5])
        )
    assert caught.value.index == 3


@pytest.mark.parametrize("seed", range(5))
def test_exactly_the_declared_successors_are_admitted(seed):
    allowed = np.random.default_rng(seed).random((17, 17)) < 0.1 + 0.2 * seed
    allowed[np.arange(17), np.arange(17)] = True
    problem = ring(
        states=range(17), actions=[0], successors=lambda s, a: np.flatnonzero(allowed[s])
    ).problem
    checked_rewards(problem, *np.nonzero(allowed), np.zeros(allowed.sum()))
    for pair, successor in np.argwhere(~allowed):
        with pytest.raises(Contradiction):
            checked_rewards(problem, np.array([pair]), np.array([successor]), np.zeros(1))


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"successors": lambda s, a: [s + 1]}, "state 2, action 0: 3 is not a state"),
        ({"successors": lambda s, a: []}, "No successor is possible"),
        ({"successors": lambda s, a: [None]}, "episodic=True"),
        ({"successors": [0, 1]}, "must be a function"),
        ({"rewards": lambda s, a: 2}, "outside reward_range"),
        ({"rewards": lambda s, a: float("nan")}, "finite numbers"),
        ({"rewards": lambda s, a: 1 / s}, "state 0, action 0: ZeroDivisionError"),
        ({"known": {(0, 5): []}}, "no action 5"),
        ({"known": {(0, 0): [(1, 0.9, 0)]}}, "sum to 0.9"),
        ({"known": {(0, 0): [(1, 1, 0)]}, "successors": lambda s, a: [2]}, "contradicts"),
        ({"states": range(10_000), "rewards": lambda s, a, t: 0}, "limit"),
    ],
)
def test_a_bad_declaration_is_refused(declared, message):
    with pytest.raises(cm.CertimdpError, match=message):
        ring(**declared)
