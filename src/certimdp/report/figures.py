"""A result drawn with matplotlib. Each panel is a function of the axes and the result."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from certimdp.model.arrays import Floats
from certimdp.model.errors import CertimdpError
from certimdp.report import shocks, views, wording
from certimdp.report.axes import (
    BLUE,
    FEW_STATES,
    GREEN,
    MANY_STATES,
    ORANGE,
    PALETTE,
    RUNS,
    fit_scale,
    heat_map,
    lighten,
    say_instead,
    spans_decades,
    state_axis,
)
from certimdp.report.met import shown_order
from certimdp.report.policy_figure import draw_policy
from certimdp.report.terminal import shortened

if TYPE_CHECKING:
    from certimdp.results.result import Result


def draw_values(axes: Axes, result: "Result") -> None:
    """The intervals on the values in each state; on a grid, the worse end of the policy's."""
    words, bounds = wording.words(result), result.certificate.value_bounds
    if grid := views.grid_of(result):
        worse = bounds[:, int(result.criterion.minimize)]
        name = f"{words.heading}, {'at most' if result.criterion.minimize else 'at least'}"
        if not np.isfinite(worse).any():
            say_instead(axes, "No finite limit yet")
            return
        if not np.isfinite(worse).all():
            axes.set_title("Blank: no finite limit", loc="left", fontsize="small")
        heat_map(axes, grid, np.where(np.isfinite(worse), worse, np.nan), name, cmap="viridis")
        return
    true = np.array(list(wording.columns(result).values()))
    true = true if len(bounds) <= FEW_STATES else true[:1]  # Two bands would hide each other.
    if not np.isfinite(true).any():
        say_instead(axes, "No finite limit yet")
        return
    shown, size = views.in_frame(true), len(bounds)
    if size <= MANY_STATES:
        order = shown_order(result.samples.space)
        state_axis(axes, [result.samples.space.states[state] for state in order])
    else:
        order = np.argsort(shown[0].sum(axis=1))
        lighten(axes)
        axes.set_xlabel(f"states, ranked by {words.noun}")
    true, shown = true[:, order], shown[:, order]
    axes.set_ylabel(words.heading)
    places = np.arange(size) + np.array([[0.0]] if len(true) == 1 else [[-0.15], [0.15]])
    for i, (colour, name) in enumerate([(BLUE, "this policy"), (ORANGE, "the best")][: len(true)]):
        _draw_intervals(axes, places[i], shown[i], true[i], color=colour, label=name)
    if not np.isfinite(true).all():
        axes.plot([], "^", color="black", label="no limit")
    if len(true) > 1 or not np.isfinite(true).all():
        axes.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 0.98))


def _draw_intervals(axes: Axes, places: Floats, shown: Floats, true: Floats, **look: Any) -> None:
    """An end that is infinite in `true` gets an arrowhead at its place in `shown`."""
    across = np.c_[places, places]
    if len(places) <= FEW_STATES:
        axes.vlines(places, *shown.T, linewidth=2, **look)
        ends = across[np.isfinite(true)], shown[np.isfinite(true)]
        axes.plot(*ends, "_", color=look["color"], markersize=7, markeredgewidth=1.5)
    else:
        edges = views.runs(len(places), MANY_STATES)
        low, high = views.envelope(edges, *shown.T)
        axes.stairs(high, edges - 0.5, baseline=low, fill=True, alpha=0.6, linewidth=1, **look)
    for marker, endless in ("^", true == np.inf), ("v", true == -np.inf):
        if endless.any():
            axes.plot(across[endless], shown[endless], marker, color=look["color"], rasterized=True)


