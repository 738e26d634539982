"""The guarantee and its assumptions in plain sentences, the same in every medium."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import inf, isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from certimdp.certificate.certificate import between
from certimdp.certificate.start import Resets
from certimdp.model.policy import ByState, RandomisedPolicy, Schedule
from certimdp.model.problem import Problem
from certimdp.report import numbers, shocks
from certimdp.report.criteria import Setting, Words, words_of
from certimdp.report.met import elsewhere, shown_order
from certimdp.report.numbers import at_most, confidence, counted, exact
from certimdp.report.terminal import one_line, shortened

if TYPE_CHECKING:
    from certimdp.results.result import Result

FRESH = "Each outcome is a fresh draw that depends only on the state and the action."
CHANGES_SHOWN = 3  # Of one state's action over time.
ACTIONS_SHOWN = 5  # Of one state's randomised choice.
WORTH_SAYING = 10  # Seconds.
NEARLY = 1 - 1e-9  # Of a range, the part that is as good as all of it.


def words(result: "Result") -> Words:
    """How to speak of the result's criterion."""
    problem = result.samples.problem
    setting = Setting(problem.space, problem.reward_range, problem.episodic, problem.duration_range)
    return words_of(result.criterion, setting)


def interval(words: Words, low: float, high: float, within: float | None = None) -> str:
    """An interval on a value, rounded outward, but not past what any value can be."""
    least, most = words.limits if words.exact else (-inf, inf)
    return numbers.interval(max(low, least), min(high, most), within or inf)


def amount(words: Words, value: float, aim: float | None = None) -> str:
    """A loss or a width, rounded up, with the digits that it takes to stay within a met `aim`."""
    limit = aim if aim is not None and value <= aim else inf
    value = min(value, words.limits[1] - words.limits[0] if words.exact else inf)
    texts = (at_most(value, digits) for digits in range(3, 18))
    return next(text for text in texts if not float(text) > limit)


def units(result: "Result") -> str:
    """Those that the user gave. A chance has none."""
    return one_line(result.caption.units) if words(result).paid else ""


def in_units(result: "Result", number: str) -> str:
    return f"{number} {units(result)}".rstrip()


def verdict(result: "Result") -> str:
    """What was reached, against the epsilon and the precision that were asked for."""
    own, clauses = words(result), []
    if result.epsilon is not None or result.precision is None:
        loss = own.short, "no limit yet on the gap to the best policy"
        clauses.append(_against(own, result.loss_bound, loss, "epsilon", result.epsilon))
    if result.precision is not None:
        best = in_question(result)
        known = f"{best} known to a width of {{}}", f"no finite interval on the {best}"
        width = result.task.width(result.certificate)
        clauses.append(_against(own, width, known, "precision", result.precision))
    if result.epsilon is None and result.precision is None:
        return f"{clauses[0][0].upper()}{clauses[0][1:]}"
    return f"{'Certified' if result.certified else 'Not certified'}: {'; '.join(clauses)}"


def in_question(result: "Result") -> str:
    """What a precision is for."""
    if result.task.baseline is not None:
        kept = result.task.policy is None and not result.changes
        return "possible improvement" if kept else "improvement"
    return f"{'best ' * (result.task.policy is None)}{words(result).noun}"


def _against(own: Words, value: float, texts: tuple[str, str], name: str, aim: float | None) -> str:
    """`texts` are for a finite `value` and for an infinite one."""
    if not isfinite(value):
        return texts[1] + (f", for {name} {exact(aim)}" if aim else "")
    reached = texts[0].format(amount(own, value, aim))
    if aim is None:
        return reached
    return f"{reached}, {'within' if value <= aim else 'above'} {name} {exact(aim)}"


def guarantee(result: "Result") -> str:
    """What is proved about the loss."""
    own, loss = words(result), result.loss_bound
    change = "lowers" if result.criterion.minimize else "raises"
    if not isfinite(loss):
        return (
            f"The samples set no limit on how much another policy {change} {own.measure}, "
            f"{origin(result)}. That proves nothing yet."
        )
    bound = in_units(result, amount(own, loss, result.epsilon))
    claim = f"no other policy {change} {own.measure} by more than {bound}"
    if loss == 0:
        claim = f"this policy is optimal for {own.measure}"
    sentence = f"With probability at least {confidence(result.delta)}, {claim}, {origin(result)}."
    if is_empty(own, loss):
        sentence += " That proves nothing yet, as every policy meets it."
    return sentence


