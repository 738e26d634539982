"""What an interval on a given policy's value, or on a difference, would be after more calls.

Each pair adds its noise, weighted by how often it is played. It is a guide, and proves nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from certimdp.certificate.form import Form
from certimdp.certificate.improvement.blend import Blend, chances_of
from certimdp.certificate.objectives.horizon import HorizonReward
from certimdp.certificate.shocks.proof import ShockProof
from certimdp.certificate.start import weights_of
from certimdp.methods.adaptive.allocation import Allocation
from certimdp.methods.focus import Focus
from certimdp.model.arrays import Floats, Ints
from certimdp.model.strategy import Strategy
from certimdp.planning.iteration.visits import visits

SEARCH = 3.0  # Calls to look for a better policy, for each one that narrows the interval.
NATS = 15.0  # About what a ball pays.
EVEN = 0.2  # The share of the visits that is spread evenly, as a rare state can spoil the rest.


@dataclass(frozen=True, eq=False)
class Usage:
    """One policy's share of the visits at each pair; the deviation and headroom of its return."""

    shares: Floats
    deviations: Floats
    headroom: Floats

    @classmethod
    def of(cls, form: Form, policy: Strategy, start: Floats | None) -> Self:
        steps = range(0, len(np.atleast_2d(policy.pairs)), max(len(policy.pairs) // 50, 1))
        chances = np.mean([chances_of(form, policy, step) for step in steps], axis=0)
        rows, states = Blend.of(form.seen, form.state_of, chances).plain, np.arange(form.n_states)
        objective, singles = form.objective, np.arange(form.n_states + 1)
        values = objective.solve(rows, singles, rows.mean(rows.rewards), form.tolerance).values
        values = values.clip(-1e4 * objective.horizon, 1e4 * objective.horizon)
        lasting = 1 - 1 / objective.steps if isinstance(objective, HorizonReward) else 1 - 1e-4
        listed = np.full(form.n_listed, 1 / form.n_listed) if start is None else start
        chain = rows.matrix(rows.centre, states, form.n_states)
        shares = visits(chain, form.by_state(listed), min(form.gamma, lasting))[: form.n_listed]
        shares = form.by_state(shares / shares.sum())
        seen, gamma = form.seen, form.gamma
        headroom = seen.reach.top(values, gamma)[0] + seen.negated().reach.top(-values, gamma)[0]
        variances = seen.moments(values, gamma)[1] + form.hidden_variance
        return cls(shares[form.state_of] * chances, np.sqrt(variances), headroom / 2)


@dataclass(frozen=True, eq=False)
class ProjectedInterval:
    """Half the width, for each step, is about the sum of `root / sqrt(calls) + linear / calls`.

    For each call that narrows it, each pair gets `searching` more to look for a better policy.
    """

    focus: Focus
    root: Floats
    linear: Floats
    searching: Floats | float = 0.0

    @classmethod
    def of(cls, focus: Focus) -> Self:
        form = focus.members[0].form
        wanted = focus.played & ~form.known
        if isinstance(anchor := focus.anchors[0], ShockProof):
            root = np.zeros(len(wanted))
            root[anchor.evidence.first_pairs] = sum(each.blame() for each in focus.anchors)  # type: ignore[attr-defined]
            return cls(focus, root + 1e-3 * wanted / wanted.sum(), 0 * root)
        usages = [Usage.of(form, policy, weights_of(focus.start)) for policy in focus.policies]
        shares = np.mean([usage.shares for usage in usages], axis=0)
        if len(usages) == 2:  # Noise that both policies meet alike mostly cancels.
            apart = np.abs(usages[0].shares - usages[1].shares)
            shares = apart + shares * apart.sum() / 2

        trivial = focus.width > form.objective.span * form.objective.width / 2
        even = (shares @ wanted + 1e-9) * (1 if trivial else EVEN) / max(wanted.sum(), 1)
        shares = (shares + even) * wanted
        deviations = np.max([usage.deviations for usage in usages], axis=0)
        headroom = np.max([usage.headroom for usage in usages], axis=0) + 1e-9
        return cls(focus, shares * deviations * np.sqrt(2 * NATS), shares * headroom * NATS / 2)

    def with_search(self, calls: Floats) -> Self:
        """This model, with a share of its calls spread as `calls` are."""
        return replace(self, searching=SEARCH * calls / calls.sum())

    def at(self, calls: Floats | Ints) -> float:
        calls = np.maximum(calls, 1.0)
        return float((self.root / np.sqrt(calls) + self.linear / calls).sum())

    def calls_at(self, scale: float) -> Floats:
        """The cheapest calls for their width. They grow with `scale`."""
        calls = (scale * self.root / 2) ** (2 / 3) + np.sqrt(scale * self.linear)
        return calls + self.searching * calls.sum()

    def plan(self, last: Allocation | None, width: float, steps: int) -> Allocation:
        """The calls at which the interval is expected to be `width` wide, in standard units."""
        focus, form = self.focus, self.focus.form
        shrink = np.clip(width * form.objective.width / focus.width, 1e-3, 1)
        goal = shrink * self.at(form.calls)
        calls = self.least(lambda calls: self.at(calls) <= goal)
        return Allocation(calls, np.zeros(0), np.zeros(0), np.zeros(0), float(calls.sum()))

    def spread(self, total: float) -> Floats:
        """The calls that make the interval narrowest, at about this total."""
        return self.least(lambda calls: calls.sum() >= total)

    def least(self, enough: Callable[[Floats], bool]) -> Floats:
        """The cheapest calls that are `enough`, with those already made."""
        made, low, high = self.focus.form.calls, 0.0, 150.0
        for _ in range(30):
            middle = (low + high) / 2
            calls = np.maximum(made, self.calls_at(np.exp(middle)))
            low, high = (low, middle) if enough(calls) else (middle, high)
        return np.maximum(made, self.calls_at(np.exp(high)))
