"""The claims of `unlisted-1`, which rest on certificates of listed problems."""

from collections.abc import Callable
from typing import Any

import numpy as np

from certimdp.certificate.certificate import Certificate, Enclosed
from certimdp.checker.bounds import require
from certimdp.checker.start import ResetBall
from certimdp.checker.unlisted.enclosure import Listed, is_whole, naming_cost, true_balls
from certimdp.checker.unlisted.leaving import chance_to_leave, departures, require_visits
from certimdp.model.arrays import Floats
from certimdp.model.criteria import Average, Criterion, Discounted, Reachability
from certimdp.model.errors import CertimdpError
from certimdp.model.strategy import Strategy
from certimdp.samples.samples import Samples

Check = Callable[[Samples, Criterion, float, Any, Certificate], None]


def check_unlisted(
    check: Check, met: Samples, criterion: Criterion, delta: float, start: Any, stated: Certificate
) -> None:
    """`check` is for a listed problem. Raise CertimdpError unless the witness covers the claims."""
    witness, space = stated.witness, met.space
    if stated.proof != "unlisted-1" or not isinstance(witness, Enclosed) or start is None:
        raise CertimdpError("States that are not listed need the proof 'unlisted-1', and a start.")
    whole, delta = delta, delta / 6 / max(1, len(np.unique(met.tally.pairs))) ** 0.2
    inside = np.isin(np.arange(space.n_states), space.state_of[met.tally.pairs])
    extra = 2 if isinstance(criterion, Reachability) else 1
    if isinstance(criterion, Average):
        extra = 0 if is_whole(met, delta, start) else 1
        inside &= not extra
    listed, own = Listed(met, inside, extra), witness.listed
    check(listed.samples(), listed.criterion(criterion), delta, _padded(start, extra), own)
    policy = _same_inside(listed, stated, own)
    loss, values, best = own.loss_bound, own.value_bounds, own.best_bounds
    if witness.sinks is not None:
        other: Any = witness.sinks
        loss = min(loss, _loss_with_sinks(check, listed, criterion, delta, start, stated, whole))
        side = [criterion.sign < 0, criterion.sign > 0]  # Only its ceilings hold.
        values = _both(values, np.where(side, other.value_bounds, [-np.inf, np.inf]))
        best = _both(best, np.where(side, other.best_bounds, [-np.inf, np.inf]))
    _require_cover(stated, loss, values, best)
    if (ahead := stated.improvement) is None:
        return
    if (known := own.improvement) is None:
        raise CertimdpError("An improvement is stated, but the witness has none.")
    baseline, firsts = _same_inside(listed, ahead.baseline, known.baseline), listed.offsets[:-1]
    alike = policy == baseline and stated.strategy(space.offsets) == ahead.baseline.strategy(
        space.offsets
    )
    if not (alike or (listed.plays(policy, firsts) and listed.plays(baseline, firsts + 1))):
        raise CertimdpError("The witness must let the policy differ from the baseline outside.")
    old = known.baseline
    _require_cover(ahead.baseline, old.loss_bound, old.value_bounds, old.best_bounds)
    overall = np.array([[max(known.low, -loss), known.high]])
    if not (_covers(ahead.bounds, known.bounds) and _covers(np.c_[ahead.low, ahead.high], overall)):
        raise CertimdpError("The improvement is stated as narrower than its witness supports.")


@np.errstate(all="ignore")  # A pair with no sample divides by 0. A NaN fails every comparison.
def _loss_with_sinks(
    check: Check,
    first: Listed,
    criterion: Criterion,
    delta: float,
    start: Any,
    stated: Certificate,
    whole: float,
) -> float:
    """The loss where every state outside `order` is the best sink, and what leaving may cost."""
    witness, met = stated.witness, first.met
    if not isinstance(criterion, Discounted) or isinstance(start, ResetBall):
        raise CertimdpError("The witness `sinks` needs a discount and a given start.")
    order, sinks = np.asarray(witness.order), witness.sinks
    fits = order.ndim == 1 and order.dtype.kind == "i" and len(np.unique(order)) == len(order)
    roots = set(np.flatnonzero(start).tolist())
    if not (fits and set(order[: len(roots)].tolist()) == roots <= set(order.tolist())):
        raise CertimdpError("The witness `order` must name states once each, from the start on.")
    if not np.isin(order, np.flatnonzero(first.inside)).all():
        raise CertimdpError("The witness `order` names a state that has no sample.")
    require(witness, {"visits": ("float", order.shape)})
    anchor = getattr(witness.listed.witness, "anchor", witness.listed)
    cost = naming_cost(*true_balls(first.samples(), delta, anchor.witness), order, len(roots))
    listed = Listed(met, np.isin(np.arange(met.space.n_states), order), 1)
    samples, gamma = listed.with_sinks(criterion.sign, cost), criterion.gamma
    delta *= min(1, listed.offsets[-1] / len(np.unique(met.tally.pairs)))  # It may have few pairs.
    check(samples, criterion, delta, _padded(start, 1), sinks)
    if _same_inside(listed, stated, sinks).weights is not None or sinks.best_bounds is None:
        raise CertimdpError("The witness `sinks` must be for a policy that is not randomised.")
    (form, true), pairs = true_balls(samples, delta, sinks.witness), sinks.pairs[order]
    require_visits(true, gamma, pairs, order, start[order], witness.visits)
    budget = departures(met, order, whole)
    span = np.ptp([*met.problem.reward_range, *[0] * met.problem.episodic]) / (1 - gamma)
    return float(
        sinks.loss_bound
        + span * chance_to_leave(form, true, gamma, pairs, order, witness.visits, budget)
    )


def _same_inside(listed: Listed, stated: Certificate, own: Certificate) -> Strategy:
    """The listed policy, provided that it acts as the stated one in every state inside."""
    space = listed.met.space
    theirs, mine = stated.strategy(space.offsets), own.strategy(listed.offsets)
    steps = max(len(np.atleast_2d(each.pairs)) for each in (theirs, mine))
    if stated.schedule is not None and len(stated.schedule) != steps:
        raise CertimdpError("The schedule and that of its witness differ in length.")
    for step in range(steps):
        given = theirs.chances(space.n_pairs, step)[listed.old_pairs]
        if not np.array_equal(given, mine.chances(listed.offsets[-1], step)[listed.new_pairs]):
            raise CertimdpError("The witness is for another policy than the one stated.")
    return mine


def _require_cover(stated: Certificate, loss: float, values: Floats, best: Floats | None) -> None:
    if not stated.loss_bound >= loss:
        raise CertimdpError(
            f"The loss bound is stated as {stated.loss_bound!r}, but the counts and the witness "
            f"support only {loss!r}."
        )
    if not (_covers(stated.value_bounds, values) and _covers(stated.best_bounds, best)):
        raise CertimdpError("A value interval is stated as narrower than its witness supports.")


def _covers(stated: Floats | None, proved: Floats | None) -> bool:
    if stated is None or proved is None:
        return stated is None
    low, high = proved[: len(stated)].T
    return bool(((stated[:, 0] <= low) & (stated[:, 1] >= high)).all())


def _both(one: Any, other: Floats) -> Any:
    if one is None:
        return other
    return np.c_[np.maximum(one[:, 0], other[:, 0]), np.minimum(one[:, 1], other[:, 1])]


def _padded(start: Any, extra: int) -> Any:
    return start if isinstance(start, ResetBall) else np.pad(start, (0, extra))