def draw_bound(axes: Axes, result: "Result") -> None:
    """The loss bound and, with a precision, the width around the best value, against the calls."""
    lines = [("gap to the best", BLUE, views.progress(result), "epsilon", result.epsilon, ORANGE)]
    if result.precision is not None:
        width = views.progress(result, width=True)
        name = f"width on the {wording.in_question(result)}"
        lines.append((name, GREEN, width, "precision", result.precision, GREEN))
    calls, levels = np.concatenate([line[2] for line in lines], axis=1)
    if not len(calls):
        say_instead(axes, "No finite bound yet" if result.calls else "No samples")
        return
    lighten(axes)
    axes.set_xlabel("simulator calls" if result.method else "samples")
    axes.set_ylabel("proved gap to the best policy" if len(lines) == 1 else "proved bound")
    for name, colour, points, aim, target, dashes in lines:
        label = name if len(lines) > 1 else None
        marks = "o-" if colour == BLUE else "x:"  # The two often coincide.
        axes.plot(*points, marks, color=colour, markersize=4, clip_on=False, label=label)
        if target is not None:
            axes.axhline(target, color=dashes, linestyle="--", label=aim)
            axes.legend(frameon=False)
            levels = np.append(levels, target)
    if result.samples.problem.rule:
        axes.set_xlabel("draws of the shock")
        ahead = np.array(
            [(result.calls, result.loss_bound), *shocks.outlook(result).items()], float
        )
        if len(ahead) > 1 and np.isfinite(ahead).all():
            axes.plot(*ahead.T, ":", color=BLUE, label="forecast with more history")
            axes.legend(frameon=False)
            calls, levels = np.append(calls, ahead[:, 0]), np.append(levels, ahead[:, 1])
    if calls.min() < calls.max():
        fit_scale(axes, "x", calls)
        fit_scale(axes, "y", levels)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def draw_shock(axes: Axes, result: "Result") -> None:
    """The share of each value of the shock, within the band on its true chance."""
    seen = shocks.distributions(result)
    state_axis(axes, seen[0].values)
    edges = np.arange(len(seen[0].values) + 1) - 0.5
    for one, colour in zip(seen, PALETTE, strict=False):
        low, high = one.band.T
        axes.stairs(high, edges, baseline=low, fill=True, color=colour, alpha=0.25, linewidth=0)
        size = 4 if len(edges) <= FEW_STATES else 1.5
        axes.plot(one.shares, "o", color=colour, markersize=size, clip_on=False)
    if seen[0].name or len(seen) > 1:
        legend = axes.legend(axes.lines, [shortened(one.name) for one in seen], frameon=False)
        pyplot.setp(legend.get_texts(), parse_math=False)
    axes.set(xlabel="value of the shock", ylabel="chance", ylim=(0, None))


def draw_samples(axes: Axes, result: "Result") -> None:
    """The calls spent in each state, or the draws of a shock."""
    if result.samples.problem.rule:
        draw_shock(axes, result)
        return
    chosen, others = views.calls_by_state(result)
    if grid := views.grid_of(result):
        total = chosen + others
        scale = LogNorm() if spans_decades(total) else Normalize(0, max(total.max(), 1))
        bar = heat_map(axes, grid, total, "samples", cmap="Blues", norm=scale)
        bar.ax.yaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
        return
    order = shown_order(result.samples.space)
    state_axis(axes, [result.samples.space.states[state] for state in order])
    chosen, others = chosen[order], others[order]
    edges = views.runs(len(chosen), RUNS if len(chosen) > MANY_STATES else MANY_STATES)
    middles, size = (edges[:-1] + edges[1:] - 1) / 2, 3 if len(chosen) > FEW_STATES else 6
    axes.set_ylabel("samples" if len(middles) == len(chosen) else "mean samples per state")
    chosen, others = views.means(edges, chosen), views.means(edges, others)
    axes.plot(middles, others, "s", color=ORANGE, markersize=size, label="other actions")
    axes.plot(middles, chosen, "o", color=BLUE, markersize=size, label="the policy's action")
    axes.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 0.98))
    fit_scale(axes, "y", np.r_[chosen, others])
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))


PANELS: dict[str, Callable[[Axes, "Result"], None]] = {
    "policy": draw_policy,
    "values": draw_values,
    "bound": draw_bound,
    "samples": draw_samples,
}


def plot(result: "Result", panel: str | None, axes: Axes | None) -> Figure:
    """One of the `PANELS`, on `axes` if given, or else all four."""
    if panel is None and axes is None:
        figure, table = pyplot.subplots(2, 2, figsize=(11, 7.5), layout="constrained")
        figure.suptitle(wording.verdict(result), wrap=True)
        for draw, cell in zip(PANELS.values(), table.flat, strict=True):
            draw(cell, result)
        return figure
    if panel not in PANELS:
        raise CertimdpError(f"The panel must be one of {', '.join(PANELS)}, not {panel!r}.")
    axes = axes or pyplot.subplots(layout="constrained")[1]
    PANELS[panel](axes, result)
    return axes.figure.figure
