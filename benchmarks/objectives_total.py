"""Calls to a certificate for reachability and total reward: medians over seeds.

python benchmarks/objectives_total.py [--seeds 5]
"""

import argparse
import runpy
from pathlib import Path
from statistics import median

import gymnasium
import numpy as np
from scipy.stats import beta

import certimdp as cm
from certimdp.learning.comparison import true_loss


def consensus():
    """The shared coin of Aspnes and Herlihy, from the case study."""
    study = runpy.run_path(Path(__file__).parents[1] / "docs/case-studies/consensus.py")
    split = list(filter(study["disagree"], study["states"]))
    return study["model"], cm.Reachability(split), study["START"]


def lake(size):
    env = gymnasium.make("FrozenLake-v1", map_name=size)
    return cm.MDP.from_gymnasium(env), cm.Reachability([env.observation_space.n - 1])


def declared(model):
    """A simulator that is told which successors are possible, and no probability."""
    rows, space = model.outcomes, model.space

    def successors(*labels):
        own = slice(*rows.indptr[space.pair(*labels) :][:2])
        return [None if j == space.end else space.states[j] for j in rows.successors[own].tolist()]

    return model.simulator(successors=successors)


def usual_method(model, criterion, start, width, delta, seed):
    """Statistical model checking: equal samples at each pair with two successors, a
    Clopper-Pearson interval for each, and the least and the greatest value within those.

    The intervals hold at one sample size only. It is given the first that suffices, for free.
    """
    rows, offsets = model.outcomes, model.space.offsets[:-1]
    first, last = rows.successors[rows.indptr[:-1]], rows.successors[rows.indptr[1:] - 1]
    target, rng = criterion.masks(model.space)[0], np.random.default_rng(seed)
    pairs = np.count_nonzero(first != last)

    def value(low, high, extreme):
        values, before = target * 1.0, -1
        while np.abs(values - before).max() > 1e-9:
            ends = [p * values[first] + (1 - p) * values[last] for p in (low, high)]
            values, before = (
                np.maximum(np.maximum.reduceat(extreme(*ends), offsets), target),
                values,
            )
        return values[model.space.state(start)]

    n = 100
    while True:
        hits, tail = rng.binomial(n, rows.probabilities[rows.indptr[:-1]]), delta / pairs / 2
        low = np.nan_to_num(beta.ppf(tail, hits, n - hits + 1), nan=0)
        high = np.nan_to_num(beta.isf(tail, hits + 1, n - hits), nan=1)
        reached = value(low, high, np.maximum) - value(low, high, np.minimum)
        if reached <= width:
            return n * pairs
        n = int(n * np.clip(reached / width, 1.02, 4))


def calls(simulator, model, criterion, seeds, **task):
    best, results = cm.solve(model, criterion), []
    for seed in seeds:
        results.append(result := cm.verify(cm.learn(simulator, criterion, seed=seed, **task)))
        low, high = result.best_bounds.array.T
        assert result.certified
        assert true_loss(result, best) <= result.loss_bound
        assert abs(best.values.array - best.values.array.clip(low, high)).max() <= best.error_bound
    return median(result.calls for result in results)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    print("| Problem | Aim | Adaptive | Uniform | The usual method |\n|---|---|---|---|---|")

    def row(name, aim, model, criterion, usual="", **task):
        both = (
            calls(declared(model), model, criterion, seeds, method=method, **task)
            for method in (cm.Adaptive(), cm.Uniform())
        )
        print(f"| {name} | {aim} |", *(f"{n:.3g} |" for n in both), f"{usual} |", flush=True)

    model, criterion, start = consensus()
    assert abs(cm.solve(model, criterion).values[start] - 13 / 120) < 1e-6
    for width in 0.1, 0.01:
        usual = median(usual_method(model, criterion, start, width, 0.1, seed) for seed in seeds)
        task = {"precision": width, "delta": 0.1, "start": start}
        row("Consensus", f"width {width}", model, criterion, f"{usual:.3g}", **task)
    for size in "4x4", "8x8":
        row(f"FrozenLake {size}", "epsilon 0.02, any state", *lake(size), epsilon=0.02)
        row(
            f"FrozenLake {size}", "epsilon 0.02, from the start", *lake(size), epsilon=0.02, start=0
        )


if __name__ == "__main__":
    main()
