"""The noise at a policy's pairs: the true one-step return less the one that the samples show.

Each pair's noise has a cap of its own, and all of them share one budget of nats, so they cannot all
be at their caps at once. The returns are those on the true values, which are off by an error that
the noise itself causes. `Errors` closes that circle.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.advantage.caps import Caps, headroom
from certimdp.certificate.advantage.sensitivity import Sensitivity
from certimdp.certificate.kernels import knapsacks
from certimdp.certificate.sets.balls import Balls
from certimdp.certificate.sets.radii import betting_cost
from certimdp.model.arrays import Floats

Errors = Floats
"""Two rows, by state: bounds on the size of the relative value's error, and on that error's
standard deviation over the successors of the policy's pair."""


@dataclass(frozen=True, eq=False)
class Noise:
    """A set that holds the noise. Row 0 of each array is for a rise, and row 1 for a fall.

    A state's noise is at most `cap`, and at most `base + slope * nats`, where the nats of all
    states add up to at most `budget`.
    """

    cap: Floats
    base: Floats
    slope: Floats
    budget: float

    def largest(self, matrix: Floats) -> Floats:
        """A bound on `matrix @ noise`, row by row."""
        return self._knapsacks(matrix, np.zeros(len(matrix)))[0]

    def parts(self, matrix: Floats, prices: Floats) -> Floats:
        """Each state's part in `prices @ largest(matrix)`."""
        return self._knapsacks(matrix, prices)[1]

    def either_way(self) -> Self:
        """A set that holds the noise whatever the signs of its entries."""
        cap, base, slope = (np.maximum(x, x[::-1]) for x in (self.cap, self.base, self.slope))
        return type(self)(cap, base, slope, self.budget)

    def _knapsacks(self, matrix: Floats, prices: Floats) -> tuple[Floats, Floats]:
        base = np.minimum(self.base, self.cap)
        room = np.minimum((self.cap - base) / np.maximum(self.slope, 1e-100), self.budget)
        return knapsacks(matrix, base, self.slope, room, self.budget, prices)


@dataclass(frozen=True, eq=False)
class Deviations(Caps):
    """The caps, and a `budget` of nats that the policy's pairs share."""

    sensitivity: Sensitivity
    budget: float

    def noise(self, errors: Errors) -> Noise:
        """The set that holds the noise, if `errors` holds."""
        (sizes, spread), seen, gamma = errors, self._seen, self.sensitivity.form.gamma
        cap = self._caps + self.own_moved(spread, sizes)
        # The tangent at `seen.radius` lies above the deviation, which is concave in the radius.
        root = gamma * np.sqrt(2 * seen.radius) * spread
        linear = gamma * seen.radius * headroom(seen, sizes)
        return self._lined(cap, root, linear, *self._tangents)

    def _lined(
        self, cap: Floats, root: Floats, linear: Floats, rises: Floats, slopes: Floats
    ) -> Noise:
        """From deviations at an equal share of nats, by how they grow with the radius."""
        pairs = self.sensitivity.pairs
        per_nat = (slopes + root / 2 + linear) / (betting_cost(self.calls[pairs]) + self._share)
        return Noise(cap, rises + root + linear - per_nat * self._share, per_nat, self.budget)

    def errors(self, noise: Noise) -> Errors:
        """The errors that `noise` can cause."""
        policy, either = self.sensitivity, noise.either_way()
        sizes = self._sizes(either)
        sizes += policy.blur(sizes, either.cap[0])
        return np.stack((sizes, self._spreads(either, policy.own_spread, self._seen, sizes)))

    def settle(self) -> Errors | None:
        """Errors that exceed those which their own noise can cause. They hold, if they exist."""
        errors = self.errors(self.noise(np.zeros((2, len(self.sensitivity.pairs)))))
        step = errors
        for _ in range(12):
            caused = self.errors(self.noise(errors))
            ratio = float((caused - errors).sum() / step.sum())
            if not ratio < 0.95:
                return None
            errors, step = caused, caused - errors + 1e-300
            ahead = step * ratio / (1 - ratio)  # The rest of a geometric series.
            if (ahead <= 0.1 * errors).all():
                guess = 1.003 * errors + 1.2 * ahead
                if (self.errors(self.noise(guess)) < guess * (1 - 1e-6)).all():
                    return guess
        return None

    def second_order(self, errors: Errors, noise: Noise) -> Floats:
        """What the error in the values can add to each pair's return."""
        policy, sizes = self.sensitivity, errors[0]
        spreads = self._spreads(noise.either_way(), policy.spread, policy.form.seen, sizes)
        return self.moved(spreads, sizes)

    def excess(self, errors: Errors, noise: Noise, second_order: Floats) -> Floats:
        """A bound on each pair's true advantage."""
        policy = self.sensitivity
        margin = self.balls.rounding(policy.values) + policy.blur(errors[0], noise.cap.max(axis=0))
        excess = self.rises[0] + second_order + noise.largest(policy.coupling) + margin
        excess[policy.pairs] = 0
        return excess

    def _sizes(self, either: Noise) -> Floats:
        """E', before its margin."""
        return either.largest(self.sensitivity.response)

    def _spreads(self, either: Noise, spread: Floats, seen: Balls, sizes: Floats) -> Floats:
        by_size = np.sqrt(seen.mean(sizes[seen.successors] ** 2))
        blur = self.sensitivity.blur(sizes, either.cap[0])
        return np.minimum(either.largest(spread) + blur, by_size)

    @property
    def _share(self) -> float:
        return self.budget / len(self.sensitivity.pairs)

    @cached_property
    def _seen(self) -> Balls:
        """Balls around the frequencies of the policy's pairs, each with an equal share of nats."""
        form, pairs = self.sensitivity.form, self.sensitivity.pairs
        calls = np.maximum(self.calls[pairs], 1)
        radius = (betting_cost(self.calls[pairs]) + self._share) / calls * ~form.known[pairs]
        return replace(form.seen.select(pairs), radius=radius)

    @cached_property
    def _tangents(self) -> tuple[Floats, Floats]:
        """The rise and the fall in `_seen` on the exact values, and their slopes in ln(radius)."""
        policy, seen = self.sensitivity, self._seen
        form, rises, slopes = policy.form, [], []
        pooled = form.pooled[policy.pairs]
        for balls, values in (seen, policy.values), (seen.negated(), -policy.values):
            maxima = balls.maxima(values, form.gamma)
            rise, slope = maxima.rises, maxima.slopes
            if pooled.any():  # Only moments are left of these rewards, so use the closed form.
                variance = balls.moments(values, form.gamma)[1] + form.hidden_variance[policy.pairs]
                root = np.sqrt(2 * balls.radius * variance)
                linear = balls.radius * (balls.reach.top(values, form.gamma)[0] - maxima.means)
                rise = np.where(pooled, root + linear + form.pooled_rounding, rise)
                slope = np.where(pooled, root / 2 + linear, slope)
            rises.append(rise + self._margin)
            slopes.append(slope)
        return np.stack(rises), np.stack(slopes)
