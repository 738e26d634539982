"""Putting a range on what a run will need, and telling when that is out of reach."""

from dataclasses import replace

import numpy as np

from certimdp.learning.clock import Clock
from certimdp.methods.method import Advice, Method
from certimdp.methods.trend import MOST, Trend
from certimdp.results.run import Run

FAIR_TRY = 15  # Seconds before a forecast may end a run.
FURTHEST = 2 * 365 * 86_400  # Seconds.


def with_range(advice: Advice, run: Run, method: Method) -> Advice:
    """The advice with a range, from the forecasts and bounds so far, if there is an aim."""
    samples, aim = run.samples, run.task.given(run.samples).aim(advice.certificate)
    if not (aim.target and samples.calls) or advice.request is None:
        return advice
    if exploring := bool(samples.space.unlisted or samples.problem.travels):
        scaled = samples.calls * min(aim.bound / aim.target, MOST) ** 2
        advice = replace(advice, forecast=advice.forecast or (scaled if scaled < MOST else None))
    if not advice.forecast:
        return advice
    rounds = [each for each in run.history_to(advice) if each.forecast and each.calls]
    rows = [(x.calls, x.forecast, x.width if aim.on_values else x.loss_bound) for x in rounds]
    calls, forecasts, bounds = np.array(rows, float).T
    pairs = int(np.count_nonzero(samples.counts))
    trend = Trend.of(calls, forecasts, bounds / aim.target, pairs, aim.on_values)
    found = trend.while_exploring() if exploring else method.forecast_range(trend)
    return replace(advice, forecast_range=found)


def out_of_reach(run: Run, clock: Clock) -> bool:
    """Whether the low end has been years away for three rounds, and no budget says to go on."""
    ranges = [each.forecast_range for each in run.history[-3:] if each.forecast_range]
    if run.task.budget is not None or len(ranges) < 3 or clock.spent < FAIR_TRY:
        return False
    return (min(ranges)[0] - run.samples.calls) * run.pace.least_per_call > FURTHEST
