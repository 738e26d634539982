"""What the advantage bound over a finite horizon would be after more calls.

Each linear function of the noise is taken to reach one *amplitude* for each of the policy's pairs,
times the function's standard deviation there. The amplitudes fall as the root of the calls.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from certimdp.certificate.certificate import at_start
from certimdp.certificate.form import Form
from certimdp.certificate.horizon.jacobian import Jacobian, Stage
from certimdp.certificate.horizon.proof import HorizonProof
from certimdp.certificate.sets.balls import Balls
from certimdp.methods.adaptive.descent import where_widest
from certimdp.methods.adaptive.projected.balls import true_at, upper_at
from certimdp.methods.adaptive.projected.horizon import Induction
from certimdp.methods.adaptive.projected.horizon_kernels import SOFTNESS
from certimdp.model.arrays import Floats, entries_of


class Terms(NamedTuple):
    """By step and pair, on the estimated values. The last three have an entry for each amplitude.

    `room` and `depth` are how far an outcome can be above the mean and below it.
    """

    advantage: Floats
    variance: Floats
    room: Floats
    depth: Floats
    coupling: Floats
    scatter: Floats
    moves: Floats


@dataclass(frozen=True, eq=False)
class ProjectedHorizonAdvantage:
    """Nothing is carried from one projection to the next, so `rise` is only the widths."""

    proof: HorizonProof
    jacobian: Jacobian

    @property
    def form(self) -> Form:
        return self.proof.form

    @cached_property
    def terms(self) -> Terms:
        """At the frequencies, which is where the centres are heading."""
        sets, seen = self.jacobian.confidence, self.form.seen.centre
        true, upper = (replace(balls, centre=seen) for balls in (sets.true, sets.upper))
        limit = replace(self.jacobian, confidence=replace(sets, true=true, upper=upper))
        steps = [self._terms_of(stage) for stage in limit.stages()]
        return Terms(*map(np.array, zip(*steps[::-1], strict=True)))

    @cached_property
    def moves(self) -> sparse.csr_array:
        seen = self.form.seen
        return seen.matrix(seen.centre, self.form.state_of, self.form.n_states)

    @cached_property
    def optimism(self) -> float:
        """The real bound over the projected one, at the calls made."""
        real = at_start(self.proof.limits.regret, self.proof.evidence.start)
        projected = self._project(np.maximum(self.form.calls, 1.0))[0]
        return float(np.clip(real / max(projected, 1e-100), 0.3, 1.2))

    def at(self, calls: Floats, rise: Floats | None) -> tuple[float, Floats, Floats]:
        bound, pressure, widths = self._project(calls)
        return bound * self.optimism, pressure, widths

    def _project(self, calls: Floats) -> tuple[float, Floats, Floats]:
        """The terms of C and L in docs/proofs/horizon.md, and then their slopes, backwards."""
        form, terms, plays, jacobian = self.form, self.terms, self.proof.plays, self.jacobian
        upper, true = upper_at(calls, jacobian.confidence), true_at(calls, jacobian.confidence)
        own = np.arange(len(plays))[:, None], plays
        radius = np.tile(upper.radius.clip(max=1), (len(plays), 1))
        radius[own] = true.radius.clip(max=1)[plays]
        slacks = np.maximum(true.above, true.below)[jacobian.split]
        amplitudes = np.r_[np.sqrt(2 * true.radius[jacobian.noisy]), slacks]

        near, far = form.gamma * np.sqrt(2 * radius), 2 * form.gamma * radius
        spread, size = near * (terms.scatter @ amplitudes), far * (terms.moves @ amplitudes)
        usual, rare = np.sqrt(2 * radius * terms.variance), radius * terms.room
        tame = usual >= 2 * rare
        first = np.where(tame, usual, rare + usual**2 / (4 * rare + 1e-300)) + upper.above
        slopes = np.where(tame, usual / 2, rare) + upper.above / 2
        shared = terms.coupling @ amplitudes
        first[own], slopes[own], shared[own] = rare[own], rare[own], 0
        fall, second = (radius * terms.depth)[own], spread / 2 + size

        nothing, unpaid = np.zeros(form.n_states), np.zeros(len(calls))
        excess = terms.advantage + first + shared + spread + size
        up = Induction(form, upper.paying(unpaid), nothing, None, excess)
        down = Induction(form, true.paying(unpaid), nothing, plays, fall + (spread + size)[own])
        noise = slopes + shared / 2 + second
        gains = excess + form.gamma * up.values[1:] @ self.moves.T + down.values[:-1, form.state_of]
        widths, staying, leaving = self._first_rival(true.paying(unpaid), gains, noise)
        rising, uses = up.flow(np.vstack((nothing, form.gamma * leaving @ self.moves)), noise)
        falling, own_uses = down.flow(np.add.reduceat(leaving, form.offsets[:-1], axis=1), fall)
        uses += leaving

        pressure = staying + rising + falling + (uses * slopes).sum(axis=0)
        pressure += np.bincount(plays.ravel(), (own_uses * fall).ravel(), len(calls))
        rivals = uses.copy()
        rivals[own] = 0
        uses[own] += own_uses
        pressure += (uses * second).sum(axis=0)
        through = np.tensordot(rivals, terms.coupling) + np.tensordot(uses * near, terms.scatter)
        through += (uses * far).sum(axis=1) @ terms.moves[:, 0]
        np.add.at(pressure, np.r_[jacobian.noisy, jacobian.split], through * amplitudes / 2)
        return float(at_start(widths, self.proof.evidence.start)), pressure, widths

    def _first_rival(self, true: Balls, gains: Floats, noise: Floats) -> tuple[Floats, ...]:
        """The loss if the best policy follows this one until it takes a rival's `gains`.

        Also the pressure through the balls on the way, and the use of each rival at each step.
        """
        form, plays, firsts = self.form, self.proof.plays, self.form.offsets[:-1]
        own = np.arange(len(plays))[:, None], plays
        gains[own] = -1e100
        best, scale = (np.maximum.reduceat(x, firsts, axis=1) for x in (gains, 2 * noise))
        behind = best[:, form.state_of] - gains
        shares = np.exp(-behind / (SOFTNESS * scale[:, form.state_of] + 1e-14))
        shares /= np.add.reduceat(shares, firsts, axis=1)[:, form.state_of]

        def beside(staying: Any, leaving: Any) -> Any:
            return np.stack(np.broadcast_arrays(staying, leaving), axis=2).reshape(len(plays), -1)

        stop = replace(Balls.sure(np.zeros(1, np.intp), np.zeros(1)), centre=np.zeros(1))
        choices, nothing = beside(plays, len(true.radius)), np.zeros(form.n_states)
        loss = Induction(form, true.joined(stop), nothing, choices, beside(0.0, best))
        # Where no loss is left, the noisiest states still guide the plan.
        weights = where_widest(loss.values[0] + 1e-9 * scale[0], self.proof.evidence.start)
        pressure, uses = loss.flow(weights, beside(0.0, scale))
        return loss.values[0], pressure[:-1], uses[:, 1::2][:, form.state_of] * shares

    def _terms_of(self, stage: Stage) -> Terms:
        form, ahead, balls = self.form, stage.ahead, stage.balls
        means, variance = balls.moments(ahead, form.gamma)
        room = balls.reach.top(ahead, form.gamma)[0] - means
        depth = balls.negated().reach.top(-ahead, form.gamma)[0] + means
        centres = sparse.csr_array((balls.centre, np.arange(len(balls.centre)), balls.indptr))
        moves = np.sqrt(self._variances(stage.moves))
        return Terms(
            means - stage.values[form.state_of],
            variance,
            room.clip(0),
            depth.clip(0),
            np.sqrt(self._variances(stage.coupling)),
            np.sqrt(centres @ self._variances(stage.scatter)),
            moves[[moves.sum(axis=1).argmax()]],
        )

    def _variances(self, rows: Floats) -> Floats:
        """Of each row under the centre of each noisy pair, and then its squares on the slacks."""
        balls, slacks = self.jacobian.balls, len(self.jacobian.split)
        centre = self.form.seen.centre[entries_of(self.form.seen.indptr, self.jacobian.noisy)[1]]
        owners = np.r_[balls.rows, len(balls.radius) + np.arange(slacks)]
        entries = np.r_[centre, np.ones(slacks)], (np.arange(len(owners)), owners)
        return rows**2 @ sparse.csr_array(entries, (len(owners), len(balls.radius) + slacks))
