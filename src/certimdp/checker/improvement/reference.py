"""The checker's response to noise around a randomised policy: Lemmas I3 and I4."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from certimdp.certificate.certificate import GainWitness
from certimdp.checker.advantage import inverted, moves_of
from certimdp.checker.balls import CELL, Balls, sums
from certimdp.checker.bounds import require
from certimdp.checker.form import Form
from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError

BLOCK = 200_000  # Entries of a dense matrix handled at once.
SIGNS = 1, -1


class Reference:
    """The policy with these `chances`. `box` is a floor and a ceiling on its values, or None."""

    def __init__(
        self,
        form: Form,
        true: Balls,
        gamma: float,
        chances: Floats,
        witness: GainWitness,
        box: Floats | None,
        durations: Floats | float = 1.0,
        leeway: Floats | float = 0.0,
    ) -> None:
        """Each pair's mean duration is within its `leeway` of its entry of `durations`."""
        require(witness, {"centre": ("float", (form.n_states,))})
        centre, self.durations, self.leeway = np.asarray(witness.centre), durations, leeway
        self.form, self.gamma, self.chances, self.box = form, gamma, chances, box
        if not (centre.min() >= 0 and abs(centre.sum() - 1) < 1e-9):
            raise CertimdpError("The witness `centre` must be a distribution over the states.")
        unseen, hub = np.flatnonzero(form.lengths == 0), centre.argmax()
        made_up = np.zeros(len(unseen), CELL)
        made_up["pair"], made_up["successor"], made_up["weight"] = unseen, hub, 1
        self.seen, self.true = (
            replace(balls, centre=np.r_[balls.centre, made_up])
            for balls in (form.frequencies, true)
        )
        self.moves, size = moves_of(self.seen.centre, form), form.n_states
        system = np.eye(size) - gamma * (self._mix(chances) @ self.moves).toarray()
        system[:, 0] = self._by_state(chances * durations)
        inverse, self.inexactness = inverted(system)
        if not self.inexactness < 1e-4:
            raise CertimdpError("The witness has `caps`, but the policy's chain falls into parts.")
        to_gain, inverse[0] = inverse[0].copy(), 0
        middle = centre @ inverse
        self.to_values, self.to_gain = inverse - middle, to_gain + (1 - gamma) * middle
        self.values, self.gain = np.zeros(size), 0.0
        for _ in range(2):  # The second pass solves for what the first left over.
            left = self._residuals()
            self.values += self.to_values @ left
            self.gain += self.to_gain @ left

    def advantages(self, caps: Floats, chances: Floats) -> Floats:
        """How far above and below 0 the advantage of playing `chances` can be, in each state."""
        form, gamma, change = self.form, self.gamma, chances - self.chances
        errors = _extremes(self.to_values, caps)
        blur = 16 * self.inexactness * (errors.max() + abs(self.to_gain) @ caps.max(axis=0))
        noise = self._noise(caps, errors + blur, blur, np.flatnonzero(chances + self.chances))
        rounding = self._by_state((chances + self.chances) * form.rounding(self.values))
        residual = abs(self._residuals()) + self._by_state(
            self.chances * form.rounding(self.values)
        )
        caused = [self._by_state(self.chances * side) + residual for side in noise]
        if not ((caps > 0).all() and (caused < caps).all()):
            raise CertimdpError("The counts do not support the witness `caps`.")

        changed, shift = np.unique(form.state_of[change != 0]), self._mix(change) @ self.moves
        longer = self._by_state(change * (self.durations - 1))
        own, found = np.zeros(form.n_states), np.zeros((2, form.n_states))
        for states in _blocks(changed, form.n_states):
            rows, lines = gamma * (shift[states] @ self.to_values), np.arange(len(states))
            rows -= np.outer(longer[states], self.to_gain)
            own[states], rows[lines, states] = rows[lines, states], 0
            found[:, states] = _extremes(rows, caps)
        weights = change + own[form.state_of] * self.chances
        estimate = self._by_state(change * self.seen.mean(gamma * self.values, 1))
        estimate -= self.gain * longer
        for side, sign in enumerate(SIGNS):
            direct = np.where(weights > 0, noise[side], -noise[1 - side]) * weights
            total = sign * estimate + self._by_state(direct) + abs(own) * residual + rounding + blur
            found[side, changed] += total[changed]
        return found

    def _noise(self, caps: Floats, errors: Floats, blur: float, pairs: Ints) -> Floats:
        """Lemma I3, at the given pairs."""
        form, true, seen, gamma = self.form, self.true, self.seen, self.gamma
        wanted, sizes = np.isin(np.arange(form.n_pairs), pairs), errors.max(axis=0)
        spreads, found = np.sqrt(self.moves @ sizes**2), []
        squares = self.to_values**2 * (1 - 1e-15)  # A variance within rounding of 0 is 0.
        for block in _blocks(pairs, form.n_states):
            moves = self.moves[block]
            variances = np.maximum(moves @ squares - (moves @ self.to_values) ** 2, 0)
            by_noise = np.sqrt(variances) @ caps.max(axis=0) + blur
            spreads[block] = np.minimum(spreads[block], by_noise)
        for side, sign in enumerate(SIGNS):
            onward, near = sign * gamma * self.values, np.zeros(form.n_pairs)
            np.maximum.at(near, seen.centre["pair"], errors[side][seen.centre["successor"]])
            top, mean = true.top(onward, sign), true.mean(onward, sign)
            least_lift = np.maximum(mean - top, 0)
            lift = least_lift + gamma * np.maximum(true.top(errors[side], 0) - near, 0)
            most = np.full(form.n_pairs, np.inf)
            if self.box is not None:
                low, high = sign * gamma * self.box[::sign]
                margin = form.rounding(abs(self.box).max(axis=0))
                room = true.top(high, sign) + seen.mean(onward - low, 0) - top + margin
                lift = np.minimum(lift, np.maximum(room, least_lift))
                most = true.mean(high, sign) + true.rise(high, sign, wanted) - seen.mean(low, sign)
                most = np.maximum(most, 0) + margin
            reach = true.reach.copy()
            reach["high" if sign > 0 else "low"] += sign * lift[reach["pair"]]
            noise = replace(true, reach=reach).rise(onward, sign, wanted)
            noise += np.maximum(mean - seen.mean(onward, sign), 0) + gamma * true.sway * spreads
            noise += gamma * np.minimum(true.radius, 1) * (near + true.mean(errors[1 - side], 0))
            noise += self.leeway * (abs(self.gain) + abs(self.to_gain) @ caps.max(axis=0) + blur)
            found.append(np.minimum(noise + form.rounding(abs(self.values) + sizes), most))
        return np.array(found)

    def _residuals(self) -> Floats:
        """By how much the estimates miss their own equations."""
        returns = self.seen.mean(self.gamma * self.values, 1) - self.gain * self.durations
        return self._by_state(self.chances * returns) - self.values

    def _by_state(self, terms: Floats) -> Floats:
        return sums(self.form.state_of, terms, self.form.n_states)

    def _mix(self, weights: Floats) -> csr_array:
        form, pairs = self.form, np.flatnonzero(weights)
        shape = form.n_states, form.n_pairs
        return csr_array((weights[pairs], (form.state_of[pairs], pairs)), shape)


def _extremes(rows: Floats, caps: Floats) -> Floats:
    """The most that `rows @ noise` can be, and its negative."""
    return caps @ np.maximum(rows, 0).T + caps[::-1] @ np.maximum(-rows, 0).T


def _blocks(rows: Ints, columns: int) -> list[Ints]:
    step = max(BLOCK // columns, 1)
    return [rows[first : first + step] for first in range(0, len(rows), step)]
