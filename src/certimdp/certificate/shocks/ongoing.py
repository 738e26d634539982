"""The search for a moving witness under discounted and average reward."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from certimdp.certificate.shocks.choices import Choices, Moves
from certimdp.certificate.shocks.course import Course, Play, Roof
from certimdp.certificate.shocks.features import Features
from certimdp.certificate.shocks.step import Step
from certimdp.certificate.shocks.table import RuleTable
from certimdp.model.arrays import Bools, Floats, Ints, row_argmax
from certimdp.planning.iteration.relative import Relative, solve_relative
from certimdp.planning.iteration.visits import visits

PASSES = 3
RIVALS = 4  # The pairs of each state that take part in the search, until another proves better.
DENSE_STATES = 1_000
TOLERANCE = 1e-10
CUT_OFF = (
    "{count} of the states look cut off from the best average reward: {states}. For Shocks, the "
    "bound on the average cannot fall while that is so. Use a discount, or leave those states out."
)


@dataclass(frozen=True, eq=False)
class OngoingCourse(Course):
    """Any witness gives a ceiling after one sweep (Theorem S6)."""

    PROOF = "shocks-ongoing-1"

    def best(self, distributions: Floats, shunned: Bools | None = None) -> Play:
        found = self._solved(self.table, distributions)
        if shunned is None or not shunned.any():
            return found
        costs = shunned[self.table.keys] * (2 + np.ptp(found.values))
        return self.play(distributions, self._solved(self.table, distributions, costs).pairs)

    def play(self, distributions: Floats, pairs: Moves) -> Play:
        found = self._solved(Choices.played(self.table, pairs), distributions)
        return Play(pairs, found.values, found.worth)

    def amended(self, baseline: Floats, costs: Floats) -> Floats:
        choices = Choices.played(self.table, baseline).beside(self.table)
        costs, taken = choices.mixed(costs[choices.pairs]), np.zeros(len(choices))
        costs[choices.offsets[:-1]] = 0
        taken[self._solved(choices, self.region.centres, costs).pairs] = 1
        return choices.spread(taken, len(self.table))

    def usage(self, pairs: Moves, start: Floats) -> Floats:
        own = Choices.played(self.table, pairs)
        shares = visits(own.matrix(self.region.centres), start, self.objective.gamma)
        return own.spread(shares, len(self.table))

    def slopes(self, features: Features, play: Play) -> list[Floats]:
        response = Response(self, features, Choices.played(self.table, play.pairs))
        return [response.to(play.values, curved=False)[:-1]]

    def own_roof(self, features: Features, play: Play, curved: bool) -> Roof:
        own, levels = Choices.played(self.table, play.pairs), play.values
        response = Response(self, features, own)
        for _ in range(PASSES - 1 if len(features) else 1):
            witness = response.to(levels, curved)
            self._level(own, own.offsets[:-1], self.excess(features, own, witness), witness)
            levels = witness[:-1, 0]
        worth = self._worth(features, witness, self.excess(features, own, witness))
        return Roof(witness, worth, play.pairs)

    def roof(self, features: Features, play: Play, curved: bool) -> Roof:
        table, pairs = self.table, play.pairs
        response = Response(self, features, Choices.played(table, pairs))
        witness = response.to(play.values, curved)
        excess = self.excess(features, table, witness)
        active, passes = table.leading(excess, RIVALS), PASSES if len(features) else 1
        active[pairs] = True
        for _ in range(4):
            chosen = np.flatnonzero(active)
            part, own, near = table.select(chosen), chosen.searchsorted(pairs), excess[chosen]
            for turn in range(passes):
                if turn == 1:
                    hedge = self._step(features, witness).hedge(part, own, near)
                    response = Response.hedged(self, features, part, own, *hedge)
                if turn:
                    witness = response.to(witness[:-1, 0], curved)
                    near = self.excess(features, part, witness)
                near = self._level(part, own, near, witness)
            excess, passes = self.excess(features, table, witness), 1
            inner = excess[chosen].max()
            if excess.max() <= inner + 1e-2 * abs(inner):
                break
            active |= excess > inner - abs(inner)
        worth = self._worth(features, witness, excess)
        return Roof(witness, worth, row_argmax(table.offsets, excess))

    def doubt(self, features: Features, floor: Roof) -> Floats:
        excess = self.excess(features, self.table, -floor.witness)
        return excess - excess[floor.pairs][self.table.state_of]

    def obstacle(self, best: Play, own: Play, aim: float) -> tuple[Ints, str] | None:
        """Only the leak links a cut-off state to the rest, so its bias is its lag over the leak."""
        lag = (best.values.max() - best.values) * self.objective.LEAK
        cut_off = np.flatnonzero((lag > 1e-4) & (lag * self.objective.width > aim))
        return (cut_off, CUT_OFF) if len(cut_off) else None

    def excess(self, features: Features, table: RuleTable | Choices, witness: Floats) -> Floats:
        """The most by which one step at each pair can pass the witness."""
        return self._step(features, witness).excess(table, witness[:-1] + witness[-1])

    def solver(self, chain: sparse.csr_array) -> Callable[[Floats], Floats]:
        """From columns of rewards to their relative values, with the gains as one more row.

        The values average 0 where the chain spends its time, which keeps the third order small.
        """
        size, gamma = chain.shape[0], self.objective.gamma
        shares = visits(chain, np.full(size, 1 / size), 1.0)
        if size <= DENSE_STATES:
            system = np.eye(size) - gamma * chain.toarray()
            factors = linalg.lu_factor(np.block([[system, np.ones((size, 1))], [shares, 0]]))
            return lambda rewards: linalg.lu_solve(factors, np.pad(rewards, ((0, 1), (0, 0))))

        def column(rewards: Floats) -> Floats:
            tolerance = 1e-6 * float(np.ptp(rewards))
            found = solve_relative(chain, rewards, np.arange(size + 1), gamma, tolerance)
            middle = shares @ found.values
            return np.append(found.values - middle, found.gain + (1 - gamma) * middle)

        return lambda rewards: np.column_stack([column(each) for each in rewards.T])

    def _step(self, features: Features, witness: Floats) -> Step:
        return Step(features, self.objective.gamma * witness[:-1])

    def _level(
        self, table: RuleTable | Choices, pairs: Ints, excess: Floats, witness: Floats
    ) -> Floats:
        """Add to the levels of `witness` what evens out `excess`. Returns each pair's return."""
        balls = table.balls(self.region).paying(excess)
        nothing = Relative(pairs, np.zeros(len(pairs)), 0, 0, 0)
        lift = self.objective.ceiling(balls, table.offsets, nothing)
        witness[:-1, 0] += lift.values
        return lift.maxima.returns

    def _worth(self, features: Features, witness: Floats, excess: Floats) -> Floats:
        gain = witness[-1] + features.fixed(excess.max(keepdims=True))[0]
        return self.objective.worth(witness[:-1], gain)

    def _solved(
        self, table: RuleTable | Choices, distributions: Floats, costs: Floats | float = 0.0
    ) -> Play:
        objective, rewards = self.objective, table.means(distributions) - costs
        matrix = table.matrix(distributions, objective.LEAK)
        found = solve_relative(matrix, rewards, table.offsets, objective.gamma, TOLERANCE)
        return Play(found.pairs, found.values, objective.worth(found.values, found.gain))


