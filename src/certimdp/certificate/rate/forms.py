"""The standard form for rates: the longest duration is 1, and rewards are net of a reference."""

from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

import numpy as np

from certimdp.certificate.form import Form
from certimdp.certificate.objectives.rate import Rate
from certimdp.certificate.policies import likely_policy, plug_in
from certimdp.model.criteria import Average
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally

CANCELLATION = 1e-12  # The part of its terms that a variance of `reward - rate * time` may lose.
PLAIN = Rate(1.0, 0.0, 1.0, 1.0, 1.0, -inf, inf)


@dataclass(frozen=True, eq=False)
class RateForm(Form):
    """`clock` has the same cells, with the durations over the `longest` as their rewards.

    A standard reward is the user's reward and duration, times the two `weights`.
    """

    clock: Form = field(kw_only=True)
    longest: float = field(kw_only=True)
    weights: tuple[float, float] = field(kw_only=True)


def rate_form(samples: Samples, criterion: Average) -> RateForm:
    """The reference is the best rate of the frequencies, so that little is left to convert."""
    shortest, longest = _range(samples)
    clock = _weighed(samples, 0, 1 / longest)
    means = np.where(
        clock.unseen, (1 + shortest / longest) / 2, clock.seen.mean(clock.seen.rewards)
    )
    clock = replace(clock, seen=replace(clock.seen, times=np.c_[means, means, means]))
    gross = _net_of(0.0, samples, criterion.sign, clock)
    best = plug_in(gross)
    if gross.unseen.any():
        best = plug_in(gross, likely_policy(gross, best), guess=best.values)
    return _net_of(best.gain * gross.objective.width, samples, criterion.sign, clock)


def _net_of(rate: float, samples: Samples, sign: float, clock: Form) -> RateForm:
    shortest, longest = _range(samples)
    low, high = sorted(sign * end for end in samples.problem.reward_range)
    scale = max(-low, high) + abs(rate) * longest or 1.0
    lowest = low / longest if low >= 0 else low / shortest if shortest else -inf
    highest = high / longest if high <= 0 else high / shortest if shortest else inf
    width = scale / longest
    ends = ((end - rate) / width for end in (lowest, highest))
    lowest, highest = (
        end + side * 1e-14 * (1 + abs(end)) for end, side in zip(ends, (-1, 1), strict=True)
    )
    weights = sign / scale, -rate / scale
    form = _weighed(samples, *weights)
    seen, objective = (
        replace(form.seen, times=clock.seen.times),
        Rate(sign, rate, width, 1.0, 1.0, lowest, highest),
    )
    form = replace(form, objective=objective, seen=seen)
    return RateForm(**vars(form), clock=clock, longest=longest, weights=weights)


def weighed(tally: Tally, by_reward: float, by_time: float) -> Tally:
    """The cells, where a step pays `by_reward * reward + by_time * duration`."""
    if tally.times is None:
        return tally
    durations, spread, joint = tally.times.T
    scatter = (by_reward**2 * tally.scatter + by_time**2 * spread) * (1 + CANCELLATION)
    scatter = np.maximum(scatter + 2 * by_reward * by_time * joint, 0)
    return replace(tally, rewards=by_reward * tally.rewards + by_time * durations, scatter=scatter)


def _weighed(samples: Samples, by_reward: float, by_time: float) -> Form:
    """The form in which a step pays that."""
    problem, tally = samples.problem, weighed(samples.tally, by_reward, by_time)
    least, most = sorted(by_time * end for end in _range(samples))

    def ends(low: Any, high: Any) -> dict[str, Any]:
        low, high = np.sort([by_reward * low, by_reward * high], axis=0)
        return {"low": low + least, "high": high + most}

    if knowledge := problem.knowledge:
        support, exact = knowledge.support, knowledge.exact
        if exact.rewards is not None and exact.durations is not None:
            exact = replace(exact, rewards=by_reward * exact.rewards + by_time * exact.durations)
        support = replace(support, **ends(support.low, support.high))
        knowledge = replace(
            knowledge, **ends(knowledge.low, knowledge.high), support=support, exact=exact
        )
    low, high = map(float, ends(*problem.reward_range).values())
    return Form.of(
        Samples(replace(problem, reward_range=(low, high), knowledge=knowledge), tally), PLAIN
    )


def _range(samples: Samples) -> tuple[float, float]:
    assert samples.problem.duration_range is not None
    return samples.problem.duration_range
