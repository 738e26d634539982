"""Simulator calls to certify a finite horizon, with Adaptive and with Uniform.

python benchmarks/objectives_horizon.py [SEEDS]
"""

import sys
from statistics import median

import numpy as np

import certimdp as cm

UNITS, ENDS = 30, (0, 30)


def pricing():
    """Sell 30 units in 20 periods at five prices. The best revenue is about 556."""

    def sell(stock, price, size, rng):
        sold = np.minimum(stock, rng.poisson(6 * np.exp(-price / 14), size))
        return stock - sold, price * sold

    season = cm.Simulator(
        sell,
        states=range(UNITS + 1),
        actions=[10, 15, 20, 25, 30],
        reward_range=(0, 900),
        batch=True,
        successors=lambda stock, price: range(stock + 1),
        rewards=lambda stock, price, left: price * (stock - left),
    )
    return season, cm.FiniteHorizon(20), {"epsilon": 5, "start": UNITS}


def double_chain():
    """The chain of Kaufmann et al. (2021), whose best value is 2.649."""

    def move(state, way, size, rng):
        after = (state + np.where(rng.random(size) < 0.05, -way, way)).clip(*ENDS)
        return after, 1.0 * (after == ENDS[1]) * (state == ENDS[1])

    chain = cm.Simulator(
        move,
        states=range(ENDS[1] + 1),
        actions=[-1, 1],
        reward_range=(0, 1),
        batch=True,
        rewards=lambda state, way, after: float(state == after == ENDS[1]),
    )
    return chain, cm.FiniteHorizon(20, 0.99), {"epsilon": 0.99, "delta": 0.1, "start": 15}


def main(seeds):
    print(f"Median calls of {seeds} seeds\n\n| Problem | Adaptive | Uniform |\n|---|---|---|")
    for case in pricing, double_chain:
        simulator, criterion, options = case()
        row = [case.__name__]
        for method in cm.Adaptive(), cm.Uniform():
            runs = [
                cm.verify(cm.learn(simulator, criterion, method=method, seed=seed, **options))
                for seed in range(seeds)
            ]
            assert all(run.certified for run in runs)
            row.append(f"{median(run.calls for run in runs):.3g}")
        print(f"| {' | '.join(row)} |")
    simulator, criterion, options = pricing()
    short = [
        cm.learn(simulator, criterion, budget=2_000_000, seed=i, **options) for i in range(seeds)
    ]
    print(f"\nPricing after 2e6 calls: a bound of {median(run.loss_bound for run in short):.3g}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
