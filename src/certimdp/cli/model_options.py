"""The options of every command that reads a model or a table."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certimdp.model.errors import CertimdpError

if TYPE_CHECKING:
    from certimdp.model.mdp import MDP


ModelFile = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL", help="A table (CSV, TSV, .gz, .xlsx, .parquet), a PRISM .tra or a .drn."
    ),
]


def _reading(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel="Reading files")


Column = Annotated[
    list[str] | None,
    _reading(
        "--column",
        "ROLE=NAME",
        "Name the column that plays a role, as in reward=profit. Repeat for more.",
    ),
]
RewardModel = Annotated[
    str | None, _reading("--reward-model", "NAME", "Which rewards of a PRISM or DRN model to use.")
]
Sheet = Annotated[str | None, _reading("--sheet", "NAME", "A workbook's sheet.")]
Encoding = Annotated[
    str | None,
    _reading(
        "--encoding", "NAME", "A table's encoding if it is not UTF-8, such as cp1252 or utf-16."
    ),
]


@dataclass(frozen=True)
class TableOptions:
    """How to read a table."""

    column: Column = None
    sheet: Sheet = None
    encoding: Encoding = None

    @property
    def names(self) -> dict[str, str | None]:
        """The `--column` options as a mapping. `ROLE=` says that no column plays the role."""
        names = {}
        for option in self.column or ():
            role, equals, name = option.partition("=")
            if not equals:
                raise CertimdpError(
                    f"Write --column as ROLE=NAME, like reward=profit, not {option!r}."
                )
            names[role.strip().replace("-", "_")] = name or None
        return names

    @property
    def keywords(self) -> dict[str, Any]:
        """As the library's readers take them."""
        return {"columns": self.names, "sheet": self.sheet, "encoding": self.encoding}


@dataclass(frozen=True)
class ModelOptions(TableOptions):
    """How to read a model, which may be a table."""

    reward_model: RewardModel = None

    def load(self, path: Path) -> "MDP":
        from certimdp.formats.models import read_mdp

        if ".py:" in str(path) or str(path).startswith(("example:", "gym:")):
            raise CertimdpError(
                f"{path} is not a model file. To sample it, use `certimdp learn`. To solve its "
                "exact model, if it has one, pass that to `certimdp.solve` in Python."
            )
        return read_mdp(path, reward_model=self.reward_model, **self.keywords)
