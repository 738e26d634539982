"""`certimdp solve`: the exact answer for a known model."""

import warnings
from dataclasses import dataclass
from math import floor, isfinite, log10
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certimdp.cli import options
from certimdp.cli.goal import Goal, Start
from certimdp.cli.model_options import ModelFile, ModelOptions, TableOptions
from certimdp.cli.named.policies import FORMS, Policies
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
Baseline = Annotated[
    str | None,
    typer.Option("--baseline", metavar="POLICY", help=f"Show the gain over this policy. {FORMS}"),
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
    baseline: Baseline = None,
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
    given = Policies(policy, baseline).read(mdp.space, TableOptions(reading.column))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", planner.PrecisionWarning)
        own = {
            k: planner.evaluate(mdp, x, criterion, tolerance=tolerance) for k, x in given.items()
        }
        solution = own.get("policy") or planner.solve(mdp, criterion, tolerance=tolerance)
    gain = None if baseline is None else Gain(solution, own["baseline"], origin)
    value = None if origin is None else solution.value_at(origin)
    if as_json:
        show_json(_record(solution, value) | (gain.record() if gain else {}))
    else:
        say(*_summary(solution, value, gain, solved=policy is None))
    if tolerance is not None and any(x.error_bound > tolerance for x in (solution, *own.values())):
        note(f"The tolerance {tolerance:g} is finer than float64 can prove for these values.")
        raise typer.Exit(NOT_REACHED)


@dataclass(frozen=True)
class Gain:
    """How much better `solution` does than `baseline`: more reward, or less cost."""

    solution: "Solution"
    baseline: "Solution"
    origin: Any

    @property
    def error_bound(self) -> float:
        return self.solution.error_bound + self.baseline.error_bound

    def at(self, state: Any) -> float:
        return self._between(self.solution.values[state], self.baseline.values[state])

    @property
    def at_start(self) -> float | None:
        if self.origin is None:
            return None
        return self._between(*(x.value_at(self.origin) for x in (self.solution, self.baseline)))

    def record(self) -> dict[str, Any]:
        return {
            "baseline_values": self.baseline.values,
            "improvement": {state: self.at(state) for state in self.solution.mdp.states},
            "start_improvement": self.at_start,
            "improvement_error_bound": self.error_bound,
        }

    def _between(self, new: float, old: float) -> float:
        if new == old:  # They may be infinite.
            return 0.0
        return old - new if self.solution.criterion.minimize else new - old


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


def _summary(
    solution: "Solution", value: float | None, gain: Gain | None, solved: bool
) -> list[str]:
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
    if gain and gain.at_start is not None:
        better = _shown(gain.at_start, gain.error_bound)
        lines.append(f"The improvement on the baseline at the start is {better}.")
    if words.remark and solved:
        lines.append(words.remark)
    bias, variables = _bias(solution), solution.mdp.valuations
    rows = (
        [state, action(solution.policy, number), _shown(solution.values[state], bound)]
        + ([_shown(gain.at(state), gain.error_bound)] if gain else [])
        + ([f"{bias[state]:.6g}"] if bias else [])
        + ([variables.get(state, "")] if variables else [])
        for number, state in enumerate(space.states)
    )
    header = ["state", "action", name] + ["improvement"] * bool(gain)
    header += ["bias"] * bool(bias) + ["variables"] * bool(variables)
    return ["\n".join(lines), table(header, rows, space.n_states)]


def _shown(value: float, bound: float) -> str:
    """`value` with no more decimals than its error bound supports."""
    if bound > 0 and isfinite(value):
        value = round(value, -floor(log10(bound))) + 0.0
    return f"{value:.10g}"
