"""Calls to a certificate where the successors are limited but not listed: medians over seeds.

python benchmarks/declarations.py [--seeds 5]
"""

import argparse

import gymnasium
import numpy as np
from objectives_total import calls, lake

import certimdp as cm


def classes(count=4, size=5):
    """Closed rings with rewards of their own, and two gambles that lead into them."""
    rng, rows = np.random.default_rng(0), []
    for ring in range(count):
        for place in range(size):
            for action, stride in ("walk", 1), ("leap", 2):
                paid, ahead = rng.uniform(0, (ring + 1) / count), (ring, (place + stride) % size)
                rows += [((ring, place), action, goal, 0.5, paid) for goal in (ahead, (ring, 0))]
    for action, rings in ("bold", (0, count - 1)), ("safe", (1, 2)):
        rows += [("start", action, (ring, 0), 0.5, 0) for ring in rings]
    return cm.MDP.from_rows(rows)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    print("| Problem | Declared | Epsilon | Adaptive | Uniform |\n|---|---|---|---|---|")

    def row(name, source, model, criterion, epsilon, **declared):
        both = (
            calls(source(**declared), model, criterion, seeds, method=method, epsilon=epsilon)
            for method in (cm.Adaptive(), cm.Uniform())
        )
        words = ", ".join(f"`{key}={value}`" for key, value in declared.items())
        print(f"| {name} | {words} | {epsilon} |", *(f"{n:,.0f} |" for n in both), flush=True)

    env = gymnasium.make("Taxi-v4")

    def taxi(**declared):
        return cm.Simulator.from_gymnasium(env, **declared)

    for name, criterion in ("discount 0.99", cm.Discounted(0.99)), ("total", cm.Total()):
        row(f"Taxi, {name}", taxi, cm.MDP.from_gymnasium(env), criterion, 1e-6, deterministic=True)
    model, goal = lake("4x4")
    row("FrozenLake 4x4, reachability", model.simulator, model, goal, 0.02, min_probability=0.3)
    model = classes()
    row("Four classes, average", model.simulator, model, cm.Average(), 0.01, min_probability=0.1)


if __name__ == "__main__":
    main()
