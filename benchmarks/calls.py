"""Simulator calls to a certificate, and the policy's quality on a budget too small for one.

    python benchmarks/calls.py [proofs | budgets | declared] [--suite FOLDER]

A suite folder holds `targets.csv` (model, discount, epsilon, delta, reference_calls) and a table
for each model. Without one, the problems are the built-in examples and Gymnasium's FrozenLake.
"""

import argparse
import csv
from pathlib import Path
from typing import NamedTuple

import gymnasium
import numpy as np

import certimdp as cm
from certimdp import examples
from certimdp.learning.comparison import true_loss


class Row(NamedTuple):
    name: str
    model: cm.MDP
    criterion: cm.Discounted | cm.Average
    epsilon: float
    delta: float = 0.05
    reference: float | None = None

    def __str__(self):
        gamma = self.criterion.gamma
        return f"| {self.name} | {'average' if gamma == 1 else gamma} | {self.epsilon:g} |"

    def learn(self, seed, simulator=None, **options):
        options |= {"epsilon": self.epsilon, "delta": self.delta, "seed": seed, "progress": False}
        return cm.learn(simulator or self.model.simulator(), self.criterion, **options)

    def losses(self, results):
        best = cm.solve(self.model, self.criterion)
        return np.array([true_loss(result, best) for result in results])


def built_in():
    river, inventory = examples.riverswim().model(), examples.inventory().model()
    garnet = examples.garnet(states=50, actions=5, branching=5).model()
    large = examples.garnet(states=200, actions=10, branching=10).model()
    lake = cm.MDP.from_gymnasium(gymnasium.make("FrozenLake8x8-v1"))
    return [
        Row("riverswim", river, cm.Discounted(0.95), 0.1),
        Row("riverswim", river, cm.Average(), 0.01),
        Row("garnet, 250 pairs", garnet, cm.Discounted(0.99), 0.5),
        Row("garnet, 250 pairs", garnet, cm.Discounted(0.99), 0.05),
        Row("garnet, 2,000 pairs", large, cm.Discounted(0.99), 0.5),
        Row("inventory", inventory, cm.Discounted(0.95), 2),
        Row("inventory", inventory, cm.Average(), 0.1),
        Row("queue", examples.queue().model(), cm.Average(), 0.05),
        Row("machine", examples.machine().model(), cm.Discounted(0.99), 1),
        Row("FrozenLake 8x8", lake, cm.Discounted(0.99), 0.05),
    ]


def from_suite(folder):
    for line in csv.DictReader((folder / "targets.csv").read_text().splitlines()):
        criterion = cm.Discounted(float(line["discount"])) if line["discount"] else cm.Average()
        figures = (float(line[key]) for key in ("epsilon", "delta", "reference_calls"))
        yield Row(line["model"], cm.read_mdp(folder / f"{line['model']}.csv"), criterion, *figures)


def header(*names):
    names = "Model", "Discount", "epsilon", *names
    print("| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")


def median_calls(results):
    return np.median([result.calls for result in results])


def proofs(rows, seeds):
    """Each row's yardstick is its reference count, or else the interval method."""
    header(
        "Adaptive", "Uniform", "Yardstick", "Share of it", "Most rounds", "Forecast", "Bound held"
    )
    shares = []
    for row in rows:
        runs = [row.learn(seed) for seed in range(seeds)]
        equal = median_calls(row.learn(seed, method=cm.Uniform()) for seed in range(seeds))
        support = int(np.diff(row.model.outcomes.indptr).max())
        yardstick = row.reference or row.learn(0, method=cm.Interval(support)).calls
        shares.append(median_calls(runs) / yardstick)
        forecasts = [
            next(r.forecast for r in run.history if r.forecast and r.calls >= run.calls / 10)
            / run.calls
            for run in runs
        ]
        bounds = np.array([run.loss_bound for run in runs])
        held = np.sum((row.losses(runs) <= bounds) & (bounds <= row.epsilon))
        print(
            f"{row} {median_calls(runs):.3g} | {equal:.3g} | {yardstick:.3g} | {shares[-1]:.2g} | "
            f"{max(len(run.history) for run in runs)} | "
            f"{min(forecasts):.1f} to {max(forecasts):.1f} | {held} of {seeds} |",
            flush=True,
        )
    print(f"\nGeometric mean of the shares: {np.exp(np.log(shares).mean()):.2g}")


def budgets(rows, seeds):
    """At 1% and 10% of the reference count, or else of four times the calls to a proof."""
    header("Budget", "Mean loss", "With equal sampling", "Estimate covers")
    totals, covered = np.zeros(2), []
    for row in rows:
        whole, pairs = row.reference or 4 * row.learn(0).calls, row.model.space.n_pairs
        for budget in (int(whole * share) for share in (0.01, 0.1) if whole * share >= 10 * pairs):
            runs = [row.learn(seed, budget=budget) for seed in range(seeds)]
            equal = [row.learn(seed, budget=budget, method=cm.Uniform()) for seed in range(seeds)]
            losses = np.array([row.losses(runs), row.losses(equal)])
            covered.append(np.mean([run.estimated_loss for run in runs] >= losses[0]))
            means, errors = losses.mean(axis=1), losses.std(axis=1) / np.sqrt(seeds)
            totals += means / row.epsilon
            cells = " | ".join(f"{m:.2g} ± {e:.1g}" for m, e in zip(means, errors, strict=True))
            print(f"{row} {budget:,} | {cells} | {covered[-1]:.0%} |", flush=True)
    print(f"\nLoss in units of epsilon, summed, over equal sampling's: {totals[0] / totals[1]:.2f}")
    print(f"The estimate covers the loss in {np.mean(covered):.0%} of the runs.")


def informed(model):
    """A simulator that declares each pair's true successors and the range of its reward."""
    space, outcomes, successors, rewards = model.space, model.outcomes, {}, {}
    for pair in range(space.n_pairs):
        own, key = slice(*outcomes.indptr[pair : pair + 2]), space.labels(pair)
        successors[key] = {[*space.states, None][state] for state in outcomes.successors[own]}
        rewards[key] = model.outcome_rewards[own].min(), model.outcome_rewards[own].max()
    return model.simulator(
        successors=lambda state, action: successors[state, action],
        rewards=lambda state, action: rewards[state, action],
    )


def declared(rows, seeds):
    header("Nothing declared", "Successors and rewards declared")
    for row in rows:
        simulators = row.model.simulator(), informed(row.model)
        calls = (median_calls(row.learn(s, each) for s in range(seeds)) for each in simulators)
        print(f"{row} " + " | ".join(f"{each:.3g}" for each in calls) + " |", flush=True)


if __name__ == "__main__":
    tables = {"proofs": (proofs, 5), "budgets": (budgets, 50), "declared": (declared, 5)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", default="proofs", choices=tables)
    parser.add_argument("--suite", type=Path)
    parser.add_argument("--seeds", type=int)
    given = parser.parse_args()
    table, seeds = tables[given.table]
    table(from_suite(given.suite) if given.suite else built_in(), given.seeds or seeds)
