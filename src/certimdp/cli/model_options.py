"""The options of every command that reads a model or a table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from certimdp.model.errors import CertimdpError

if TYPE_CHECKING:
    from certimdp.model.mdp import MDP

PANEL = "Reading files"

ModelFile = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL", help="A table (CSV, TSV, .gz, .xlsx, .parquet), a PRISM .tra or a .drn."
    ),
]
Column = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="Name the column that plays a role, as in reward=profit. Repeat for more.",
        rich_help_panel=PANEL,
    ),
]
RewardModel = Annotated[
    str | None,
    typer.Option(
        "--reward-model",
        metavar="NAME",
        help="Which rewards of a PRISM or DRN model to use.",
        rich_help_panel=PANEL,
    ),
]
Sheet = Annotated[
    str | None,
    typer.Option("--sheet", metavar="NAME", help="A workbook's sheet.", rich_help_panel=PANEL),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="A table's encoding if it is not UTF-8, such as cp1252 or utf-16.",
        rich_help_panel=PANEL,
    ),
]


def column_names(column: list[str] | None) -> dict[str, str | None]:
    """The `--column` options as a mapping. `ROLE=` says that no column plays the role."""
    names = {}
    for option in column or ():
        role, equals, name = option.partition("=")
        if not equals:
            raise CertimdpError(f"Write --column as ROLE=NAME, like reward=profit, not {option!r}.")
        names[role.strip().replace("-", "_")] = name or None
    return names


def load_model(
    path: Path,
    column: list[str] | None = None,
    reward_model: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> "MDP":
    """Read a model with the options above."""
    from certimdp.formats.models import read_mdp

    if ".py:" in str(path) or str(path).startswith(("example:", "gym:")):
        raise CertimdpError(
            f"{path} is not a model file. To sample it, use `certimdp learn`. To solve its exact "
            "model, if it has one, pass that to `certimdp.solve` in Python."
        )
    names = column_names(column)
    return read_mdp(path, columns=names, reward_model=reward_model, sheet=sheet, encoding=encoding)
