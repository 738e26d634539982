"""The start of an environment, which is known by its resets: docs/proofs/environments.md."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from certimdp.checker.balls import ANYWHERE, CELL, REACH, Balls, all_functions
from certimdp.model.arrays import Floats
from certimdp.model.errors import CertimdpError
from certimdp.samples.samples import Samples

SHARE = 0.02


@dataclass(frozen=True)
class ResetBall:
    """The ball of one pair, whose reach is every state."""

    ball: Balls

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, samples: Samples, delta: float) -> Self:
        counts = np.asarray(samples.resets)
        fits = counts.ndim == 1 and len(counts) <= samples.space.n_states
        if not (fits and counts.dtype.kind == "i" and (counts >= 0).all()):
            raise CertimdpError("The resets must be whole counts, at most one for each state.")
        cells = np.array([(0, state, 0, counts[state]) for state in np.flatnonzero(counts)], CELL)
        reach = np.array([(0, ANYWHERE, 0, 0)], REACH)
        return cls(all_functions(cells, reach, 1, np.log(1 / (SHARE * delta))))

    @np.errstate(all="ignore")
    def most(self, by_state: Floats) -> float:
        """The largest mean in the ball."""
        values = by_state.astype(float)
        if not np.isfinite(top := values.max()) or self.ball.radius[0] == np.inf:
            return float(top)
        own = values[self.ball.centre["successor"]]
        values[values == -np.inf] = own[own > -np.inf].min(initial=top)
        return float((self.ball.mean(values, 0) + self.ball.rise(values, 0))[0])


Start: TypeAlias = Floats | ResetBall | None


def most(by_state: Floats, start: Start) -> float:
    """The most that a loss or a gain, in the user's units, can be at the start."""
    if isinstance(start, ResetBall):
        return start.most(by_state)
    return float(by_state.max() if start is None else start[start > 0] @ by_state[start > 0])
