"""What the proof for shocks needs from a criterion: its policies, and its moving ceilings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from certimdp.certificate.objectives.objective import Objective
from certimdp.certificate.shocks.choices import Moves
from certimdp.certificate.shocks.features import Features
from certimdp.certificate.shocks.region import Region
from certimdp.certificate.shocks.table import RuleTable
from certimdp.model.arrays import Bools, Floats, Ints

MOST_FEATURES = 32
WORK = 4e8  # Multiplications that one sweep over the table may take.
STORED = 2e6  # Numbers in one witness.
SAMPLED = 2**16  # Cells that choose the features.


class Play(NamedTuple):
    """A policy under some distributions. `pairs` are its `Moves`.

    Attributes:
        values: They are relative under a criterion that goes on for ever.
        worth: The standard value of each state, at the first step.
    """

    pairs: Any
    values: Floats
    worth: Floats

    def behind(self, other: "Play") -> Floats:
        """How much less it is worth. Equal infinities count as equal."""
        differ = self.worth != other.worth
        return np.subtract(other.worth, self.worth, out=np.zeros(len(differ)), where=differ)


@dataclass(frozen=True, eq=False)
class Roof:
    """A moving ceiling: whatever the distributions, no policy of a table is worth more.

    Attributes:
        witness: The moving values, with the gain as one more row.
        worth: The ceiling in each state.
        pairs: The policy that presses hardest against it.
    """

    witness: Floats
    worth: Floats
    pairs: Ints


@dataclass(frozen=True, eq=False)
class Course(ABC):
    """A table under an objective."""

    PROOF: ClassVar[str]
    WIDE: ClassVar[float] = 0.05  # Past this radius, a witness with no curves may be the better.

    objective: Objective
    table: RuleTable
    region: Region

    @property
    def steps(self) -> int:
        """The Bellman steps in one check of a witness."""
        return 1

    @abstractmethod
    def best(self, distributions: Floats, shunned: Bools | None = None) -> Play:
        """The best policy, as a best effort. It keeps clear of the keys that are `shunned`."""

    @abstractmethod
    def play(self, distributions: Floats, pairs: Moves) -> Play:
        """The given policy."""

    @abstractmethod
    def amended(self, baseline: Floats, costs: Floats) -> Floats:
        """The best policy at the centres, if a pair costs so much more than doing as `baseline`."""

    @abstractmethod
    def usage(self, pairs: Moves, start: Floats) -> Floats:
        """Roughly, the share of the time that a policy spends at each pair."""

    @abstractmethod
    def slopes(self, features: Features, play: Play) -> list[Floats]:
        """Some typical moving values of a policy at the centres, to the first order."""

    @abstractmethod
    def roof(self, features: Features, play: Play, curved: bool) -> Roof:
        """A low ceiling on all policies. `play` is the best at the centres.

        Unless it is `curved`, the witness is linear in the features.
        """

    @abstractmethod
    def own_roof(self, features: Features, play: Play, curved: bool) -> Roof:
        """Likewise, on the policy of `play` alone."""

    def by_step(self, roof: Roof) -> Floats:
        """The ceiling in each state, with a row for each step that a policy can tell apart."""
        return roof.worth[None]

    @abstractmethod
    def doubt(self, features: Features, floor: Roof) -> Floats:
        """What one use of each pair may gain over the policy of `floor`. It is only a guide."""

    def whole(self, pairs: Ints) -> Ints:
        """A policy of the user's states, with the end's pair added."""
        return np.append(pairs, self.table.offsets[len(pairs) : -1])

    def obstacle(self, best: Play, own: Play, aim: float) -> tuple[Ints, str] | None:
        """The states that seem to keep the bounds wider than `aim` for good, and the reason."""
        return None

    def negated(self) -> Self:
        return replace(self, objective=self.objective.negated(), table=self.table.negated())

    def floor(self, features: Features, play: Play, curved: bool) -> Roof:
        """A ceiling on minus the value of one policy."""
        opposite = Play(play.pairs, -play.values, -play.worth)
        return self.negated().own_roof(features, opposite, curved)

    def features(self, plays: list[Play]) -> Features:
        """Those that the returns of `plays` and their slopes need, as far as size allows."""
        table, steps = self.table, self.steps
        cost = len(table) * steps * (table.rewards.shape[1] + 50)  # With the eigenvectors.
        most = int(min(MOST_FEATURES**2, WORK / cost, STORED / (table.n_states * steps)) ** 0.5)
        even = np.full(table.n_states, 1 / table.n_states)
        used = sum(self.usage(play.pairs, even) for play in plays) + np.zeros(len(table))
        # Rivals, and states that are seldom visited, count too.
        states = np.bincount(table.state_of, used) + 0.1 * even
        weights = used + 0.05 * (states / np.diff(table.offsets))[table.state_of]
        rows = np.argsort(-weights, kind="stable")[: max(SAMPLED // table.rewards.shape[1], 50)]
        part, features = table.select(rows), Features.none(self.region)
        for _ in range(2 if most else 0):
            typical = [values for play in plays for values in self.slopes(features, play)]
            ahead = self.objective.gamma * np.stack(typical, axis=2)[:, : 1 + len(features)]
            columns = ahead[part.successors]
            columns[:, :, 0] += part.rewards[..., None]
            columns = columns.reshape(*part.rewards.shape, -1)
            features = Features.of(self.region, part.keys, columns, weights[rows], most)
        return features
