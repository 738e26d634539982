"""The proofs `rate-1` and `staged-rate-1`, per unit of time: docs/proofs/rate.md and staged.md."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from certimdp.certificate.certificate import Certificate
from certimdp.checker.advantage import Clock, Response
from certimdp.checker.balls import Balls, sums
from certimdp.checker.bounds import Bounds, own_pairs, require, require_vectors
from certimdp.checker.form import Form
from certimdp.checker.staged import StagedResponse, fresh_of, is_large, pilot_of
from certimdp.checker.start import Start
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.criteria import Average
from certimdp.model.errors import CertimdpError
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally

Respond = Callable[[Form, Form, Balls, Ints, Floats], Response]


def staged(
    samples: Samples, criterion: Average, delta: float, start: Start, certificate: Certificate
) -> Bounds:
    """What the witness proves, with the stage of the samples."""
    return recompute(
        samples, criterion, delta, start, certificate, partial(_staged, samples, delta)
    )


def _anytime(form: Form, clock: Form, balls: Balls, pairs: Ints, times: Floats) -> Response:
    return Response(form, balls, 1.0, pairs, clock_of(clock, times))


def _staged(
    samples: Samples,
    delta: float,
    form: Form,
    clock: Form,
    balls: Balls,
    pairs: Ints,
    times: Floats,
) -> Response:
    """The fresh cells are read twice, as all cells are: for their rewards and their durations."""
    stage, longest = samples.stage, max(samples.problem.duration_range or ())
    if stage is None or is_large(form):
        raise CertimdpError("The samples have no stage that serves a rate.")
    cells, pilot, scale = (
        stage.whole,
        pilot_of(form, stage).frequencies.centre,
        form.width * longest,
    )
    require(stage.pilot, {"durations": ("float", pilot.shape)})
    require(cells, {"times": ("float", (len(cells.pairs), 3))})
    if not (cells.scatter >= 0).all():
        raise CertimdpError("The stage has no counts of its policy's pairs.")
    net = replace(stage, whole=_paying(cells, form.sign / scale, -form.origin / scale))
    timing, plain = _paying(cells, 0, 1 / longest), copy(form)
    plain.sign, plain.origin = 1.0, 0.0  # The cells are in standard units already.
    own = clock_of(clock, times)
    means = sums(pilot["pair"], pilot["weight"] * stage.pilot.durations, form.n_pairs)
    response = StagedResponse(net, delta, plain, balls, 1.0, pairs, own, own._replace(mean=means))
    fresh_of(clock, replace(stage, whole=timing))  # It checks the durations.
    shift, response.jitter = response.compared(clock, timing, np.zeros(form.n_states))
    response.delay = abs(shift) + 1e-12
    return response


@np.errstate(all="ignore")  # A pair with no sample divides by 0. A NaN fails every comparison.
def recompute(
    samples: Samples,
    criterion: Average,
    delta: float,
    start: Start,
    certificate: Certificate,
    respond: Respond = _anytime,
) -> Bounds:
    """What the witness proves."""
    witness = certificate.witness
    form, clock, (lowest, highest) = standard_forms(samples, criterion.sign, witness)
    pairs, every = own_pairs(form, certificate.pairs), np.ones(form.n_pairs, bool)
    require_vectors(form, witness, errors=3)
    chosen = np.isin(np.arange(form.n_pairs), pairs)
    true, upper = form.balls(witness.split, delta, timed=True)
    true_times, upper_times = (
        times_of(clock, b) for b in clock.balls(witness.split, delta, timed=True)
    )

    best = np.minimum(_ceiling(form, upper, upper_times, witness.upper, every), highest)
    low = np.maximum(-_ceiling(form, true, true_times, -witness.lower, chosen, -1), lowest)
    high = _ceiling(form, true, true_times, witness.policy_upper, chosen)
    losses = []

    if witness.errors is not None:
        balls, times = true.where(chosen, upper), np.where(chosen, true_times, upper_times)
        response = respond(form, clock, balls, pairs, times)
        noise, sizes = response.noise(witness.errors, form.budget(delta)), witness.errors[0]
        floor, ceiling = response.bounds(noise, sizes, lambda _, gain: np.array([gain]))
        low, high = np.maximum(low, floor), np.minimum(high, ceiling)
        advantages = response.advantages(noise, sizes)
        if (advantages <= 0).all():
            losses.append(np.zeros(form.n_states))
        elif witness.regret is not None:
            losses.append(_ceiling(form, balls, times, witness.regret, every, 0, advantages))
    if chosen.all():
        losses.append(np.where(best - low < np.inf, 0, np.inf))
    return Bounds.of(form, start, (low, high, best), losses, highest - lowest)


def standard_forms(
    samples: Samples, sign: float, witness: Any
) -> tuple[Form, Form, tuple[float, float]]:
    """The form, its twin that pays the durations, and the least and the greatest standard rate."""
    problem = samples.problem
    shortest, longest = np.array(problem.duration_range or (0, 0), float) + 0.0
    if problem.episodic or not 0 <= shortest <= longest or not 0 < longest < np.inf:
        raise CertimdpError("A rate needs a range of durations, and a process that never ends.")
    require(witness, {"reference": ("float", ())})
    reference, paid = witness.reference, sign * np.array(problem.reward_range)
    scale = abs(paid).max() + abs(reference) * longest or 1.0
    _form(samples, 1 / (abs(paid).max() or 1), 0)  # It checks the rewards themselves.
    form, clock = _form(samples, sign / scale, -reference / scale), _form(samples, 0, 1 / longest)
    form.sign, form.origin, form.width = sign, reference, scale / longest
    extremes = np.where(paid[:, None] == 0, 0, paid[:, None] / [shortest, longest])
    ends = (np.array([extremes.min(), extremes.max()]) - reference) / form.width
    lowest, highest = ends + [-1e-15, 1e-15] * (1 + abs(ends))  # A far reference swallows them.
    return form, clock, (lowest, highest)


def _paying(tally: Tally, a: float, b: float) -> Tally:
    """The cells, where a step pays `a * reward + b * duration`."""
    if tally.times is None and len(tally.pairs):
        raise CertimdpError("The counts have no durations.")
    durations, squares, products = np.zeros((3, 0)) if tally.times is None else tally.times.T
    scatter = (a * a * tally.scatter + b * b * squares) * (1 + 1e-12) + 2 * a * b * products
    return replace(tally, rewards=a * tally.rewards + b * durations, scatter=scatter)


def _form(samples: Samples, a: float, b: float) -> Form:
    """The form in which a step pays that."""
    problem, tally = samples.problem, _paying(samples.tally, a, b)

    def ends(low: Any, high: Any) -> Any:
        corners = [a * r + b * t for r in (low, high) for t in problem.duration_range or ()]
        return np.min(corners, axis=0), np.max(corners, axis=0)

    if knowledge := problem.knowledge:
        rows, exact = knowledge.support, knowledge.exact
        if exact.rewards is not None and exact.durations is not None:
            exact = replace(exact, rewards=a * exact.rewards + b * exact.durations)
        elif len(exact.successors):
            raise CertimdpError("The known rows have no durations.")
        (low, high), (lows, highs) = ends(knowledge.low, knowledge.high), ends(rows.low, rows.high)
        rows = replace(rows, low=lows, high=highs)
        knowledge = replace(knowledge, low=low, high=high, support=rows, exact=exact)
    problem = replace(problem, reward_range=ends(*problem.reward_range), knowledge=knowledge)
    return Form(Samples(problem, tally), 1.0, 0.0, 1.0)


def times_of(clock: Form, balls: Balls) -> Floats:
    """The least and the greatest mean duration in each ball."""
    nothing = np.zeros(clock.n_states)
    sides = [s * (balls.mean(nothing, s) + balls.rise(nothing, s) + 1e-12) for s in (-1, 1)]
    ends = clock.reach["low"].min(), clock.reach["high"].max()
    return np.clip(sides, *ends) + 0.0  # A residual over -0.0 would have the wrong sign.


def clock_of(clock: Form, times: Floats) -> Clock:
    seen, nothing = clock.frequencies, np.zeros(clock.n_states)
    middle = (seen.top(nothing, 1) - seen.top(nothing, -1)) / 2  # For a pair with no sample.
    mean = np.where(clock.lengths > 0, seen.mean(nothing, 1), middle)
    variance = seen.variance(nothing, 1) + clock.scatter / np.maximum(clock.calls, 1)
    room = np.maximum(seen.top(nothing, 1) - mean, seen.top(nothing, -1) + mean)
    return Clock(mean, abs(times - mean).max(axis=0), np.sqrt(variance), room)


def _ceiling(
    form: Form,
    balls: Balls,
    times: Floats,
    values: Floats,
    allowed: Bools,
    sign: int = 1,
    bonus: Floats | float = 0.0,
) -> Floats:
    """Lemma R3, for the `allowed` pairs, when each step pays `sign * reward + bonus`."""
    returns = bonus + balls.mean(values, sign) + balls.rise(values, sign, allowed)
    residuals = returns - values[form.state_of] + form.rounding(values)
    rates = np.where(residuals < 0, residuals / times[1], (residuals + 1e-300) / times[0])
    return np.full(len(values), rates[allowed].max())
