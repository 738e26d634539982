"""What durations cost: the calls with a constant duration of 2, over those of plain `Average`.

    python benchmarks/durations.py [--suite FOLDER] [--seeds N]

The problems are the average-reward rows of calls.py. Epsilon is halved, to ask the same.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from calls import built_in, from_suite, median_calls

import certimdp as cm

DURATION, RANGES = 2.0, [(2, 2), (0, 8)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", type=Path)
    parser.add_argument("--seeds", type=int, default=9)
    given = parser.parse_args()
    seeds = range(given.seeds)
    print("| Model | epsilon | Calls per step | Range (2, 2) | Range (0, 8) |\n" + "|---" * 5 + "|")
    for row in from_suite(given.suite) if given.suite else built_in():
        if not isinstance(row.criterion, cm.Average):
            continue
        own, plain = row.model.outcomes, median_calls(map(row.learn, seeds))
        durations = np.full(len(own.successors), DURATION)
        model = replace(row.model, outcomes=replace(own, durations=durations))
        timed, cells = row._replace(model=model, epsilon=row.epsilon / DURATION), []
        for ends in RANGES:
            runs = [timed.learn(seed, model.simulator(duration_range=ends)) for seed in seeds]
            bounds = np.array([cm.verify(run).loss_bound for run in runs])
            assert ((timed.losses(runs) <= bounds + 1e-9) & (bounds <= timed.epsilon)).all()
            cells.append(f"{median_calls(runs) / plain:.2f}")
        print(f"| {row.name} | {row.epsilon:g} | {plain:.3g} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
