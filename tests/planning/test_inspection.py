"""Each figure of `inspect` against enumeration of policies or a closed form."""

from itertools import product
from math import inf

import numpy as np
import pytest

from certimdp import MDP, Average, CertimdpError, Discounted, Total, examples, inspect


def random_model(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 5))
    rows = []
    for state in range(size):
        for action in range(rng.integers(1, 4)):
            successors = rng.choice(size, rng.integers(1 + seed % 2, 3), replace=False).tolist()
            chances = rng.dirichlet([1] * len(successors)) + 0.05
            reward = rng.random()
            rows += [
                (state, action, successor, chance, reward)
                for successor, chance in zip(successors, chances / chances.sum(), strict=True)
            ]
    return MDP.from_rows(rows)


def chains(mdp):
    offsets, dense = mdp.space.offsets, mdp.transitions.toarray()
    return [dense[list(pairs)] for pairs in product(*map(range, offsets[:-1], offsets[1:]))]


def mixing_by_steps(chain):
    stationary, power = np.linalg.matrix_power(chain, 2**20)[0], chain
    if np.abs(np.linalg.matrix_power(chain, 2**20 + 1) - stationary).max() > 1e-6:
        return inf
    steps = 1
    while np.abs(power - stationary).sum(axis=1).max() > 0.5:
        power, steps = power @ chain, steps + 1
    return steps


def hitting_times(chain, target):
    """The sum of the first 2**40 powers of the chain stopped at `target`."""
    power, times = chain.copy(), np.ones(len(chain))
    power[target], times[target] = 0, 0
    for _ in range(40):
        times, power = times + power @ times, power @ power
    return np.where(times > 1e9, inf, times)


@pytest.mark.parametrize("seed", range(80))
def test_against_every_policy(seed):
    mdp = random_model(seed)
    found, every, states = inspect(mdp), chains(mdp), range(len(mdp.states))
    times = np.array([[hitting_times(chain, target) for target in states] for chain in every])
    diameter = times.min(axis=0).max()
    assert found.diameter == pytest.approx(diameter)
    assert found.mixing_time == max(map(mixing_by_steps, every))
    assert not found.diameter_is_lower_bound
    assert not found.mixing_time_is_lower_bound
    assert found.communicating == (diameter < inf)

    reach = [np.linalg.matrix_power(chain + np.eye(len(chain)), 4) > 0 for chain in every]
    recurrent = np.any([(own <= own.T).all(axis=1) for own in reach], axis=0)
    linked = np.linalg.matrix_power(sum(every) + np.eye(len(states)), 4) > 0
    assert found.weakly_communicating == linked[np.ix_(recurrent, recurrent)].all()


def test_a_model_that_is_neither():
    found = inspect(
        MDP.from_rows(
            [(0, "poor", 1, 1, 5), (0, "rich", 2, 1, 0), (1, "stay", 1, 1, 1), (2, "stay", 2, 1, 2)]
        )
    )
    assert (found.kind, found.diameter, found.mixing_time) == ("neither", inf, inf)
    assert found.span == pytest.approx(2)
    assert dict(found.gaps) == {(0, "poor"): inf, (0, "rich"): 0, (1, "stay"): 0, (2, "stay"): 0}


def test_gaps_follow_the_criterion():
    mdp = MDP.from_rows([(0, "stay", 0, 1, 1), (0, "go", 1, 1, 0), (1, "back", 0, 1, 3)])
    assert inspect(mdp).gaps[0, "stay"] == pytest.approx(0.5)
    assert inspect(mdp, Average(minimize=True)).gaps[0, "go"] == pytest.approx(1)
    assert inspect(mdp, Discounted(0.25)).smallest_gap == pytest.approx(0.5)
    assert (inspect(mdp).period, inspect(mdp, Average(minimize=True)).period) == (2, 1)
    assert (0, "fly") not in inspect(mdp).gaps


def test_the_end_of_an_episode_is_an_absorbing_state():
    found = inspect(
        MDP.from_rows([("in", "play", "in", 0.75, 1), ("in", "play", None, 0.25, 1, 1)])
    )
    assert (found.kind, found.diameter) == ("weakly communicating", inf)
    assert found.span == pytest.approx(4)
    assert found.mixing_time == 5  # The first t with 2 * 0.75**t <= 1/2.
    assert list(found.gaps) == [("in", "play")]


def test_one_state():
    found = inspect(MDP.from_rows([(0, "a", 0, 1, 1)]))
    assert (found.span, found.diameter, found.mixing_time, found.smallest_gap) == (0, 0, 1, None)


def test_too_little_effort_gives_lower_bounds_that_say_so():
    mdp = examples.garnet(states=9, actions=3, branching=3).model()
    exact, hasty = inspect(mdp), inspect(mdp, effort=1e-5)
    assert not exact.diameter_is_lower_bound
    assert not exact.mixing_time_is_lower_bound
    assert hasty.diameter_is_lower_bound
    assert hasty.mixing_time_is_lower_bound
    assert 1 < hasty.diameter <= exact.diameter
    assert 1 < hasty.mixing_time <= exact.mixing_time


def test_a_large_chain_gets_a_lower_bound_on_its_mixing_time(monkeypatch):
    mdp = examples.cycle(length=12, laziness=0.5).model()
    exact = inspect(mdp).mixing_time
    monkeypatch.setattr("certimdp.planning.inspection.mixing.MAX_DENSE", 10)
    found = inspect(mdp)
    assert found.mixing_time_is_lower_bound
    assert 0.8 * exact <= found.mixing_time <= exact


def test_bad_arguments_are_named():
    mdp = examples.riverswim().model()
    with pytest.raises(CertimdpError, match=r"needs an MDP, not a Simulator"):
        inspect(examples.riverswim().simulator())
    with pytest.raises(CertimdpError, match=r"Discounted\(gamma\) or Average\(\)"):
        inspect(mdp, Total())
    with pytest.raises(CertimdpError, match="effort must be a finite number above 0"):
        inspect(mdp, effort=0)
