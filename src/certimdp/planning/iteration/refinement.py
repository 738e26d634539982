"""Residuals far below the rounding error of the values, by iterative refinement.

Replacing each reward by its residual, `reward + gamma P h - h - gain`, leaves the same problem
with `h` taken out of its answer. The residuals are computed in twice the precision, and what is
left to find is small, so float64 finds its digits too.
"""

import numpy as np

from certimdp._jit import kernel
from certimdp.model.arrays import Floats, Ints, row_argmax
from certimdp.planning.iteration.relative import SMALL, Relative, iterate
from certimdp.planning.iteration.rows import EPSILON, Rows

LEVELS = 6


def aim(rows: Rows, tolerance: float) -> float:
    """On a small model, six digits more than were asked for cost next to nothing."""
    return tolerance * 1e-6 if rows.n_entries <= SMALL else tolerance


def settle(
    rows: Rows,
    rewards: Floats,
    gamma: float,
    tolerance: float,
    guess: Floats | None = None,
    rounds: int | None = None,
) -> Relative:
    """`iterate`, refined if rounding stops it short of `tolerance`.

    The bounds hold for a vector that differs from `values` by at most `2 EPSILON max |values|`.
    """
    best = step = iterate(rows, rewards, gamma, aim(rows, tolerance), guess, rounds)
    if best.width <= tolerance:
        return best
    values, gain, errors = np.zeros(rows.n_states), 0.0, np.zeros(rows.n_pairs)
    asked = tolerance
    for _ in range(LEVELS):
        if not step.reaches(asked):
            break
        size = np.abs(rewards) + abs(step.gain) + 2 * np.abs(step.values).max()
        rewards = np.array(rewards, np.float64)
        _to_residuals(*rows.arrays, gamma, step.values, step.gain, rewards)
        errors += rows.precision * (np.abs(rewards) + rows.precision * size)
        values, gain = values + step.values, gain + step.gain
        pairs = row_argmax(rows.offsets, rewards - errors)
        low, high = (rewards - errors)[pairs].min(), (rewards + errors).max()
        rounding = EPSILON * float(2 * abs(gain) + max(-low, high))
        low, high = float(gain + low - rounding), float(gain + high + rounding)
        if high - low < best.width:
            best = Relative(pairs, values, low, high, rounding)
        if best.reaches(tolerance):
            break
        asked = max(tolerance, rounding) / 2
        step = iterate(rows, rewards, gamma, asked, None, rounds)
    return best


@kernel(_nrt=False)
def _sum(a: float, b: float) -> tuple[float, float]:
    """`a + b` rounded, and exactly what the rounding lost (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@kernel(_nrt=False)
def _product(a: float, b: float) -> tuple[float, float]:
    """`a * b` rounded, and exactly what the rounding lost (Dekker)."""
    wide_a, wide_b = 134217729.0 * a, 134217729.0 * b
    top_a, top_b = wide_a - (wide_a - a), wide_b - (wide_b - b)
    low_a, low_b = a - top_a, b - top_b
    return a * b, ((top_a * top_b - a * b) + top_a * low_b + low_a * top_b) + low_a * low_b


def products(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """`_product` of arrays."""
    return _product.py_func(a, b)  # type: ignore[attr-defined]


@kernel(_nrt=False)
def _to_residuals(
    offsets: Ints, indptr: Ints, successors: Ints, probabilities: Floats,
    gamma: float, h: Floats, gain: float, rewards: Floats,
) -> None:  # fmt: skip
    """Replace each reward by the sum of `p (reward - gain - h[state] + gamma h[successor])`.

    In this form, a row that sums to 1 only after rounding changes the residual in proportion.
    """
    for state in range(len(h)):
        for pair in range(offsets[state], offsets[state + 1]):
            excess, lost_first = _sum(rewards[pair], -gain)
            base, lost_second = _sum(excess, -h[state])
            total = lost = 0.0
            for k in range(indptr[pair], indptr[pair + 1]):
                future, lost_future = _product(gamma, h[successors[k]])
                term, lost_term = _sum(base, future)
                part, lost_part = _product(probabilities[k], term)
                total, lost_total = _sum(total, part)
                tail = lost_first + lost_second + lost_future + lost_term
                lost += probabilities[k] * tail + lost_part + lost_total
            rewards[pair] = total + lost
