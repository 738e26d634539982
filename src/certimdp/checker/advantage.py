"""The checker's advantage bound: docs/proofs/ongoing.md, from "The response to noise" on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from certimdp.checker.balls import Balls
from certimdp.checker.form import Form
from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError

BLOCK = 50_000  # Entries of a dense matrix handled at once: few enough to stay in the cache.


@dataclass(frozen=True)
class Noise:
    """The set that holds eta. Each array has a row for the rise and a row for the fall."""

    cap: Floats
    base: Floats
    slope: Floats
    budget: float

    def either_way(self) -> Self:
        """The larger side on both sides, which turns Phi into Psi."""
        sides = self.cap, self.base, self.slope
        cap, base, slope = (np.maximum(side, side[::-1]) for side in sides)
        return type(self)(cap, base, slope, self.budget)

    def most(self, rows: Floats) -> Floats:
        """Phi of each row. The best theta is the gain at which the budget runs out."""
        base = np.minimum(self.base, self.cap)
        room = np.where(self.slope > 0, np.minimum((self.cap - base) / self.slope, self.budget), 0)
        found = []
        for block in _blocks(*rows.shape):
            rise, fall = np.maximum(rows[block], 0), np.maximum(-rows[block], 0)
            gains = rise * self.slope[0] + fall * self.slope[1]
            rooms = (rise > 0) * room[0] + (fall > 0) * room[1]
            lines, order = np.arange(len(gains)), np.argsort(-gains)
            spent = rooms.take(order + gains.shape[1] * lines[:, None]).cumsum(1) >= self.budget
            theta = gains[lines, order[lines, spent.argmax(1)]] * spent[:, -1]
            surplus = np.einsum("ij,ij->i", np.maximum(gains - theta[:, None], 0), rooms)
            found.append(rise @ base[0] + fall @ base[1] + theta * self.budget + surplus)
        return np.concatenate(found)


class Clock(NamedTuple):
    """Each pair's durations: their mean, M, their standard deviation and H (proofs/rate.md)."""

    mean: Floats
    leeway: Floats
    deviation: Floats
    room: Floats


