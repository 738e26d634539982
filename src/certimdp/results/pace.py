"""How fast calls have come of late."""

from dataclasses import dataclass, replace
from typing import Self

FADING = 4  # Each round counts for this much less than the next.


@dataclass(frozen=True)
class Pace:
    """Recent `calls` and the `seconds` that they took. Nothing that is proved rests on these.

    Attributes:
        since: The time of day, in seconds, from which the next answer to `ask` is timed.
    """

    calls: float = 0.0
    seconds: float = 0.0
    since: float = 0.0

    @property
    def per_call(self) -> float:
        """In seconds. It is 0 if calls cost nothing, or have not been timed."""
        return self.seconds / self.calls if self.calls else 0.0

    def faded(self, now: float) -> Self:
        """At the start of a round."""
        return type(self)(self.calls / FADING, self.seconds / FADING, now)

    def after(self, calls: int, seconds: float) -> Self:
        return replace(self, calls=self.calls + calls, seconds=self.seconds + seconds)

    def answered(self, calls: int, now: float) -> Self:
        return replace(self.after(calls, max(0.0, now - self.since)), since=now)
