"""A policy, the bound on its loss, and the vectors that prove it."""

from dataclasses import dataclass

from certimdp.model.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Witness:
    """The vectors from which a checker recomputes the bounds. docs/guarantee.md defines them.

    `errors` is None when the advantage bound is silent. `regret` is None then too, and also when
    no advantage can be positive.
    """

    split: Bools
    upper: Floats
    lower: Floats
    policy_upper: Floats
    errors: Floats | None = None
    regret: Floats | None = None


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
        proof: The name of the proof that it rests on. Files that name none rest on the default.
    """

    pairs: Ints
    loss_bound: float
    value_bounds: Floats
    doubt: Floats
    cut_off: Ints
    witness: Witness
    proof: str = "ongoing-1"
