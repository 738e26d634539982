"""The claims of the two papers, as plots with fitted slopes.

    python benchmarks/papers.py [FOLDER]

It writes bespoke-horizon.png and hard-family.png to FOLDER, by default docs/images.
"""

import sys
from pathlib import Path
from statistics import median

import numpy as np
from matplotlib.figure import Figure

import certimdp as cm
from certimdp.learning.comparison import compare
from certimdp.methods.papers.bespoke_terms import sample_terms
from certimdp.report.figures import PALETTE

DELTA = 0.05
CLEARLY_WORSE = 0.2  # A gap, where rewards span about 1.


def bespoke_by_horizon(horizons, epsilon):
    """Per pair: the largest allocation of any episode, the warm-up, and Theorem 2's term."""
    mdp = cm.examples.garnet(states=10, actions=10, branching=3).model()
    rows = []
    for horizon in horizons:
        criterion = cm.Discounted(1 - 1 / horizon)
        result = cm.learn(mdp.simulator(), criterion, epsilon=epsilon, method=cm.Bespoke(), seed=0)
        episodes, warm_up = result.details.episodes, result.details.warm_up / mdp.space.n_pairs
        allocation = np.max([episode.allocation.array for episode in episodes], axis=0)
        terms = sample_terms(mdp, criterion, epsilon=episodes[-1].accuracy)
        best, worse = terms.gaps.array == 0, terms.gaps.array >= CLEARLY_WORSE
        beyond = result.samples.counts - warm_up
        rows.append(
            {
                "allocated, optimal actions": allocation[best].mean(),
                "allocated, clearly worse actions": allocation[worse].mean(),
                "warm-up": warm_up,
                "Theorem 2's term, optimal": terms.to_estimate.array[best].mean(),
                "Theorem 2's term, clearly worse": terms.to_rule_out.array[worse].mean(),
                "optimal actions": beyond[best].mean(),
                "clearly worse actions": beyond[worse].mean(),
            }
        )
    return {name: [row[name] for row in rows] for name in rows[0]}


def hard_family(sizes):
    """The median calls on M_1 for each (diameter, epsilon), and Theorem 4's bound."""
    lines = {"Reduction": [], "Adaptive": [], "lower bound": []}
    for diameter, epsilon in sizes:
        size = {"states": 9, "actions": 4, "diameter": diameter, "epsilon": epsilon}
        mdp = cm.examples.hard(variant="M_1", **size).model()
        methods = {"Reduction": cm.Reduction(span=cm.inspect(mdp).span), "Adaptive": cm.Adaptive()}
        runs = compare(mdp, cm.Average(), methods, epsilon=epsilon, delta=DELTA, seeds=3).runs
        if not all(run.certified and run.true_loss <= run.loss_bound for run in runs):
            raise SystemExit(f"A run failed at {size}: {runs}")
        for name in methods:
            lines[name].append(median(float(run.calls) for run in runs if run.method == name))
        lines["lower bound"].append(cm.examples.calls_lower_bound(**size, delta=DELTA))
    return lines


def draw(axes, xs, lines, xlabel, ylabel):
    """Plot each line on logarithmic axes, and print its row of the table."""
    for colour, (name, ys) in zip(PALETTE, lines.items(), strict=False):
        half = len(xs) // 2  # The claims are asymptotic, so fit the upper half.
        fit = "none at all"
        if min(ys[half:]) > 0:
            fit = f"slope {np.polyfit(np.log(xs[half:]), np.log(ys[half:]), 1)[0]:.2f}"
        measured = not name.startswith(("Theorem", "lower", "warm-up"))
        axes.plot(xs, ys, "o-" if measured else "--", color=colour, label=f"{name}: {fit}")
        print(f"| {ylabel} | {xlabel} | {name} | {ys[0]:.2g} | {ys[-1]:.2g} | {fit} |")
    axes.set(xscale="log", yscale="log", xlabel=xlabel, ylabel=ylabel)
    axes.legend(fontsize=8, frameon=False, loc="lower left", bbox_to_anchor=(0, 1))
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    print("| Quantity | Against | Line | First | Last | Fit |\n|---|---|---|---|---|---|")

    horizons, label = [2**k for k in range(1, 11)], "horizon 1 / (1 - gamma)"
    lines = bespoke_by_horizon(horizons, epsilon=1e-4)
    beyond = {name: lines.pop(name) for name in ("optimal actions", "clearly worse actions")}
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw(left, horizons, beyond, label, "calls per pair beyond the warm-up")
    left.set_yscale("symlog", linthresh=1e6, linscale=2)
    left.set(ylim=(-2e5, None), yticks=[0, *np.logspace(6, 14, 5)])
    draw(right, horizons, lines, label, "calls per pair")
    figure.savefig(folder / "bespoke-horizon.png", dpi=100)

    diameters, inverses = [2**k for k in range(5, 13)], [2**k for k in range(5, 11)]
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    by_diameter = hard_family((diameter, 1 / 32) for diameter in diameters)
    draw(left, diameters, by_diameter, "D (epsilon = 1/32)", "calls on M_1")
    by_epsilon = hard_family((64, 1 / inverse) for inverse in inverses)
    draw(right, inverses, by_epsilon, "1 / epsilon (D = 64)", "calls on M_1")
    figure.savefig(folder / "hard-family.png", dpi=100)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs" / "images")
