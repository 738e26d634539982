"""The guarantee and its assumptions in plain sentences, the same in every medium."""

from typing import TYPE_CHECKING, Any

import numpy as np

from certimdp.model.criteria import Criterion, Discounted
from certimdp.report.numbers import at_most, confidence, counted, exact
from certimdp.report.terminal import one_line

if TYPE_CHECKING:
    from certimdp.results.result import Result


def payoff(criterion: Criterion) -> str:
    """What one step pays."""
    return "cost" if criterion.minimize else "reward"


def objective(criterion: Criterion) -> str:
    """What a policy is judged by."""
    if isinstance(criterion, Discounted):
        return f"discounted {payoff(criterion)}"
    return f"average {payoff(criterion)} per step"


def bound(result: "Result") -> str:
    """The loss bound, rounded up, with the digits that it takes to stay within a met epsilon."""
    limit = result.epsilon if result.epsilon is not None and result.certified else np.inf
    texts = (at_most(result.loss_bound, digits) for digits in range(3, 18))
    return next(text for text in texts if not float(text) > limit)


def verdict(result: "Result") -> str:
    """The bound against the epsilon that was asked for."""
    reached = f"loss at most {bound(result)}"
    if result.epsilon is None:
        return reached.capitalize()
    epsilon = exact(result.epsilon)
    if result.certified:
        return f"Certified: {reached}, within epsilon {epsilon}"
    return f"Not certified: {reached}, above epsilon {epsilon}"


def guarantee(result: "Result") -> str:
    """What is proved, in one sentence."""
    criterion, start = result.criterion, result.start
    if start is None:
        origin = "from any state"
    elif len(start) == 1:
        origin = f"from state {one_line(next(iter(start)))}"
    else:
        origin = f"on average over the {len(start):,} start states"
    change = "lowers" if criterion.minimize else "raises"
    discount = f" (discount {exact(criterion.gamma)})" if isinstance(criterion, Discounted) else ""
    measure = f"the expected {objective(criterion)}{discount}"
    claim = f"no other policy {change} {measure} by more than {bound(result)}"
    if result.loss_bound == 0:
        claim = f"this policy is optimal for {measure}"
    sentence = f"With probability at least {confidence(result.delta)}, {claim}, {origin}."
    if result.loss_bound >= _worst_loss(result) > 0:
        sentence += " That proves nothing yet, as every policy meets it."
    return sentence


def _worst_loss(result: "Result") -> float:
    problem = result.samples.problem
    ends = [*problem.reward_range, *[0.0] * problem.episodic]
    return (max(ends) - min(ends)) / (1 - getattr(result.criterion, "gamma", 1) or 1)


def assumptions(result: "Result") -> tuple[str, ...]:
    """Everything that the guarantee takes on the user's word."""
    problem, unit = result.samples.problem, payoff(result.criterion)
    space = problem.space
    size = f"{counted(space.n_states, 'state')} and {counted(space.n_pairs, 'state-action pair')}"
    low, high = map(exact, problem.reward_range)
    return (
        f"The {size} that were declared are all there are."
        if problem.listed
        else f"The {size} are all there are. They were taken from the log, not declared, so "
        "a state or action that it never shows is not covered.",
        "Each outcome is a fresh draw that depends only on the state and the action.",
        f"Every {unit} is between {low} and {high}.",
        f"An episode may end, and nothing is {'paid' if unit == 'cost' else 'earned'} after that."
        if problem.episodic
        else "The process never ends.",
        *(problem.knowledge.statements if problem.knowledge else ()),
        *problem.notes,
    )


def estimate(result: "Result") -> str:
    """The estimated loss, marked as no proof."""
    size = f"below {at_most(result.estimated_loss, 2)}" if result.estimated_loss else "0"
    return (
        f"Estimate, not a proof: the loss is probably {size}, "
        "barring outcomes too rare to have been seen."
    )


def method_claim(result: "Result") -> str:
    """What a published method's own theorem says of the run. The bound does not rest on it."""
    return getattr(result.details, "reason", "")


def requests(result: "Result") -> dict[tuple[Any, Any], int]:
    """What to sample next, for users who gather samples themselves. `learn` needs no telling."""
    return result.sample_next if result.method is None and not result.certified else {}


def size(result: "Result") -> str:
    """The number of samples behind the result."""
    return counted(result.calls, "sample" if result.method is None else "simulator call")


def effort(result: "Result") -> str:
    """The samples behind the result, and how they were chosen."""
    if result.method is None:
        return size(result)
    rounds = f" in {counted(len(result.history), 'round')}" if result.history else ""
    return f"{size(result)}{rounds}, chosen by {result.method}"
