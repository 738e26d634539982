"""Recompute a certificate from the counts and its witness, by the proof that it names.

The checker shares no code with the prover and searches for no policy. Whatever vectors the witness
holds, the bounds computed here are true; a good witness only makes them small. A released
proof's verdicts never change, except to mend an unsound one: a better bound gets a new name.
"""

from collections.abc import Callable

import numpy as np

from certimdp.certificate.certificate import Certificate, Improvement, Mixture, between
from certimdp.certificate.start import Resets
from certimdp.checker import classes, horizon, ongoing, rate, shock_totals, shocks, staged, total
from certimdp.checker.bounds import Bounds
from certimdp.checker.closing import close
from certimdp.checker.improvement import mixed
from certimdp.checker.improvement.gains import gaps_of, narrowed
from certimdp.checker.improvement.question import Gap, Question
from certimdp.checker.sparse import proofs as sparse
from certimdp.checker.start import SHARE, ResetBall, Start
from certimdp.checker.unlisted.claims import check_unlisted
from certimdp.model.arrays import Bools, Floats
from certimdp.model.criteria import (
    Average,
    Criterion,
    Discounted,
    FiniteHorizon,
    Reachability,
    Total,
)
from certimdp.model.errors import CertimdpError
from certimdp.samples.samples import Samples

ROUNDING = 1e-14  # The part of a value that a change of units may lose.
AGREEMENT = 1e-7  # The part of a bound, or of an interval's width, by which two codes may differ.

# Each proof's checker, and the criteria that it is a proof for.
PROOFS: dict[str, tuple[Callable[..., Bounds], tuple[type, ...]]] = {
    "ongoing-1": (ongoing.recompute, (Discounted, Average)),
    "staged-1": (staged.recompute, (Discounted, Average)),
    "sparse-1": (sparse.anytime, (Discounted, Average)),
    "sparse-staged-1": (sparse.staged, (Discounted, Average)),
    "horizon-1": (horizon.recompute, (FiniteHorizon,)),
    "classes-1": (classes.recompute, (Average,)),
    "rate-1": (rate.recompute, (Average,)),
    "staged-rate-1": (rate.staged, (Average,)),
    "total-1": (total.recompute, (Total, Reachability)),
    "shocks-ongoing-1": (shocks.ongoing, (Discounted, Average)),
    "shocks-horizon-1": (shocks.horizon, (FiniteHorizon,)),
    "shocks-total-1": (shock_totals.recompute, (Total, Reachability)),
}


def check(
    samples: Samples,
    criterion: Criterion,
    delta: float,
    start: Start | Resets,
    certificate: Certificate,
) -> None:
    """Raise CertimdpError unless the counts support the loss bound and every interval."""
    samples.require_unrefuted()
    if isinstance(start, Resets):
        ball = ResetBall.of(samples, delta)
        check(samples, criterion, delta * (1 - SHARE), ball, certificate)
        _check_at_resets(certificate, start, ball)
        return
    if samples.space.unlisted is not None:
        check_unlisted(check, samples, criterion, delta, start, certificate)
        return
    if isinstance(start, np.ndarray) and not (start.min() >= 0 and abs(start.sum() - 1) < 1e-9):
        raise CertimdpError("The start probabilities are no distribution.")
    samples, delta = close(samples, delta)
    own = _checked(samples, criterion, delta, start, certificate)
    if (stated := certificate.improvement) is not None:
        other = _checked(samples, criterion, delta, start, stated.baseline)
        policies = (x.strategy(samples.space.offsets) for x in (certificate, stated.baseline))
        _check_improvement(
            Question(samples, criterion, delta, start, *policies), own, other, stated
        )


def _check_at_resets(certificate: Certificate, resets: Resets, ball: ResetBall) -> None:
    """A result derives its intervals at the start from those by state, which have been checked.

    If the states are not listed, the witness has further rows for those that were never met.
    """
    enclosure = getattr(certificate.witness, "listed", certificate)
    for name in "value_bounds", "best_bounds":
        if (rows := getattr(certificate, name)) is not None:
            stated = between(rows, resets)
            rows = np.r_[rows, getattr(enclosure, name)[len(rows) :]]
            found = [-ball.most(-rows[:, 0]), ball.most(rows[:, 1])]
            if not _covered(np.array([stated]), np.array([found])).all():
                raise CertimdpError(
                    f"An interval at the start is stated as {list(stated)}, but the counts and the "
                    f"witness support only {found}."
                )


