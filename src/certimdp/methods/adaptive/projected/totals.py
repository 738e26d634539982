"""What the bounds on a total would be after more calls.

A ceiling is not solved anew at each step of the plan: its height above the estimates, the *rise*,
takes one step of policy iteration. A very long horizon stands in for none, so loops stay finite.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from certimdp.certificate.certificate import at_start
from certimdp.certificate.sets.balls import Balls
from certimdp.certificate.total.proof import TotalProof
from certimdp.methods.adaptive.descent import softly_best, where_widest
from certimdp.methods.adaptive.projected.balls import slopes_of, true_at
from certimdp.methods.adaptive.projected.ongoing import ProjectedAdvantage
from certimdp.model.arrays import Floats, Ints, rows_of
from certimdp.planning.iteration.relative import solve_relative
from certimdp.planning.iteration.visits import visits

LONG = 1 - 1e-5


@dataclass(frozen=True, eq=False)
class Step:
    """A new `rise`, with the rows that lead to it, their `scores` and their `slopes`."""

    offsets: Ints
    rise: Floats
    rows: sparse.csr_array
    scores: Floats
    slopes: Floats

    @classmethod
    def of(cls, balls: Balls, offsets: Ints, estimates: Floats, rise: Floats) -> "Step":
        maxima = balls.maxima(estimates + rise, 1)
        rows = balls.matrix(maxima.weights, maxima.top_state, len(rise))
        gains = maxima.returns - estimates[rows_of(offsets)] - rows @ rise
        tolerance = 1e-4 * maxima.rises.mean() + 1e-12
        rise = solve_relative(rows, gains, offsets, LONG, tolerance, rise).values
        rise = rise - rise[-1]
        return cls(offsets, rise, rows, gains + LONG * (rows @ rise), slopes_of(maxima))

    def uses(self, start: Floats, noise: Floats) -> Floats:
        """How often the policies that are nearly the best use each pair."""
        shares = softly_best(self.scores, noise + 0.1 * self.slopes.mean(), self.offsets)
        choices = sparse.csr_array((shares, np.arange(len(shares)), self.offsets))
        return visits(choices @ self.rows, start, LONG)[rows_of(self.offsets)] * shares / (1 - LONG)


@dataclass(frozen=True, eq=False)
class ProjectedTotalBracket:
    """`rise` has a row for the ceiling and one for the floor."""

    proof: TotalProof

    def at(self, calls: Floats, rise: Floats | None) -> tuple[float, Floats, Floats]:
        form, evidence, policy = self.proof.form, self.proof.evidence, self.proof.policy
        every, own = true_at(calls, evidence.confidence), true_at(calls, self.proof.confidence)
        above, below = np.zeros((2, form.n_states)) if rise is None else rise
        up = Step.of(every, form.offsets, evidence.best.values, above)
        own, singles = own.select(policy.pairs).negated(), np.arange(form.n_states + 1)
        down = Step.of(own, singles, -policy.values, below)
        widths = evidence.best.values - policy.values + up.rise + down.rise
        start = where_widest(widths, evidence.start)
        pressure = up.uses(start, up.slopes) * up.slopes
        pressure[policy.pairs] += down.uses(start, down.slopes) * down.slopes
        return float(at_start(widths, evidence.start)), pressure, np.array([up.rise, down.rise])


@dataclass(frozen=True, eq=False)
class ProjectedTotalAdvantage:
    """`rise` is the regret."""

    proof: TotalProof
    advantages: ProjectedAdvantage

    def at(self, calls: Floats, rise: Floats | None) -> tuple[float, Floats, Floats]:
        form, evidence = self.proof.form, self.proof.evidence
        nothing, start = np.zeros(form.n_states), evidence.start
        needs, open_ = self.advantages.needs(calls, nothing), ~self.proof.idle
        balls = true_at(calls, evidence.confidence).paying(needs.need * open_)
        step = Step.of(balls, form.offsets, nothing, nothing if rise is None else rise)
        weights = where_widest(step.rise, start)
        uses = step.uses(weights, (needs.own + needs.shared) * open_ + step.slopes)
        pressure = uses * (needs.own * open_ + step.slopes)
        pressure[self.proof.policy.pairs] += needs.policy_pressure(uses * open_, weights)
        return float(at_start(step.rise, start)), pressure, step.rise
