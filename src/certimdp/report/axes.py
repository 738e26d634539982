"""Scales, ticks and heat maps that the panels share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from certimdp.model.arrays import Floats
from certimdp.report.terminal import shortened
from certimdp.report.views import Grid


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


def state_axis(axes: Axes, states: Sequence[Any]) -> None:
    """States along the bottom, in the order listed."""
    lighten(axes)
    ticks = _ticks(states, 12)
    names = [shortened(states[tick]) for tick in ticks]
    crowded = len(names) * max(map(len, names)) > 50
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if crowded else {}
    axes.set_xticks(ticks, names, parse_math=False, **slant)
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
    for axis, values in (axes.xaxis, grid.xs.tolist()), (axes.yaxis, grid.ys.tolist()):
        ticks = _ticks(values, 8)
        axis.set_ticks(ticks, [f"{values[tick]:g}" for tick in ticks])
    axes.set(xlabel="state[0]", ylabel="state[1]")
    axes.spines[:].set_visible(False)
    return axes.figure.colorbar(image, ax=axes, label=name)
