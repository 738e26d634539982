"""The confidence sets after more calls."""

from dataclasses import replace

import numpy as np

from certimdp.certificate.sets.balls import Balls, Maxima, Reach
from certimdp.certificate.sets.confidence import Confidence
from certimdp.model.arrays import Bools, Floats, indptr_of, rows_of


def balls_at(calls: Floats, confidence: Confidence, balls: Balls) -> Balls:
    """`balls`, whose radii, and whose centres' distance from the frequencies, fall as 1 / calls."""
    form = confidence.form
    seen, made = form.seen, np.maximum(form.calls, 1)
    # A radius from a handful of calls says little, so its large-sample size caps it.
    nats = np.minimum(balls.radius * made, confidence.nats + 4 + 2.5 * np.diff(balls.indptr))
    # Planned calls can round to just below those made, and a centre must never go negative.
    left = np.minimum(made / calls, 1)
    times = balls.times
    if times is not None:
        times = times[:, 1:2] + (times - times[:, 1:2]) * np.sqrt(left)[:, None]
    return replace(
        balls,
        times=times,
        centre=(1 - left[seen.rows]) * seen.centre + left[seen.rows] * balls.centre,
        radius=np.where(form.unseen, np.inf, nats / calls),
        reach=_closed(balls, (calls >= form.closes_at) & ~form.unseen),
        above=balls.above * np.sqrt(left),
        below=balls.below * np.sqrt(left),
    )


def true_at(calls: Floats, confidence: Confidence) -> Balls:
    return balls_at(calls, confidence, confidence.true)


def upper_at(calls: Floats, confidence: Confidence) -> Balls:
    return balls_at(calls, confidence, confidence.upper)


def _closed(balls: Balls, pairs: Bools) -> Reach:
    """The reach of `balls`, in which `pairs` have only the successors that were seen."""
    reach, firsts = balls.reach, balls.reach.indptr[:-1]
    if not pairs.any():
        return reach
    owners, cells = rows_of(reach.indptr), pairs[balls.rows]
    kept, closed = ~pairs[owners], balls.rows[cells]
    order = np.argsort(owners := np.r_[owners[kept], closed], kind="stable")
    return Reach(
        indptr_of(owners, len(pairs)),
        np.r_[reach.successors[kept], balls.successors[cells]][order],
        np.r_[reach.low[kept], np.minimum.reduceat(reach.low, firsts)[closed]][order],
        np.r_[reach.high[kept], np.maximum.reduceat(reach.high, firsts)[closed]][order],
    )


def slopes_of(maxima: Maxima) -> Floats:
    """A rise from few calls is flat in them, but the plan should see the fall that will come."""
    return np.maximum(maxima.slopes, maxima.rises / 2)