class Response:
    """How the values move under the policy that makes the choices `own`."""

    def __init__(self, course: OngoingCourse, features: Features, own: Choices) -> None:
        self.gamma, self.features, self.own = course.objective.gamma, features, own
        self.solve = course.solver(own.matrix(course.region.centres, course.objective.LEAK))

    @classmethod
    def hedged(
        cls,
        course: OngoingCourse,
        features: Features,
        table: RuleTable,
        pairs: Ints,
        rivals: Ints,
        weights: Floats,
    ) -> "Response":
        """For `pairs`, which `rivals` replace with the chances `weights`."""
        chances = np.bincount(np.r_[pairs, rivals], np.r_[1 - weights, weights], len(table))
        return cls(course, features, Choices.played(table, chances))

    def to(self, levels: Floats, curved: bool) -> Floats:
        """The witness with these levels whose slopes, and curves, cancel in a Bellman step."""
        witness, size = self.features.fixed(np.append(levels, 0)), len(self.features)
        terms = self._terms(witness)[:, : 1 + size]
        terms[:, 0] -= levels
        witness[:, : 1 + size] = self.solve(terms)
        witness[:-1, 0] = levels
        if curved and size:
            curves, (rows, columns) = (
                self.features.split(self._terms(witness))[2],
                np.triu_indices(size),
            )
            solved = self.solve((curves[:, rows, columns] + curves[:, columns, rows]) / 2)
            witness[:, 1 + size * (1 + rows) + columns] = solved
            witness[:, 1 + size * (1 + columns) + rows] = solved
        return witness

    def _terms(self, witness: Floats) -> Floats:
        return Step(self.features, self.gamma * witness[:-1]).terms(self.own)
