"""A policy, the bound on its loss, and the vectors that prove it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from certimdp.certificate.start import Resets, Start
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.strategy import Strategy


@dataclass(frozen=True, eq=False)
class Witness:
    """The vectors from which a checker recomputes the bounds. docs/proofs/ongoing.md defines them.

    `errors` is None when the advantage bound is silent. `regret` is None then too, and also when
    no advantage can be positive. `gates` belongs to the proof for totals, `gains` to that
    for separate classes, and `reference` to that for rates.
    """

    split: Bools
    upper: Floats
    lower: Floats
    policy_upper: Floats
    errors: Floats | None = None
    regret: Floats | None = None
    gates: Ints | None = None
    gains: Floats | None = None
    reference: float | None = None


@dataclass(frozen=True, eq=False)
class MovingWitness:
    """A witness that moves with the distribution of a shock. docs/proofs/shocks.md defines it."""

    keys: Ints
    directions: Floats
    upper: Floats
    lower: Floats
    policy_upper: Floats


@dataclass(frozen=True, eq=False)
class MovingPair:
    """Moving witnesses for two policies. Each has the policy's first, and then the baseline's."""

    keys: Ints
    directions: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Unrolled:
    """The witness of a gain over a horizon. docs/proofs/improvement-horizon.md defines it."""

    split: Bools
    window: int


@dataclass(frozen=True, eq=False)
class GainWitness:
    """The vectors behind a difference of two values. docs/proofs/improvement.md defines them."""

    split: Bools
    reverse: bool
    bracket: Floats
    ceilings: Floats
    caps: Floats | None = None
    centre: Floats | None = None
    reference: float | None = None


@dataclass(frozen=True, eq=False)
class ClassGains:
    """The witness of a gain with separate classes: docs/proofs/improvement-classes.md."""

    classes: Ints
    biases: Floats
    gains: Floats
    inner: tuple[GainWitness | None, ...]
    outer: GainWitness


@dataclass(frozen=True, eq=False)
class Gain:
    """What one `proof` says of a policy's value less another's. Positive is better, also for costs.

    `bounds` has a row of (low, high) per state. `mean` is one under `start`, if that is tighter.
    `values` are intervals on the policy's own value, if the proof finds them on its way.
    """

    bounds: Floats
    proof: str
    witness: Any
    mean: Floats | None = None
    values: Floats | None = None


@dataclass(frozen=True, eq=False)
class Mixture:
    """The witness of a randomised policy: a fixed policy's certificate, and the gains over it."""

    anchor: "Certificate"
    gains: tuple[Gain, ...]


@dataclass(frozen=True, eq=False)
class Enclosed:
    """The witness where states are not listed. docs/proofs/unlisted.md defines it."""

    listed: "Certificate"
    sinks: "Certificate | None" = None
    order: Ints | None = None
    visits: Floats | None = None


@dataclass(frozen=True, eq=False)
class Improvement:
    """The policy's value less the baseline's, from both certificates and all the `gains`.

    `bounds` is by state. `low` and `high` are under `start`, or else cover every state.
    """

    low: float
    high: float
    bounds: Floats
    baseline: "Certificate"
    gains: tuple[Gain, ...]


@dataclass(frozen=True, eq=False)
class Certificate:
    """What the counts prove about one policy, in the user's units and sign.

    Attributes:
        pairs: The pair that the policy chooses in each state.
        loss_bound: No policy beats this one by more.
        value_bounds: A row of (low, high) per state, on this policy's value or gain.
        doubt: Per pair, how much one use of it may still gain over the policy's choice. It is a
            guide to the open decisions, and no part of the proof.
        cut_off: States that the samples do not connect to the rest, under average reward.
        witness: The vectors that its proof needs, such as a `Witness`.
        proof: The name of the proof that it rests on. Files that name none rest on the default.
        best_bounds: Like `value_bounds`, on the best value that any policy has. The first format
            had none.
        schedule: Over a finite horizon, the policy's choice at each step in each state, counted
            from the state's first pair. `pairs` and the intervals are then those of the first step.
        weights: For a randomised policy, the chance of each pair. `pairs` are then the likeliest.
        improvement: What is proved against a baseline, if there is one.
    """

    pairs: Ints
    loss_bound: float
    value_bounds: Floats
    doubt: Floats
    cut_off: Ints
    witness: Any
    proof: str = "ongoing-1"
    best_bounds: Floats | None = None
    schedule: Ints | None = None
    weights: Floats | None = None
    improvement: Improvement | None = None

    def strategy(self, offsets: Ints) -> Strategy:
        """The policy, of whichever kind."""
        return Strategy(self.plays(offsets), self.weights)

    def plays(self, offsets: Ints) -> Ints:
        """`pairs`, or with a schedule, a row like it for each step."""
        return self.pairs if self.schedule is None else offsets[:-1] + self.schedule


def at_start(by_state: Floats, start: Start) -> Floats:
    """The most that the mean of a loss or a gain can be under `start`; with none, the largest.

    An infinity counts only where it has weight.
    """
    if start is None:
        return by_state.max(axis=0)
    if isinstance(start, Resets):
        return np.array(start.most(by_state))
    return start[start > 0] @ by_state[: len(start)][start > 0]


def between(values: Floats, start: Start) -> tuple[float, float]:
    """From a row of (low, high) on each state's value, the interval on their mean under `start`."""
    if isinstance(start, Resets):
        return 0.0 - start.most(-values[:, 0], -1), start.most(values[:, 1], 1)
    return 0.0 - float(at_start(-values[:, 0], start)), float(at_start(values[:, 1], start))
