"""A result drawn with matplotlib. Each panel is a function of the axes and the result."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from certimdp.model.errors import CertimdpError
from certimdp.report import views, wording
from certimdp.report.axes import fit_scale, heat_map, lighten, spans_decades, state_axis
from certimdp.report.terminal import shortened
from certimdp.report.views import Grid

if TYPE_CHECKING:
    from certimdp.results.result import Result

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
PALETTE = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#333333"
BLUE, ORANGE, GREY = PALETTE[0], PALETTE[1], "#b8c0c8"
FEW_STATES = 60  # Up to here, each state gets a full-sized mark.
MANY_STATES = 400  # Past here, marks would merge, so runs of states are summarised.
RUNS = 80


def draw_policy(axes: Axes, result: "Result") -> None:
    """The action in each state."""
    space = result.samples.space
    grid = Grid.of(space.states)
    numeric = all(map(views.is_number, space.actions))
    actions, places = views.chosen_actions(result, len(space.actions) if numeric else len(PALETTE))
    names = [*map(shortened, actions), "(others)"][: max(len(actions), places.max() + 1)]
    if by_amount := len(actions) > len(PALETTE):
        heights = np.array(actions, float)[places]
    else:
        heights = places.astype(float)
    colours = [*PALETTE, GREY][: len(names)]
    if grid is None and len(places) > MANY_STATES and not by_amount:
        state_axis(axes, result.samples.space.states)
        edges = views.runs(len(places), RUNS)
        shares = [views.means(edges, places < place) for place in range(len(names) + 1)]
        layers = [
            axes.stairs(above, edges - 0.5, baseline=below, fill=True, color=colour)
            for (below, above), colour in zip(pairwise(shares), colours, strict=True)
        ]
        legend = axes.legend(layers, names, title="action", loc="upper left", bbox_to_anchor=(1, 1))
        pyplot.setp(legend.get_texts(), parse_math=False)
        axes.set(ylabel="share of neighbouring states", ylim=(0, 1))
    elif grid is None:
        state_axis(axes, result.samples.space.states)
        many = len(heights) > FEW_STATES
        axes.plot(heights, "o", color=BLUE, markersize=2 if many else 6, rasterized=many)
        axes.set_ylabel("action")
        if not by_amount:
            axes.set_yticks(range(len(names)), names, parse_math=False)
            axes.set_ylim(-0.5, len(names) - 0.5)
    elif by_amount:
        heat_map(axes, grid, heights, "action", cmap="viridis")
    else:
        look = {"cmap": ListedColormap(colours), "clim": (-0.5, len(names) - 0.5)}
        bar = heat_map(axes, grid, heights, "action", **look)
        bar.set_ticks(range(len(names)), labels=names, parse_math=False)


def draw_values(axes: Axes, result: "Result") -> None:
    """The interval on the policy's value in each state; on a grid, its worse end."""
    low, high = result.certificate.value_bounds.T
    name = wording.objective(result.criterion)
    if grid := Grid.of(result.samples.space.states):
        worse, side = (high, "at most") if result.criterion.minimize else (low, "at least")
        heat_map(axes, grid, worse, f"{name}, {side}", cmap="viridis")
        return
    if len(low) <= MANY_STATES:
        state_axis(axes, result.samples.space.states)
    else:
        order = np.argsort(low + high)
        low, high = low[order], high[order]
        lighten(axes)
        axes.set_xlabel("states, ranked by value")
    axes.set_ylabel(name)
    if len(low) <= FEW_STATES:
        axes.vlines(range(len(low)), low, high, color=BLUE, linewidth=2)
        axes.plot(np.c_[low, high], "_", color=BLUE, markersize=7, markeredgewidth=1.5)
    else:
        edges = views.runs(len(low), MANY_STATES)
        low, high = views.envelope(edges, low, high)
        axes.stairs(high, edges - 0.5, baseline=low, fill=True, color=BLUE, alpha=0.6, linewidth=1)


def draw_bound(axes: Axes, result: "Result") -> None:
    """The loss bound against the calls made."""
    calls, bounds = views.progress(result)
    lighten(axes)
    axes.set(xlabel="simulator calls" if result.method else "samples", ylabel="proved loss bound")
    axes.plot(calls, bounds, "o-", color=BLUE, markersize=4, clip_on=False)
    levels = bounds
    if result.epsilon is not None:
        axes.axhline(result.epsilon, color=ORANGE, linestyle="--", label="epsilon")
        axes.legend(frameon=False)
        levels = np.append(bounds, result.epsilon)
    if len(calls) > 1:
        fit_scale(axes, "x", calls)
        fit_scale(axes, "y", levels)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def draw_samples(axes: Axes, result: "Result") -> None:
    """The calls spent in each state."""
    chosen, others = views.calls_by_state(result)
    if grid := Grid.of(result.samples.space.states):
        total = chosen + others
        scale = LogNorm() if spans_decades(total) else Normalize(0, max(total.max(), 1))
        bar = heat_map(axes, grid, total, "samples", cmap="Blues", norm=scale)
        bar.ax.yaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
        return
    state_axis(axes, result.samples.space.states)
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
        figure.suptitle(wording.verdict(result))
        for draw, cell in zip(PANELS.values(), table.flat, strict=True):
            draw(cell, result)
        return figure
    if panel not in PANELS:
        raise CertimdpError(f"The panel must be one of {', '.join(PANELS)}, not {panel!r}.")
    axes = axes or pyplot.subplots(layout="constrained")[1]
    PANELS[panel](axes, result)
    return axes.figure.figure
