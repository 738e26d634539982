"""The options that say what to optimise, and from where."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from certimdp.cli.named.states import named_in, states_from
from certimdp.model.by_state import Named
from certimdp.model.criteria import (
    Average,
    Criterion,
    Discounted,
    FiniteHorizon,
    Reachability,
    Total,
)
from certimdp.model.errors import CertimdpError
from certimdp.model.space import Space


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
        "probability, or file.py:name. Repeat it for equally likely starts.",
        "STATE",
    ),
]


@dataclass(frozen=True)
class Goal:
    """The flags that choose a criterion."""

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
        flags = {
            "--discount G": self.discount is not None and self.horizon is None,
            "--average": self.average,
            "--total": self.total,
            "--horizon T": self.horizon is not None,
            "--reach STATE": bool(self.reach),
        }
        if sum(flags.values()) != 1:
            raise CertimdpError(f"Say what to optimise with exactly one of {', '.join(flags)}.")
        for flag, given, owner, chosen in (
            ("--until", self.until, "--total", self.total),
            ("--return-range", self.return_range, "--total", self.total),
            ("--terminal", self.terminal, "--horizon", self.horizon is not None),
            ("--avoid", self.avoid, "--reach", self.reach),
        ):
            if given and not chosen:
                raise CertimdpError(f"{flag} goes with {owner}.")

    def criterion(self, space: Space, labels: Named = None) -> Criterion:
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

            path = self.terminal
            terminal = None if path is None else read_values(path, named_in(path, space))
            discount = 1.0 if self.discount is None else self.discount
            chosen = FiniteHorizon(self.horizon, discount, terminal)
        else:
            chosen = Average() if self.discount is None else Discounted(self.discount)
        chosen = replace(chosen, minimize=self.minimize)
        return chosen if space.unlisted else chosen.resolved(space)
