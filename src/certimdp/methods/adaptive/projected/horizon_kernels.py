"""A rough backward induction over balls, and the flow of the policies that nearly attain it.

No proof rests on these. A rise is the large-sample form of equation (1), which needs no search.
"""

import math
from typing import NamedTuple

import numpy as np

from certimdp._jit import kernel
from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Floats, Ints

SOFTNESS = 0.1  # A rival within this part of the noise of the leader shares its state.


class Flat(NamedTuple):
    """Balls as the arrays that a kernel takes."""

    indptr: Ints
    successors: Ints
    rewards: Floats
    centre: Floats
    radius: Floats
    above: Floats
    reach_indptr: Ints
    reach: Ints
    high: Floats

    @classmethod
    def of(cls, balls: Balls) -> "Flat":
        reach = balls.reach
        cells = balls.indptr, balls.successors, balls.rewards, balls.centre
        return cls(*cells, balls.radius, balls.above, reach.indptr, reach.successors, reach.high)


@kernel()
def rough_returns(
    balls: Flat, pairs: Ints, gamma: float, values: Floats
) -> tuple[Floats, Floats, Floats, Ints]:
    """For each pair: its return, the fall of that per unit of log calls, the mass that it moves
    to its best outcome, and that outcome's state."""
    indptr, successors, rewards, centre, radius, above, reach_indptr, reach, high = balls
    size, anywhere = len(pairs), values.argmax()
    returns, slopes, masses = np.zeros(size), np.zeros(size), np.zeros(size)
    targets = np.zeros(size, np.int64)
    for k in range(size):
        i, mean, variance, top = pairs[k], 0.0, 0.0, -math.inf
        for j in range(indptr[i], indptr[i + 1]):
            mean += centre[j] * (rewards[j] + gamma * values[successors[j]])
        for j in range(indptr[i], indptr[i + 1]):
            variance += centre[j] * (rewards[j] + gamma * values[successors[j]] - mean) ** 2
        for j in range(reach_indptr[i], reach_indptr[i + 1]):
            state = anywhere if reach[j] < 0 else reach[j]
            if high[j] + gamma * values[state] > top:
                top, targets[k] = high[j] + gamma * values[state], state
        room, b = max(top - mean, 1e-100), radius[i] / (1 + radius[i] / 2)
        if variance >= 2 * b * room**2:
            rise = math.sqrt(2 * b * variance)
            slopes[k] = min(rise, room) / 2
        else:
            masses[k] = min(b - variance / (2 * room**2), 1.0)
            rise, slopes[k] = b * room + variance / (2 * room), min(b, 1.0) * room
        returns[k] = mean + min(rise, room) + above[i]
        slopes[k] += above[i] / 2
    return returns, slopes, masses, targets


@kernel()
def rough_ceilings(
    balls: Flat, offsets: Ints, plays: Ints, bonus: Floats, gamma: float, terminal: Floats
) -> Floats:
    """The values of every step and, last, the terminal ones.

    Each step has a row of `plays`, with its pairs by state as `offsets` lays them out, and a row of
    `bonus`, which is added to their returns. Either may repeat one row without copying it.
    """
    values = np.full((len(plays) + 1, len(terminal)), -math.inf)
    values[-1] = terminal
    for step in range(len(plays) - 1, -1, -1):
        returns = rough_returns(balls, plays[step], gamma, values[step + 1])[0]
        for state in range(len(terminal)):
            for k in range(offsets[state], offsets[state + 1]):
                values[step, state] = max(values[step, state], returns[k] + bonus[step, k])
    return values


@kernel()
def rough_flow(
    balls: Flat,
    offsets: Ints,
    plays: Ints,
    bonus: Floats,
    noise: Floats,
    gamma: float,
    values: Floats,
    inflow: Floats,
    uses: Floats,
) -> Floats:
    """The fall of the ceiling per unit of each pair's log calls, through its ball.

    `inflow` weighs the states of the first steps, and `noise` is the slope of `bonus`. The use
    of each entry of `plays` is added to `uses`, which has a row for each step or one for all.
    """
    pressure, visits = np.zeros(len(balls.radius)), np.zeros(inflow.shape[1])
    shares = np.zeros(plays.shape[1])
    for step in range(len(plays)):
        pairs, arrivals = plays[step], np.zeros(len(visits))
        if step < len(inflow):
            visits += inflow[step]
        returns, slopes, masses, targets = rough_returns(balls, pairs, gamma, values[step + 1])
        for state in range(len(visits)):
            if visits[state] == 0:
                continue
            first, last, leader, total = offsets[state], offsets[state + 1], offsets[state], 0.0
            for k in range(first, last):
                returns[k] += bonus[step, k]
                leader = k if returns[k] > returns[leader] else leader
            for k in range(first, last):
                doubt = slopes[k] + noise[step, k] + slopes[leader] + noise[step, leader]
                shares[k] = math.exp((returns[k] - returns[leader]) / (SOFTNESS * doubt + 1e-14))
                total += shares[k]
            for k in range(first, last):
                i, use = pairs[k], visits[state] * shares[k] / total
                uses[step % len(uses), k] += use
                pressure[i] += use * slopes[k]
                arrivals[targets[k]] += gamma * use * masses[k]
                for j in range(balls.indptr[i], balls.indptr[i + 1]):
                    arrivals[balls.successors[j]] += gamma * use * (1 - masses[k]) * balls.centre[j]
        visits = arrivals
    return pressure
