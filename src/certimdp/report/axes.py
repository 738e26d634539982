"""Scales, ticks and heat maps that the panels share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from certimdp.model.arrays import Floats
from certimdp.model.naming.labels import is_number
from certimdp.report.maps import Grid
from certimdp.report.terminal import shortened

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
PALETTE = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#333333"
BLUE, ORANGE, GREEN, GREY = *PALETTE[:3], "#b8c0c8"
FEW_STATES = 60  # Up to here, each state gets a full-sized mark.
MANY_STATES = 400  # Past here, marks would merge, so runs of states are summarised.
RUNS = 80


def lighten(axes: Axes) -> None:
    """Two spines and a faint grid."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e9ed", linewidth=0.8)
    axes.set_axisbelow(True)


def say_instead(axes: Axes, text: str) -> None:
    """Words in place of a plot that would have nothing to show."""
    axes.set_axis_off()
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes)


def spans_decades(values: Floats) -> bool:
    """Whether the positive values call for a log scale."""
    return bool(values.max() > 50 * values.min(where=values > 0, initial=np.inf))


def fit_scale(axes: Axes, name: str, values: Floats) -> None:
    """A log scale where the values span decades, with room for 0 if that is among them."""
    axis, positive = getattr(axes, f"{name}axis"), values[values > 0]
    if not spans_decades(values):
        getattr(axes, f"set_{name}lim")(0, 1.08 * values.max() or 1)
    elif len(positive) == len(values):
        getattr(axes, f"set_{name}scale")("log")
        axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    else:
        least = 10 ** np.floor(np.log10(positive.min()))
        getattr(axes, f"set_{name}scale")("symlog", linthresh=least)
        getattr(axes, f"set_{name}lim")(-0.2 * least, 2 * positive.max())
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))


def _ticks(labels: Sequence[Any], most: int) -> list[int]:
    spots = MaxNLocator(most, integer=True, steps=[1, 2, 5, 10]).tick_values(0, len(labels))
    return [int(spot) for spot in spots if 0 <= spot < len(labels)]


def _slant(names: Sequence[str]) -> dict[str, Any]:
    return {"rotation": 35, "ha": "right"} if len(names) * max(map(len, names)) > 50 else {}


def state_axis(axes: Axes, states: Sequence[Any]) -> None:
    """States along the bottom, in the order listed."""
    lighten(axes)
    ticks = _ticks(states, 12)
    names = [shortened(states[tick]) for tick in ticks]
    axes.set_xticks(ticks, names, parse_math=False, **_slant(names))
    margin = max(0.5, 0.02 * len(states))
    axes.set(xlabel="state", xlim=(-margin, len(states) - 1 + margin))


def step_map(axes: Axes, states: Sequence[Any], by_step: Floats, name: str, **colours: Any) -> Any:
    """Colour each state at each step, with time running down, and return the colour bar."""
    image = axes.imshow(by_step, aspect="auto", interpolation="nearest", **colours)
    state_axis(axes, states)
    axes.set(ylabel="step", yticks=_ticks(range(len(by_step)), 8), xlim=(-0.5, len(states) - 0.5))
    axes.grid(False)
    axes.spines[:].set_visible(False)
    return axes.figure.colorbar(image, ax=axes, label=name)


def heat_map(axes: Axes, grid: Grid, by_state: Floats, name: str, **colours: Any) -> Any:
    """Colour the grid, and return its colour bar."""
    cells = grid.image(by_state)
    image = axes.imshow(cells, origin="lower", aspect="auto", interpolation="nearest", **colours)
    sides = zip((axes.xaxis, axes.yaxis), (grid.xs, grid.ys), grid.parts, strict=True)
    for axis, values, part in sides:
        ticks = _ticks(values, 8 if all(map(is_number, values)) else 16)
        names = [f"{float(x):g}" if is_number(x := values[i]) else shortened(x) for i in ticks]
        axis.set_ticks(
            ticks, names, parse_math=False, **_slant(names) if axis is axes.xaxis else {}
        )
        axis.set_label_text(shortened(part, 40), parse_math=False)
    axes.spines[:].set_visible(False)
    return axes.figure.colorbar(image, ax=axes, label=name)


def name_cells(axes: Axes, grid: Grid, names: Sequence[str]) -> None:
    """Write each state's name for its action in its cell, if they all fit."""
    if len(grid.ys) > 14 or len(grid.xs) * (max(map(len, names)) + 1) > 48:
        return
    image = axes.images[0]
    lightness = image.to_rgba(np.asarray(image.get_array()))[..., :3] @ np.array([0.3, 0.59, 0.11])
    for state, x, y in zip(grid.states, grid.columns, grid.rows, strict=True):
        ink = "black" if lightness[y, x] > 0.5 else "white"
        axes.text(x, y, names[state], ha="center", va="center", size=9, c=ink, parse_math=False)
