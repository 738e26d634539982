"""How fast calls have come of late."""

from dataclasses import dataclass, replace
from math import inf
from typing import Self

FADING = 4  # Each round counts for this much less than the next.
BATCHING = 0.03  # Seconds that the batches of a round may take, however few their calls.


@dataclass(frozen=True)
class Pace:
    """Recent `calls` and the `seconds` that they took. Nothing that is proved rests on these.

    Attributes:
        since: The time of day, in seconds, from which the next answer to `ask` is timed.
        overhead: The most of `seconds` that more calls would not add to.
        proof: The seconds that the method takes for a round.
    """

    calls: float = 0.0
    seconds: float = 0.0
    since: float = 0.0
    overhead: float = inf
    proof: float = 0.0

    @property
    def per_call(self) -> float:
        """In seconds. It is 0 if calls cost nothing, or have not been timed."""
        return self.seconds / self.calls if self.calls else 0.0

    @property
    def least_per_call(self) -> float:
        return max(self.seconds - self.overhead, 0) / self.calls if self.calls else 0.0

    def faded(self, now: float) -> Self:
        """At the start of a round. The quickest round so far bounds the overhead of any."""
        overhead = min(self.overhead, 2 * self.seconds) if self.calls else self.overhead
        calls, seconds = self.calls / FADING, self.seconds / FADING
        return replace(self, calls=calls, seconds=seconds, since=now, overhead=overhead)

    def sampled(self, calls: int, seconds: float) -> Self:
        """After calls that `learn` made."""
        return replace(self._after(calls, seconds), overhead=BATCHING)

    def answered(self, calls: int, now: float) -> Self:
        """After calls that were made outside."""
        return replace(self._after(calls, max(0.0, now - self.since)), since=now)

    def _after(self, calls: int, seconds: float) -> Self:
        return replace(self, calls=self.calls + calls, seconds=self.seconds + seconds)
