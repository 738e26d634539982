"""How a policy's values and advantages move with the noise at the policy's own pairs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.form import Form
from certimdp.certificate.kernels import pair_responses
from certimdp.model.arrays import Floats, Ints

MAX_STATES = 4_000
MAX_ENTRIES = 40_000_000  # Pairs times states: two matrices of this size are held.
MAX_INEXACTNESS = 1e-4


@dataclass(frozen=True, eq=False)
class Estimates:
    """A policy in the model of the frequencies.

    Attributes:
        values, gain: The policy's relative values and its gain.
        advantages: Each pair's advantage over the policy.
    """

    form: Form
    pairs: Ints
    values: Floats
    gain: float
    advantages: Floats

    @staticmethod
    def at(form: Form, pairs: Ints, values: Floats, gain: float) -> "Estimates":
        returns, charges = form.seen.moments(values, form.gamma)[0], gain * form.seen.durations
        return Estimates(form, pairs, values, gain, returns - values[form.state_of] - charges)

    @cached_property
    def charges(self) -> Floats:
        """What the gain takes from each pair's return."""
        return self.gain * self.form.seen.durations


@dataclass(frozen=True, eq=False)
class Sensitivity(Estimates):
    """How the estimates move. Column j is per unit of noise at state j's pair.

    Attributes:
        response: The change in each state's relative value, centred on its column's median.
        drift: The change in the gain.
        coupling: The change in each pair's advantage.
        spread: The standard deviation of `response` over each pair's successors.
        inexactness: A bound on the norm of the identity less the computed inverse times its matrix.
    """

    response: Floats
    drift: Floats
    coupling: Floats
    spread: Floats
    inexactness: float

    @classmethod
    def of(cls, form: Form, pairs: Ints) -> Self | None:
        """None if the model is too large, or the policy's chain is unseen or falls into parts."""
        size, gamma, seen = form.n_states, form.gamma, form.seen
        if size > MAX_STATES or size * len(seen.radius) > MAX_ENTRIES or form.unseen[pairs].any():
            return None
        # Solve gain + values = rewards + gamma P values, with the gain in place of values[0] = 0.
        own = seen.select(pairs)
        chain = np.bincount(own.rows * size + own.successors, own.centre, size * size)
        system = np.eye(size) - gamma * chain.reshape(size, size)
        system[:, 0] = own.durations
        try:
            response = np.linalg.inv(system)
        except np.linalg.LinAlgError:
            return None
        norm = float(np.abs(response).sum(axis=1).max())
        residual = np.abs(response @ system - np.eye(size)).sum(axis=1).max()
        error = float(residual + 3 * np.finfo(float).eps * (size + own.longest) * norm)
        if not error < MAX_INEXACTNESS:
            return None
        drift, response[0] = response[0].copy(), 0
        middle = np.partition(response, size // 2, axis=0)[size // 2]
        response -= middle
        drift += (1 - gamma) * middle

        rewards = own.mean(own.rewards)
        values, gain = response @ rewards, float(drift @ rewards)
        advantages = cls.at(form, pairs, values, gain).advantages
        coupling, spread = np.zeros((2, len(advantages), size))
        rows = seen.indptr, seen.successors, seen.centre, form.state_of
        pair_responses(*rows, gamma, response, drift, coupling, spread)
        if seen.times is not None:
            coupling += np.outer(1 - seen.durations, drift)
        return cls(form, pairs, values, gain, advantages, response, drift, coupling, spread, error)

    def blur(self, sizes: Floats, noise: Floats) -> float:
        """A margin for the inverse's error, from bounds on the values' errors and on the noise."""
        return 16 * self.inexactness * float(sizes.max() + np.abs(self.drift) @ noise)

    @cached_property
    def own_spread(self) -> Floats:
        return self.spread[self.pairs]

    @cached_property
    def worth(self) -> tuple[Floats, Floats]:
        """The policy's value, or gain, in each state, and its change per unit of noise."""
        worth = self.form.objective.worth
        return worth(self.values, self.gain), worth(self.response, self.drift)
