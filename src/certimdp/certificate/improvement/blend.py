"""The balls of a randomised policy: each state's return is the weighted mean of its pairs'."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from certimdp.certificate.form import Form
from certimdp.certificate.sets.balls import Balls, Maxima, Reach
from certimdp.model.arrays import Floats, Ints, indptr_of, row_argmax, row_sums
from certimdp.model.strategy import Strategy


def chances_of(form: Form, policy: Strategy, step: int = 0) -> Floats:
    """The chance of each of the form's pairs, with 1 for the end's."""
    return np.where(form.state_of < form.n_listed, policy.chances(len(form.known), step), 1.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Blend(Balls):
    """A row per state, with the cells of all its pairs. It serves wherever only `maxima` bound.

    Attributes:
        parts, shares: The balls of the pairs that are played, and their chances.
        firsts: State `s` owns the parts `firsts[s]:firsts[s + 1]`.
        wages: Each state may instead stay where it is for this reward, if that returns less.
    """

    parts: Balls
    shares: Floats
    firsts: Ints
    wages: Floats | float = np.inf

    @classmethod
    def of(cls, balls: Balls, state_of: Ints, chances: Floats) -> Self:
        pairs = np.flatnonzero(chances)
        parts, shares = balls.select(pairs), chances[pairs]
        firsts, reach = indptr_of(state_of[pairs], state_of[-1] + 1), parts.reach
        times = None if parts.times is None else shares[:, None] * parts.times
        return cls(
            parts.indptr[firsts],
            parts.successors,
            parts.rewards,
            parts.centre * shares[parts.rows],
            np.maximum.reduceat(parts.radius, firsts[:-1]),
            Reach(reach.indptr[firsts], reach.successors, reach.low, reach.high),
            row_sums(firsts, shares * parts.above),
            row_sums(firsts, shares * parts.below),
            None if times is None else np.add.reduceat(times, firsts[:-1]),
            parts=parts,
            shares=shares,
            firsts=firsts,
        )

    @property
    def plain(self) -> Balls:
        """The same centres as ordinary balls. Their radii prove nothing."""
        return Balls(**{field.name: getattr(self, field.name) for field in fields(Balls)})

    def maxima(self, values: Floats, gamma: float) -> Maxima:
        """The mass that no cell takes is put on one state, so the rows are only a guide."""
        parts, shares, firsts = self.parts, self.shares, self.firsts
        each = parts.maxima(values, gamma)
        means, rises, slopes = (
            row_sums(firsts, shares * x) for x in (each.means, each.rises, each.slopes)
        )
        rises += self.above - row_sums(firsts, shares * parts.above)  # What was charged since.
        rests = shares * (1 - row_sums(parts.indptr, each.weights))
        top_state, staying = each.top_state[row_argmax(firsts, rests)], self.wages + gamma * values
        stays = staying < means + rises
        return Maxima(
            np.where(stays, staying, means),
            rises * ~stays,
            slopes * ~stays,
            each.weights * shares[parts.rows] * ~stays[self.rows],
            np.where(stays, np.arange(len(values)), top_state),
        )

    def rounding(self, values: Floats) -> float:
        return super().rounding(values) * (1 + np.diff(self.firsts).max() / 100)

    def negated(self) -> Self:
        return replace(super().negated(), parts=self.parts.negated())
