"""`certimdp inspect`: the structure of a known model."""

import sys
from contextlib import redirect_stdout
from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certimdp.cli import options
from certimdp.cli.goal import AverageFlag, Discount, Minimize
from certimdp.cli.model_options import ModelOptions
from certimdp.cli.named.targets import TargetName, open_target
from certimdp.cli.output import say, show_json
from certimdp.model.criteria import Average, Discounted
from certimdp.model.errors import CertimdpError
from certimdp.report.numbers import at_least, counted
from certimdp.report.terminal import table

if TYPE_CHECKING:
    from certimdp.model.by_pair import ByPair
    from certimdp.planning.inspection.inspect import Inspection

TheoremEpsilon = Annotated[
    float | None,
    typer.Option(
        "--epsilon", metavar="E", help="With --discount, add the terms of BESPOKE's Theorem 2."
    ),
]
Effort = Annotated[
    float,
    typer.Option(
        "--effort", metavar="X", help="Work this many times longer before settling for a bound."
    ),
]
TERMS = "reward_variance", "value_variance", "calls"


def inspect(
    target: TargetName,
    *,
    discount: Discount = None,
    average: AverageFlag = False,
    minimize: Minimize = False,
    epsilon: TheoremEpsilon = None,
    effort: Effort = 1.0,
    reading: ModelOptions,
    as_json: options.Json = False,
) -> None:
    """Show a model's class, bias span, diameter, mixing time, period and action gaps.

    The gaps are for average reward, unless --discount is given.
    """
    if average and discount is not None:
        raise CertimdpError("Say what to optimise with exactly one of --discount G, --average.")
    criterion = (
        Average(minimize=minimize) if discount is None else Discounted(discount, minimize=minimize)
    )
    if epsilon is not None and discount is None:
        raise CertimdpError("--epsilon goes with --discount.")

    from certimdp.planning.inspection.inspect import inspect as inspect_model

    with redirect_stdout(sys.stderr):  # A script may print.
        mdp = open_target(target, reading).exact()
    found = inspect_model(mdp, criterion, effort=effort)
    columns = {"gap": found.gaps}
    if epsilon is not None and isinstance(criterion, Discounted):
        from certimdp.methods.papers.bespoke_terms import sample_terms

        terms = sample_terms(mdp, criterion, epsilon=epsilon)
        columns |= {name: getattr(terms, name) for name in TERMS}
    if as_json:
        show_json(_record(found, columns))
        return
    size = f"{counted(len(mdp.states), 'state')}, {counted(len(found.gaps), 'pair')}"
    ending = " The end of an episode counts as one more state." * mdp.episodic
    say(f"{size}.{ending}", _facts(found), _closest(columns))


def _record(found: "Inspection", columns: dict[str, "ByPair"]) -> dict[str, Any]:
    names = [field.name for field in fields(found)]
    names += ["communicating", "weakly_communicating", "periodic", "smallest_gap"]
    rows = zip(found.gaps, *(own.array.tolist() for own in columns.values()), strict=True)
    keys = "state", "action", *columns
    gaps = [dict(zip(keys, (*pair, *numbers), strict=True)) for pair, *numbers in rows]
    return {name: getattr(found, name) for name in names} | {"gaps": gaps}


def _facts(found: "Inspection") -> str:
    kind = found.kind if found.weakly_communicating else "not even weakly communicating"
    rows = [
        ("bias span H", _number(found.span)),
        ("diameter D", _number(found.diameter, found.diameter_is_lower_bound)),
        ("mixing time", _number(found.mixing_time, found.mixing_time_is_lower_bound)),
        ("best policy", f"period {found.period}" if found.periodic else "aperiodic"),
        ("smallest gap", "none" if found.smallest_gap is None else _number(found.smallest_gap)),
    ]
    return table(("class", kind), rows)


def _closest(columns: dict[str, "ByPair"]) -> str:
    """The actions that lose least. With Theorem 2's terms, the pairs that cost most."""
    gaps = columns["gap"]
    if "calls" in columns:
        title, order = "The pairs that need most calls:", (-columns["calls"].array).argsort()
    else:
        title, order = "The closest of the worse actions:", gaps.array.argsort(kind="stable")
        order = order[gaps.array[order] > 0]
    rows = (
        (*gaps.space.labels(pair), *(_number(own.array[pair]) for own in columns.values()))
        for pair in order
    )
    header = "state", "action", *(name.replace("_", " ") for name in columns)
    return f"{title}\n{table(header, rows, len(order), limit=10)}" if len(order) else ""


def _number(value: float, is_lower_bound: bool = False) -> str:
    if is_lower_bound:
        return f"at least {at_least(value, 6)} (a lower bound; --effort may raise it)"
    return "infinite" if value == float("inf") else f"{value:.6g}"
