"""Small simulators, and ways to compare runs, that the tests of sampling and learning share."""

from dataclasses import dataclass, fields

import numpy as np

import certimdp as cm
from certimdp.certificate.prove import prove
from certimdp.methods.method import Advice, Method

CRITERION = cm.Discounted(0.5)


def walk(state, action, rng):
    """Three states in a ring. Action 1 moves on more often, and the reward is continuous."""
    luck = rng.random()
    return (state + (luck < 0.3 + 0.4 * action)) % 3, luck * state / 2


def ring(step=walk, **options):
    settings = {"states": range(3), "actions": range(2), "reward_range": (0, 1)}
    return cm.Simulator(step, **settings | options)


@dataclass(frozen=True)
class Rounds(Method):
    """Asks for `calls` at each pair, `rounds` times. `sure` makes it state that need beforehand."""

    calls: int = 500
    rounds: int = 1
    sure: bool = False

    def advise(self, task, samples, memory):
        done = int(memory.get("done", 0))
        request = np.full(samples.space.n_pairs, self.calls) if done < self.rounds else None
        certificate = prove(samples, task.criterion, task.delta)
        return Advice(certificate, request, memory={"done": np.array(done + 1)})

    def need(self, task, problem):
        return self.sure * self.calls * self.rounds * problem.space.n_pairs


def run(simulator, calls=500, rounds=1, **options):
    """A run of a fixed size."""
    settings = {"epsilon": 1e-12, "seed": 0, "method": Rounds(calls, rounds)}
    return cm.learn(simulator, CRITERION, **settings | options)


def assert_identical(one, other):
    """Two results agree to the last bit."""
    for field in fields(one.samples.tally):
        mine, theirs = (getattr(result.samples.tally, field.name) for result in (one, other))
        np.testing.assert_array_equal(mine, theirs)
    assert (one.calls, one.loss_bound, one.status) == (other.calls, other.loss_bound, other.status)
    assert one.history == other.history
    assert one.policy == other.policy


def true_loss(mdp, result):
    best = cm.solve(mdp, result.criterion).values
    own = cm.evaluate(mdp, dict(result.policy), result.criterion).values
    return max(result.criterion.sign * (best[state] - own[state]) for state in mdp.states)
