"""The proof `total-1`, for total reward and reachability: docs/proofs/total.md."""

from copy import copy
from dataclasses import replace

import numpy as np
from scipy.sparse import csgraph, csr_array

from certimdp.certificate.certificate import Certificate
from certimdp.checker.advantage import Response
from certimdp.checker.balls import ANYWHERE, Balls
from certimdp.checker.bounds import Bounds, own_pairs, require, require_vectors
from certimdp.checker.form import Form
from certimdp.checker.landings import with_arrivals
from certimdp.checker.start import Start
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.criteria import Reachability, Total
from certimdp.model.errors import CertimdpError
from certimdp.samples.samples import Samples

ROOF = 1e7
OUTCOMES = 0.79  # The share of delta of the joint true balls.


@np.errstate(all="ignore")  # A pair with no sample divides by 0. A NaN fails every comparison.
def recompute(
    samples: Samples,
    criterion: Total | Reachability,
    delta: float,
    start: Start,
    certificate: Certificate,
) -> Bounds:
    """What the witness proves."""
    (form, lowest, highest), witness = standard_form(samples, criterion), certificate.witness
    require_vectors(form, witness)
    require(witness, {"gates": ("int64", (form.n_states,))})
    pairs, gates = own_pairs(form, certificate.pairs), np.asarray(witness.gates)
    every, chosen = np.ones(form.n_pairs, bool), np.isin(np.arange(form.n_pairs), pairs)
    idle, direct = _through_gates(form, pairs, gates)
    unknown = max(int((~form.is_known).sum()), 1)
    true, own = (
        each.balls(witness.split, delta, OUTCOMES, 1, unknown)[0] for each in (form, direct)
    )
    best = ceiling("upper", form, true, witness.upper, every, highest)
    low = -ceiling("lower", direct, own, -witness.lower, chosen, -lowest, sign=-1)
    high = ceiling("policy_upper", direct, own, witness.policy_upper, chosen, highest)
    regrets, span = [], highest - lowest
    if witness.errors is not None:
        response = Response(direct, own, 1.0, pairs)
        noise, sizes = response.noise(witness.errors, form.budget(delta)), witness.errors[0]
        floor, roof = response.bounds(noise, sizes, lambda values, _: values - values[-1])
        low, high = np.maximum(low, floor), np.minimum(high, roof)
        gains = np.where(idle, 0, response.advantages(noise, sizes))
        if witness.regret is not None:
            regret = ceiling("regret", form, true, witness.regret, every, span, 0, gains, -low)
            regrets.append(regret)
    if chosen.all():
        regrets.append(np.where(best - low < np.inf, 0, np.inf))
    return Bounds.of(form, start, (low, high, best), regrets, span)


def standard_form(samples: Samples, criterion: Total | Reachability) -> tuple[Form, float, float]:
    """The form, and the least and the greatest standard total."""
    sign, space = criterion.sign, samples.space
    ending = replace(samples, problem=replace(samples.problem, episodic=True))
    if isinstance(criterion, Reachability):
        target, avoid = criterion.masks(space)
        form = Form(with_arrivals(ending, target, target | avoid), sign, 0.0, 1.0, paid=False)
        over, pays, (lowest, highest) = (
            target | avoid,
            np.where(target, sign, 0.0),
            sorted((0.0, sign)),
        )
    else:
        least, most = sorted(sign * np.array(samples.problem.reward_range))
        form, over = Form(ending, sign, 0.0, max(-least, most)), criterion.until_mask(space)
        ends = sign * np.array(criterion.return_range or (-np.inf, np.inf)) / form.scale
        lowest, highest = min(*ends, 0) if least < 0 else 0, max(*ends, 0) if most > 0 else 0
        pays = np.zeros(space.n_states)
    pairs = np.flatnonzero(over[space.state_of])
    form.know(pairs, np.full(len(pairs), space.end), pays[space.state_of[pairs]])
    form.know_foregone()
    return form, lowest, highest


def _through_gates(form: Form, pairs: Ints, gates: Ints) -> tuple[Bools, Form]:
    """Lemma 8: the pairs that keep to one gate at no reward, and the form without the wandering."""
    size, reach = form.n_states, form.reach
    if (
        gates.min() < 0
        or gates.max() >= size
        or gates[-1] != size - 1
        or (gates[gates] != gates).any()
    ):
        raise CertimdpError("The witness `gates` must name states that are their own gates.")
    leaves = gates[reach["successor"]] != gates[form.state_of[reach["pair"]]]
    leaves |= (reach["successor"] == ANYWHERE) | (reach["low"] != 0) | (reach["high"] != 0)
    idle = np.bincount(reach["pair"], leaves, form.n_pairs) == 0
    wanders, cells = gates != np.arange(size), form.frequencies.centre
    cells = cells[np.isin(cells["pair"], pairs[wanders])]
    ends = cells["successor"].astype(np.int32), form.state_of[cells["pair"]].astype(np.int32)
    backward = csr_array((cells["weight"], ends), (size, size))
    steps = csgraph.dijkstra(backward, indices=np.flatnonzero(~wanders), min_only=True)
    if not (idle[pairs] & ((steps < np.inf) | (gates == size - 1)))[wanders].all():
        raise CertimdpError("The counts do not show that the policy arrives at the `gates`.")
    direct = copy(form)
    direct.know(pairs[wanders], gates[wanders], np.zeros(wanders.sum()))
    return idle, direct


def ceiling(
    name: str,
    form: Form,
    balls: Balls,
    values: Floats,
    allowed: Bools | Floats,
    highest: float,
    sign: int = 1,
    bonus: Floats | float = 0.0,
    stay: Floats | float = 0.0,
) -> Floats:
    """Lemma 7, for the `allowed` pairs, when each step pays `sign * reward + bonus`.

    If `allowed` has their chances, each state tosses a coin between its pairs (Lemma T1).
    """
    chances, allowed = allowed if allowed.dtype == float else None, allowed > 0
    values, states, reach = np.append(values[:-1], 0), form.state_of, form.reach
    here, infinite, rounding = values[states], values >= ROOF, form.rounding(values)
    returns = balls.mean(values, sign) + balls.rise(values, sign, allowed) + rounding
    pairs, onward = reach["pair"], np.append(values, values.max())[reach["successor"]]
    pays = sign * reach["high" if sign > 0 else "low"] + (bonus + np.zeros(len(here)))[pairs]
    # An outcome that pays nothing is compared exactly, so level ground needs no margin.
    below = np.where(pays == 0, onward, pays + onward + rounding[pairs]) <= here[pairs]
    level = (np.bincount(pairs, ~below) == 0) & (values >= stay)[states]
    if chances is not None:
        returns = np.bincount(states, chances * (np.minimum(returns, highest) + rounding))[states]
        level = np.bincount(states, allowed & ~level)[states] == 0
    finite = form.frequencies.top(infinite.astype(float), 0) == 0
    holds = ((bonus + returns < here) | level) & finite
    if not (holds | ((values >= highest) | infinite)[states])[:-1][allowed[:-1]].all():
        raise CertimdpError(f"The counts do not support the witness `{name}`.")
    return np.minimum(np.where(infinite, np.inf, values), highest)
