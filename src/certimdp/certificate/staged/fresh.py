"""The fresh samples of a stage, as they compare with all the samples at the policy's pairs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.advantage.sensitivity import Estimates
from certimdp.model.arrays import Floats
from certimdp.samples.stage import Stage

SHARE = 0.04  # Of delta, for all stages together. Lemma 5 leaves it unused.


@dataclass(frozen=True, eq=False)
class Fresh:
    """Arrays are by state, and returns are those on the policy's estimated values.

    Attributes:
        risk: The stage's part of delta.
        calls: The fresh calls. A state with none has no noise.
        progress: The blocks drawn, over those planned.
        shift: The mean fresh return less the mean of all returns.
        deviation: The standard deviation of the fresh returns.
        distance: The root of the chi-squared distance of the fresh successors from all of them.
        stretch: The root of the largest ratio of a successor's fresh frequency to its whole one.
        delay: How far the mean fresh duration is from that of all, if steps take time.
        jitter: The standard deviation of the fresh durations.
    """

    risk: float
    calls: Floats
    progress: float
    shift: Floats
    deviation: Floats
    distance: Floats
    stretch: Floats
    delay: Floats
    jitter: Floats

    @classmethod
    def of(cls, stage: Stage, policy: Estimates, delta: float) -> Self:
        form, cells, calls = policy.form, stage.whole, stage.calls_in(stage.whole).astype(float)
        size, own = len(calls), form.seen.select(policy.pairs)
        states = np.searchsorted(stage.pairs, cells.pairs)
        weights = cells.counts / calls[states]

        def by_state(terms: Floats) -> Floats:
            return np.bincount(states, terms, size).astype(float)

        returns = form.objective.standard(cells.rewards)
        returns += form.gamma * policy.values[cells.successors]
        returns -= own.moments(policy.values, form.gamma)[0][states]
        shift = by_state(weights * returns)
        hidden = cells.scatter / calls[states] / (form.objective.width or 1) ** 2
        variance = by_state(weights * (returns - shift[states]) ** 2 + hidden)

        keys = np.r_[states * size + cells.successors, own.rows * size + own.successors]
        keys, moves = np.unique(keys, return_inverse=True)
        new = np.bincount(moves[: len(states)], weights, len(keys))
        old = np.bincount(moves[len(states) :], own.centre, len(keys)) + 1e-100
        squares = np.bincount(keys // size, (new - old) ** 2 / old) * (calls > 0)
        ratios = np.ones(size)
        np.maximum.at(ratios, keys // size, new / old)
        progress = calls.max() / stage.block.max() / stage.planned
        roots, steady = np.sqrt([variance, squares, ratios]), np.zeros((2, size))
        return cls(risk_of(stage.number, delta), calls, progress, shift, *roots, *steady)

    @cached_property
    def weights(self) -> Floats:
        """What one fresh sample counts for in its state's mean."""
        return (self.calls > 0) / np.maximum(self.calls, 1)

    @property
    def penalty(self) -> float:
        """The factor by which a bound is wider for having more or fewer blocks than planned."""
        return float((1 + self.progress) / (2 * np.sqrt(self.progress)))


def risk_of(number: int, delta: float) -> float:
    """The chance that the stage of this number may fail."""
    return SHARE * delta / (number * (number + 1))
