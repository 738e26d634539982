"""The proof `gain-1`: a difference is one policy's value, with advantages as its rewards."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from certimdp.certificate.bracket.ceiling import Ceiling
from certimdp.certificate.certificate import Gain, GainWitness
from certimdp.certificate.form import Form
from certimdp.certificate.improvement.blend import Blend, chances_of
from certimdp.certificate.improvement.contrast import Contrast, stated_gain
from certimdp.certificate.improvement.reference import Reference, extremes
from certimdp.certificate.proof import Evidence, stated_intervals
from certimdp.certificate.sets.balls import Balls
from certimdp.certificate.sets.confidence import Confidence
from certimdp.certificate.stationary import StationaryEvidence
from certimdp.model.arrays import Floats, row_argmax, row_sums
from certimdp.model.strategy import Strategy
from certimdp.planning.iteration.relative import Relative

SEARCHES = 4  # Rounds of policy iteration for a safe change.


@dataclass(frozen=True, eq=False)
class Footing:
    """What is known of one policy's values, and so of every other action's advantage over it."""

    PROOF: ClassVar[str] = "gain-1"

    confidence: Confidence
    policy: Strategy

    @property
    def form(self) -> Form:
        return self.confidence.form

    @cached_property
    def chances(self) -> Floats:
        return chances_of(self.form, self.policy)

    @cached_property
    def bracket(self) -> tuple[Ceiling, Ceiling]:
        """A ceiling on minus the policy's value, and one on its value."""
        form = self.form
        balls = Blend.of(self.confidence.true, form.state_of, self.chances)
        return _ceiling(form, balls.negated()), _ceiling(form, balls)

    @cached_property
    def limits(self) -> Floats:
        """The least and the most that the policy can be worth."""
        floor, roof = self.bracket
        return self.form.objective.clip(np.array([-floor.bounds, roof.bounds]))

    @cached_property
    def box(self) -> Floats | None:
        """`limits`, if they hold the values that a pair's return is taken on."""
        return self.limits if self.form.gamma < 1 else None

    @cached_property
    def reference(self) -> Reference | None:
        """None while the response to noise is of no use."""
        found = Reference.of(self.form, self.confidence.true, self.chances, self.box)
        return None if found is None or found.caps is None else found

    @cached_property
    def returns(self) -> Floats:
        """The most that each pair can return on the values in `box`, and its negative."""
        assert self.box is not None
        true, gamma, (low, high) = self.confidence.true, self.form.gamma, self.box
        sides = true.maxima(high, gamma).returns, true.negated().maxima(-low, gamma).returns
        return np.array(sides) + 2 * true.rounding(self.box)

    def advantages(self, chances: Floats) -> Floats | None:
        """How far above and below 0 the advantage of playing `chances` can be, in each state."""
        change, found = chances - self.chances, []
        if self.reference is not None:
            found.append(self.reference.advantages(change))
        if self.box is not None:
            terms = change.clip(0) * self.returns - change.clip(None, 0) * self.returns[::-1]
            found.append(np.add.reduceat(terms, self.form.offsets[:-1], axis=1))
        return np.min(found, axis=0) if found else None

    def added(self, chances: Floats, rewards: Floats, side: int) -> Ceiling:
        """On the value of playing `chances`, with one side of the advantages as rewards (I2)."""
        (low, high), horizon = self.limits, self.form.objective.horizon
        most = np.minimum((horizon - low, high)[side], rewards.max() * horizon)
        found = self.paid(chances, rewards, most / horizon)
        return replace(found, bounds=np.minimum(found.bounds, most))

    def paid(self, chances: Floats, rewards: Floats, wages: Floats | float = np.inf) -> Ceiling:
        """On the value of playing `chances`, if each state pays a known reward."""
        form = self.form
        balls = self.confidence.true.paying(rewards[form.state_of])
        return _ceiling(form, replace(Blend.of(balls, form.state_of, chances), wages=wages))

    def witness(self, reverse: bool, bracket: Floats, ceilings: Floats) -> GainWitness:
        found = () if self.reference is None else (self.reference.caps, self.reference.centre)
        return GainWitness(self.confidence.split, reverse, bracket, ceilings, *found)


