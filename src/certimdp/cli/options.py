"""Options that several subcommands share, and their translation into the library's arguments."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certimdp.model.arrays import Bools
from certimdp.model.by_state import Named, mask_of, states_of
from certimdp.model.criteria import (
    Average,
    Criterion,
    Discounted,
    FiniteHorizon,
    Reachability,
    Total,
)
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.expressions import expression_mask, is_expression

if TYPE_CHECKING:
    from certimdp.model.naming.labels import Labels
    from certimdp.model.space import Space

Command = Callable[..., None]


def whole_number(text: str | int) -> int:
    """A count as people type it: 2000000, 2_000_000 or 2e6."""
    with suppress(ArithmeticError):
        number = Decimal(text)
        if 0 <= number < 10**30 and number == int(number):
            return int(number)
    raise typer.BadParameter(f"{text!r} is not a whole number such as 50000 or 2e6.")


def _goal(flag: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(flag, help=help, metavar=metavar, rich_help_panel="What to optimise")


Discount = Annotated[float | None, _goal("--discount", "Discounted reward, with factor G.", "G")]
AverageFlag = Annotated[bool, _goal("--average", "Long-run reward per step, or per unit of time.")]
TotalFlag = Annotated[bool, _goal("--total", "Total reward until termination.")]
_SET = "A state, a label, or an expression such as `'finished & !agree'`. Repeat it for more."
Until = Annotated[list[str] | None, _goal("--until", f"With --total, stop here. {_SET}", "STATE")]
ReturnRange = Annotated[
    tuple[float, float] | None,
    _goal("--return-range", "With --total, bounds on the total still to come.", "LOW HIGH"),
]
Horizon = Annotated[
    int | None, _goal("--horizon", "Total reward of the first T steps, with any --discount.", "T")
]
Terminal = Annotated[
    Path | None,
    _goal("--terminal", "With --horizon, a table of each state and its value at the end.", "FILE"),
]
Reach = Annotated[list[str] | None, _goal("--reach", f"The chance to get here. {_SET}", "STATE")]
Avoid = Annotated[list[str] | None, _goal("--avoid", "With --reach, fail on these.", "STATE")]
Minimize = Annotated[bool, _goal("--minimize", "The rewards are costs: make them small.")]
Start = Annotated[
    list[str] | None,
    _goal(
        "--start",
        "A start state, a model's label for a set of states, or a file with the columns state and "
        "probability. Repeat it for equally likely starts.",
        "STATE",
    ),
]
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
class Goal:
    """The flags that choose a criterion. A subcommand takes them all through `with_goal`."""

    discount: Discount = None
    average: AverageFlag = False
    total: TotalFlag = False
    until: Until = None
    return_range: ReturnRange = None
    horizon: Horizon = None
    terminal: Terminal = None
    reach: Reach = None
    avoid: Avoid = None
    minimize: Minimize = False

    def __post_init__(self) -> None:
        _require_one(
            {
                "--discount G": self.discount is not None and self.horizon is None,
                "--average": self.average,
                "--total": self.total,
                "--horizon T": self.horizon is not None,
                "--reach STATE": bool(self.reach),
            }
        )
        for flag, given, owner, chosen in (
            ("--until", self.until, "--total", self.total),
            ("--return-range", self.return_range, "--total", self.total),
            ("--terminal", self.terminal, "--horizon", self.horizon is not None),
            ("--avoid", self.avoid, "--reach", self.reach),
        ):
            if given and not chosen:
                raise CertimdpError(f"{flag} goes with {owner}.")

    def criterion(self, space: "Space", labels: Named = None) -> Criterion:
        """The criterion, resolved for these states and their `labels`."""
        chosen: Criterion
        if self.reach:
            target = states_from("--reach", self.reach, space, labels)
            if not target:
                raise CertimdpError(f"--reach: no state is in {' or '.join(self.reach)}.")
            chosen = Reachability(target, states_from("--avoid", self.avoid, space, labels))
        elif self.total:
            chosen = Total(states_from("--until", self.until, space, labels), self.return_range)
        elif self.horizon is not None:
            from certimdp.formats.values import read_values

            terminal = None if self.terminal is None else read_values(self.terminal, space)
            discount = 1.0 if self.discount is None else self.discount
            chosen = FiniteHorizon(self.horizon, discount, terminal)
        else:
            chosen = Average() if self.discount is None else Discounted(self.discount)
        return replace(chosen, minimize=self.minimize).resolved(space)


def spliced(name: str, group: type) -> Callable[[Command], Command]:
    """A decorator that gives a subcommand the flags of `group` in place of its parameter `name`.

    If that has the default None, it stays None when no flag is given.
    """

    def decorate(command: Command) -> Command:
        own, flags = signature(command).parameters, signature(group).parameters
        every = [p for key in own for p in (flags.values() if key == name else [own[key]])]

        @wraps(command)
        def run(**given: Any) -> None:
            chosen = {key: given.pop(key) for key in flags}
            unset = all(value is None or value is False or value == [] for value in chosen.values())
            given[name] = None if unset and own[name].default is None else group(**chosen)
            command(**given)

        vars(run)["__signature__"] = Signature([p.replace(kind=p.KEYWORD_ONLY) for p in every])
        run.__annotations__ = {p.name: p.annotation for p in every}
        return run

    return decorate


with_goal = spliced("goal", Goal)


def states_from(flag: str, texts: list[str] | None, space: "Space", labels: Named) -> list[Any]:
    """All the states that `texts` name, each a label, a state or an expression of them."""

    def named(text: str) -> Bools:
        if labels and text in labels:
            return mask_of(text, space, labels)
        return mask_of([label_from(text, space.states)], space)

    mask = mask_of((), space)
    for text in texts or ():
        try:
            try:
                mask |= named(text)
            except CertimdpError:
                if "," in text or not is_expression(text):  # Brackets with a comma are a tuple.
                    raise
                mask |= expression_mask(text, named)
        except CertimdpError as error:
            known = f" The labels are {', '.join(sorted(labels))}." if labels else ""
            raise CertimdpError(f"{flag}: {error}{known}") from None
    return list(states_of(mask, space))


def _require_one(flags: dict[str, bool]) -> None:
    if sum(flags.values()) != 1:
        raise CertimdpError(f"Say what to optimise with exactly one of {', '.join(flags)}.")


def label_from(text: str, labels: "Labels") -> Any:
    """The label that was typed: `low`, `3`, or a tuple as `(2, 5)` or `2,5`."""
    from certimdp.model.naming.cells import Matcher

    matcher = Matcher(labels)
    for spelling in text, f"({text})":
        if (found := matcher.find(spelling)) is not None:
            return labels[found]
    raise CertimdpError(f"There is no {labels.kind} {text!r}. The {labels.kind}s are {labels}.")


def start_from(
    texts: list[str] | None, space: "Space", named: Mapping[str, Sequence[Any]] | None = None
) -> dict[Any, float] | None:
    """The `start=` argument: one file of probabilities, or states and `named` sets of them."""
    if not texts:
        return None
    chosen: dict[Any, None] = {}
    for text in texts:
        try:
            chosen[label_from(text, space.states)] = None
        except CertimdpError:
            if named and named.get(text):
                chosen |= dict.fromkeys(named[text])
            elif len(texts) == 1 and Path(text).is_file():
                from certimdp.formats.policies import read_start

                return read_start(text, space)
            else:
                raise
    return dict.fromkeys(chosen, 1 / len(chosen))
