"""`Adaptive` where the states are not listed: it samples only what matters from the start."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from certimdp.certificate.unlisted.enclosure import still_open
from certimdp.certificate.unlisted.sinks import Sinks
from certimdp.methods.adaptive.adaptive import next_calls
from certimdp.methods.adaptive.notes import Notes
from certimdp.methods.method import Advice, Memory, Method
from certimdp.methods.subject import gain_first, subject_of
from certimdp.methods.task import Aim, Task
from certimdp.methods.travel.wants import by_pressure
from certimdp.methods.unlisted.answer import Answer, Listing
from certimdp.methods.unlisted.pressure import of_a_gain, of_a_task
from certimdp.methods.unlisted.settled import settled_calls
from certimdp.methods.unlisted.stops import stop_of
from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import Average
from certimdp.samples.samples import Samples

FIRST = 12  # The first calls at a pair.
NATS = 40  # A pair is priced as if it had at least these, since fewer narrow its ball little.
LEAST, MOST = 0.03, 0.2  # The share by which a round adds to the calls.
SPREAD = 16  # Past the least, no call is made that is worth so many times less than the best.
CHEAP = 0.15  # The states left out are all sampled at once if that adds no more than this.
SETTLED = 0.1  # The states outside are left alone once they take no more of the aim.


@dataclass(frozen=True)
class Exploring(Method):
    """The bound holds however the samples were chosen, so nothing here can make it wrong."""

    def advise(self, task: Task, samples: Samples, memory: Memory) -> Advice:
        answer = Listing.of(task, samples).answer()
        certificate = answer.certificate
        if (aim := task.aim(certificate)).met:
            return Advice(certificate, None)
        pursued, aim = _pursued(answer, aim)
        stall, progress = stop_of(answer, aim, memory)
        if stall:
            return Advice(certificate, None, stall=stall)
        turns = partial(_turns_to_the_gain, answer, pursued)
        if samples.problem.travels:
            whole = by_pressure(_pressure(pursued, turns(None)), task, samples, aim)
            request = _whole(whole + (samples.counts > 0))  # If all are known, the reset is not.
            return Advice(certificate, request, memory=progress, wanted=whole)
        extra, forecast, plans = wanted(pursued, aim, memory)
        if turns(forecast):
            extra = _most_pressing(_pressure(pursued, gain=True), samples, MOST)
        return Advice(certificate, _request(extra, samples), forecast, {**plans, **progress})


def _pursued(answer: Answer, aim: Aim) -> tuple[Answer, Aim]:
    """Epsilon is for the likely best policy, even while the answer keeps to the baseline."""
    task, rival = answer.listing.asked, answer.rival
    if rival is None or task.epsilon is None or (own := task.aim(rival.certificate)).on_values:
        return answer, aim
    return rival, own


def _turns_to_the_gain(answer: Answer, pursued: Answer, forecast: float | None) -> bool:
    """An average must first close its set of states, and has no pressure to go by."""
    task, calls = answer.listing.asked, answer.listing.enclosure.met.calls
    if pursued is answer or isinstance(task.criterion, Average):
        return False
    return gain_first(task, calls, forecast, answer.certificate, pursued.certificate)


def suggested(task: Task, samples: Samples) -> dict[tuple[Any, Any], int]:
    """The calls that a run would make next, most first."""
    answer = Listing.of(task, samples).answer()
    if (aim := task.aim(answer.certificate)).met:
        return {}
    request = _request(wanted(*_pursued(answer, aim), {})[0], samples)
    order = np.argsort(-request, kind="stable")[: np.count_nonzero(request)]
    return {samples.space.labels(pair): int(request[pair]) for pair in order}


def wanted(answer: Answer, aim: Aim, memory: Memory) -> tuple[Floats, float | None, Memory]:
    """More calls for each pair met, the forecast of all the calls needed, and what to remember."""
    listing, sinks = answer.listing, answer.sinks
    task, met = listing.task, listing.enclosure.met
    if isinstance(task.criterion, Average) and listing.enclosure.beyond:
        return np.where(still_open(met, task.delta), np.maximum(met.counts, 2.0), 0.0), None, {}
    if isinstance(task.criterion, Average):
        whole = subject_of(task, listing.enclosure.samples, answer.proof, listing.evidence.likely())
        extra, forecast, notes, _ = next_calls(*whole, task.budget, Notes.of(memory))
        return extra, forecast, notes.memory()
    alone = task.policy is None and not aim.on_values
    if sinks and alone and aim.target:
        if sinks.frontier <= SETTLED * aim.target:
            return settled_calls(sinks, aim, task.budget, memory)
        if (rest := _the_rest(sinks)).sum() <= CHEAP * max(met.calls, 50 * FIRST):
            return rest, None, {}
    ratio = min(aim.bound / aim.target, 1e9) if aim.target else 2.0
    growth = np.clip((ratio**2 - 1) / 2, LEAST, MOST)
    forecast = met.calls * ratio**2 if aim.target and met.calls else None
    return _most_pressing(_pressure(answer), met, growth), forecast, {}


def _the_rest(sinks: Sinks) -> Floats:
    """Calls at the states that are left out: their own first ones, and more of the ways in."""
    met, space = sinks.enclosure.met, sinks.enclosure.met.space
    out = np.append(~sinks.enclosure.inside, False)
    sampled = np.bincount(space.state_of, met.counts, len(out)) > 0
    ways_in = np.bincount(met.tally.pairs, (out & sampled)[met.tally.successors], space.n_pairs) > 0
    first = (out & ~sampled)[space.state_of]
    return np.where(ways_in, np.maximum(met.counts, FIRST), FIRST * first).astype(float)


def _pressure(answer: Answer, gain: bool = False) -> Floats:
    """On each pair met. A state with no sample has it on the pairs that a given policy plays."""
    listing = answer.listing
    task, enclosure, evidence = listing.task, listing.enclosure, listing.evidence
    space, offsets = enclosure.met.space, answer.proof.form.offsets
    pressure = np.zeros(space.n_pairs)
    for part, name in (of_a_gain if gain else of_a_task)(task, evidence, answer.proof, space):
        given = getattr(listing.asked, name, None)
        by_state = np.add.reduceat(part, offsets[:-1])[space.state_of]
        plays = given.used(space.n_pairs) if given else 1 / np.diff(space.offsets)[space.state_of]
        pressure += np.where(enclosure.kept, part[enclosure.image], by_state * plays)
    return pressure


def _most_pressing(pressure: Floats, met: Samples, growth: float) -> Floats:
    """Calls that add `growth` to those made, where each lowers the bound most."""
    calls = met.counts.astype(float)
    worth, most = pressure / np.maximum(calls, NATS), np.maximum(calls, FIRST)
    if limits := met.problem.limits:
        worth = np.where(limits.deterministic, pressure, worth)
        most = np.where(limits.deterministic, 1, most)

    def extra(price: float) -> Floats:
        more = np.where(calls > 0, calls * ((worth / price) ** (2 / 3) - 1), most)
        return np.where(worth > price, np.minimum(more, most), 0)

    high = worth.max() * (1 - 1e-9) + 1e-300
    low = high / 1e9
    for _ in range(20):
        price = np.sqrt(low * high)
        enough = growth if price > worth.max() / SPREAD else LEAST
        low, high = (price, high) if extra(price).sum() > enough * calls.sum() else (low, price)
    return extra(low)


def _request(extra: Floats, met: Samples) -> Ints:
    """One call shows all there is to a deterministic pair."""
    sure = limits.deterministic if (limits := met.problem.limits) else False
    return _whole(np.where(sure, np.minimum(extra, met.counts == 0), extra))


def _whole(extra: Floats) -> Ints:
    return np.ceil(extra).astype(np.int64)
