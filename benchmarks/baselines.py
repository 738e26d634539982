"""What is proved against today's policy, from logs and from a black box.

python benchmarks/baselines.py [logs | calls] [--seeds N]
"""

import argparse

import numpy as np
from gains import base_stock
from shocks import lost_sales

import certimdp as cm


def true_improvement(model, result, state):
    own, other = (cm.evaluate(model, x, result.criterion) for x in (result.policy, result.baseline))
    return result.criterion.sign * (own.values[state] - other.values[state])


def lanes(place, action):
    """The canoe's next lane is certain, unless it falls. Where it lands in that lane is not."""
    lane = np.clip(place[1] + {"left": -1, "right": 1}.get(action, 0), 0, 4)
    return {(0, 0), *((x, int(lane)) for x in range(5))}


def logs(seeds):
    """Wet chicken, from one trajectory of its baseline."""
    river, criterion = cm.examples.wet_chicken(), cm.Discounted(0.95)
    model, declared = river.model(), river.simulator(successors=lanes).problem
    print("| Steps | Declared | Proved better | Median low | Median true gain | Least true gain |")
    print("|---" * 6 + "|")
    for steps in 1000, 10_000, 100_000, 200_000, 300_000, 1_000_000:
        found = {"nothing": [], "lanes": []}
        for seed in seeds:
            log = river.log(steps, seed=seed)
            for rows, samples in zip(found.values(), (log, log.under(declared)), strict=True):
                result = cm.certify(samples, criterion, baseline=river.baseline, start=(0, 0))
                (low, high), gain = result.improvement, true_improvement(model, result, (0, 0))
                assert 0 <= low <= gain + 1e-6 <= high + 2e-6
                rows.append((low, gain))
        for name, rows in found.items():
            lows, gains = np.transpose(rows)
            figures = np.median(lows), np.median(gains), gains.min()
            cells = " | ".join(f"{x + 0.0:.2f}" for x in figures)
            print(
                f"| {steps:,} | {name} | {(lows > 0).sum()} of {len(rows)} | {cells} |", flush=True
            )


def calls(seeds):
    """Lost sales against base-stock 16, with nothing declared but the range of the cost."""
    case = lost_sales()
    model = case.shocks.model(case.chances)
    best, first = cm.solve(model, case.criterion).policy, model.states[0]
    print("| Policy | Aim | Median calls | Proved better | Median low | Median true saving |")
    print("|---" * 6 + "|")
    for name, policy, aim in (
        ("found by the run", None, {"budget": 1_000_000}),
        ("found by the run", None, {"precision": 0.4}),
        ("the optimum, given", best, {"budget": 600_000}),
        ("the optimum, given", best, {"precision": 0.4}),
    ):
        rows = []
        for seed in seeds:
            options = {"policy": policy, "baseline": base_stock, "seed": seed, "progress": False}
            result = cm.verify(cm.learn(model.simulator(), case.criterion, **options, **aim))
            (low, high), saving = result.improvement, true_improvement(model, result, first)
            assert low - 1e-6 <= saving <= high + 1e-6
            rows.append((result.calls, low, saving))
        (spent, low, saving), proved = np.median(rows, axis=0), sum(row[1] > 0 for row in rows)
        [(key, target)] = aim.items()
        print(
            f"| {name} | {key} {target:,} | {spent:.2g} | {proved} of {len(rows)} | {low:.2f} | "
            f"{saving:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (logs, calls)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="logs")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    parts[arguments.part](range(arguments.seeds))
