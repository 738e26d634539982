"""The policy as a picture: a map, a plan over time, or a mark for each state."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap

from certimdp.model.arrays import Floats, Ints
from certimdp.model.naming.labels import is_number
from certimdp.report import views
from certimdp.report.axes import (
    BLUE,
    FEW_STATES,
    GREY,
    MANY_STATES,
    ORANGE,
    PALETTE,
    RUNS,
    heat_map,
    name_cells,
    state_axis,
    step_map,
)
from certimdp.report.maps import Grid
from certimdp.report.met import shown_order
from certimdp.report.terminal import shortened

if TYPE_CHECKING:
    from certimdp.results.result import Result


def draw_policy(axes: Axes, result: "Result") -> None:
    """The action in each state and, over a finite horizon, at each step."""
    space, grid = result.samples.space, views.grid_of(result)
    numeric = all(map(is_number, space.actions))
    actions, places = views.chosen_actions(result, len(space.actions) if numeric else len(PALETTE))
    names = [*map(shortened, actions), "(others)"][: max(len(actions), places.max() + 1)]
    by_amount = len(actions) > len(PALETTE)
    heights = np.array(actions, float)[places] if by_amount else places.astype(float)
    colours: list[Any] = [*PALETTE, GREY][: len(names)]
    if numeric and len(actions) > 4 and not by_amount:  # They are likely to be amounts.
        colours = list(pyplot.get_cmap("YlGnBu")(np.linspace(0.05, 0.65, len(names))))
    look: dict[str, Any] = {"cmap": ListedColormap(colours), "clim": (-0.5, len(names) - 0.5)}
    look = {"cmap": "viridis"} if by_amount else look
    order = shown_order(space)
    states = [space.states[state] for state in order]
    if grid or places.ndim > 1:
        if grid:
            bar = heat_map(axes, grid, np.atleast_2d(heights)[0], "action", **look)
            _mark_map(axes, grid, result, [names[place] for place in np.atleast_2d(places)[0]])
        else:
            bar = step_map(axes, states, heights[:, order], "action", **look)
        if not by_amount:
            bar.set_ticks(range(len(names)), labels=names, parse_math=False)
        return
    state_axis(axes, states)
    if len(places) > MANY_STATES and not by_amount:
        _draw_shares(axes, places[order], names, colours)
        return
    _draw_marks(axes, heights[order], views.changed(result)[order])
    if not by_amount:
        axes.set_yticks(range(len(names)), names, parse_math=False)
        axes.set_ylim(-0.5, len(names) - 0.5)


def _mark_map(axes: Axes, grid: Grid, result: "Result", names: list[str]) -> None:
    """Name the actions, fade the states with no sample, and frame the changes."""
    name_cells(axes, grid, names)
    if (unvisited := views.unvisited(result)).any():
        veil = np.ones((len(grid.ys), len(grid.xs), 4))
        veil[..., 3] = 0.7 * (grid.image(unvisited) > 0)
        axes.imshow(veil, origin="lower", aspect="auto", interpolation="nearest", zorder=4)
    edges = list(grid.frames(views.changed(result)))
    look: dict[str, Any] = {"zorder": 5, "capstyle": "projecting", "clip_on": False}
    width = 1.3 if len(grid.states) <= MANY_STATES else 0.4
    axes.add_collection(LineCollection(edges, color="black", linewidth=width, **look), False)


def _draw_shares(axes: Axes, places: Ints, names: list[str], colours: list[Any]) -> None:
    edges = views.runs(len(places), RUNS)
    shares = [views.means(edges, places < place) for place in range(len(names) + 1)]
    layers = [
        axes.stairs(above, edges - 0.5, baseline=below, fill=True, color=colour)
        for (below, above), colour in zip(pairwise(shares), colours, strict=True)
    ]
    legend = axes.legend(layers, names, title="action", loc="upper left", bbox_to_anchor=(1, 1))
    pyplot.setp(legend.get_texts(), parse_math=False)
    axes.set(ylabel="share of neighbouring states", ylim=(0, 1))


def _draw_marks(axes: Axes, heights: Floats, changed: np.ndarray) -> None:
    many = len(heights) > FEW_STATES
    look: dict[str, Any] = {"markersize": 2 if many else 6, "rasterized": many}
    axes.plot(heights, "o", color=BLUE, label="as the baseline", **look)
    axes.set_ylabel("action")
    if changed.any():
        axes.plot(np.flatnonzero(changed), heights[changed], "s", c=ORANGE, label="changed", **look)
        axes.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 0.98))
