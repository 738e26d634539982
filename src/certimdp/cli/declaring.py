"""The options that describe a problem, and those that declare what is known of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certimdp.model.errors import CertimdpError
from certimdp.model.naming.cells import infer_labels, unmet_label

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


LIST_HELP = "as 0..9, as low,high or in a table with a column `{}`. Default: those in the log."
RewardRange = Annotated[
    tuple[float, float] | None,
    declaration("--reward-range", "LOW HIGH", "The least and the greatest reward possible."),
]
DurationRange = Annotated[
    tuple[float, float] | None,
    declaration("--duration-range", "LOW HIGH", "The shortest and the longest that a step takes."),
]
States = Annotated[
    str | None, declaration("--states", "LIST", "All the states, " + LIST_HELP.format("state"))
]
Actions = Annotated[
    str | None, declaration("--actions", "LIST", "All the actions, " + LIST_HELP.format("action"))
]
Pairs = Annotated[
    Path | None,
    declaration("--pairs", "FILE", "A table of state and action, if actions differ by state."),
]
Episodic = Annotated[
    bool, declaration("--episodic", None, "The process can terminate, even if the log never does.")
]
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
        from certimdp.formats.declared import DeclarationTables
        from certimdp.model.adding import with_declarations

        if problem.space.unlisted and (self.successors or self.rewards or self.known):
            raise CertimdpError("--successors, --rewards and --known need the states to be listed.")
        tables = DeclarationTables(
            problem.space, problem.rewarded, encoding, bool(problem.duration_range)
        )
        given = tables.read(self.given)
        return tables.noted(with_declarations(problem, **given))


Fallback = Annotated[
    str | None,
    declaration("--fallback", "ACTION", "With no states listed, the action where none was tried."),
]
MaxStates = Annotated[
    int | None, declaration("--max-states", "N", "With no states listed, stop at this many.")
]


@dataclass(frozen=True)
class Beyond:
    """The options for states that are not listed."""

    fallback: Fallback = None
    max_states: MaxStates = None

    def applied_to(self, problem: "Problem") -> "Problem":
        fallback = None if self.fallback is None else unmet_label(self.fallback)
        return problem.choosing(fallback, self.max_states)


@dataclass(frozen=True)
class Described:
    """The problem itself, where no simulator or model gives it."""

    reward_range: RewardRange = None
    duration_range: DurationRange = None
    states: States = None
    actions: Actions = None
    pairs: Pairs = None
    episodic: Episodic = False

    def space(self, encoding: str | None) -> dict[str, Any]:
        """The `states=` and `actions=` that --states, --actions and --pairs stand for."""
        from certimdp.formats.tables.labelling import read_pairs

        if self.pairs is None:
            return {
                "states": _listed(self.states, "state", encoding),
                "actions": _listed(self.actions, "action", encoding),
            }
        if self.states is not None or self.actions is not None:
            raise CertimdpError("--pairs lists the states and the actions. Give it alone.")
        actions_of = read_pairs(self.pairs, encoding)
        return {"states": actions_of, "actions": actions_of.__getitem__}


def _listed(text: str | None, kind: str, encoding: str | None) -> Sequence[Any] | None:
    """The labels in `0..9` (both ends included), in `low,high`, or in a file."""
    from certimdp.formats.tables.labelling import read_labels

    if text is None:
        return None
    if ends := re.fullmatch(r"(-?\d{1,30})\.\.(-?\d{1,30})", text):
        return range(int(ends[1]), int(ends[2]) + 1)
    if "," not in text and Path(text).suffix:
        return read_labels(text, kind, encoding)
    return infer_labels([word.strip() for word in text.split(",")])
