"""`certimdp solve`: the exact answer for a known model."""

import warnings
from math import floor, isfinite, log10
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certimdp.cli import model_options as reading
from certimdp.cli import options
from certimdp.cli.output import NOT_REACHED, note, say, show_json
from certimdp.model.criteria import Average, Discounted, FiniteHorizon, Reachability
from certimdp.model.errors import CertimdpError
from certimdp.report.numbers import at_most, counted, exact
from certimdp.report.terminal import table

if TYPE_CHECKING:
    from certimdp.planning.solution import Solution

PolicyFile = Annotated[
    Path | None,
    typer.Option("--policy", metavar="FILE", help="Evaluate this policy instead of solving."),
]
Tolerance = Annotated[
    float | None,
    typer.Option("--tolerance", metavar="E", help="The error bound to reach. By default, 1e-6."),
]


@options.with_goal
def solve(
    model: reading.ModelFile,
    goal: options.Goal,
    start: options.Start = None,
    policy: PolicyFile = None,
    tolerance: Tolerance = None,
    column: reading.Column = None,
    reward_model: reading.RewardModel = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Solve a known model exactly, or evaluate a policy on it."""
    from certimdp.formats.policies import read_policy
    from certimdp.planning import solve as planner

    mdp = reading.load_model(model, column, reward_model, sheet, encoding)
    for remark in mdp.notes:
        note(remark)
    criterion = goal.criterion(mdp.space, mdp.labels)
    origin = options.start_from(start, mdp.space, mdp.labels or None) or mdp.start
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", planner.PrecisionWarning)
        if policy is None:
            solution = planner.solve(mdp, criterion, tolerance=tolerance)
        else:
            own = read_policy(policy, mdp.space)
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
    from certimdp.model.policy import Schedule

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
    if isinstance(solution.policy, Schedule):
        record["schedule"] = [solution.policy.at(t) for t in range(len(solution.policy.choices))]
    return record


def _summary(solution: "Solution", value: float | None, solved: bool) -> list[str]:
    space, criterion, bound = solution.mdp.space, solution.criterion, solution.error_bound
    name = {Average: "gain", Reachability: "chance"}.get(type(criterion), "value")
    lines = [
        f"{'An optimal policy' if solved else 'Your policy'} for {_in_words(solution)}, "
        f"on {counted(space.n_states, 'state')} and {counted(space.n_pairs, 'pair')}.",
        f"Each {name} is right to within {at_most(bound, 2)}"
        + (", and no policy does better by more." if solved else "."),
    ]
    if value is not None:
        lines.append(f"The {name} at the start is {_shown(value, bound)}.")
    if isinstance(criterion, FiniteHorizon) and solved:
        lines.append("The actions are those of the first step; --json gives every step's.")
    bias, variables = _bias(solution), solution.mdp.valuations
    rows = (
        [state, solution.policy[state], _shown(solution.values[state], bound)]
        + ([f"{bias[state]:.6g}"] if bias else [])
        + ([variables.get(state, "")] if variables else [])
        for state in space.states
    )
    header = ["state", "action", name] + ["bias"] * bool(bias) + ["variables"] * bool(variables)
    return ["\n".join(lines), table(header, rows, space.n_states)]


def _in_words(solution: "Solution") -> str:
    criterion = solution.criterion
    unit = "cost" if criterion.minimize else "reward"
    match criterion:
        case Discounted(gamma=gamma):
            return f"{unit} at discount {exact(gamma)}"
        case FiniteHorizon(steps=steps, discount=discount, terminal=terminal):
            words = f"total {unit} of {counted(steps, 'step')}"
            words += f" at discount {exact(discount)}" if discount < 1 else ""
            return words + (" with terminal values" if terminal else "")
        case Reachability():
            target, avoid = (int(mask.sum()) for mask in criterion.masks(solution.mdp.space))
            words = f"the chance to reach {counted(target, 'target state')}"
            words += f" before {counted(avoid, 'other')}" if avoid else ""
            return words + (", minimised" if criterion.minimize else "")
        case Average():
            return (
                f"average {unit} per {'step' if solution.mdp.durations is None else 'unit of time'}"
            )
    return f"total {unit}"


def _shown(value: float, bound: float) -> str:
    """`value` with no more decimals than its error bound supports."""
    if bound > 0 and isfinite(value):
        value = round(value, -floor(log10(bound))) + 0.0
    return f"{value:.10g}"
