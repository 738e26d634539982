"""A policy beside a baseline, and a randomised policy beside a fixed one, under any objective."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certimdp.certificate.certificate import Certificate, Gain, Improvement, Mixture, at_start
from certimdp.certificate.form import Form
from certimdp.certificate.improvement.contrast import Contrast
from certimdp.certificate.improvement.routes import contrasts_of, safe_changes
from certimdp.certificate.objectives.horizon import HorizonReward
from certimdp.certificate.objectives.total import TotalReward
from certimdp.certificate.proof import MARGIN, Evidence, Proof
from certimdp.certificate.start import Start
from certimdp.model.arrays import Floats
from certimdp.model.strategy import Strategy


@dataclass(frozen=True, eq=False)
class Difference:
    """Every bound that `evidence` has on the value of `policy` less that of `baseline`."""

    evidence: Evidence
    form: Form
    policy: Strategy
    baseline: Strategy

    @property
    def contrasts(self) -> list[Contrast]:
        """They are not kept, since each may hold a dense matrix."""
        if self.policy == self.baseline:
            return []
        return contrasts_of(self.evidence, self.policy, self.baseline)

    @cached_property
    def gains(self) -> tuple[Gain, ...]:
        return tuple(gain for each in self.contrasts if (gain := each.gain) is not None)

    def bounds(self, low: Floats, high: Floats) -> Floats:
        """Rows of (low, high), narrowed by every gain, and where the two act alike (Lemma I1)."""
        for gain in self.gains:
            low, high = np.maximum(low, gain.bounds[:, 0]), np.minimum(high, gain.bounds[:, 1])
        changed = self.policy.differs(self.baseline, self.form.offsets)
        if not (changed.any() and isinstance(self.form.objective, HorizonReward)):
            total = changed.any() and isinstance(self.form.objective, TotalReward)
            low = np.where(total & np.isinf(low), low, low.clip(low[changed].min(initial=0)))
            high = np.where(
                total & np.isinf(high), high, high.clip(max=high[changed].max(initial=0))
            )
        return np.c_[low, high] + 0.0


def proof_about(evidence: Evidence, policy: Strategy, start: Start) -> Proof:
    """The proof for any policy."""
    anchor = evidence.about(policy.pairs)
    if policy.weights is None:
        return anchor
    return MixedProof(
        anchor, Difference(evidence, anchor.form, policy, Strategy(policy.pairs)), start
    )


@dataclass(frozen=True, eq=False)
class MixedProof(Proof):
    """A randomised policy is worth what its `anchor` is, plus the `difference`."""

    anchor: Proof
    difference: Difference
    start: Start

    @property
    def form(self) -> Form:
        return self.anchor.form

    @property
    def loss_bound(self) -> float:
        return self.certificate.loss_bound

    @property
    def estimates(self) -> Floats:
        return self.anchor.estimates

    @cached_property
    @np.errstate(invalid="ignore")
    def certificate(self) -> Certificate:
        anchor, objective = self.anchor.certificate, self.form.objective
        assert anchor.best_bounds is not None
        endless = np.full(self.form.n_listed, np.inf)
        ahead = self.difference.bounds(-endless, endless)
        ends = _oriented(objective.interval(-endless, endless), objective.sign)
        best = _oriented(anchor.best_bounds, objective.sign)[:, 1]
        values = _outward(_oriented(anchor.value_bounds, objective.sign), ahead)
        own = (gain.values for gain in self.difference.gains if gain.values is not None)
        every = [values, np.c_[ends[:, 0], best], *(_oriented(x, objective.sign) for x in own)]
        values = np.c_[np.max(every, axis=0)[:, 0], np.min(every, axis=0)[:, 1]]
        losses = _outward(np.c_[best, best], -values[:, ::-1])[:, 1], -ahead[:, 0]
        direct, behind = (float(at_start(loss, self.start)) for loss in losses)
        return replace(
            anchor,
            pairs=self.difference.policy.pairs,
            loss_bound=max(min(direct, anchor.loss_bound + max(behind, 0)), 0) * MARGIN,
            value_bounds=_oriented(values, objective.sign),
            witness=Mixture(anchor, self.difference.gains),
            proof="mixed-1",
            schedule=None,
            weights=self.difference.policy.weights,
        )


@dataclass(frozen=True, eq=False)
class Comparison(Proof):
    """The proof of a policy, `own`, with its improvement on the policy of the proof `other`.

    If the policy was chosen to be safe, `rival` compares the likely best one instead.
    """

    evidence: Evidence
    own: Proof
    other: Proof
    start: Start
    rival: "Comparison | None" = None

    @property
    def form(self) -> Form:
        return self.own.form

    @property
    def loss_bound(self) -> float:
        return self.own.loss_bound

    @property
    def estimates(self) -> Floats:
        return self.own.estimates

    @cached_property
    def difference(self) -> Difference:
        offsets = self.form.offsets[: self.form.n_listed + 1]
        both = (proof.certificate.strategy(offsets) for proof in (self.own, self.other))
        return Difference(self.evidence, self.form, *both)

    @cached_property
    def improvement(self) -> Improvement:
        own, other, sign = self.own.certificate, self.other.certificate, self.form.objective.sign
        apart = _outward(_oriented(own.value_bounds, sign), _oriented(other.value_bounds, -sign))
        bounds, gains = self.difference.bounds(*apart.T), self.difference.gains
        low = -float(at_start(-bounds[:, 0], self.start))
        high = float(at_start(bounds[:, 1], self.start))
        for mean in (gain.mean for gain in gains if gain.mean is not None):
            low, high = max(low, mean[0]), min(high, mean[1])
        low, high = max(low, -own.loss_bound), min(high, other.loss_bound)
        return Improvement(float(low) + 0.0, float(high) + 0.0, bounds, other, gains)

    @cached_property
    def certificate(self) -> Certificate:
        return replace(self.own.certificate, improvement=self.improvement)

    def beside(self, rival: "Comparison") -> "Comparison":
        """This comparison with a `rival`, and with all that it has worked out."""
        found = replace(self, rival=rival)
        vars(found).update(vars(self) | {"rival": rival})
        return found


def safest(likely: Comparison, baseline: Strategy) -> Comparison:
    """The policy with the largest proved improvement. If none has any, that is the baseline."""
    evidence, start, tried = likely.evidence, likely.start, [baseline, likely.difference.policy]
    found = [replace(likely, own=likely.other), likely]
    for policy in safe_changes(evidence, baseline):
        if policy not in tried:
            tried.append(policy)
            found.append(replace(likely, own=proof_about(evidence, policy, start)))

    def floor(comparison: Comparison) -> tuple[float, float]:
        """With no start, one state that gains nothing should not hide the others."""
        proved = comparison.improvement
        return proved.low, 0.0 if start is not None else proved.bounds[:, 0].sum()

    return max(found, key=floor).beside(likely)


def _oriented(rows: Floats, sign: float) -> Floats:
    """Intervals on a number, as intervals on `sign` times it."""
    return rows if sign > 0 else 0.0 - rows[:, ::-1]


def _outward(one: Floats, other: Floats) -> Floats:
    """The sum of two columns of intervals, rounded outward."""
    sides = np.array([-1, 1])
    with np.errstate(invalid="ignore"):
        sums = one + other + sides * 4e-16 * (np.abs(one) + np.abs(other))
    return np.where(np.isnan(sums), sides * np.inf, sums)
