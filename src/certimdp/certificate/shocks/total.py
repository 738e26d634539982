"""The search for a moving witness under total reward and reachability."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from certimdp.certificate.bracket.loops import centre_graph, reach_graph
from certimdp.certificate.bracket.strict import NEARLY_ONE, ROOF, strict_ceiling
from certimdp.certificate.shocks.choices import Choices, Moves
from certimdp.certificate.shocks.course import Play, Roof
from certimdp.certificate.shocks.features import Features
from certimdp.certificate.shocks.ongoing import PASSES, TOLERANCE, OngoingCourse, Response
from certimdp.certificate.shocks.step import Step
from certimdp.certificate.shocks.table import RuleTable
from certimdp.model.arrays import Bools, Floats, Ints, row_argmax
from certimdp.model.errors import CertimdpError
from certimdp.planning.iteration.relative import Relative
from certimdp.planning.iteration.visits import visits

LOOP = (
    "From {count} of the states, it looks as if a policy can go on for ever: {states}. Only a "
    "value of the shock that was never seen could end that, if any can, so the bound cannot fall. "
    "Take values that cannot occur out of values; or if the total has no limit, use FiniteHorizon, "
    "Discounted or Average."
)


@dataclass(frozen=True, eq=False)
class TotalCourse(OngoingCourse):
    """The last state is the end. A witness must pass the test of Theorem S8, and has no gain.

    `declared` is the range of the totals that the user gave, whether or not it is relied on.
    """

    PROOF = "shocks-total-1"
    WIDE = 0.0  # With no gain to take their common part, curves often cost more than they save.

    declared: tuple[float, float] = -np.inf, np.inf

    def negated(self) -> Self:
        return replace(super().negated(), declared=(-self.declared[1], -self.declared[0]))

    def usage(self, pairs: Moves, start: Floats) -> Floats:
        own = Choices.played(self.table, pairs)
        usage = own.spread(
            visits(own.matrix(self.region.centres), start, 1 - 1e-3), len(self.table)
        )
        usage[-1] = 0
        return usage / max(usage.sum(), 1e-300)

    def features(self, plays: list[Play]) -> Features:
        finite = all(np.isfinite(play.worth).all() for play in plays)
        return super().features(plays) if finite else Features.none(self.region)

    def roof(self, features: Features, play: Play, curved: bool) -> Roof:
        return self._roof(features, Choices.every(self.table), play, curved)

    def own_roof(self, features: Features, play: Play, curved: bool) -> Roof:
        roof = self._roof(features, Choices.played(self.table, play.pairs), play, curved)
        if (features.largest(roof.worth) < self.declared[0] - 1e-9).any():
            raise CertimdpError(
                "The draws prove a total outside return_range. Widen that to hold the sum of all "
                "the rewards that can remain, or leave it out."
            )
        return replace(roof, pairs=play.pairs)

    def obstacle(self, best: Play, own: Play, aim: float) -> tuple[Ints, str] | None:
        """Loops, if they would keep the bounds apart after very many more draws like these."""
        table = self.table
        balls = replace(table.balls(self.region), radius=np.full(len(table), 1e-10))
        inner = centre_graph(balls, table.offsets).end_components(np.ones(len(table), bool))[1]
        if not inner[:-1].any():
            return None
        first, second = (Relative(play.pairs, play.values, 0, 0, 0) for play in (best, own))
        top = self.objective.ceiling(balls, table.offsets, first).bounds
        floor = self.objective.policy_floor(balls, second).bounds
        wide = top + floor - (best.values - own.values)
        if not (wide * self.objective.width > max(aim, 1e-3 * self.objective.width)).any():
            return None
        return np.unique(table.state_of[:-1][inner[:-1]]), LOOP

    def solver(self, chain: sparse.csr_array) -> Callable[[Floats], Floats]:
        live = chain[:-1][:, :-1]
        factors = splu(sparse.csc_array(sparse.eye_array(live.shape[0]) - NEARLY_ONE * live))
        return lambda rewards: np.pad(factors.solve(rewards[:-1]), ((0, 2), (0, 0)))

    def _roof(self, features: Features, choices: Choices, play: Play, curved: bool) -> Roof:
        table = self.table
        if len(features):
            response = Response(self, features, Choices.played(table, play.pairs))
            values, slack = self._lifted(features, choices, response.to(play.values, curved)[:-1])
            for turn in range(PASSES - 1 if (values[:, 0] < ROOF).all() else 0):
                if turn == 0 and len(choices) > table.n_states:
                    hedge = Step(features, values).hedge(table, play.pairs, slack)
                    response = Response.hedged(self, features, table, play.pairs, *hedge)
                found = self._lifted(features, choices, response.to(values[:, 0], curved)[:-1])
                values, slack = found if (found[0][:, 0] < ROOF).all() else (values, slack)
        else:
            balls = choices.balls(self.region)
            lift = strict_ceiling(balls, choices.offsets, play.values, self.objective.highest)
            values, slack = lift.values[:, None], lift.maxima.returns
        if len(features) and not _holds(features, choices, values):
            values = features.fixed(np.append(np.full(table.n_states - 1, ROOF), 0))
        worth = values.copy()
        worth[values[:, 0] >= ROOF, 0] = np.inf
        return Roof(np.pad(values, ((0, 1), (0, 0))), worth, row_argmax(choices.offsets, slack))

    def _solved(
        self, table: RuleTable | Choices, distributions: Floats, costs: Floats | float = 0.0
    ) -> Play:
        balls = table.balls(replace(self.region, centres=distributions))
        rewards = table.means(distributions) - costs
        rewards[-1] = 0
        pairs, values, *_ = self.objective.solve(balls, table.offsets, rewards, TOLERANCE)
        return Play(
            pairs, values, np.where(abs(values) < ROOF, values, np.copysign(np.inf, values))
        )

    def _lifted(
        self, features: Features, choices: Choices, values: Floats
    ) -> tuple[Floats, Floats]:
        """`values` with levels that make every choice strict or level, and the return of each."""
        balls, free = choices.balls(self.region), choices.always(choices.rows.rewards == 0)
        loop = reach_graph(balls, choices.offsets).end_components(free)[0]
        leaders = np.zeros(loop.max() + 1, np.intp)
        leaders[loop[loop >= 0]] = np.flatnonzero(loop >= 0)
        values = np.where(loop[:, None] >= 0, values[leaders[loop]], values)
        values[np.abs(values).sum(axis=1) < 1e-9] = 0
        gaps, least = _gaps(features, choices.rows, values)
        excess, owners = Step(features, values).excess(choices, values), choices.owners[:, None]
        paid = np.where(choices.always(gaps <= 0)[owners], gaps, excess[owners]).ravel()
        balls = replace(balls, rewards=paid, reach=balls.reach.paying(paid, paid))
        stay = -least + 1e-12 * values[:, 1:].any(axis=1) * (1 + abs(least))
        lift = strict_ceiling(balls, choices.offsets, np.zeros(len(stay)), np.inf, stay)
        values[:, 0] += lift.values
        values[lift.values >= ROOF] = features.fixed(np.array([ROOF]))
        return values, lift.maxima.returns


def _gaps(features: Features, table: RuleTable, values: Floats) -> tuple[Floats, Floats]:
    """How much each outcome can return over its own state's value, and the least of each value."""
    kinds, moves = (
        np.unique(values[:, 1:], axis=0, return_inverse=True)[1],
        values[:, 1:].any(axis=1),
    )
    margin = 1e-13 * (1 + np.abs(values).sum(axis=1).max())
    most, least = (
        features.largest(values) + margin * moves,
        -features.largest(-values) - margin * moves,
    )
    here, onward = table.state_of[:, None], table.successors
    gaps = np.where(
        kinds[onward] == kinds[here],
        values[onward, 0] - values[here, 0],
        most[onward] - least[here],
    )
    return np.where(table.rewards == 0, gaps, gaps + table.rewards + margin), least


def _holds(features: Features, choices: Choices, values: Floats) -> bool:
    """The test of Theorem S8, with no use of a range."""
    infinite: Bools = values[:, 0] >= ROOF
    values, rows = np.where(infinite[:, None], 0, values), choices.rows
    gaps, least = _gaps(features, rows, values)
    margin = 1e-13 * max(1, gaps.shape[1] / 100) * (1 + np.abs(values).sum(axis=1).max())
    apart = choices.mixed(features.region.largest(rows.keys, gaps)) + margin
    strict = np.minimum(Step(features, values).excess(choices, values), apart) < 0
    level = choices.always(gaps <= 0) & (least >= 0)[choices.state_of]
    sound = (strict | level) & choices.always(~infinite[rows.successors])
    return not values[-1].any() and bool((sound | infinite[choices.state_of])[:-1].all())
