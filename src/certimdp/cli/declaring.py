"""The options that declare what is known, for every command that takes a problem."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certimdp.cli.options import spliced

if TYPE_CHECKING:
    from certimdp.model.problem import Problem


def declaration(flag: str, metavar: str | None, help: str, **more: Any) -> Any:
    return typer.Option(
        flag, metavar=metavar, help=help, rich_help_panel="What you declare", **more
    )


def _chance(text: str) -> float:
    try:
        return float(Fraction(text) if "/" in text else text)
    except (ValueError, ArithmeticError):
        raise typer.BadParameter(f"{text!r} is not a probability such as 0.05 or 1/3.") from None


Successors = Annotated[
    Path | None,
    declaration(
        "--successors", "FILE", "A table of state, action and each possible next_state; or a model."
    ),
]
Rewards = Annotated[
    Path | None,
    declaration(
        "--rewards", "FILE", "A table of state, action, any next_state, and reward or low and high."
    ),
]
Known = Annotated[
    Path | None,
    declaration("--known", "FILE", "A model's table, with the rows of the pairs known exactly."),
]
MinProbability = Annotated[
    float | None,
    declaration("--min-probability", "P", "No possible successor is less likely.", parser=_chance),
]
MaxSuccessors = Annotated[
    int | None, declaration("--max-successors", "K", "No pair has more possible successors.")
]
Deterministic = Annotated[
    bool, declaration("--deterministic", None, "Each pair has one successor and one reward.")
]


@dataclass(frozen=True)
class Declared:
    """A flag for each of the library's `Declarations`."""

    successors: Successors = None
    rewards: Rewards = None
    known: Known = None
    min_probability: MinProbability = None
    max_successors: MaxSuccessors = None
    deterministic: Deterministic = False

    @property
    def given(self) -> dict[str, Any]:
        """The keywords that were given."""
        return {k: v for k, v in vars(self).items() if v is not None and v is not False}

    def added_to(self, problem: "Problem", encoding: str | None) -> "Problem":
        """`problem`, with these declarations beside its own."""
        if not self.given:
            return problem
        from certimdp.formats.declared import Tables
        from certimdp.model.adding import with_declarations

        tables = Tables(problem.space, problem.rewarded, encoding, bool(problem.duration_range))
        given = tables.read(self.given)
        return tables.noted(with_declarations(problem, **given))


with_declared = spliced("declared", Declared)
