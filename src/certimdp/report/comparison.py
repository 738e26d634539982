"""A comparison of methods as a table and as a plot."""

from math import isfinite
from typing import TYPE_CHECKING

from certimdp.report.extras import needs_plots
from certimdp.report.numbers import at_most, counted
from certimdp.report.terminal import table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from certimdp.learning.comparison import Comparison

HEADER = "method", "median calls", "worst bound", "worst true loss", "certified", "median seconds"
LEGEND = "Each method stops by its own rule. The bound is then certimdp's, from the same samples."


def comparison_table(comparison: "Comparison") -> str:
    """A row per method, and below them why any refused to run."""
    rows = [
        (
            row.method,
            f"{row.calls:,.0f}" if row.calls < 1e9 else f"{row.calls:.2e}",
            at_most(row.loss_bound),
            "unknown" if row.true_loss is None else f"{row.true_loss:.3g}",
            f"{row.certified} of {row.runs}" if comparison.epsilon or comparison.precision else "-",
            f"{row.seconds:.2f}",
        )
        for row in comparison.summaries
    ]
    refusals = [f"{name} did not run. {why}" for name, why in comparison.refused.items()]
    return "\n\n".join([table(HEADER, rows), LEGEND, *refusals] if rows else refusals)


def plot_comparison(comparison: "Comparison") -> "Figure":
    """Each run's calls on the left, and its bound and true loss on the right."""
    with needs_plots():
        from matplotlib.figure import Figure

        from certimdp.report.axes import BLUE, ORANGE

    names, runs = [row.method for row in comparison.summaries], comparison.runs
    figure = Figure(figsize=(9, 1.4 + 0.5 * len(names)), layout="constrained")
    cost, quality = figure.subplots(1, 2, sharey=True)
    places = [names.index(run.method) for run in runs]
    cost.plot([max(run.calls, 1) for run in runs], places, "o", color=BLUE, alpha=0.6)
    cost.set(xscale="log", xlabel="simulator calls", ylim=(max(len(names), 1) - 0.5, -0.5))
    cost.set_yticks(range(len(names)), names, parse_math=False)

    bounds = [run.loss_bound for run in runs]
    quality.plot(bounds, places, "o", color=BLUE, alpha=0.6, label="proved bound")
    if losses := [run.true_loss for run in runs if run.true_loss is not None]:
        quality.plot(losses, places, "x", color=ORANGE, label="true loss")
    if comparison.epsilon:
        quality.axvline(comparison.epsilon, color="black", linestyle=":", label="epsilon")
        if (top := max(filter(isfinite, bounds), default=0)) > 10 * comparison.epsilon:
            quality.set_xscale("symlog", linthresh=comparison.epsilon)
            quality.set_xlim(-0.2 * comparison.epsilon, 2 * top)
    endless = counted(sum(not isfinite(bound) for bound in bounds), "infinite bound")
    quality.set_xlabel("loss" if all(map(isfinite, bounds)) else f"loss (not drawn: {endless})")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    for axes in cost, quality:
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
