"""Relative values: one iteration for discounted, average and total reward.

Every round takes a greedy backup, whose residuals decide when to stop, and then evaluates the
greedy policy roughly: by sweeps while those converge fast, and by `Krylov` once they do not.
"""

from math import inf
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from certimdp.model.arrays import Floats, Ints, inverse
from certimdp.planning.iteration.bellman import (
    NO_PAIR,
    backup,
    centre,
    extract,
    spread,
    sprint,
    sweep,
)
from certimdp.planning.iteration.factors import EXACT_STATES
from certimdp.planning.iteration.krylov import Krylov
from certimdp.planning.iteration.rows import Rows
from certimdp.planning.iteration.threads import extremes

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SMALL = 20_000  # Entries up to which calls from Python would cost more than the arithmetic.
TRIAL_ROUNDS = 100  # The limit for callers that can do without convergence.
PATIENCE = 25  # Rounds without progress before the evaluations are made more exact.


class Relative(NamedTuple):
    """The best `reward + gamma P values`, which `pairs` attain, exceeds `values` by at least `low`
    and at most `high` in every state, rounding included.

    With a discount, a state's value is near `values + gain / (1 - gamma)`.
    """

    pairs: Ints
    values: Floats
    low: float
    high: float
    rounding: float

    @property
    def gain(self) -> float:
        return (self.low + self.high) / 2

    @property
    def width(self) -> float:
        return self.high - self.low

    def reaches(self, tolerance: float) -> bool:
        """Whether the residuals agree to `tolerance`, or as well as rounding lets them."""
        return self.width <= max(tolerance, 3.01 * self.rounding)


def solve_relative(
    transitions: "csr_array",
    rewards: Floats,
    offsets: Ints,
    gamma: float,
    tolerance: float,
    guess: Floats | None = None,
) -> Relative:
    """Maximise until the span of the Bellman residual is at most `tolerance`, or stops falling.

    Rows sum to 1; they may be unsorted and hold zeros or a column twice. With `gamma` 1 the best
    gain must be the same in every state. The answer is a best effort, for callers who check it.
    """
    rows = Rows.of_matrix(transitions, offsets)
    return iterate(rows, rewards, gamma, tolerance, guess, TRIAL_ROUNDS)


def iterate(
    rows: Rows,
    rewards: Floats,
    gamma: float,
    tolerance: float,
    guess: Floats | None = None,
    rounds: int | None = None,
) -> Relative:
    """`solve_relative` on `Rows`, with at most `rounds` rounds after the sweeps."""
    rewards, gamma = np.ascontiguousarray(rewards, np.float64), float(gamma)
    fresh = guess is None or not np.isfinite(guess).all()
    values = np.zeros(rows.n_states) if fresh else np.array(guess, np.float64)
    if rows.n_entries <= SMALL:
        pairs: Ints = np.empty(rows.n_states, np.uint32)
        room = 4, rows.n_entries + rows.n_states
        low, high, rounding = sprint(
            *rows.arrays, rows.runs, rewards, gamma, float(tolerance), rows.precision, values,
            pairs, np.empty(room), np.empty(room, np.uint32),
        )  # fmt: skip
        found = Relative(pairs.astype(np.intp), values, low - rounding, high + rounding, rounding)
    else:
        found = _by_sweeps(_Iteration(rows, rewards, gamma, values), tolerance)
    if found.reaches(tolerance) or rounds == 0:
        return found
    rounds = rounds or 40 * PATIENCE + 2 * rows.n_states
    if rows.n_states <= EXACT_STATES:
        return _by_krylov(_Iteration(rows, rewards, gamma, found.values), tolerance, rounds)
    banded, order, pairs = rows.banded()
    state = _Iteration(banded, rewards[pairs], gamma, found.values[order])
    found, rank = _by_krylov(state, tolerance, rounds), inverse(order)
    return found._replace(pairs=pairs[found.pairs[rank]], values=found.values[rank])


