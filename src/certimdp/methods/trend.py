"""A range for the calls that a run will need, from its forecasts and bounds so far.

It is a guide and no proof. The constants were fitted to the tuned families of
benchmarks/forecasts.py, so that each end is passed in under a tenth of the rounds.
"""

from dataclasses import dataclass
from math import exp, log, sqrt
from typing import Self

import numpy as np

from certimdp.model.arrays import Floats

MOST = 1e40
TIE_CALLS = 1e5  # For each pair, before a gap that has yet to show is taken for a tie.


@dataclass(frozen=True, eq=False)
class Trend:
    """The rounds that had a forecast, up to the present one.

    Attributes:
        shortfalls: The bound over its target.
        on_values: The aim is a narrow interval, which ties between actions make no dearer.
    """

    calls: Floats
    forecasts: Floats
    shortfalls: Floats
    pairs: int
    on_values: bool

    @classmethod
    def of(
        cls, calls: Floats, forecasts: Floats, shortfalls: Floats, pairs: int, on_values: bool
    ) -> Self:
        """From rounds whose forecast may be past, or infinite, and whose bound may be unknown."""
        forecasts, shortfalls = (np.nan_to_num(x, nan=MOST) for x in (forecasts, shortfalls))
        return cls(calls, forecasts.clip(calls, MOST), shortfalls.clip(1, MOST), pairs, on_values)

    def around_plan(self) -> tuple[float, float]:
        """For a plan that takes the estimated gaps between actions at their word.

        The range is wider the further ahead the plan looks, the more it has moved of late, and the
        fewer calls it rests on. While it is in doubt, a gap may be 0, at the cost of `_scaled`.
        """
        now, plan, scaled = float(self.calls[-1]), float(self.forecasts[-1]), self._scaled
        if self._tied:
            return max(now, scaled / 10), scaled * 10
        ahead, swing = log(plan / now), np.ptp(np.log(self.forecasts[self.calls >= now / 10]))
        doubt = swing + 7 * self._rawness
        room = 0 if self.on_values or self.shortfalls[-1] == MOST else max(log(scaled / plan), 0)
        unresolved = min(doubt, 1) * min(ahead / log(10) + 5 * self._rawness, 1)
        tie = unresolved * min(room / 30, 1) * room
        low = plan * exp(-0.02 - 0.07 * sqrt(ahead) - 0.35 * swing - self._rawness)
        high = plan * exp(0.02 + 0.3 * sqrt(ahead) + 0.8 * doubt + tie)
        return max(now, low), min(high, 2 * max(plan, scaled) * exp(6 * self._rawness))

    def around_scaling(self) -> tuple[float, float]:
        """For a forecast that is `_scaled`, which a bound beats by far once the gaps show."""
        now, scaled = float(self.calls[-1]), self._scaled
        low = scaled / 10 if self._tied else now * (scaled / now) ** 0.22
        return max(now, low), scaled * exp(0.1 + 0.2 * sqrt(log(scaled / now)) + 3 * self._rawness)

    def while_exploring(self) -> tuple[float, float]:
        """For a run that meets states as it goes. Its bound tells little until it has met most."""
        low, high = self.around_scaling()
        return low, high * 4

    @property
    def _scaled(self) -> float:
        """The calls in all, if the bound falls as one over their root."""
        return float(min(self.calls[-1] * self.shortfalls[-1] ** 2, MOST))

    @property
    def _rawness(self) -> float:
        return sqrt(min(self.pairs / self.calls[-1], 1))

    @property
    def _tied(self) -> bool:
        """Whether, over a hundredfold of calls, the bound fell as their root and no end neared."""
        now, earlier = self.calls[-1], np.flatnonzero(self.calls <= self.calls[-1] / 100)
        if now < TIE_CALLS * self.pairs or not len(earlier):
            return False
        then, ahead = earlier[-1], self.forecasts / self.calls
        slow = self.shortfalls[-1] > self.shortfalls[then] * (now / self.calls[then]) ** -0.6
        far = ahead[then:].min() > 3 and np.median(ahead[self.calls >= now / 10]) > 10
        return bool(slow and far and self.shortfalls[-1] < MOST)
