"""`certimdp solve`: the exact answer for a known model."""

import warnings
from math import floor, isfinite, log10
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certimdp.cli import options
from certimdp.cli.goal import Goal, Start
from certimdp.cli.model_options import ModelFile, ModelOptions
from certimdp.cli.named.policies import FORMS, policy_from
from certimdp.cli.named.states import start_from
from certimdp.cli.output import NOT_REACHED, note, say, show_json
from certimdp.model.errors import CertimdpError
from certimdp.report.numbers import at_most, counted
from certimdp.report.terminal import table

if TYPE_CHECKING:
    from certimdp.planning.solution import Solution

PolicyFile = Annotated[
    str | None,
    typer.Option("--policy", metavar="POLICY", help=f"Evaluate this, and do not solve. {FORMS}"),
]
Tolerance = Annotated[
    float | None,
    typer.Option("--tolerance", metavar="E", help="The error bound to reach. By default, 1e-6."),
]


def solve(
    model: ModelFile,
    *,
    goal: Goal,
    start: Start = None,
    policy: PolicyFile = None,
    tolerance: Tolerance = None,
    reading: ModelOptions,
    as_json: options.Json = False,
) -> None:
    """Solve a known model exactly, or evaluate a policy on it."""

    from certimdp.planning import solve as planner

    mdp = reading.load(model)
    for remark in mdp.notes:
        note(remark)
    criterion = goal.criterion(mdp.space, mdp.labels)
    origin = start_from(start, mdp.space, mdp.labels or None) or mdp.start
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", planner.PrecisionWarning)
        if policy is None:
            solution = planner.solve(mdp, criterion, tolerance=tolerance)
        else:
            own = policy_from(policy, mdp.space)
            solution = planner.evaluate(mdp, own, criterion, tolerance=tolerance)
    value = None if origin is None else solution.value_at(origin)
    if as_json:
        show_json(_record(solution, value))
    else:
        say(*_summary(solution, value, solved=policy is None))
    if tolerance is not None and solution.error_bound > tolerance:
        note(f"The tolerance {tolerance:g} is finer than float64 can prove for these values.")
        raise typer.Exit(NOT_REACHED)


def _bias(solution: "Solution") -> Any:
    """The bias, if there is one and float64 can find it. The gains stand without it."""
    try:
        return solution.bias
    except CertimdpError as error:
        note(str(error))
        return None


def _record(solution: "Solution", value: float | None) -> dict[str, Any]:
    from certimdp.report.records import schedule_of

    record = {
        "criterion": solution.criterion,
        "policy": solution.policy,
        "values": solution.values,
        "bias": _bias(solution),
        "error_bound": solution.error_bound,
        "start_value": value,
        "notes": solution.mdp.notes,
    }
    if solution.mdp.valuations:
        record["valuations"] = solution.mdp.valuations
    return record | schedule_of(solution.policy)


def _summary(solution: "Solution", value: float | None, solved: bool) -> list[str]:
    from certimdp.report.criteria import Setting, words_of
    from certimdp.report.wording import action

    mdp, criterion, bound = solution.mdp, solution.criterion, solution.error_bound
    setting = Setting(space := mdp.space, mdp.reward_range, mdp.episodic, mdp.duration_range)
    words = words_of(criterion, setting)
    name, aim = words.noun, "minimise" if criterion.minimize else "maximise"
    lines = [
        f"{f'An optimal policy to {aim}' if solved else 'Your policy, judged by'} {words.measure}, "
        f"on {counted(space.n_states, 'state')} and {counted(space.n_pairs, 'pair')}.",
        f"Each {name} is right to within {at_most(bound, 2)}"
        + (", and no policy does better by more." if solved else "."),
    ]
    if value is not None:
        lines.append(f"The {name} at the start is {_shown(value, bound)}.")
    if words.remark and solved:
        lines.append(words.remark)
    bias, variables = _bias(solution), solution.mdp.valuations
    rows = (
        [state, action(solution.policy, number), _shown(solution.values[state], bound)]
        + ([f"{bias[state]:.6g}"] if bias else [])
        + ([variables.get(state, "")] if variables else [])
        for number, state in enumerate(space.states)
    )
    header = ["state", "action", name] + ["bias"] * bool(bias) + ["variables"] * bool(variables)
    return ["\n".join(lines), table(header, rows, space.n_states)]


def _shown(value: float, bound: float) -> str:
    """`value` with no more decimals than its error bound supports."""
    if bound > 0 and isfinite(value):
        value = round(value, -floor(log10(bound))) + 0.0
    return f"{value:.10g}"
