"""The proof `staged-1`: `ongoing-1`, with the rows of docs/proofs/staged.md."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from certimdp.certificate.certificate import Certificate
from certimdp.checker import ongoing
from certimdp.checker.advantage import Clock, Noise, Response
from certimdp.checker.balls import CELL, Balls, sums
from certimdp.checker.bounds import Bounds, require
from certimdp.checker.form import Form
from certimdp.checker.start import Start
from certimdp.model.arrays import Floats, Ints, rows_of
from certimdp.model.criteria import Average, Discounted
from certimdp.model.errors import CertimdpError
from certimdp.samples.samples import Samples
from certimdp.samples.stage import Stage
from certimdp.samples.tally import Tally

DENSE_STATES = 700


def recompute(
    samples: Samples,
    criterion: Discounted | Average,
    delta: float,
    start: Start,
    certificate: Certificate,
) -> Bounds:
    """What the witness proves, with the stage of the samples."""
    respond = partial(
        StagedResponse, samples.stage and samples.stage.about(certificate.pairs), delta
    )
    return ongoing.recompute(samples, criterion, delta, start, certificate, respond)


class StagedResponse(Response):
    """Each linear function of the noise gets the lesser of its two bounds."""

    def __init__(
        self,
        stage: Stage | None,
        delta: float,
        form: Form,
        balls: Balls,
        gamma: float,
        pairs: Ints,
        clock: Clock | None = None,
        pilot_clock: Clock | None = None,
    ) -> None:
        super().__init__(form, balls, gamma, pairs, clock)
        if is_large(form):
            raise CertimdpError("A stage of so large a model needs the proof 'sparse-staged-1'.")
        if stage is None or not np.array_equal(stage.pairs, pairs):
            raise CertimdpError("The samples have no stage that is committed to this policy.")
        self.pilot = Response(pilot_of(form, stage), balls, gamma, pairs, pilot_clock)
        self.fresh, self.calls, self.blocks = fresh_of(form, stage)
        self.rho = (self.blocks + stage.planned) / (2 * np.sqrt(self.blocks * stage.planned))
        self.risk = risk_of(stage.number, delta)

        size, old, drawn = form.n_states, self.moves[pairs], self.calls > 0
        self.shift, self.deviation = self.compared(form, stage.whole, gamma * self.values)
        self.delay, self.jitter = np.zeros((2, size))  # The same two, of any durations.
        change = (self.fresh - old).tocoo()
        shares = old.toarray()[change.row, change.col] + 1e-100
        self.chi = drawn * np.sqrt(sums(change.row, change.data**2 / shares, size))
        self.ratio = np.ones(size)
        np.maximum.at(self.ratio, change.row, 1 + change.data / shares)

    def compared(self, form: Form, cells: Tally, onward: Floats) -> tuple[Floats, Floats]:
        """The mean fresh return less that of all returns, and its standard deviation."""
        states, size = np.searchsorted(self.pairs, cells.pairs), form.n_states
        weights = cells.counts / self.calls[states]
        returns = form.standard(cells.rewards) + onward[cells.successors]
        means = sums(states, weights * returns, size)
        squares = weights * (returns - means[states]) ** 2
        squares += cells.scatter / form.scale**2 / self.calls[states]
        shift = (self.calls > 0) * (means - form.frequencies.mean(onward, 1)[self.pairs])
        return shift, np.sqrt(sums(states, squares, size))

    def noise(self, errors: Floats, budget: float) -> Noise:
        self.errors = errors[:2]
        return super().noise(errors, budget)

    def bounds(
        self, noise: Noise, sizes: Floats, worth: Callable[..., Floats], horizon: float = 1.0
    ) -> tuple[Floats, Floats]:
        rows, fixed = (worth(each.to_values, each.to_gain) for each in (self, self.pilot))
        estimates, blur = worth(self.values, self.gain), self._blur(noise, sizes) * horizon
        fall, rise = (self._most(noise, sign * rows, sign * fixed, 3 / 0.1) for sign in (-1, 1))
        return estimates - fall - blur, estimates + rise + blur

    def _sizes(self, noise: Noise) -> Floats:
        fixed = self.pilot.to_values
        staged = self._fixed(noise, fixed, 3 / 0.2) + abs(fixed @ self.shift)
        staged += noise.either_way().most(self.to_values - fixed)
        return np.minimum(staged, super()._sizes(noise))

    def _coupled(self, noise: Noise, block: slice) -> Floats:
        return self._most(noise, self.coupling(block), self.pilot.coupling(block), 2 / 0.7)

    def _most(self, noise: Noise, rows: Floats, fixed: Floats, events: float) -> Floats:
        """Inequality (S3), or Phi."""
        staged = self._fixed(noise, fixed, events) + fixed @ self.shift + noise.most(rows - fixed)
        return np.minimum(staged, noise.most(rows))

    def _fixed(self, noise: Noise, rows: Floats, events: float) -> Floats:
        """Gamma of each of the pilot's rows. `events` is per state, and over their share."""
        squares, extent, slip = self.fresh_terms(noise)
        x, beta = np.log(events * self.form.n_states / self.risk), (abs(rows) * extent).max(axis=1)
        return fresh_bound(rows**2 @ squares, beta, x, self.rho) + abs(rows) @ slip

    def fresh_terms(self, noise: Noise) -> tuple[Floats, Floats, Floats]:
        """From (S2): v and H, each over the fresh calls, and l."""
        form, pairs, gamma, (sizes, spreads) = self.form, self.pairs, self.gamma, self.errors
        around, onward, cap = form.frequencies, gamma * self.values, noise.cap.max(axis=0)
        margin = abs(self._residuals()) + form.rounding(abs(self.values) + sizes)[pairs]
        slip = gamma * self.chi * spreads + self.rate_error * self.delay + margin
        centred = self.deviation + gamma * np.sqrt(self.ratio) * spreads
        centred += self.rate_error * self.jitter
        squares = centred**2 + (cap + abs(self.shift) + slip) ** 2
        sides = [
            around.top(sign * onward, sign) - around.mean(sign * onward, sign) for sign in (1, -1)
        ]
        extent = (np.max(sides, axis=0).clip(0) + gamma * around.room(sizes))[pairs] + cap + margin
        extent += self.rate_error * self.clock.room[pairs]
        each = np.where(self.calls > 0, 1 / self.calls, 0)
        return squares * each, extent * each, slip


