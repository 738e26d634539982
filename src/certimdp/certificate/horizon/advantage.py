"""The advantage bound. Its witness is the estimated values plus their linear move with the noise.

That move is common to the policy and its rivals, so only what is left over counts as a loss.
"""

from collections.abc import Iterator

import numpy as np

from certimdp.certificate.horizon.jacobian import Jacobian, Stage
from certimdp.certificate.kernels import ball_maxima
from certimdp.certificate.sets.balls import Balls
from certimdp.certificate.sets.radii import deviation_bound
from certimdp.model.arrays import Floats


def advantages(jacobian: Jacobian) -> Iterator[Floats]:
    """From the last step to the first: for each pair, a bound on the loss if it is the best one."""
    form = jacobian.confidence.form
    gamma, size = form.gamma, 0.0
    above = below = np.zeros(form.n_states)  # The optimum over the witness; the policy under it.
    for left, stage in enumerate(jacobian.stages(), 1):
        pairs, own, balls, values, ahead = stage[:5]
        size = max(size, np.abs(ahead).max() + np.abs(above).max() + np.abs(below).max())
        rest = gamma * second_order(jacobian, stage) + left * balls.rounding(np.array(size))
        excess = balls.maxima(ahead + above, gamma).returns - values[form.state_of]
        excess += jacobian.rises(stage.coupling)[0]
        excess[pairs] = _left_over(own, values, ahead, above, gamma)
        excess += rest
        above = np.maximum.reduceat(excess, form.offsets[:-1])
        below = _left_over(own.negated(), -values, -ahead, below, gamma) + rest[pairs]
        yield excess + below[form.state_of]


def second_order(jacobian: Jacobian, stage: Stage) -> Floats:
    """How far each pair's own noise can shift the mean of the next values' moves."""
    balls = stage.balls
    moves, scatter = (np.maximum(*jacobian.rises(rows)) for rows in (stage.moves, stage.scatter))
    room = balls.reach.largest(moves) + balls.mean(moves[balls.successors])
    return deviation_bound(balls.radius, balls.mean(scatter**2), room)


def _left_over(own: Balls, values: Floats, ahead: Floats, later: Floats, gamma: float) -> Floats:
    """The most that the mean of `later` can be, plus the noise of outcomes that have no column."""
    top = own.reach.top(ahead + later, gamma)[0] - values
    top = np.maximum(top, gamma * own.reach.largest(later))
    cells = gamma * later[own.successors]
    means, rises, _, _ = ball_maxima(own.indptr, own.centre, cells, top, own.radius)
    return means + rises
