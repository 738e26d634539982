"""The compiled loops of the certificate."""

import math

import numpy as np

from certimdp._jit import kernel
from certimdp.model.arrays import Floats, Ints


def ball_maxima(
    indptr: Ints, centre: Floats, values: Floats, top: Floats, radius: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """For each row, the most that the mean of `values` can be within the KL ball.

    The ball may move mass to an outcome worth `top`. The maximum is the least, over nu >= top, of
    `nu - exp(centre . ln(nu - values) - radius)`, and every nu gives a valid bound.

    Returns the mean at the centre, the rise above it, the slope in ln(radius) of a line through
    the rise that bounds it at every radius, and the maximising distribution on the cells. What
    that falls short of 1 lies on `top`.
    """
    found = np.zeros(len(top)), np.zeros(len(top)), np.zeros(len(top)), np.zeros(len(centre))
    _ball_maxima(indptr, centre, values, top, radius, *found)
    return found


@kernel(_nrt=False)
def _ball_maxima(
    indptr: Ints, centre: Floats, values: Floats, top: Floats, radius: Floats,
    means: Floats, rises: Floats, slopes: Floats, best: Floats,
) -> None:  # fmt: skip
    for row in range(len(top)):
        first, last, b = indptr[row], indptr[row + 1], radius[row]
        mean, peak, variance = 0.0, -math.inf, 0.0
        for j in range(first, last):
            mean += centre[j] * values[j]
            if centre[j] > 0:
                peak = max(peak, values[j])
        for j in range(first, last):
            variance += max(centre[j], 0.0) * (values[j] - mean) ** 2
        means[row], rises[row] = mean, top[row] - mean
        if b == math.inf:
            continue
        if b == 0 or top[row] - mean <= 1e-14 * abs(mean) + 1e-100:  # No room, but for rounding.
            rises[row] = max(top[row] - mean, 0.0) if b else 0.0
            for j in range(first, last):
                best[j] = centre[j]
            continue

        # Newton on ln(gap), where gap = nu - peak, for the nu at which KL(centre || best) is b.
        least = max(top[row] - peak, 1e-12 * (top[row] - mean))
        low, high = 0.0, math.inf
        gap = max(math.sqrt(variance / (2 * b)), least)
        reach = logs = odds = 0.0
        for step in range(50):
            reach, logs, odds, squares = gap + (peak - mean), 0.0, 0.0, 0.0
            for j in range(first, last):
                if centre[j] > 0:
                    z, room = values[j] - mean, gap + (peak - values[j])
                    near = z < 0.5 * reach
                    logs += centre[j] * (math.log1p(-z / reach) if near else math.log(room / reach))
                    odds += centre[j] * z / room
                    squares += centre[j] * (z / room) ** 2
            divergence = logs + math.log1p(odds)
            if abs(divergence - b) < 1e-6 * b or (divergence < b and gap == least) or step == 49:
                break
            low, high = (gap, high) if divergence > b else (low, gap)
            slope = gap * (squares - odds * odds) / ((1 + odds) * reach * divergence)
            gap = gap * math.exp(min(math.log(divergence / b) / slope, 10.0))
            if not low < gap < high:
                gap = 2 * low if high == math.inf else math.sqrt(low * high)
            gap = max(gap, least)

        rise = -reach * math.expm1(logs - b)
        if rise < rises[row]:
            rises[row], slopes[row] = rise, b * reach * math.exp(logs - b)
        scale = reach * (
            min(math.exp(logs - b), 1 / (1 + odds)) if gap == least else 1 / (1 + odds)
        )
        for j in range(first, last):
            if centre[j] > 0:
                best[j] = scale * centre[j] / (gap + (peak - values[j]))


@kernel(_nrt=False)
def pair_responses(
    indptr: Ints,
    successors: Ints,
    centre: Floats,
    state_of: Ints,
    gamma: float,
    response: Floats,
    drift: Floats,
    coupling: Floats,
    spread: Floats,
) -> None:
    """Fill a row per pair of `Sensitivity.coupling` and `Sensitivity.spread`, which start at 0."""
    columns = len(drift)
    for pair in range(len(state_of)):
        mean, squares, own = coupling[pair], spread[pair], response[state_of[pair]]
        for j in range(indptr[pair], indptr[pair + 1]):
            weight, line = centre[j], response[successors[j]]
            for k in range(columns):
                mean[k] += weight * line[k]
        for j in range(indptr[pair], indptr[pair + 1]):
            weight, line = centre[j], response[successors[j]]
            for k in range(columns):
                squares[k] += weight * (line[k] - mean[k]) ** 2
        for k in range(columns):
            squares[k] = math.sqrt(squares[k])
        for k in range(columns):
            mean[k] = gamma * mean[k] - own[k] - drift[k]


def knapsacks(
    matrix: Floats, base: Floats, slope: Floats, room: Floats, budget: float, prices: Floats
) -> tuple[Floats, Floats]:
    """For each row w, a bound on w . x when the nats that x's entries use add up to `budget`.

    With `nats` of at most `room[0]`, an entry can reach `base[0] + slope[0] * nats`; index 1 is for
    its negative. For any threshold t >= 0 the maximum is at most
    `|w| . base + t * budget + max(|w| * slope - t, 0) . room`, and bisection finds a good t.

    Also returns each column's part in the rows' maxima, weighted by `prices`.
    """
    rows, columns = matrix.shape
    bounds, parts = np.zeros(rows), np.zeros(columns)
    sides = base[0], base[1], slope[0], slope[1], room[0], room[1]
    _knapsacks(matrix, *sides, budget, prices, bounds, parts, np.empty(columns), np.empty(columns))
    return bounds, parts


@kernel(_nrt=False, fastmath={"reassoc", "contract", "nsz"})
def _knapsacks(
    matrix: Floats, base_up: Floats, base_down: Floats, slope_up: Floats, slope_down: Floats,
    room_up: Floats, room_down: Floats, budget: float, prices: Floats, bounds: Floats,
    parts: Floats, worth: Floats, size: Floats,
) -> None:  # fmt: skip
    rows, columns = matrix.shape
    for row in range(rows):
        line, all_free, all_worth, all_size = matrix[row], 0.0, 0.0, 0.0
        for j in range(columns):
            up, down = max(line[j], 0.0), max(-line[j], 0.0)
            gain = up * slope_up[j] + down * slope_down[j]
            nats = (up > 0) * room_up[j] + (down > 0) * room_down[j]
            worth[j], size[j] = gain, nats
            all_free += up * base_up[j] + down * base_down[j]
            all_worth += gain * nats
            all_size += nats
        threshold = 0.0
        if all_size > budget:
            threshold, factor = all_worth / budget, 16.0
            for _ in range(6):
                trial, taken = threshold / factor, 0.0
                for j in range(columns):
                    taken += size[j] * (worth[j] > trial)
                if taken <= budget:
                    threshold = trial
                factor = math.sqrt(factor)
        surplus = threshold * budget
        for j in range(columns):
            surplus += max(worth[j] - threshold, 0.0) * size[j]
        bounds[row] = all_free + min(surplus, all_worth)

        price, ramp = prices[row], 1 / (2 * threshold + 1e-150)
        for j in range(columns if price else 0):
            # A ramp in place of the step keeps the parts smooth for the sampling plan.
            free = max(line[j], 0.0) * base_up[j] + max(-line[j], 0.0) * base_down[j]
            parts[j] += price * (free + min(worth[j] * ramp, 1.0) ** 2 * worth[j] * size[j])
