"""Options that several subcommands share."""

import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer


def whole_number(text: str | int) -> int:
    """A count as people type it: 2000000, 2_000_000 or 2e6."""
    with suppress(ArithmeticError):
        number = Decimal(text)
        if 0 <= number < 10**30 and number == int(number):
            return int(number)
    raise typer.BadParameter(f"{text!r} is not a whole number such as 50000 or 2e6.")


def seconds(text: str) -> float:
    """A time as people type it: 90, 90s, 10m, 1.5h, 2d or 1h30m."""
    units = dict.fromkeys(("", "s", "sec"), 1) | {"m": 60, "min": 60, "h": 3600, "d": 86_400}
    part, typed = r"(\d+(?:\.\d+)?|\.\d+) *([a-z]*) *", text.strip().lower()
    parts = re.findall(part, typed) if not re.sub(part, "", typed) else []
    known = all(unit in units and (unit or len(parts) == 1) for _, unit in parts)
    if known and (total := sum(float(number) * units[unit] for number, unit in parts)):
        return total
    raise typer.BadParameter(f"{text!r} is not a time above 0, such as 90s, 10m, 1h30m or 2d.")


Epsilon = Annotated[
    float | None, typer.Option("--epsilon", metavar="E", help="The loss that you can accept.")
]
Precision = Annotated[
    float | None,
    typer.Option(
        "--precision",
        metavar="W",
        help="The width that you can accept on the best value, or the value or gain in question.",
    ),
]
Delta = Annotated[
    float, typer.Option("--delta", metavar="D", help="The chance that the bound may be wrong.")
]
Budget = Annotated[
    int | None,
    typer.Option(
        "--budget", metavar="N", parser=whole_number, help="The most simulator calls, such as 2e6."
    ),
]
TimeLimit = Annotated[
    float | None,
    typer.Option(
        "--time-limit",
        metavar="TIME",
        parser=seconds,
        help="The most time, such as 10m or 2h.",
    ),
]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Save the result in this folder.")
]
Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="A folder written by --out or result.save.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, for programs.")]


@dataclass(frozen=True)
class Accuracy:
    """What is to be proved, under the names of the library's keywords."""

    epsilon: Epsilon = None
    precision: Precision = None
    delta: Delta = 0.05