@dataclass(frozen=True, eq=False)
class StationaryContrast(Contrast):
    """The value of `other` less that of the `footing`'s policy; or if `reverse`, the opposite."""

    footing: Footing
    other: Strategy
    reverse: bool = False

    @cached_property
    def chances(self) -> Floats:
        return chances_of(self.footing.form, self.other)

    @cached_property
    def advantages(self) -> Floats | None:
        return self.footing.advantages(self.chances)

    def ceiling(self, side: int) -> Ceiling:
        """On the difference, or for side 1 on its negative."""
        assert self.advantages is not None
        return self.footing.added(self.chances, self.advantages[side], side)

    @cached_property
    def gain(self) -> Gain | None:
        if self.advantages is None:
            return None
        footing, above, below = self.footing, self.ceiling(0), self.ceiling(1)
        bracket = np.array([-footing.bracket[0].values, footing.bracket[1].values])
        witness = footing.witness(self.reverse, bracket, np.array([above.values, below.values]))
        high, low = (below, above) if self.reverse else (above, below)
        gain = stated_gain(footing.form, -low.bounds, high.bounds, footing.PROOF, witness)
        own = stated_intervals(footing.form, *footing.limits)
        return replace(gain, values=own) if self.reverse else gain


_FOOTINGS: WeakKeyDictionary[Evidence, list[Footing]] = WeakKeyDictionary()


def footing_of(
    evidence: StationaryEvidence, policy: Strategy, kind: type[Footing] = Footing
) -> Footing:
    """The last few are kept while `evidence` lives, as one policy is compared with several."""
    kept = _FOOTINGS.setdefault(evidence, [])
    found = next((x for x in kept if x.policy == policy), kind(evidence.confidence, policy))
    kept[:] = [found, *(x for x in kept if x is not found)][:3]
    return found


def contrasts(
    evidence: StationaryEvidence,
    policy: Strategy,
    baseline: Strategy,
    kind: type[Footing] = Footing,
) -> list[Contrast]:
    """With the noise around the baseline, and around the policy."""
    # The baseline's is asked for last, so that it is kept for the next policy.
    own, other = (footing_of(evidence, each, kind) for each in (policy, baseline))
    return [StationaryContrast(other, policy), StationaryContrast(own, baseline, reverse=True)]


def changes(
    evidence: StationaryEvidence, baseline: Strategy, kind: type[Footing] = Footing
) -> list[Strategy]:
    """Move an action's chance to another wherever the other's worst case beats its best."""
    footing = footing_of(evidence, baseline, kind)
    form, own, ranges = footing.form, footing.chances, _pair_advantages(footing)
    if ranges is None:
        return []
    free, onward = footing.confidence.true.paying(np.zeros(len(own))), np.zeros(len(own))
    found, listed = [baseline], form.offsets[: form.n_listed + 1]
    for _ in range(SEARCHES):
        most, least = ranges[0] + onward, onward - ranges[1]
        best = row_argmax(form.offsets, least)
        beaten = most < least[best][form.state_of]
        chances = own * ~beaten
        chances[best] += row_sums(form.offsets, own * beaten)
        if (policy := Strategy.mixing(chances[: listed[-1]], listed)) in found:
            break
        found.append(policy)
        shortfall = StationaryContrast(footing, policy).ceiling(1).values
        onward = -free.maxima(shortfall, form.gamma).returns
    return found[1:][-1:] + found[1:-1][:1]


def _pair_advantages(footing: Footing) -> Floats | None:
    """As `Footing.advantages`, for each pair alone, up to a constant for each state."""
    if (reference := footing.reference) is None or reference.caps is None:
        return None if footing.box is None else footing.returns
    means = reference.by_state(footing.chances)[footing.form.state_of]
    couplings = reference.couplings(sparse.eye_array(means.shape[0], format="csr") - means)
    shared = np.hstack([extremes(rows, reference.caps) for _, rows in couplings])
    return np.array([[1], [-1]]) * reference.returns + reference.noise + shared


def _ceiling(form: Form, balls: Balls) -> Ceiling:
    """For one row in each state, with any rewards."""
    states = np.arange(form.n_states + 1)
    rewards = balls.maxima(np.zeros(form.n_states), 0).means
    guess: Relative = form.objective.solve(balls, states, rewards, form.tolerance)
    return form.objective.ceiling(balls, states, guess)
