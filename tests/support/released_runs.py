"""The runs behind tests/storage/released. Their checkpoints hold digests of these functions."""

import os

import numpy as np

import certimdp as cm

RING = {"states": range(3), "actions": ["stay", "go"], "reward_range": (0, 1)}


def ring(state, action, rng):
    return (state + (rng.random() < (0.8 if action == "go" else 0.2))) % 3, state / 2


def game(state, action, rng):
    return (state + (action == "go")) % 3, rng.random() * (state + 1) / 3, rng.random() < 0.2


def fragile(state, action, rng):
    luck = rng.random()
    if luck < 0.004 and os.environ.get("RING_IS_BROKEN"):
        raise RuntimeError("The ring broke.")
    return (state + (luck < (0.8 if action == "go" else 0.2))) % 3, state / 2


def arguments(name):
    """What `learn` was given, but for the folder."""
    half = cm.Discounted(0.5)
    if name == "average":
        return cm.Simulator(ring, **RING), cm.Average(minimize=True), {"epsilon": 0.2}
    if name == "pooled":
        simulator = cm.Simulator(game, **RING, episodic=True)
        return simulator, half, {"budget": 3000, "start": {0: 0.25, 2: 0.75}}
    if name == "declared":
        simulator = cm.Simulator(
            ring,
            **RING,
            successors=lambda state, action: [state, (state + 1) % 3],
            known={(0, "go"): [(0, 0.2, 0.0), (1, 0.8, 0.0)]},
        )
        return simulator, half, {"epsilon": 0.1}
    if name == "paper":
        method = cm.Reduction(span=1, oracle=cm.Bespoke(scale=1e-6))
        simulator = cm.examples.riverswim(length=3).model().simulator()
        return simulator, cm.Average(), {"epsilon": 1, "method": method}
    assert name == "failed"
    return cm.Simulator(fragile, **RING), half, {"epsilon": 0.05, "method": cm.Uniform()}


def learn(name, folder, **changes):
    simulator, criterion, options = arguments(name)
    return cm.learn(simulator, criterion, seed=1, run_dir=folder, **options | changes)


def learner(folder):
    problem = cm.problem_of(**RING)
    return cm.Learner(problem, cm.Discounted(0.5), epsilon=0.1, seed=1, run_dir=folder)


def answer(learner, requests):
    for request in requests:
        rng = np.random.default_rng(request.seed)
        outcomes = [ring(request.state, request.action, rng) for _ in range(request.calls)]
        learner.tell(request, outcomes)