def worth(result: "Result") -> str:
    """What is proved about the best value and the policy's: at the start, or for a precision."""
    own, best, start = words(result), result.certificate.best_bounds, result.task.start
    name, same = f"the best {own.noun}", f"With the same {confidence(result.delta)}"
    if not isfinite(result.loss_bound):
        same = f"With probability at least {confidence(result.delta)}"
    width = replace(result.task, policy=None).width(replace(result.certificate, improvement=None))
    if start is not None:
        mine = interval(own, *between(result.certificate.value_bounds, start))
        if best is None:
            return f"{same}, this policy's {own.noun} at the start is {mine}."
        low, high = between(best, start)
        theirs = interval(own, low, high, result.precision)
        sentence = f"{same}, {name} at the start is {theirs}, and this policy's is {mine}."
    elif result.precision is None or result.task.policy or result.task.baseline:
        return ""
    elif isfinite(width):
        wide = amount(own, width, result.precision)
        sentence = f"{same}, {name} in each state is in an interval at most {wide} wide."
    else:
        return f"In some states, the samples give no finite interval on {name}."
    if isfinite(width) and is_empty(own, width):
        sentence += " That interval on the best proves nothing yet, as it holds every possibility."
    return sentence


def origin(result: "Result") -> str:
    if isinstance(result.task.start, Resets):
        return "on average from a reset"
    if (start := result.start) is None:
        return "from any state"
    if len(start) == 1:
        return f"from state {one_line(next(iter(start)))}"
    return f"on average over the {len(start):,} start states"


def is_empty(own: Words, width: float) -> bool:
    """Whether a loss or a width is so large that it needs no sample."""
    return width == inf or width >= NEARLY * (own.limits[1] - own.limits[0]) > 0


def columns(result: "Result") -> dict[str, Any]:
    """The intervals for a table of states, by heading. A precision adds the best value's."""
    own, certificate = words(result), result.certificate
    found = {own.heading: certificate.value_bounds}
    on_best = result.precision is not None and not (result.task.policy or result.task.baseline)
    if on_best and certificate.best_bounds is not None:
        found[f"best {own.noun}"] = certificate.best_bounds
    for states, value in own.fixed:
        found = {name: np.where(states[:, None], value, x) for name, x in found.items()}
    return found


def rows(result: "Result") -> Iterator[tuple[Any, ...]]:
    """Each state, its action, and its intervals under `columns`."""
    own, shown = words(result), columns(result).values()
    policy = result.policy
    for number in shown_order(policy.space).tolist():
        yield (
            policy.space.states[number],
            action(policy, number),
            *(interval(own, x[number, 0], x[number, 1], result.precision) for x in shown),
        )


def action(policy: ByState, number: int) -> Any:
    """What the policy plays in the state of that number; in words, if that changes with time."""
    first = policy[policy.space.states[number]]
    if isinstance(policy, RandomisedPolicy):
        return shares(first) if len(first) > 1 else next(iter(first))
    if not isinstance(policy, Schedule):
        return first
    choices, actions = policy.choices[:, number], policy.space.actions_in(number)
    steps = np.flatnonzero(choices[1:] != choices[:-1]) + 1
    later = [f"{shortened(actions[choices[t]])} from step {t:,}" for t in steps[:CHANGES_SHOWN]]
    later += ["…"] * (len(steps) > CHANGES_SHOWN)
    return f"{shortened(first)}, then {', '.join(later)}" if later else first


def shares(chances: Mapping[Any, float]) -> str:
    """Actions with their chances, the likeliest first."""
    likeliest = sorted(chances, key=chances.__getitem__, reverse=True)[:ACTIONS_SHOWN]
    named = [f"{shortened(each)} {100 * chances[each]:.3g}%" for each in likeliest]
    return ", ".join(named + ["…"] * (len(chances) > ACTIONS_SHOWN))


