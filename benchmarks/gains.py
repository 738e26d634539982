"""What draws of a shock prove against a baseline.

python benchmarks/gains.py [--seeds N]
"""

import argparse

import numpy as np
from shocks import lost_sales

import certimdp as cm


def base_stock(state):
    return int(np.clip(16 - sum(state), 0, 10))


def shocks(seeds):
    """Lost sales against base-stock 16. The policy is chosen from the same draws."""
    case = lost_sales()
    model = case.shocks.model(case.chances)

    def cost(policy):
        return cm.evaluate(model, policy, case.criterion).values.array[0]

    print(f"Base-stock costs {cost(base_stock):.3f}.\n")
    print("| Draws | Proved better | Low | High | True saving | Two intervals apart |")
    print("|---" * 6 + "|")
    for size in 500, 1000, 2000, 10_000:
        rows = []
        for seed in seeds:
            result = cm.certify(case.history(size, seed), case.criterion, baseline=base_stock)
            (low, high), saving = result.improvement, cost(base_stock) - cost(result.policy)
            assert low <= saving <= high
            apart = result.baseline_bounds.array[0, 0] - result.value_bounds.array[0, 1]
            rows.append((low, high, saving, apart))
        proved, medians = sum(row[0] > 0 for row in rows), np.median(rows, axis=0)
        cells = " | ".join(f"{x:.2f}" for x in medians)
        print(f"| {size:,} | {proved} of {len(rows)} | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    shocks(range(parser.parse_args().seeds))
