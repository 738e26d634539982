"""Where the limits prove that all of a pair's successors were seen, those count as declared.

This comes before the standard form, so every objective gains. See "Closing a reach" in
docs/proofs/confidence.md.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from certimdp.model.arrays import Bools, Floats, indptr_of, rows_of
from certimdp.model.limits import Limits
from certimdp.model.outcomes import Outcomes
from certimdp.model.problem import Knowledge, Support
from certimdp.samples.excess import successors_seen
from certimdp.samples.samples import Samples

UNSEEN = 0.05  # The share of delta for a successor that `min_probability` wrongly rules out.


class Closed(NamedTuple):
    """The samples with what they add to the declarations, and the `delta` that is left.

    `closes_at` has the calls at which each reach that is still open will surely close, or inf.
    """

    samples: Samples
    delta: float
    closes_at: Floats

    @classmethod
    def of(cls, samples: Samples, delta: float) -> "Closed":
        problem, size = samples.problem, samples.space.n_pairs
        if (knowledge := problem.knowledge) is None or (limits := knowledge.limits) is None:
            return cls(samples, delta, np.full(size, np.inf))
        samples.within_limits()
        needed = _enough_calls(limits, UNSEEN * delta)
        kinds = np.bincount(successors_seen(samples.tally)[0], minlength=size)
        closed = (kinds >= limits.room) | (samples.counts >= needed)
        support = _support(knowledge, samples, closed, limits.deterministic)
        exact = _exact(knowledge.exact, samples, limits)
        problem = replace(problem, knowledge=replace(knowledge, support=support, exact=exact))
        left = delta * (1 - UNSEEN) if limits.min_probability.any() else delta
        return cls(replace(samples, problem=problem), left, np.where(closed, np.inf, needed))


def _enough_calls(limits: Limits, risk: float) -> Floats:
    """One of at most 1 / p successors is missed in n calls with a chance of (1 - p)^n / p."""
    least = limits.min_probability
    with np.errstate(all="ignore"):
        calls = np.ceil((np.log(len(least) / risk) - np.log(least)) / -np.log1p(-least))
    return np.where(limits.room == 1, 1, np.where(least > 0, calls, np.inf))


def _support(knowledge: Knowledge, samples: Samples, closed: Bools, sure: Bools) -> Support:
    """A closed pair keeps the successors that were seen, each with its declared rewards, or if
    it is `sure`, with the one that was seen."""
    old, width = knowledge.support, samples.space.end + 1
    owners, (pairs, successors, _) = rows_of(old.indptr), successors_seen(samples.tally)
    seen = np.isin(owners * width + old.successors, pairs * width + successors)
    kept, new = seen | ~closed[owners], (closed & (np.diff(old.indptr) == 0))[pairs]
    owners = np.r_[owners[kept], pairs[new]]
    order = np.argsort(owners, kind="stable")
    paid = np.zeros(len(closed))
    paid[samples.tally.pairs] = samples.tally.rewards
    low, high = (
        np.where((sure & closed)[owners], paid[owners], np.r_[own[kept], whole[pairs[new]]])[order]
        for own, whole in ((old.low, knowledge.low), (old.high, knowledge.high))
    )
    successors = np.r_[old.successors[kept], successors[new]][order]
    return Support(indptr_of(owners, len(closed)), successors, low, high)


def _exact(old: Outcomes, samples: Samples, limits: Limits) -> Outcomes:
    """The known rows, and the one outcome of each deterministic pair."""
    assert old.rewards is not None
    sure, end = samples.tally.select(limits.deterministic[samples.tally.pairs]), samples.space.end
    owners, landed = np.r_[rows_of(old.indptr), sure.pairs], samples.landings
    lands = np.full(len(limits.deterministic), -1)
    lands[landed.pairs] = np.where(landed.successors < end, landed.successors, -1)
    placed = np.isin(sure.pairs[sure.successors == end], landed.pairs).all()
    earlier = np.full(len(old.successors), -1) if old.landings is None else old.landings
    placed &= old.landings is not None or end not in old.successors
    taken = [own for own in (old.durations, sure.durations) if own is not None]
    rows = Outcomes(
        indptr_of(owners, len(old.indptr) - 1),
        np.r_[old.successors, sure.successors],
        np.r_[old.probabilities, np.ones(len(sure.pairs))],
        np.r_[old.rewards, sure.rewards],
        np.concatenate(taken) if taken else None,
        landings=np.r_[earlier, lands[sure.pairs]] if placed else None,
    )
    return rows.select(rows.indptr, np.argsort(owners, kind="stable"))
