"""The search for a moving witness under discounted and average reward."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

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

    def play(self, distributions: Floats, pairs: Ints) -> Play:
        found = self._solved(self.table.select(pairs), distributions)
        return Play(pairs, found.values, found.worth)

    def usage(self, pairs: Ints, start: Floats) -> Floats:
        chain = self.table.select(pairs).matrix(self.region.centres)
        usage = np.zeros(len(self.table))
        usage[pairs] = visits(chain, start, self.objective.gamma)
        return usage

    def slopes(self, features: Features, play: Play) -> list[Floats]:
        own, mix = self.table.select(play.pairs), sparse.eye_array(len(play.pairs), format="csr")
        return [Response(self, features, own, mix).to(play.values, curved=False)[:-1]]

    def roof(self, features: Features, play: Play, curved: bool, alone: bool) -> Roof:
        table = self.table.select(play.pairs) if alone else self.table
        pairs = table.offsets[:-1] if alone else play.pairs
        response = Response.of(self, features, table, pairs, pairs, np.zeros(len(pairs)))
        witness = response.to(play.values, curved)
        excess = self.excess(features, table, witness)
        active, passes = table.leading(excess, RIVALS), PASSES - alone if len(features) else 1
        active[pairs] = True
        for _ in range(4):
            chosen = np.flatnonzero(active)
            part, own, near = table.select(chosen), chosen.searchsorted(pairs), excess[chosen]
            for turn in range(passes):
                if turn == 1 and not alone:
                    hedge = self._step(features, witness).hedge(part, own, near)
                    response = Response.of(self, features, part, own, *hedge)
                if turn:
                    witness = response.to(witness[:-1, 0], curved)
                    near = self.excess(features, part, witness)
                near = self._level(part, own, near, witness)
            excess, passes = self.excess(features, table, witness), 1
            inner = excess[chosen].max()
            if excess.max() <= inner + 1e-2 * abs(inner):
                break
            active |= excess > inner - abs(inner)
        pressing = play.pairs if alone else row_argmax(table.offsets, excess)
        return Roof(witness, self._worth(features, witness, excess), pressing)

    def doubt(self, features: Features, floor: Roof) -> Floats:
        excess = self.excess(features, self.table, -floor.witness)
        return excess - excess[floor.pairs][self.table.state_of]

    def obstacle(self, best: Play, own: Play, aim: float) -> tuple[Ints, str] | None:
        """Only the leak links a cut-off state to the rest, so its bias is its lag over the leak."""
        lag = (best.values.max() - best.values) * self.objective.LEAK
        cut_off = np.flatnonzero((lag > 1e-4) & (lag * self.objective.width > aim))
        return (cut_off, CUT_OFF) if len(cut_off) else None

    def excess(self, features: Features, table: RuleTable, witness: Floats) -> Floats:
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

    def _level(self, table: RuleTable, pairs: Ints, excess: Floats, witness: Floats) -> Floats:
        """Add to the levels of `witness` what evens out `excess`. Returns each pair's return."""
        balls = table.balls(self.region).paying(excess)
        nothing = Relative(pairs, np.zeros(table.n_states), 0, 0, 0)
        lift = self.objective.ceiling(balls, table.offsets, nothing)
        witness[:-1, 0] += lift.values
        return lift.maxima.returns

    def _worth(self, features: Features, witness: Floats, excess: Floats) -> Floats:
        gain = witness[-1] + features.fixed(excess.max(keepdims=True))[0]
        return self.objective.worth(witness[:-1], gain)

    def _solved(self, table: RuleTable, distributions: Floats, costs: Floats | float = 0.0) -> Play:
        objective, rewards = self.objective, table.means(distributions) - costs
        matrix = table.matrix(distributions, objective.LEAK)
        found = solve_relative(matrix, rewards, table.offsets, objective.gamma, TOLERANCE)
        return Play(found.pairs, found.values, objective.worth(found.values, found.gain))


class Response:
    """How the values move when each state plays the pairs of `table` with the chances in `mix`."""

    def __init__(
        self, course: OngoingCourse, features: Features, table: RuleTable, mix: sparse.csr_array
    ) -> None:
        self.gamma, self.features = course.objective.gamma, features
        self.table, self.mix = table, mix
        self.solve = course.solver(mix @ table.matrix(course.region.centres, course.objective.LEAK))

    @classmethod
    def of(
        cls,
        course: OngoingCourse,
        features: Features,
        table: RuleTable,
        pairs: Ints,
        rivals: Ints,
        weights: Floats,
    ) -> "Response":
        """For `pairs`, which `rivals` replace with the chances `weights`."""
        mixed = np.flatnonzero(weights)
        played = table.select(np.append(pairs, rivals[mixed]))
        shares = np.append(1 - weights, weights[mixed]), (played.state_of, np.arange(len(played)))
        return cls(course, features, played, sparse.csr_array(shares, (len(pairs), len(played))))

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
        return self.mix @ Step(self.features, self.gamma * witness[:-1]).terms(self.table)