def _check_improvement(question: Question, own: Bounds, other: Bounds, stated: Improvement) -> None:
    sign = question.criterion.sign
    apart = mixed.summed(mixed.oriented(own.values, sign), mixed.oriented(other.values, -sign))
    bounds, (low, high) = narrowed(question, [Gap(apart), *gaps_of(question, stated.gains)])
    _cover("improvement", stated.bounds, bounds, question.samples)
    overall = np.array([[np.maximum(low, -own.loss), np.minimum(high, other.loss)]])
    if not _covered(np.array([[stated.low, stated.high]]), overall).all():
        raise CertimdpError(
            f"The improvement is stated as {[stated.low, stated.high]}, but the counts and the "
            f"witness support only {overall[0].tolist()}."
        )


def _recomputed(
    samples: Samples,
    criterion: Criterion,
    delta: float,
    start: Start,
    certificate: Certificate,
) -> Bounds:
    if certificate.weights is not None:
        witness, offsets = certificate.witness, samples.space.offsets
        alone = certificate.schedule is None and isinstance(witness, Mixture)
        if certificate.proof != "mixed-1" or not alone:
            raise CertimdpError("A randomised policy needs the proof 'mixed-1', and its witness.")
        anchor = _recomputed(samples, criterion, delta, start, witness.anchor)
        policies = certificate.strategy(offsets), witness.anchor.strategy(offsets)
        question = Question(samples, criterion, delta, start, *policies)
        return mixed.recompute(question, anchor, witness)
    if certificate.proof not in PROOFS:
        raise CertimdpError(
            f"This certimdp does not know the proof {certificate.proof!r}, so it cannot check it. "
            "Upgrade certimdp."
        )
    recompute, criteria = PROOFS[certificate.proof]
    if not isinstance(criterion, criteria):
        raise CertimdpError(f"The proof {certificate.proof!r} says nothing of {criterion}.")
    if certificate.schedule is not None and not isinstance(criterion, FiniteHorizon):
        raise CertimdpError(f"The proof {certificate.proof!r} says nothing of a schedule.")
    timed = certificate.proof in ("rate-1", "staged-rate-1")
    if samples.problem.duration_range and Average in criteria and not timed:
        raise CertimdpError(f"The proof {certificate.proof!r} counts steps, and these take time.")
    return recompute(samples, criterion, delta, start, certificate)


def _checked(
    samples: Samples,
    criterion: Criterion,
    delta: float,
    start: Start,
    certificate: Certificate,
) -> Bounds:
    """What is proved of one policy, provided that it covers what the certificate states."""
    loss, values, best = found = _recomputed(samples, criterion, delta, start, certificate)
    if not certificate.loss_bound >= loss * (1 - AGREEMENT):
        raise CertimdpError(
            f"The loss bound is stated as {certificate.loss_bound!r}, but the counts and the "
            f"witness support only {loss!r}."
        )
    _cover("value interval", certificate.value_bounds, values, samples)
    if certificate.best_bounds is not None:
        _cover("interval on the best value", certificate.best_bounds, best, samples)
    return found


def _covered(stated: Floats, bounds: Floats) -> Bools:
    """A witness can put one end very far out, so that must buy no slack at the other."""
    finite = np.where(np.isfinite(bounds), bounds, 0)
    sizes, widths = np.abs(finite), np.ptp(finite, axis=1, keepdims=True)
    low, high = (bounds + [1, -1] * (AGREEMENT * np.minimum(widths, sizes) + ROUNDING * sizes)).T
    return (stated[:, 0] <= low) & (stated[:, 1] >= high)


def _cover(what: str, stated: Floats, bounds: Floats, samples: Samples) -> None:
    if not (covered := _covered(stated, bounds)).all():
        state = int(covered.argmin())
        raise CertimdpError(
            f"The {what} of state {samples.space.states[state]!r} is stated as "
            f"{stated[state].tolist()}, but the counts and the witness support only "
            f"{bounds[state].tolist()}."
        )
