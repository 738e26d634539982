"""Why a run ends or is refused, and what to change."""

from certimdp.methods.adaptive.adaptive import Adaptive
from certimdp.methods.method import Advice, Method
from certimdp.methods.task import Task
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.results.forecast import Forecast, duration
from certimdp.results.result import Status
from certimdp.samples.tally import MAX_COUNT

DAY = 86_400
KEEPS = "a run on the same folder, or with samples=result.samples, keeps these samples."
GAIN = (
    " Epsilon aims at the best policy. To aim at the gain over the baseline, which often takes far "
    "fewer calls, give precision (--precision) instead."
)


def ending(
    task: Task, advice: Advice, calls: int, cut_short: Status | None, forecast: Forecast | None
) -> tuple[Status, str]:
    """The status and the message of a run. `cut_short` is set if it was not left to end."""
    aim, wants_more = task.aim(advice.certificate), advice.request is not None
    if cut_short is Status.RUNNING:
        return Status.RUNNING, "The run is not over. Answer the open requests to lower the bound."
    if task.certifies(advice.certificate):
        return Status.CERTIFIED, f"The bound reached {aim.name} = {aim.target:g}."
    need, asked = "", f"{aim.name.capitalize()} = {aim.target or 0:g}"
    if forecast:
        need = f" {asked} may take {forecast.calls_in_words} calls in all."
    elif aim.target is not None and advice.forecast and calls < advice.forecast < float("inf"):
        need = f" {asked} may take about {advice.forecast:.2g} calls in all."
    if advice.stall:
        need = f" {advice.stall}"
    gain = GAIN * bool(task.baseline and task.epsilon and not (task.policy or task.precision))
    if cut_short is Status.INTERRUPTED:
        return Status.INTERRUPTED, (
            f"Interrupted after {calls:,} calls.{need} To go on, run again on the same folder, or "
            "pass samples=result.samples."
        )
    if cut_short is Status.STALLED and forecast and forecast.seconds:
        tie = "" if aim.on_values else " Actions that are tied, or nearly, make a small one dear."
        return Status.STALLED, (
            f"Stopped early, after {calls:,} calls. {asked} looks out of reach: it may take "
            f"{forecast.calls_in_words} calls, or over {duration(forecast.seconds[0])}.{tie} "
            f"Raise {aim.name}, or set a budget to go on regardless; {KEEPS}{gain}"
        )
    if advice.stall and not wants_more:
        return Status.STALLED, advice.stall
    if task.budget is not None and calls >= task.budget:
        change = "to lower the bound" if aim.target is None else f"or {aim.name}"
        return Status.BUDGET, (
            f"The budget of {task.budget:,} calls is spent.{need} Raise the budget {change}; "
            f"{KEEPS}{gain}"
        )
    if cut_short is Status.TIME_LIMIT:
        change = "to lower the bound" if aim.target is None else f"or {aim.name}"
        return Status.TIME_LIMIT, (
            f"The time limit is reached, after {calls:,} calls.{need} Raise the time limit "
            f"{change}; {KEEPS}{gain}"
        )
    if aim.target is None:
        return Status.FINISHED, "The method needs no more samples."
    return Status.FINISHED, (
        f"The method drew all that it asks for, but those samples alone do not prove {aim.name}. "
        "Adaptive() can go on from them."
    )


def require_affordable(method: Method, task: Task, problem: Problem) -> None:
    """Refuse at once a method that is unfit, or is sure to ask for more than can be had."""
    if problem.rule is not None and not method.TAKES_SHOCKS:
        raise CertimdpError(
            f"{type(method).__name__} samples each pair on its own, so it cannot use draws of "
            "Shocks. Use Adaptive() or Uniform()."
        )
    if problem.travels and not method.TRAVELS:
        raise CertimdpError(
            f"{type(method).__name__} needs calls at pairs of its choosing, and an Environment "
            "cannot be put into a state. Use Adaptive() or Uniform()."
        )
    if problem.space.unlisted and not isinstance(method, Adaptive):
        raise CertimdpError(
            f"{type(method).__name__} needs the states to be listed. Give states=, or use the "
            "default method, Adaptive()."
        )
    need = method.need(task, problem)
    if task.budget is not None and need > task.budget:
        why = f"which is over the budget of {task.budget:,}"
        raise CertimdpError(refusal(method, need, why, "raise the budget"))
    if need > MAX_COUNT * problem.space.n_pairs:
        why = f"which is more than can be counted ({MAX_COUNT:.0e} at each pair)"
        raise CertimdpError(refusal(method, need, why, "lower the discount"))


def too_slow(method: Method, need: float, seconds: float) -> str | None:
    """The refusal of a method whose `need` takes `seconds` more, if that is over a day."""
    if seconds <= DAY:
        return None

    return refusal(
        method,
        need,
        f"which would take at least {duration(seconds)} on this simulator",
        "sample a known model with mdp.simulator(), at no cost per call; add workers; set a budget "
        "of that many calls to run anyway",
    )


def refusal(method: Method, need: float, why: str, remedy: str) -> str:
    return (
        f"{type(method).__name__} needs {float(min(need, 1e300)):.3g} calls, {why}. Ways forward: "
        "use the default method, Adaptive(), which needs far fewer; raise epsilon; "
        f"{remedy}; or shrink a paper's constants with scale= (--scale), which gives up its "
        "guarantee but keeps the certificate."
    )
