"""The settings of the methods, which `learn`, `ask` and `compare` share."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

NAMES = "adaptive, uniform, bespoke, perturbed, reduction or interval"


def _setting(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel="Method")


MethodName = Annotated[str, _setting("--method", "NAME", f"How to sample: {NAMES}.")]
MethodNames = Annotated[
    list[str] | None, _setting("--method", "NAME", f"A method to run: {NAMES}. Repeat it.")
]
Span = Annotated[
    float | None, _setting("--span", "H", "For reduction: at least the span of the optimal bias.")
]
Oracle = Annotated[
    str | None,
    _setting("--oracle", "NAME", "For reduction: perturbed (the default), bespoke or adaptive."),
]
Scale = Annotated[
    float | None,
    _setting("--scale", "X", "Multiply a paper's sample sizes. Below 1 its guarantee is void."),
]
Support = Annotated[
    int | None, _setting("--support", "K", "For interval: the most outcomes that a pair has.")
]


@dataclass(frozen=True)
class MethodSettings:
    """The keywords of `method_named`."""

    span: Span = None
    oracle: Oracle = None
    scale: Scale = None
    support: Support = None
