"""The distribution of (successor, reward) at every pair."""

from dataclasses import dataclass, fields
from typing import Any

from certimdp.model.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Pair `i` owns the entries `indptr[i]:indptr[i + 1]`, each of positive probability.

    A successor may appear twice in a row, with different rewards. `rewards` is None where the
    reward depends on the pair alone.

    Attributes:
        durations: How long each outcome takes, or None if steps are all that count.
        landings: The state in which each terminating outcome ends, where the source names one.
            It is -1 elsewhere, or None if that would be everywhere.
    """

    indptr: Ints
    successors: Ints
    probabilities: Floats
    rewards: Floats | None = None
    durations: Floats | None = None
    landings: Ints | None = None

    def select(self, indptr: Ints, entries: Ints | Bools) -> "Outcomes":
        """The chosen entries, shared out by `indptr`."""
        columns: list[Any] = [getattr(self, field.name) for field in fields(self)[1:]]
        chosen: list[Any] = [column if column is None else column[entries] for column in columns]
        return Outcomes(indptr, *chosen)
