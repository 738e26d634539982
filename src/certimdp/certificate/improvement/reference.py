"""The policy that a difference is measured from, and how far its true values can be off."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from certimdp.certificate.advantage.sensitivity import MAX_ENTRIES, Responses, blocks
from certimdp.certificate.form import Form
from certimdp.certificate.improvement.blend import Blend
from certimdp.certificate.kernels import pair_responses
from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Floats, Ints, entries_of, row_sums

ROUNDS = 40  # Of the search for caps that hold.


class Rows(NamedTuple):
    """Some pairs: their frequencies and true balls, and what does not change with caps.

    Each of the last three has a row for the rise and a row for the fall.
    """

    seen: Balls
    sides: tuple[Balls, Balls]
    levers: Floats
    lifts: Floats
    most_lift: Floats
    most_noise: Floats


@dataclass(frozen=True, eq=False)
class Reference:
    """A policy, given by its `chances`, in the model of the frequencies. It may be randomised.

    A pair's *noise* is its true return on the policy's true values, less that of the frequencies.

    Attributes:
        centre: Weights on the states, under which the errors of the relative values have mean 0.
            In `seen` and `true`, a pair that was never seen leads to the state of most weight.
        box: A floor and a ceiling on the policy's true values, if a discount gives them.
        chain: Per unit of the mean noise at each state. It has the only dense matrix that is kept.
    """

    form: Form
    chances: Floats
    centre: Floats
    seen: Balls
    true: Balls
    box: Floats | None
    chain: Responses

    @classmethod
    def of(cls, form: Form, true: Balls, chances: Floats, box: Floats | None) -> Self | None:
        """None if the model is too large, or the policy's chain falls into parts."""
        if form.n_states * len(chances) > MAX_ENTRIES:
            return None
        arrivals = form.counts * chances[form.seen.rows]
        centre = np.full(form.n_states, 1 / form.n_states)
        centre += np.bincount(form.seen.successors, arrivals, form.n_states)
        centre /= centre.sum()
        seen, true = (_filled(balls, form, int(centre.argmax())) for balls in (form.seen, true))
        mixed, states = Blend.of(seen, form.state_of, chances), np.arange(form.n_states + 1)

        chain = Responses.solved(replace(form, offsets=states, seen=mixed.plain), states[:-1])
        if chain is None:
            return None
        middle = centre @ chain.response
        chain.response[:] -= middle
        chain.drift[:] += (1 - form.gamma) * middle
        return cls(form, chances, centre, seen, true, box, chain)

    @cached_property
    def returns(self) -> Floats:
        """Each pair's return under the frequencies. Time past one step is charged at the gain."""
        charges = self.chain.gain * (self.seen.durations - 1)
        return self.seen.moments(self.chain.values, self.form.gamma)[0] - charges

    @cached_property
    def caps(self) -> Floats | None:
        """On the rise and the fall of each state's mean noise, if they exceed what they cause."""
        pairs = np.flatnonzero(self.chances)
        rows, mix = self._rows(pairs), self.by_state(self.chances)[:, pairs]
        spread = np.empty((len(pairs), self.form.n_states))
        for own in blocks(*spread.shape):
            spread[own] = self._spread(pairs[own])

        def caused(caps: Floats) -> Floats:
            return (mix @ self._noise(rows, caps, spread @ caps.max(axis=0)).T).T + self.residual

        caps = caused(np.zeros((2, self.form.n_states)))
        if self.box is not None:  # These hold already, and each round lowers them.
            caps = (mix @ rows.most_noise.T).T + self.residual
        last = np.inf
        for left in reversed(range(ROUNDS)):
            after = caused(caps)
            holds, step = (after < caps * (1 - 1e-4)).all(), after - caps
            if holds and ((after > 0.99 * caps).all() or not left):
                return caps
            ratio, last = step.sum() / last, step.sum()
            caps = 1.003 * after
            if self.box is None and not holds and ratio > 0:  # Add the rest of a geometric series.
                if ratio > 1 and left < ROUNDS - 8:
                    break
                if left % 3 == 0 and ratio < 0.95:
                    caps, last = caps + 1.2 * step.clip(0) * ratio / (1 - ratio), np.inf
        return None

    @cached_property
    def noise(self) -> Floats:
        """The most that each pair's noise can rise and fall. It needs `caps`."""
        assert self.caps is not None
        pairs, most = np.arange(len(self.chances)), self.caps.max(axis=0)
        spreads = [self._spread(pairs[own]) @ most for own in blocks(len(pairs), len(most))]
        return self._noise(self._rows(pairs), self.caps, np.concatenate(spreads))

    @cached_property
    def residual(self) -> Floats:
        """By how much the estimates miss their own equations, which counts as noise."""
        return np.abs(self.chain.advantages) + self.chain.form.seen.rounding(self.chain.values)

    def by_state(self, weights: Floats) -> sparse.csr_array:
        """The matrix that adds up each state's pairs with these weights."""
        entries = weights.copy(), np.arange(len(weights)), self.form.offsets.copy()
        matrix = sparse.csr_array(entries, shape=(self.form.n_states, len(weights)))
        matrix.eliminate_zeros()
        return matrix

    def advantages(self, change: Floats) -> Floats:
        """How far above and below 0 each state's advantage can be, if chances `change` so."""
        form, caps, noise = self.form, self.caps, self.noise
        assert caps is not None
        mix = self.by_state(change)
        states = np.flatnonzero(np.diff(mix.indptr))
        own, shared = np.zeros(form.n_states), np.zeros((2, form.n_states))
        for block, rows in self.couplings(mix[states]):
            at, lines = states[block], np.arange(len(rows))
            own[at], rows[lines, at] = rows[lines, at], 0
            shared[:, at] = extremes(rows, caps)
        weights = change + own[form.state_of] * self.chances  # One noise, by both of its ways.
        direct = weights.clip(0) * noise - weights.clip(None, 0) * noise[::-1]
        margin = np.abs(own) * self.residual + self._errors(caps)[1]
        margin += 2 * self.chain.form.seen.rounding(self.chain.values) + 2 * self._rounding
        sides = np.add.reduceat(direct, form.offsets[:-1], axis=1) + margin
        sides += np.array([[1], [-1]]) * row_sums(form.offsets, change * self.returns)
        shared[:, states] += sides[:, states]
        return shared

    def couplings(self, mix: sparse.csr_array) -> Iterator[tuple[slice, Floats]]:
        """How the sums `mix` of the pairs' advantages move with the noise, in blocks of rows."""
        form, seen, chain = self.form, self.seen, self.chain
        cells = form.gamma * seen.centre, seen.successors, seen.indptr
        moves = sparse.csr_array(cells, (mix.shape[1], form.n_states), copy=True)
        shift = mix @ (moves - self.by_state(np.ones(mix.shape[1])).T)
        times = mix @ np.broadcast_to(seen.durations, mix.shape[1])
        for own in blocks(*shift.shape):
            yield own, shift[own] @ chain.response - np.outer(times[own], chain.drift)

    @cached_property
    def _rounding(self) -> float:
        return self.true.rounding(self.chain.values)

    def _spread(self, pairs: Ints) -> Floats:
        """These rows of `Sensitivity.spread`."""
        seen, chain = self.seen, self.chain
        indptr, cells = entries_of(seen.indptr, pairs)
        rows = indptr, seen.successors[cells], seen.centre[cells], self.form.state_of[pairs]
        coupling, spread = np.zeros((2, len(pairs), self.form.n_states))
        pair_responses(*rows, self.form.gamma, chain.response, chain.drift, coupling, spread)
        return spread

    def _errors(self, caps: Floats) -> tuple[Floats, float]:
        """How far each relative value can be above and below its estimate; and the margin in it."""
        errors = extremes(self.chain.response, caps)
        blur = self.chain.blur(errors, caps.max(axis=0))
        return errors + blur, blur

    def _rows(self, pairs: Ints) -> Rows:
        seen, true, gamma = self.seen.select(pairs), self.true.select(pairs), self.form.gamma
        shift = true.centre / seen.centre - 1
        stretch = np.maximum.reduceat(1 + shift, seen.indptr[:-1]).clip(1)
        levers = np.sqrt(seen.mean(shift**2)) + np.sqrt(2 * np.minimum(true.radius, 1) * stretch)
        sides, (lifts, most_lift, most_noise) = (true, true.negated()), np.zeros((3, 2, len(pairs)))
        for side, sign in enumerate((1, -1)):
            balls, values = sides[side], sign * self.chain.values
            top = balls.reach.top(values, gamma)[0]
            lifts[side] = (balls.moments(values, gamma)[0] - top).clip(0)
            most_lift[side] = most_noise[side] = np.inf
            if self.box is not None:
                least, most = (sign * self.box)[::sign]
                onward, margin = gamma * seen.mean(least[seen.successors]), balls.rounding(self.box)
                room = balls.reach.top(most, gamma)[0] - onward + margin
                room += gamma * seen.mean(values[seen.successors]) - top
                most_lift[side] = np.maximum(room, lifts[side])
                noise = balls.maxima(most, gamma).returns - sign * seen.mean(seen.rewards) - onward
                most_noise[side] = noise.clip(0) + 2 * margin
        return Rows(seen, sides, levers, lifts, most_lift, most_noise)

    def _noise(self, rows: Rows, caps: Floats, spreads: Floats) -> Floats:
        """Lemma I3. `spreads` is the rows' spread times the larger caps."""
        seen, gamma, (errors, blur) = rows.seen, self.form.gamma, self._errors(caps)
        by_size = np.sqrt(seen.mean(errors.max(axis=0)[seen.successors] ** 2))
        moved = rows.levers * np.minimum(spreads + blur, by_size)
        found = np.empty((2, len(moved)))
        for side, sign in enumerate((1, -1)):
            balls, values, reach = (
                rows.sides[side],
                sign * self.chain.values,
                rows.sides[side].reach,
            )
            near = np.maximum.reduceat(errors[side][seen.successors], seen.indptr[:-1])
            far = gamma * (reach.largest(errors[side]) - near).clip(0)
            lift = np.minimum(rows.lifts[side] + far, rows.most_lift[side])
            reach = reach.paying(reach.low, reach.high + lift.repeat(np.diff(reach.indptr)))
            maxima = replace(balls, reach=reach).maxima(values, gamma)
            mean = seen.mean(sign * seen.rewards + gamma * values[seen.successors])
            room = np.minimum(balls.radius, 1) * (
                near + balls.mean(errors[1 - side][seen.successors])
            )
            found[side] = (maxima.means - mean).clip(0) + maxima.rises + gamma * (moved + room)
        if (times := rows.sides[0].times) is not None:  # See docs/proofs/improvement-rates.md.
            rate = abs(self.chain.gain) + np.abs(self.chain.drift) @ caps.max(axis=0) + blur
            found += rate * np.abs(times - times[:, 1:2]).max(axis=1)
        margin = self.true.rounding(np.abs(self.chain.values) + errors.max(axis=0))
        return np.minimum(found + margin, rows.most_noise)


def extremes(matrix: Floats, caps: Floats) -> Floats:
    """The most that `matrix @ noise` can be, and its negative."""
    parts = (matrix[own] for own in blocks(*matrix.shape))
    sums = [(np.abs(part) @ (caps[0] + caps[1]), part @ (caps[0] - caps[1])) for part in parts]
    both, lean = np.hstack(sums)
    return np.stack((both + lean, both - lean)).clip(0) / 2


def _filled(balls: Balls, form: Form, hub: int) -> Balls:
    """`balls`, in which each pair that was never seen has one cell, at `hub` with no reward."""
    at, added = balls.indptr[:-1][form.unseen], np.r_[0, np.cumsum(form.unseen)]
    return replace(
        balls,
        indptr=balls.indptr + added,
        successors=np.insert(balls.successors, at, hub),
        rewards=np.insert(balls.rewards, at, 0),
        centre=np.insert(balls.centre, at, 1),
        above=balls.above * ~form.unseen,
        below=balls.below * ~form.unseen,
    )
