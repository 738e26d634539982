"""When a run whose states are not listed should give up, and what to say then."""

import numpy as np

from certimdp.certificate.unlisted.enclosure import still_open
from certimdp.methods.method import Memory
from certimdp.methods.stalls import MAX_CALLS
from certimdp.methods.subject import TOO_POOR, least_loss, subject_of
from certimdp.methods.task import MAX_DECISIONS, MAX_RETURNS, Aim
from certimdp.methods.unlisted.answer import Answer
from certimdp.model.criteria import Average, FiniteHorizon, Reachability, Total
from certimdp.model.naming.labels import Labels

PROGRESS = 0.97  # A bound that has not fallen to this share,
PATIENCE, LEAST_CALLS = 30, 1_000_000  # in so many times the calls and at least these, is stuck.
MOST_ROUNDS = 1000  # With no such fall. A round goes one step deeper, and may make very few calls.
_ENDLESS = (
    "The run has met {count:,} states, and {rounds:,} rounds in a row have not lowered the bound. "
    "The states may have no end, and this question needs all of them. Use a discount or a horizon, "
    "give a total its return_range, or list the states."
)
_GROWING = (
    "The run has met {count:,} states, and its limit is {limit}. {remedy}, raise {aim}, or look "
    "less far ahead. States must recur: one that holds a clock, an id or a continuous number is "
    "new every time."
)
_ROOM = (
    "An average needs every state, and the declarations still leave room for an unseen successor "
    "at {states}. Give each pair its own max_successors, as a function of the state and the "
    "action, or declare min_probability. Or list the states, or use a discount."
)
_STUCK = (
    "The bound has stopped falling. Most calls go to {states}. If these lie on a loop that pays "
    "nothing, no finite sample can rule out a rare way out of it: declare min_probability, "
    "max_successors or deterministic, and for a total the rewards too. If they lie on a path that "
    "may never end, the states beyond could be worth anything. A horizon has neither trouble."
)


def stop_of(answer: Answer, aim: Aim, memory: Memory) -> tuple[str | None, Memory]:
    """The reason to stop, if there is one; and when the bound last fell, to remember."""
    task, enclosure = answer.listing.task, answer.listing.enclosure
    met, space = enclosure.met, enclosure.met.space
    assert space.unlisted is not None
    if not enclosure.beyond:
        whole = subject_of(task, enclosure.samples, answer.proof, answer.listing.evidence.likely())
        return whole.reason if whole.over else None, {}
    if task.policy is not None and task.epsilon is not None:
        rival = answer.listing.evidence.likely().certificate
        if (least := least_loss(task, answer.proof.certificate, rival)) > 0.99 * task.epsilon:
            return TOO_POOR.format(least), {}
    limit, remedy = None, "Raise max_states (--max-states)"
    if space.n_states >= space.unlisted.max_states:
        limit = f"max_states={space.unlisted.max_states:,}"
    if isinstance(task.criterion, FiniteHorizon):
        steps = task.criterion.steps
        if steps * space.n_states > MAX_DECISIONS or steps * space.n_pairs > MAX_RETURNS:
            limit, remedy = f"what a schedule of {steps:,} steps can hold", "Use a discount"
    if limit:
        return _GROWING.format(count=space.n_states, limit=limit, remedy=remedy, aim=aim.name), {}
    if met.calls > MAX_CALLS:
        return f"More calls than this cannot be counted. Raise {aim.name}.", {}
    bound, calls, states, rounds = memory.get("fell", (np.inf, 0, 0, 0))
    if (rounds := 0 if aim.bound < PROGRESS * bound else rounds + 1) > MOST_ROUNDS:
        return _ENDLESS.format(count=space.n_states, rounds=MOST_ROUNDS), {}
    if aim.bound < PROGRESS * bound or (aim.bound == np.inf and space.n_states > states):
        bound, calls, states = aim.bound, met.calls, space.n_states
    busy, reason = met.counts, _STUCK
    stuck = isinstance(task.criterion, Total | Reachability)
    if isinstance(task.criterion, Average):
        busy, reason = busy * still_open(met, task.delta), _ROOM
        sure = met.problem.limits.min_probability > 0 if met.problem.limits else False
        stuck = bool((busy * ~np.asarray(sure)).max() > LEAST_CALLS / 1000)
    if stuck and met.calls > max(PATIENCE * calls, LEAST_CALLS):
        order = space.state_of[np.argsort(-busy, kind="stable")[: np.count_nonzero(busy)]]
        names = Labels(space.states[state] for state in list(dict.fromkeys(order.tolist()))[:5])
        return reason.format(states=names), {}
    return None, {"fell": np.array([bound, calls, states, rounds])}