class _Iteration:
    """The values `h`, and what the last backup found: the `best` scores and their `pairs`."""

    def __init__(self, rows: Rows, rewards: Floats, gamma: float, h: Floats) -> None:
        self.rows, self.rewards, self.gamma, self.h = rows, rewards, gamma, h
        self.before, self.best = h.copy(), np.empty_like(h)
        self.pairs = np.zeros(rows.n_states, np.uint32)
        self.wake, self.drift, self.rounding = np.zeros(rows.n_pairs), 0.0, 0.0
        self.chain, self.held = rows.blank_chain(), np.full(rows.n_states, NO_PAIR, np.uint32)

    def improve(self) -> Relative:
        """Back up `h`. The answer shares it, until the next step."""
        rows = self.rows
        norm, moved = centre(self.h, self.before)
        self.drift += moved + 4 * (self.rounding + rows.precision * (self.drift + moved))
        offsets, indptr, *entries = rows.arrays
        if norm == 0:  # The scores are the rewards, so no row need be read.
            indptr = np.zeros(len(indptr), np.uint32)
        low, high = extremes(
            backup, rows.n_states, rows.n_entries, offsets, indptr, *entries, rows.runs,
            self.rewards, self.gamma, self.h, self.wake, self.drift, self.pairs, self.best,
            rows.listing,
        )  # fmt: skip
        self.rounding = slack = rows.precision * (norm + max(-low, high))
        return Relative(self.pairs.astype(np.intp), self.h, low - slack, high + slack, slack)

    def follow(self) -> None:
        """Set `chain` to that of the greedy policy."""
        extract(*self.rows.entries, self.pairs, self.held, *self.chain.entries)

    def spread(self, gain: float) -> None:
        """Back up `h` in place, with the pairs that may be best since it last moved."""
        awake = self.wake, self.drift + float(np.ptp(self.h - self.before))
        spread(*self.rows.arrays, self.rows.runs, self.rewards, self.gamma, self.h, *awake, gain)

    def sweep(self, earned: Floats, source: Floats, target: Floats) -> tuple[float, float]:
        chain = self.chain
        arguments = *chain.entries, chain.runs, earned, self.gamma, source, target
        return extremes(sweep, chain.n_states, chain.n_entries, *arguments)


def _by_sweeps(state: _Iteration, tolerance: float) -> Relative:
    """Modified policy iteration, for as long as the sweeps shrink the residual fast."""
    strikes, found = 0.0, state.improve()
    trial = 4 + state.rows.n_pairs // state.rows.n_states  # Sweeps that cost about one backup.
    share = 1.0  # Of the states, those whose action has just changed.
    while not found.reaches(tolerance) and strikes < 2:
        state.follow()
        earned, last = state.rewards[found.pairs] - found.gain, found
        # A policy that is still changing is not worth evaluating closely.
        aim = max(found.width * min(share, 0.5), tolerance / 2, found.rounding)
        span = found.width
        for count in range(1, 200):
            low, high = state.sweep(earned, state.best, state.h)
            state.h, state.best = state.best, state.h
            slow, span = not high - low <= 0.92 * span, high - low
            if span <= aim or (count >= trial and slow):
                break
        state.h, state.best = state.best, state.h
        found = state.improve()
        share = np.count_nonzero(found.pairs != last.pairs) / len(earned)
        halved = 0 < found.width <= last.width / 2 < inf
        strikes += 0.1 * (not halved) if span <= aim else 1
    return found


def _by_krylov(state: _Iteration, tolerance: float, rounds: int) -> Relative:
    """Damped policy iteration. Returns the best round's answer, since not every round gains."""
    krylov = Krylov(state.chain, state.gamma)
    found = state.improve()
    best = found._replace(values=state.h.copy())
    changed, mark, stale, idle = len(state.h), inf, 0, 0
    for _ in range(rounds):
        if found.reaches(tolerance) or idle > 8 * PATIENCE:
            break
        state.follow()
        settled, earned = changed < len(state.h) / 1000, state.rewards[found.pairs]
        state.h += krylov.correction(state.best - state.h, settled)
        low, high = state.sweep(earned, state.h, state.best)
        # After an overshoot, a small relative error can still mislead the next greedy choice.
        for _ in range(3 if found.width > 100 * best.width else 0):
            if high - low > best.width / 100:
                state.h += krylov.correction(state.best - state.h, settled)
                low, high = state.sweep(earned, state.h, state.best)
        if changed and len(state.h) > EXACT_STATES:
            # The mean is the better guess, but only the least keeps the iteration monotone.
            state.spread(float(np.mean(state.best - state.h)) if krylov.accuracy > 0.005 else low)
        last, found = found, state.improve()
        changed = int(np.count_nonzero(found.pairs != last.pairs))
        if found.width < best.width:
            best = found._replace(values=state.h.copy())
        stale, idle = stale + 1, idle + (not changed or found.width < 1000 * found.rounding)
        if found.width < 0.7 * mark:
            mark, stale, idle = found.width, 0, 0
        elif stale % PATIENCE == 0:
            krylov.tighten()
            if stale >= 4 * PATIENCE and (stale // PATIENCE).bit_count() == 1:
                krylov.damp()
    return best
