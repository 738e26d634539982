"""What a report says of a result that rests on draws of a shock. Nothing here draws."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.rule import Rule
from certimdp.samples.draws import draws_in, frequencies, rule_of
from certimdp.samples.samples import Samples

if TYPE_CHECKING:
    from certimdp.results.result import Result

KEYS_SHOWN = 8
VALUES_SHOWN = 500
LONGER = 2, 4, 8  # The multiples of a history for which its bound is foretold.


@dataclass(frozen=True, eq=False)
class Seen:
    """The shock of one key: a count, a share and a proved (low, high) for each of `values`."""

    name: str
    values: list[Any]
    counts: Ints
    shares: Floats
    band: Floats


def assumptions(rule: Rule, simulated: bool) -> tuple[str, ...]:
    """What stands in place of fresh outcomes at every pair."""
    resampled = (
        "The simulator draws the true shock. One that resamples a history proves nothing new."
    )
    law = "one distribution, whatever the state, the action and the time"
    if rule.keys:
        law = f"a distribution that depends only on its key, of which there are {len(rule.keys):,}"
    return (
        "The transition is exact, and the shock takes no value but the "
        f"{len(rule.values):,} listed.",
        f"The shocks are independent draws from {law}.",
        "No draw was censored or left out for its value. Sales are not demand: they stop at the "
        "stock.",
        *[resampled] * simulated,
    )


def informing(samples: Samples) -> Ints:
    """The samples that bear on each pair: its own, or the draws of its key."""
    if (rule := samples.problem.rule) is None:
        return samples.counts
    return draws_in(samples.problem, samples.tally).sum(axis=1)[rule.key_of]


def distributions(result: "Result") -> list[Seen]:
    """The keys with the most draws. The band rests on the same event as the bound."""
    from certimdp.certificate.shocks.region import Region

    problem, found = result.samples.problem, []
    rule, draws = rule_of(problem), draws_in(problem, result.samples.tally)
    region, shares = Region.of(draws, result.delta), frequencies(draws) * (draws > 0)
    shown = np.sort(np.argsort(-draws.sum(axis=0), kind="stable")[:VALUES_SHOWN])
    values = [rule.values[value] for value in shown.tolist()]
    for key in np.sort(np.argsort(-draws.sum(axis=1), kind="stable")[:KEYS_SHOWN]).tolist():
        band = region.band(key, shown[:, None] == np.arange(len(rule.values)))
        name = str(rule.keys[key]) if rule.keys else ""
        found.append(Seen(name, values, draws[key, shown], shares[key, shown], band))
    return found


@lru_cache(maxsize=1)
def outlook(result: "Result") -> dict[int, float]:
    """The loss bound by the number of draws, if more of them came in the same proportions."""
    from certimdp.certificate.prove import evidence_of

    samples, found = result.samples, {}
    plays = result.certificate.plays(samples.space.offsets)
    for times in LONGER if 0 < result.calls < 1e15 and result.loss_bound else ():
        longer = replace(samples, tally=replace(samples.tally, counts=times * samples.tally.counts))
        evidence = evidence_of(longer, result.criterion, result.delta, result.task.start)
        found[longer.calls] = evidence.about(plays).loss_bound
    return found


def requests(result: "Result", by_pair: dict[tuple[Any, Any], int]) -> dict[str, int]:
    """Requests at pairs as draws of their keys' shocks."""
    rule, pair = rule_of(result.samples.problem), result.samples.space.pair
    return {rule.describe(rule.key_of[pair(*labels)]): calls for labels, calls in by_pair.items()}