class Response:
    """A policy in the model of the frequencies, and how noise moves its values and advantages."""

    def __init__(
        self, form: Form, balls: Balls, gamma: float, pairs: Ints, clock: Clock | None = None
    ) -> None:
        self.clock = clock or Clock(np.ones(form.n_pairs), *np.zeros((3, form.n_pairs)))
        self.rate_error = 0.0
        self.form, self.balls, self.gamma, self.pairs = form, balls, gamma, pairs
        self.moves, size = moves_of(form.frequencies.centre, form), form.n_states
        system = np.eye(size) - gamma * self.moves[pairs].toarray()
        system[:, 0] = self.clock.mean[pairs]
        inverse, self.inexactness = inverted(system)
        if not self.inexactness < 1e-4 or np.isinf(form.frequencies.radius[pairs]).any():
            raise CertimdpError("The witness has `errors`, but the policy's chain is not known.")
        to_gain, inverse[0] = inverse[0].copy(), 0
        medians = np.partition(inverse, size // 2, axis=0)[size // 2]
        self.to_values, self.to_gain = inverse - medians, to_gain + (1 - gamma) * medians
        self.values, self.gain = np.zeros(size), 0.0
        for _ in range(2):  # The second pass solves for what the first left over.
            left = self._residuals()
            self.values += self.to_values @ left
            self.gain += self.to_gain @ left

    def noise(self, errors: Floats, budget: float) -> Noise:
        """The set of Lemma 5, once the witness has passed Lemma 6."""
        if not (errors > 0).all():
            raise CertimdpError("The witness `errors` must be positive.")
        form, pairs, gamma, (sizes, spreads) = self.form, self.pairs, self.gamma, errors[:2]
        self.rate_error = rate = errors[2:].max(initial=0)
        calls, share = np.maximum(form.calls, 1), budget / form.n_states
        radius = np.where(form.is_known, 0, (np.log(np.pi * (calls + 1)) / 2 + share) / calls)
        around, b = replace(form.frequencies, radius=radius), radius[pairs]
        root, room = gamma * np.sqrt(2 * b) * spreads, gamma * around.room(sizes)[pairs]
        root = root + np.sqrt(2 * b) * rate * self.clock.deviation[pairs]
        room = room + rate * self.clock.room[pairs]
        rest = self._rest(sizes, spreads[form.state_of])[pairs]
        margin = abs(self._residuals()) + form.rounding(abs(self.values) + sizes)[pairs]
        sides = []
        for sign in 1, -1:
            cap = np.maximum(self._excess(sign)[pairs], 0) + rest
            rise, slope = (each[pairs] for each in self._tangent(around, sign))
            slope = np.where(b > 0, slope + root / (2 * b) + room, 0) / calls[pairs]
            base = rise + root + b * room - slope * share
            sides.append((cap + margin, base + margin, slope))
        cap, base, slope = np.swapaxes(sides, 0, 1)
        noise = Noise(cap, base, slope, budget)

        next_sizes = self._sizes(noise)
        next_sizes += self._blur(noise, next_sizes)
        next_rate = abs(self.gain) + noise.either_way().most(self.to_gain[None])
        next_rate += self._blur(noise, next_sizes)
        caused = np.array([next_sizes, self._spreads(noise, pairs, next_sizes)])
        if not ((caused < errors[:2]).all() and (next_rate < errors[2:]).all()):
            raise CertimdpError("The counts do not support the witness `errors`.")
        return noise

    def advantages(self, noise: Noise, sizes: Floats) -> Floats:
        """A-bar, at every pair."""
        form, advantages = self.form, self._excess(1) + self._blur(noise, sizes)
        advantages += form.rounding(abs(self.values) + sizes)
        advantages += self._rest(sizes, self._spreads(noise, np.arange(form.n_pairs), sizes))
        for block in _blocks(form.n_pairs, form.n_states):
            advantages[block] += self._coupled(noise, block)
        advantages[self.pairs] = 0
        return advantages

    def coupling(self, block: slice) -> Floats:
        """The rows G of some pairs."""
        onward = self.gamma * (self.moves[block] @ self.to_values)
        charged = self.clock.mean[block, None] * self.to_gain
        return onward - self.to_values[self.form.state_of[block]] - charged

    def bounds(
        self, noise: Noise, sizes: Floats, worth: Callable[..., Floats], horizon: float = 1.0
    ) -> tuple[Floats, Floats]:
        """A floor and a ceiling on `worth(values, gain)`, which is linear."""
        rows, estimates = worth(self.to_values, self.to_gain), worth(self.values, self.gain)
        blur = self._blur(noise, sizes) * horizon
        return estimates - noise.most(-rows) - blur, estimates + noise.most(rows) + blur

    def _sizes(self, noise: Noise) -> Floats:
        """E'."""
        return noise.either_way().most(self.to_values)

    def _coupled(self, noise: Noise, block: slice) -> Floats:
        """What the noise can add to the advantages of some pairs."""
        return noise.most(self.coupling(block))

    def _residuals(self) -> Floats:
        """By how much the estimates miss their own equations."""
        returns = self.form.frequencies.mean(self.gamma * self.values, 1)[self.pairs]
        return returns - self.values - self.gain * self.clock.mean[self.pairs]

    def _blur(self, noise: Noise, sizes: Floats) -> float:
        """The margin for the error of the inverse."""
        return 16 * self.inexactness * (sizes.max() + abs(self.to_gain) @ noise.cap.max(axis=0))

    def _excess(self, sign: int) -> Floats:
        """How far above, or below, `gain + values` the return in each ball can be."""
        onward = sign * self.gamma * self.values
        returns = self.balls.mean(onward, sign) + self.balls.rise(onward, sign)
        return returns - sign * (self.gain * self.clock.mean + self.values[self.form.state_of])

    def _rest(self, sizes: Floats, spreads: Floats) -> Floats:
        """K."""
        balls = self.balls
        moved = balls.sway * spreads + np.minimum(balls.radius, 1) * balls.room(sizes)
        return self.gamma * moved + self.rate_error * self.clock.leeway

    def _tangent(self, around: Balls, sign: int) -> tuple[Floats, Floats]:
        """The rise on the estimated values, and its slope in the radius."""
        form, onward, b = self.form, sign * self.gamma * self.values, around.radius
        rise, slope = around.tangent(onward, sign, ~form.pooled)
        room = around.top(onward, sign) - around.mean(onward, sign)
        root = np.sqrt(2 * b * (around.variance(onward, sign) + form.scatter / form.calls))
        pooled = form.pooled & ~form.is_known
        return np.where(pooled, root + b * room, rise), np.where(
            pooled, root / (2 * b) + room, slope
        )

    def _spreads(self, noise: Noise, pairs: Ints, sizes: Floats) -> Floats:
        """D', at the given pairs."""
        spreads, both = np.sqrt(self.moves[pairs] @ sizes**2), noise.either_way()
        squares = self.to_values**2 * (1 - 1e-15)  # A variance within rounding of 0 is 0.
        for block in _blocks(len(pairs), len(sizes)):
            moves = self.moves[pairs[block]]
            variances = np.maximum(moves @ squares - (moves @ self.to_values) ** 2, 0)
            by_noise = both.most(np.sqrt(variances)) + self._blur(noise, sizes)
            spreads[block] = np.minimum(spreads[block], by_noise)
        return spreads


def _blocks(rows: int, columns: int) -> list[slice]:
    step = max(BLOCK // columns, 1)
    return [slice(first, first + step) for first in range(0, rows, step)]


def moves_of(cells: NDArray[Any], form: Form) -> csr_array:
    """Each pair's frequencies of successors."""
    shape = form.n_pairs, form.n_states
    moves = csr_array((cells["weight"], (cells["pair"], cells["successor"])), shape)
    # Joined cells add up to 1 only nearly, which would make a sure move seem to vary.
    moves.data /= moves.sum(axis=1).repeat(np.diff(moves.indptr))
    return moves


def inverted(system: Floats) -> tuple[Floats, float]:
    """The inverse X of M, and the norm of I - X M with the error of this product itself."""
    size = len(system)
    try:
        inverse: Floats = np.linalg.inv(system).astype(float, copy=False)
    except np.linalg.LinAlgError:
        inverse = np.full_like(system, np.inf)
    inexactness = np.linalg.norm(inverse @ system - np.eye(size), np.inf)
    inexactness += 1.5 * np.finfo(float).eps * size * np.linalg.norm(inverse, np.inf)
    return inverse, float(inexactness)
