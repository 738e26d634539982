"""`certimdp compare`: several methods over several seeds, on one problem."""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from certimdp.cli import options
from certimdp.cli.goal import Goal, Start
from certimdp.cli.method_options import MethodNames, MethodSettings
from certimdp.cli.model_options import ModelOptions
from certimdp.cli.named.states import start_from
from certimdp.cli.named.targets import TargetName, open_target
from certimdp.cli.output import note, say, show_json
from certimdp.model.criteria import Average, Criterion, Discounted
from certimdp.model.errors import CertimdpError

if TYPE_CHECKING:
    from certimdp.learning.comparison import Attempt
    from certimdp.model.mdp import MDP

Seeds = Annotated[
    int, typer.Option("--seeds", metavar="N", min=1, help="Run each method on seeds 0 to N - 1.")
]
Plot = Annotated[
    Path | None, typer.Option("--plot", metavar="FILE", help="Draw the runs in a PNG, SVG or PDF.")
]


def compare(
    target: TargetName,
    *,
    goal: Goal,
    start: Start = None,
    accuracy: options.Accuracy,
    budget: options.Budget = None,
    seeds: Seeds = 5,
    plot: Plot = None,
    method: MethodNames = None,
    settings: MethodSettings,
    reading: ModelOptions,
    as_json: options.Json = False,
) -> None:
    """Compare methods by their calls, their bound and their true loss.

    If TARGET has an exact model, every method that fits runs by default, on counts drawn from it.
    The model also gives the true loss, and the defaults of --span and --support.
    """
    if plot is not None:
        _check_plot(plot)

    from certimdp.learning.comparison import compare as compare_methods
    from certimdp.methods.names import methods_named
    from certimdp.model.mdp import MDP
    from certimdp.report.comparison import comparison_table, plot_comparison

    with redirect_stdout(sys.stderr):  # A simulator may print.
        source = open_target(target, reading)
        mdp = source.model() if source.model else None
        subject = mdp or source.simulator()
        problem = (subject.simulator() if isinstance(subject, MDP) else subject).problem
        criterion = goal.criterion(problem.space, labels := problem.named_sets)
        names = [name.strip() for given in method or () for name in given.split(",")]
        baselines = mdp is not None and accuracy.precision is None and not problem.duration_range
        names = names or _fitting(criterion, accuracy.epsilon is not None, baselines)
        if mdp is not None:
            settings = _from_model(mdp, criterion, [*names, settings.oracle], settings)
        methods = methods_named(names, **vars(settings))
        comparison = compare_methods(
            subject,
            criterion,
            methods,
            **vars(accuracy),
            budget=budget,
            start=start_from(start, problem.space, labels),
            seeds=seeds,
            on_run=_tell if sys.stderr.isatty() else None,
        )
    if not comparison.runs:
        raise CertimdpError(comparison_table(comparison))
    if as_json:
        show_json(vars(comparison) | {"methods": {k: repr(v) for k, v in methods.items()}})
    else:
        say(comparison_table(comparison))
    if plot is not None:
        plot_comparison(comparison).savefig(plot, dpi=150)
        note(f"The plot is in {plot}")


def _fitting(criterion: Criterion, has_epsilon: bool, baselines: bool) -> list[str]:
    """The methods that can do the task in a reasonable time."""
    papers = {Average: ["reduction"], Discounted: ["bespoke", "perturbed"]}.get(type(criterion))
    others = ["interval", *papers * has_epsilon] if papers and baselines else []
    return ["adaptive", "uniform", *others]


def _from_model(
    mdp: "MDP", criterion: Criterion, names: list[Any], given: MethodSettings
) -> MethodSettings:
    """`given`, with the true values of the settings that the baselines take as known."""
    from certimdp.planning.inspection.gaps import solve_closely, span_of

    found: dict[str, Any] = {}
    if "interval" in names and given.support is None:
        found["support"] = int(np.diff(mdp.outcomes.indptr).max())
    if "reduction" in names and given.span is None:
        found["span"] = span_of(solve_closely(mdp, Average(minimize=criterion.minimize)))
    for name, value in found.items():
        note(f"Using --{name} {value:g}, from the exact model.")
    return replace(given, **found)


def _check_plot(path: Path) -> None:
    """Refuse before the runs what would fail after them."""
    from certimdp.report.extras import needs_plots

    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise CertimdpError(f"--plot needs a name that ends in .png, .svg or .pdf, not {path}.")
    if not path.parent.is_dir():
        raise CertimdpError(f"There is no folder {path.parent} for the plot.")
    with needs_plots():
        import matplotlib  # noqa: F401


def _tell(run: "Attempt") -> None:
    note(f"{run.method}, seed {run.seed}: {run.calls:,} calls")
