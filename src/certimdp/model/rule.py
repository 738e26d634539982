"""What every value of a shock does at every pair, where only the shock's chances are unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isclose
from typing import Any

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP
from certimdp.model.naming.labels import Labels, plain
from certimdp.model.space import Space

NOT_OUTCOMES = (
    "Draws of a shock and outcomes of a step cannot stand for each other. A Shocks problem takes "
    "the values that the shock took: from observe(history), or from simulator(draw)."
)


@dataclass(frozen=True, eq=False)
class Rule:
    """A table with a row per pair and a column per value.

    A draw at any pair informs all the pairs of its key. Samples count value number `w` as the
    successor `first_value(space) + w`, so that nothing can take it for a state.

    Attributes:
        keys: What the shock's distribution depends on. It is empty if there is one distribution.
        key_of: The number of each pair's key, or 0.
        terminated: Where the episode ends. The successor there is `space.end` if it is no state.
    """

    values: Labels
    keys: Labels
    key_of: Ints
    successors: Ints
    rewards: Floats
    terminated: Bools | None = None

    @property
    def n_keys(self) -> int:
        return max(len(self.keys), 1)

    @cached_property
    def first_pairs(self) -> Ints:
        """For each key, the pair at which its draws are asked for."""
        return np.unique(self.key_of, return_index=True)[1]

    def draws_alike(self, other: "Rule") -> bool:
        """Whether a count means the same under both rules."""
        labels = self.values == other.values and self.keys == other.keys
        return labels and np.array_equal(self.key_of, other.key_of)

    def acts_alike(self, other: "Rule") -> bool:
        """Whether both have the same table too."""
        names = "successors", "rewards", "terminated"
        same = all(np.array_equal(getattr(self, name), getattr(other, name)) for name in names)
        return same and self.draws_alike(other)

    def describe(self, key: int) -> str:
        """The shock of a key in words, for messages."""
        return f"the shock for {self.keys[key]!r}" if self.keys else "the shock"

    def key(self, label: object) -> int:
        """The number of a key."""
        if (found := self.keys.find(plain(label))) is None:
            raise CertimdpError(f"{label!r} is not a key. depends_on gives {self.keys}.")
        return found

    def numbers(self, draws: Sequence[Any]) -> Ints:
        """The number of each value, or -1 where it is not listed. A list stands for a tuple."""
        positions = self.values.positions
        try:
            return np.array([positions.get(draw, -1) for draw in draws], np.int64)
        except TypeError:
            found = (self.values.find(as_label(draw)) for draw in draws)
            return np.array([-1 if number is None else number for number in found], np.int64)

    def unlisted(self, value: object) -> str:
        """The end of a complaint about a value that `numbers` did not find."""
        advice = "Add it to values, or clip the shock to the largest that makes a difference."
        if isinstance(value, str) and not isinstance(self.values[0], str):
            advice = "It is text: convert it, or add it to values."
        for own in self.values:
            if isinstance(own, float) and isinstance(value, float) and isclose(own, value):
                advice = f"It is close to {own!r}: round both alike."
        return f"{as_label(value)!r:.200}, which is not among the values {self.values}. {advice}"

    def require_landings(self, space: Space, over: Bools) -> None:
        """A target function is asked only of the states, so an episode must end in one of them."""
        strays = (self.successors == space.end).any(axis=1) & ~over[space.state_of]
        for pair in np.flatnonzero(strays)[:1].tolist():
            raise CertimdpError(
                f"At {space.describe(pair)}, an episode can end outside the states, where the "
                "target function is not asked. List the last states in states=, as start= does "
                "not find them, and give the target as a list."
            )

    def model(self, space: Space, distributions: Floats) -> MDP:
        """The exact model when each key has its row of `distributions`."""
        chances = distributions[self.key_of]
        possible = chances > 0
        successors, landings = self.successors[possible].astype(np.int64), None
        if self.terminated is not None:
            ended = self.terminated[possible]
            landings = np.where(ended & (successors < space.end), successors, -1)
            successors[ended] = space.end
        entries = possible.nonzero()[0], successors, chances[possible], self.rewards[possible]
        return MDP.from_entries(space, *entries, landings=landings)


def first_value(space: Space) -> int:
    """The successor number of a shock's first value: past the states, the end and any landing."""
    return 2 * space.end + 1


def as_label(value: Any) -> Any:
    """`value` with arrays and lists as tuples, and numpy's scalars as Python's."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return tuple(map(as_label, value)) if isinstance(value, list) else plain(value)
