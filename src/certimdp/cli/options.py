"""Options that several subcommands share."""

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


Epsilon = Annotated[
    float | None, typer.Option("--epsilon", metavar="E", help="The loss that you can accept.")
]
Precision = Annotated[
    float | None,
    typer.Option(
        "--precision", metavar="W", help="The width that you can accept around the best value."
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