def risk_of(number: int, delta: float) -> float:
    """The share of delta that the stage with this number has."""
    return 0.04 * delta / number / (number + 1)


def fresh_bound(variance: Floats, beta: Floats, x: float, rho: float) -> Floats:
    """Inequality (S1)."""
    z = rho * np.sqrt(2 * x)
    return z * (z * beta / 2 + np.sqrt(variance + (z * beta / 2) ** 2)) + x * beta / 3


def is_large(form: Form) -> bool:
    """A stage's share of delta goes to one proof, which the size of the problem picks."""
    return form.n_states > DENSE_STATES or form.n_states * form.n_pairs > 10**7


def pilot_of(form: Form, stage: Stage) -> Form:
    """`form`, with the frequencies of the pilot."""
    rows, size = stage.pilot, (len(stage.pilot.successors),)
    require(rows, {"successors": ("int", size), "probabilities": ("float", size)})
    require(rows, {"indptr": ("int", (form.n_pairs + 1,))})
    ordered = (np.diff(rows.indptr) >= 0).all() and rows.indptr[[0, -1]].tolist() == [0, *size]
    inside = (rows.successors >= 0) & (rows.successors < form.n_states) & (rows.probabilities > 0)
    if not (ordered and inside.all()):
        raise CertimdpError("The stage's pilot has no frequencies for this problem.")
    cells, pilot = np.zeros(size, CELL), copy(form)
    cells["pair"], cells["successor"] = rows_of(rows.indptr), rows.successors
    cells["weight"] = rows.probabilities
    pilot.frequencies = replace(form.frequencies, centre=cells)
    return pilot


def _rewards_fit(form: Form, stage: Stage) -> bool:
    """Around each successor's mean reward, a part of the samples scatters no more than all."""
    cells, seen, size = stage.whole, form.seen, form.n_states
    keys, move = np.unique(seen["pair"] * size + seen["successor"], False, True)
    means = np.bincount(move, seen["weight"] * seen["reward"]) / np.bincount(move, seen["weight"])
    squares = seen["weight"] * (seen["reward"] - means[move]) ** 2
    most = sums(seen["pair"], squares, form.n_pairs) + form.scatter
    own = means[np.searchsorted(keys, cells.pairs * size + cells.successors)]
    squares = cells.counts * (form.standard(cells.rewards) - own) ** 2
    found = sums(cells.pairs, squares + cells.scatter / form.scale**2, form.n_pairs)
    rounding = 1e-11 * (1 + abs(form.origin) / form.scale)
    return bool((found <= 1.001 * most + rounding**2 * form.calls).all())


def fresh_of(form: Form, stage: Stage) -> tuple[csr_array, Floats, float]:
    """The frequencies of the fresh successors, their calls by state, and the blocks that makes."""
    require(stage, {"block": ("int", (form.n_states,))})
    cells, seen, shape = stage.whole, form.seen, (form.n_pairs, form.n_states)
    for name in "number", "planned":
        if not isinstance(given := getattr(stage, name), int) or given < 1:
            raise CertimdpError(f"The stage's `{name}` must be a whole number, at least 1.")
    inside = np.isin(cells.pairs, stage.pairs) & (cells.counts > 0) & (cells.scatter >= 0)
    inside &= (cells.successors >= 0) & (cells.successors < form.n_states)
    if not (len(inside) and inside.all() and np.isfinite(cells.rewards + cells.scatter).all()):
        raise CertimdpError("The stage has no counts of its policy's pairs.")
    counts = csr_array((cells.counts, (cells.pairs, cells.successors)), shape)
    if (counts > csr_array((seen["weight"], (seen["pair"], seen["successor"])), shape)).nnz:
        raise CertimdpError("The stage has outcomes that the counts lack.")
    if not _rewards_fit(form, stage):
        raise CertimdpError("The stage has rewards that the counts lack.")
    counts = counts[stage.pairs]
    calls = counts.sum(axis=1)
    blocks = calls.max() // max(stage.block.max(), 1)
    if not np.array_equal(calls, blocks * stage.block):
        raise CertimdpError("The stage's counts are not whole blocks.")
    if not form.is_known[stage.pairs[calls == 0]].all():
        raise CertimdpError("The stage leaves out a pair of its policy that is not known.")
    return counts.multiply(1 / calls.clip(1)[:, None]).tocsr(), calls.astype(float), float(blocks)
