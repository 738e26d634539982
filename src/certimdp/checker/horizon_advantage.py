"""The checker's advantage bound over a finite horizon: docs/proofs/horizon.md."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from certimdp.checker.balls import REACH, Balls, slack, sums
from certimdp.checker.form import Form
from certimdp.model.arrays import Bools, Floats, Ints

MAX_ENTRIES, MAX_WORK = 10**7, 10**8


class Noise:
    """The vector u: an entry for each cell of the policy's pairs, and for each mean reward."""

    def __init__(self, form: Form, true: Balls, plays: Ints) -> None:
        self.form, self.true, self.plays = form, true, plays
        used = np.isin(np.arange(form.n_pairs), plays) & ~form.is_known
        self.cells = true.centre[used[true.centre["pair"]]]
        self.rewards = np.flatnonzero(used & (true.above + true.below > 0))
        self.size = len(self.cells) + len(self.rewards)
        entries = (len(form.frequencies.centre) + form.n_pairs) * self.size
        self.fits = entries <= min(MAX_ENTRIES, MAX_WORK / len(plays))
        self.cells = self.cells[np.argsort(self.cells["pair"], kind="stable")]
        self.pairs, self.firsts, self.group = np.unique(self.cells["pair"], True, True)

    def most(self, rows: Floats) -> Floats:
        """N of each row: inequality (4) in every ball, and the slacks of the rewards."""
        cells, weights = rows[:, : len(self.cells)], rows[:, len(self.cells) :]
        above, below = (np.asarray(x)[self.rewards] for x in (self.true.above, self.true.below))
        total = np.maximum(weights * above, -weights * below).sum(axis=1)
        if not len(self.cells):
            return total
        b, squares = self.true.radius[self.pairs], self.cells["weight"] * cells**2
        room = np.maximum.reduceat(cells, self.firsts, axis=1).clip(0)
        gap = np.sqrt(np.add.reduceat(squares, self.firsts, axis=1) / (2 * b))
        squares /= room[:, self.group] - cells.clip(0) + gap[:, self.group]
        rise = (room + gap) * b + np.add.reduceat(squares, self.firsts, axis=1) / 2
        return total + np.where((b < 1) & (gap > 0), np.minimum(rise, room), room).sum(axis=1)

    def advantages(self, upper: Balls, gamma: float, terminal: Floats) -> Iterator[Floats]:
        """C(i) + L(s) at each step, from the last to the first."""
        form, true, cells, states = self.form, self.true, self.cells, self.form.state_of
        ahead, jacobian, size = terminal, np.zeros((form.n_states, self.size)), 0.0
        over = under = np.zeros(form.n_states)
        for left, pairs in enumerate(self.plays[::-1], 1):
            chosen = np.bincount(pairs, minlength=form.n_pairs) > 0
            balls, means = true.where(chosen, upper), true.mean(gamma * ahead, 1)
            owners, successors, weights = (balls.centre[x] for x in ("pair", "successor", "weight"))
            onward = (
                csr_array((weights, (owners, successors)), (len(states), len(ahead))) @ jacobian
            )

            centred = cells["reward"] + gamma * ahead[cells["successor"]] - means[cells["pair"]]
            columns, entries = np.r_[cells["pair"], self.rewards], np.ones(self.size)
            entries[: len(cells)] = centred
            now = gamma * onward[pairs] + (columns == pairs[:, None]) * entries

            sizes, spreads = (
                np.maximum(self.most(rows), self.most(-rows))
                for rows in (jacobian, jacobian[successors] - onward[owners])
            )
            variance = sums(owners, weights * spreads**2, len(states))
            size = max(size, abs(ahead).max() + abs(over).max() + abs(under).max())
            rest = gamma * slack(balls.radius, variance, balls.room(sizes))
            rest += left * max(1e-14, 3e-16 * form.lengths.max()) * (1 + size)

            raised = gamma * (ahead + over)
            gains = balls.mean(raised, 1) + balls.rise(raised, 1, ~chosen) - means[pairs][states]
            gains += self.most(gamma * onward - now[states])
            gains[pairs] = _unlisted(true, gamma * ahead, gamma * over, 1, chosen)[pairs]
            under = (_unlisted(true, gamma * ahead, gamma * under, -1, chosen) + rest)[pairs]
            over = np.maximum.reduceat(gains + rest, np.searchsorted(states, range(len(ahead))))
            ahead, jacobian = means[pairs], now
            yield gains + rest + under[states]


def _unlisted(true: Balls, ahead: Floats, later: Floats, sign: int, chosen: Bools) -> Floats:
    """U: the largest mean of `later`, where an outcome off the centre adds its centred return."""
    top = np.maximum(
        true.top(sign * ahead + later, sign) - sign * true.mean(ahead, 1), true.top(later, 0)
    )
    centre, reach = true.centre.copy(), np.zeros(len(top), REACH)
    centre["reward"], centre["successor"] = later[centre["successor"]], 0
    reach["pair"], reach["high"] = np.arange(len(top)), top
    balls, nothing = replace(true, centre=centre, reach=reach, above=0.0), np.zeros(1)
    return balls.mean(nothing, 1) + balls.rise(nothing, 1, chosen)
