"""How a schedule's estimated values move with the noise at its pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from certimdp.certificate.bracket.induction import played
from certimdp.certificate.horizon.kernels import linear_rises
from certimdp.certificate.horizon.schedules import horizon_of
from certimdp.certificate.sets.balls import Balls
from certimdp.certificate.sets.confidence import Confidence
from certimdp.model.arrays import Floats, Ints, entries_of

MAX_ENTRIES, MAX_WORK = 10**7, 10**8  # Of one step's rows, and of all steps'.


class Stage(NamedTuple):
    """One step. Each matrix has a row for each linear function of the noise.

    Attributes:
        own, balls: The true balls of `pairs`; and all the balls, which are those at `pairs`.
        values, ahead: The policy's values at the centres, at this step and the next.
        moves: For each state, the move of its value at the next step.
        coupling: For each pair, the move of its return less that of its state's value.
        scatter: For each cell, the move of its successor's value less the mean of its pair.
    """

    pairs: Ints
    own: Balls
    balls: Balls
    values: Floats
    ahead: Floats
    moves: Floats
    coupling: Floats
    scatter: Floats


@dataclass(frozen=True, eq=False)
class Jacobian:
    """The noise has a column for each cell of the `noisy` pairs, then one for each split one."""

    confidence: Confidence
    plays: Ints
    noisy: Ints

    @classmethod
    def of(cls, confidence: Confidence, plays: Ints) -> Self | None:
        """None past the size limit, or if there is no noise or no other policy."""
        form = confidence.form
        used = np.bincount(plays.ravel(), minlength=len(form.calls)) > 0
        noisy = np.flatnonzero(used & ~form.known)
        columns = int(np.diff(form.seen.indptr)[noisy].sum()) + len(noisy)
        entries = (len(form.counts) + len(used)) * columns
        fits = 0 < entries <= min(MAX_ENTRIES, MAX_WORK / len(plays))
        return cls(confidence, plays, noisy) if fits and len(used) > form.n_states else None

    @cached_property
    def balls(self) -> Balls:
        return self.confidence.true.select(self.noisy)

    @cached_property
    def split(self) -> Ints:
        return self.noisy[self.confidence.split[self.noisy]]

    def stages(self) -> Iterator[Stage]:
        """From the last step to the first."""
        confidence, form, cells = self.confidence, self.confidence.form, len(self.balls.centre)
        ahead, gamma = horizon_of(form).terminal, form.gamma
        moves, later = np.zeros((form.n_states, cells + len(self.split))), None
        for pairs, own in zip(self.plays[::-1], played(confidence.true, self.plays), strict=True):
            if own is not later:
                later, balls = own, confidence.around(pairs)
                shape = len(balls.radius), form.n_states
                centres = sparse.csr_array((balls.centre, balls.successors, balls.indptr), shape)
                sampled = ~form.known[pairs]
                noisy, split = sampled[own.rows], np.flatnonzero(confidence.split[pairs] & sampled)
                _, columns = entries_of(self.balls.indptr, self.noisy.searchsorted(pairs[sampled]))
                slacks = cells + self.split.searchsorted(pairs[split])
            returns = own.rewards + gamma * ahead[own.successors]
            values, means = own.mean(returns), centres @ moves
            now = gamma * means[pairs]
            now[own.rows[noisy], columns] += ((returns - values[own.rows]) * (own.centre > 0))[
                noisy
            ]
            now[split, slacks] += 1
            scatter = moves[balls.successors]
            scatter -= means[balls.rows]
            coupling = gamma * means - now[form.state_of]
            yield Stage(pairs, own, balls, values, ahead, moves, coupling, scatter)
            ahead, moves = values, now

    def rises(self, rows: Floats) -> tuple[Floats, Floats]:
        """How far each of these functions of the noise can be above 0, and how far below."""
        balls, true = self.balls, self.confidence.true
        up, down = linear_rises(rows, balls.indptr, balls.centre, balls.radius)
        if not len(self.split):
            return up, down
        weights = rows[:, len(balls.centre) :]
        more, less = weights.clip(0), (-weights).clip(0)
        above, below = true.above[self.split], true.below[self.split]
        return up + more @ above + less @ below, down + more @ below + less @ above