def widest(result: "Result") -> str:
    """How far apart the limits on the policy's value are."""
    low, high = result.certificate.value_bounds.T
    if endless := int((~np.isfinite(low) | ~np.isfinite(high)).sum()):
        return f"In {counted(endless, 'state')}, one or both are infinite."
    return f"They are at most {amount(words(result), float((high - low).max()))} apart."


def assumptions(result: "Result") -> tuple[str, ...]:
    """Everything that the guarantee takes on the user's word."""
    problem = result.samples.problem
    own = words(result)
    return (
        *_extent(problem),
        *(shocks.assumptions(problem.rule, bool(result.method)) if problem.rule else [FRESH]),
        *own.assumed,
        *(line for line in problem.statements if own.paid or not line.startswith("The rewards ")),
        *problem.notes,
    )


def _extent(problem: Problem) -> tuple[str, ...]:
    """What is assumed about the states and actions that there are."""
    space = problem.space
    if space.unlisted:
        return (
            f"There may be any number of states beyond the {space.n_states:,} met. The bound holds "
            "whatever they are worth, and whatever is done in those with no sample.",
            "No state or action was left out of the samples because of its own outcomes.",
        )
    size = f"{counted(space.n_states, 'state')} and {counted(space.n_pairs, 'state-action pair')}"
    if problem.listed:
        return (f"The {size} that were declared are all there are.",)
    source, one = "They were taken from the log, not declared", "a state or action"
    if problem.states_from_log and not problem.actions_from_log:
        source, one = "The actions were declared, but the states came from the log", "a state"
    elif problem.actions_from_log and not problem.states_from_log:
        source, one = "The states were declared, but the actions came from the log", "an action"
    return (
        f"The {size} are all there are. {source}, so {one} that it never shows is not covered.",
    )


def caveat(result: "Result") -> str:
    """An assumption that is so often false that it comes first."""
    problem = result.samples.problem
    if problem.space.unlisted or not problem.states_from_log:
        return ""
    return (
        f"This takes the log's {counted(problem.space.n_states, 'state')} for all there are. "
        "Declare states= (--states), or give start= (--start) for a bound that allows for more."
    )


def remark(result: "Result") -> str:
    """What a table of the policy leaves out."""
    return f"{words(result).remark} {elsewhere(result)}".strip()


def estimate(result: "Result") -> str:
    """The estimated loss, marked as no proof."""
    if not isfinite(result.estimated_loss):
        return "Estimate, not a proof: the gap to the best policy may be infinite."
    size = f"below {at_most(result.estimated_loss, 2)}" if result.estimated_loss else "0"
    return (
        f"Estimate, not a proof: the gap to the best policy is probably {size}, "
        "barring outcomes too rare to have been seen."
    )


def time_needed(result: "Result") -> str:
    """It differs from run to run, so it is left out where it is short."""
    if not (ahead := result.forecast) or not ahead.seconds or ahead.seconds[1] < WORTH_SAYING:
        return ""
    return f"At this run's pace, the aim is {ahead.time_in_words} away."


def method_claim(result: "Result") -> str:
    """What a published method's own theorem says of the run. The bound does not rest on it."""
    return getattr(result.details, "reason", "")


def requests(result: "Result") -> dict[tuple[Any, Any], int]:
    """What to sample next, for users who gather samples themselves. `learn` needs no telling."""
    return result.sample_next if result.method is None and not result.certified else {}


def size(result: "Result") -> str:
    """The number of samples behind the result."""
    if result.samples.problem.rule:
        return f"{counted(result.calls, 'draw')} of the shock"
    if result.samples.problem.travels and result.method:
        return f"{counted(result.calls, 'step')} and resets of an environment"
    return counted(result.calls, "sample" if result.method is None else "simulator call")


def effort(result: "Result") -> str:
    """The samples behind the result, and how they were chosen."""
    if result.method is None:
        return size(result)
    rounds = f" in {counted(len(result.history), 'round')}" if result.history else ""
    return f"{size(result)}{rounds}, chosen by {result.method}"
