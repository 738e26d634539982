"""Two policies over a finite horizon: docs/proofs/improvement-horizon.md."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
from scipy import sparse

from certimdp.certificate.bracket.induction import step_back
from certimdp.certificate.certificate import Gain, Unrolled
from certimdp.certificate.horizon.proof import HorizonEvidence
from certimdp.certificate.horizon.schedules import amended, expected, horizon_of
from certimdp.certificate.improvement.contrast import Contrast, stated_gain
from certimdp.certificate.improvement.schedules import CAUTION, chances_by_step, strategy_of
from certimdp.certificate.sets.balls import Balls
from certimdp.certificate.sets.radii import deviation_bound
from certimdp.model.arrays import Floats, Ints, indptr_of, row_sums
from certimdp.model.strategy import Strategy

MAX_ENTRIES, MAX_WORK = 10**7, 2 * 10**9  # Numbers in a response, and operations in all steps.


@dataclass(frozen=True, eq=False)
class HorizonContrast(Contrast):
    """Everything is on the pairs that either policy has `used`, and from the last step back."""

    evidence: HorizonEvidence
    policy: Strategy
    baseline: Strategy

    @cached_property
    def chances(self) -> Floats:
        """By policy, step and pair of the form."""
        form = self.evidence.confidence.form
        return np.array([chances_by_step(form, each) for each in (self.policy, self.baseline)])

    @cached_property
    def used(self) -> Ints:
        return np.flatnonzero(self.chances.any(axis=(0, 1)))

    @cached_property
    def balls(self) -> Balls:
        return self.evidence.confidence.true.select(self.used)

    @cached_property
    def window(self) -> int:
        """For how many steps the noise of each step is followed. It is 0 in a very large model."""
        size, steps = self.evidence.confidence.form.n_states, self.chances.shape[1]
        work = steps * (len(self.balls.centre) + 10 * len(self.used))
        return min(min(MAX_ENTRIES // len(self.used), MAX_WORK // work) // size, steps)

    @cached_property
    def gain(self) -> Gain:
        form, chances = self.evidence.confidence.form, self.chances[:, ::-1, self.used]
        unpaid, gamma = self.balls.paying(np.zeros(len(self.used))), form.gamma
        ends = np.zeros((2, form.n_states))  # Ceilings on the improvement, and on minus it.
        brackets, advantages = map(self._returns, chances), (chances, chances[::-1])
        for mine, theirs, own, other, ahead, behind in zip(
            *chances, *brackets, *map(self._advantages, advantages), strict=True
        ):
            later = np.minimum(
                [step_back(unpaid, end, gamma) for end in ends],
                [gamma * unpaid.reach.largest(end) for end in ends],
            )
            common = np.minimum(mine, theirs)
            rest = (mine - common) * own + (theirs - common) * other[::-1]
            bounds = (
                self._sums(mine * own + theirs * other[::-1]),
                self._sums(rest + common * later),
                self._sums(mine * later) + ahead,
                self._sums(theirs * later) + behind[::-1],
            )
            ends = np.min(bounds, axis=0)
        witness = Unrolled(self.evidence.confidence.split, self.window)
        return stated_gain(form, -ends[1], ends[0], "horizon-gain-1", witness)

    @cached_property
    def _offsets(self) -> Ints:
        form = self.evidence.confidence.form
        return indptr_of(form.state_of[self.used], form.n_states)

    def _sums(self, by_pair: Floats) -> Floats:
        return np.add.reduceat(by_pair, self._offsets[:-1], axis=-1)

    def _returns(self, chances: Floats) -> Iterator[Floats]:
        """Step by step, ceilings on each pair's return under a policy, and on minus it."""
        objective = horizon_of(self.evidence.confidence.form)
        sides, values = (self.balls, self.balls.negated()), np.outer([1, -1], objective.terminal)
        for row in chances:
            both = zip(sides, values, strict=True)
            yield (ends := np.array([step_back(*side, objective.gamma) for side in both]))
            values = self._sums(row * ends)

    def _advantages(self, chances: Floats) -> Iterator[Floats]:
        """Likewise in each state, on the advantage of the first policy over the second (Lemma G1).

        The second's values are off by a constant, and by `response` times numbers within 1 of 0.
        """
        form, balls, opposite = self.evidence.confidence.form, self.balls, self.balls.negated()
        gamma, size, values = form.gamma, form.n_states, horizon_of(form).terminal
        rows, older = (balls.centre, balls.successors, balls.indptr), (self.window - 1) * size
        centres, response = sparse.csr_array(rows, (len(self.used), size)), np.zeros((size, 0))
        for done, (row, own) in enumerate(zip(*chances, strict=True)):
            sizes = np.abs(response).sum(axis=1)
            if not self.window or sizes.min() > form.objective.span:
                yield from repeat(np.full((2, size), np.inf), chances.shape[1] - done)
                return
            onward = centres @ response
            spread = np.sqrt((centres @ response**2 * (1 + 1e-12) - onward**2).clip(0)).sum(axis=1)
            room = balls.reach.largest(sizes) + centres @ sizes
            high, low = step_back(balls, values, gamma), -step_back(opposite, -values, gamma)
            middle = (high + low) / 2
            half = (high - low) / 2 + gamma * deviation_bound(balls.radius, spread**2, room)
            change, kept = (
                sparse.csr_array((x, np.arange(len(x)), self._offsets)) for x in (row - own, own)
            )
            doubt = abs(change) @ half + gamma * np.abs(change @ onward).sum(axis=1)
            yield doubt + np.outer([1, -1], change @ middle)
            values, response = kept @ middle, gamma * (kept @ onward)
            newest = kept @ half + np.abs(response[:, older:]).sum(axis=1)
            response = np.c_[np.diag(newest), response[:, :older]]
            response -= response.mean(axis=0)


def horizon_changes(evidence: HorizonEvidence, baseline: Strategy) -> list[Strategy]:
    """The best policies if each change must pay for some of the doubt in one step's returns."""
    form, true = evidence.confidence.form, evidence.confidence.true
    chances, returns_on, opposite = chances_by_step(form, baseline), expected(form), true.negated()

    def cautious(share: float) -> Strategy:
        def costs(values: Floats, kept: Floats) -> Floats:
            rises = row_sums(form.offsets, kept * true.maxima(values, form.gamma).rises)
            doubt = opposite.maxima(-values, form.gamma).rises + rises[form.state_of]
            return np.where(form.unseen, np.inf, share * doubt + 1e-8)

        return strategy_of(
            form, amended(horizon_of(form), form.offsets, chances, returns_on, costs)
        )

    return [cautious(share) for share in CAUTION]
