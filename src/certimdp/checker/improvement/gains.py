"""Each named bound on a difference, and what holds of all of them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from certimdp.certificate.certificate import Gain
from certimdp.checker.improvement import classes, horizon, ongoing, rates, shocks, staged, totals
from certimdp.checker.improvement.question import Gap, Question
from certimdp.checker.start import most
from certimdp.model.arrays import Floats
from certimdp.model.criteria import (
    Average,
    Criterion,
    Discounted,
    FiniteHorizon,
    Reachability,
    Total,
)
from certimdp.model.errors import CertimdpError

# Each proof's checker, and the criteria that it is a proof for.
GAINS: dict[str, tuple[Callable[[Question, Any], Gap], tuple[type, ...]]] = {
    "gain-1": (ongoing.recompute, (Discounted, Average)),
    "staged-gain-1": (staged.recompute, (Discounted, Average)),
    "horizon-gain-1": (horizon.recompute, (FiniteHorizon,)),
    "total-gain-1": (totals.recompute, (Total, Reachability)),
    "rate-gain-1": (rates.recompute, (Average,)),
    "classes-gain-1": (classes.recompute, (Average,)),
    "shocks-gain-1": (shocks.recompute, (Criterion,)),
}


@np.errstate(all="ignore")  # A pair with no sample divides by 0. A NaN fails every comparison.
def gaps_of(question: Question, gains: Sequence[Gain]) -> list[Gap]:
    """What each of the `gains` proves."""
    return [_recomputed(question, gain) for gain in gains]


@np.errstate(all="ignore")
def narrowed(question: Question, gaps: Sequence[Gap]) -> tuple[Floats, Floats]:
    """The improvement by state that all the `gaps` leave, and one interval for all states."""
    low = np.max([gap.bounds[:, 0] for gap in gaps], axis=0)
    high = np.min([gap.bounds[:, 1] for gap in gaps], axis=0)
    changed = question.policy.differs(question.baseline, question.samples.space.offsets)
    if not changed.any():
        low = high = np.zeros(len(changed))
    elif not isinstance(question.criterion, FiniteHorizon):  # Lemma I1.
        lowest, highest = np.minimum(low[changed].min(), 0), np.maximum(high[changed].max(), 0)
        total = isinstance(question.criterion, Total)  # Both may be infinite before any change.
        low = np.where(total & np.isinf(low), low, np.maximum(low, lowest))
        high = np.where(total & np.isinf(high), high, np.minimum(high, highest))
    bounds, start = np.c_[low, high], question.start
    means = [np.array([-most(-low, start), most(high, start)])]
    means += [gap.mean for gap in gaps if gap.mean is not None and start is not None]
    return bounds, np.array([np.max(means, axis=0)[0], np.min(means, axis=0)[1]])


def _recomputed(question: Question, gain: Gain) -> Gap:
    if gain.proof not in GAINS:
        raise CertimdpError(
            f"This certimdp does not know the proof {gain.proof!r}, so it cannot check it. "
            "Upgrade certimdp."
        )
    recompute, criteria = GAINS[gain.proof]
    if not isinstance(question.criterion, criteria):
        raise CertimdpError(f"The proof {gain.proof!r} says nothing of {question.criterion}.")
    return recompute(question, gain.witness)
