"""A commitment to one policy and to the proportions of its calls, and the calls made since."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from certimdp.model.arrays import Ints, indptr_of, row_sums
from certimdp.model.outcomes import Outcomes
from certimdp.samples.tally import Tally


@dataclass(frozen=True, eq=False)
class Stage:
    """What docs/proofs/staged.md calls a stage. If episodes end, the end is its last state.

    Attributes:
        number: 1 for the first stage of these samples, and so on. It sets the share of delta.
        pairs: The policy.
        pilot: Every pair's frequencies when the stage began. Any durations are over the longest.
        block: The calls that one block makes at the policy's pair in each state.
        planned: The blocks that were expected to be needed.
        drawn: All outcomes at the policy's pairs since the stage began.
        whole: What `drawn` was when it last made up whole blocks. The proof uses only these.
        partner: A stage for a baseline that began with this one, and has the number before it.
            The number before that is for the difference between the two.
    """

    number: int
    pairs: Ints
    pilot: Outcomes
    block: Ints
    planned: int
    drawn: Tally = field(default_factory=Tally.empty)
    whole: Tally = field(default_factory=Tally.empty)
    partner: "Stage | None" = None

    def about(self, pairs: Ints) -> "Stage":
        """The partner if it is for the policy `pairs`, and otherwise this stage."""
        partner = self.partner
        return partner if partner and np.array_equal(partner.pairs[: len(pairs)], pairs) else self

    def after(self, cells: Tally, end: int) -> Self:
        """With the next outcomes, at any pairs. Successors past `end` are terminations."""
        own = cells.select(np.isin(cells.pairs, self.pairs[self.block > 0]))
        partner = self.partner and self.partner.after(cells, end)
        if not len(own.pairs):
            return self if partner is self.partner else replace(self, partner=partner)
        drawn = Tally.merge([self.drawn, replace(own, successors=own.successors.clip(0, end))])
        calls = self.calls_in(drawn)
        is_whole = np.array_equal(calls, calls.max() // self.block.max() * self.block)
        return replace(self, drawn=drawn, whole=drawn if is_whole else self.whole, partner=partner)

    def void(self) -> Self:
        """A stage that fits no problem. It keeps the count, so no share of delta is used twice."""
        return type(self)(self.number, self.pairs[:0], self.pilot, self.block[:0], self.planned)

    def later_by(self, stages: int) -> Self:
        """As if so many more stages had come before it."""
        partner = self.partner and self.partner.later_by(stages)
        return replace(self, number=self.number + stages, partner=partner)

    def calls_in(self, cells: Tally) -> Ints:
        """The calls at the policy's pair in each state."""
        states = np.searchsorted(self.pairs, cells.pairs)
        return row_sums(indptr_of(states, len(self.pairs)), cells.counts)


def merged_stage(first: Stage | None, second: Stage | None, owing: bool) -> Stage | None:
    """The stage of two merged sets of samples. The stages of both count toward its number.

    If the first set is `owing` calls that failed, those come next. Their outcomes may be why they
    failed, so they must not be fresh in the stage of the second.
    """
    if first and second:
        return first.later_by(second.number)
    return first or (second.void() if second and owing else second)
