"""What a run that has not reached its aim may still need."""

from dataclasses import dataclass
from math import log2
from typing import Self

from certimdp.results.pace import Pace

DRIFT = 1.25  # The factor by which the pace may yet change.
UNITS = ("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60), ("s", 1)


@dataclass(frozen=True)
class Forecast:
    """Ranges that should hold a run's real need in four cases of five. They are no proof.

    Attributes:
        calls: (low, high) on the calls in all, with those already made.
        seconds: (low, high) on the time still to come, at the recent pace. None if no call has
            been timed.
    """

    calls: tuple[float, float]
    seconds: tuple[float, float] | None = None

    @classmethod
    def of(cls, calls: tuple[float, float], made: int, pace: Pace) -> Self:
        """The time is that of the calls, and of a proof after each round."""
        made = max(made, 1)
        low, high = (float(max(end, made)) for end in calls)
        if not pace.calls:
            return cls((low, high))
        soonest = (low - made) * pace.least_per_call + log2(low / made) / 2 * pace.proof
        latest = (high - made) * pace.per_call + (2 * log2(high / made) + 8) * pace.proof
        return cls((low, high), (soonest / DRIFT, latest * DRIFT))

    @property
    def calls_in_words(self) -> str:
        return " to ".join(dict.fromkeys(map(_count, self.calls)))

    @property
    def time_in_words(self) -> str:
        """Empty without a time."""
        low, high = map(duration, self.seconds) if self.seconds else ("", "")
        return low if low == high else f"{low} to {high}"

    def __str__(self) -> str:
        time = self.time_in_words and f", and {self.time_in_words} more"
        return f"{self.calls_in_words} calls in all{time}"


def duration(seconds: float) -> str:
    """A time in round figures."""
    unit, size = next((each for each in UNITS if seconds >= 2 * each[1]), UNITS[-1])
    return f"{_count(round(seconds / size))} {unit}"


def _count(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.0f}" if number < 1e6 else f"{number:.2g}"
