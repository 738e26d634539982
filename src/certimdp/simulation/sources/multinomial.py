"""A known model as a simulator, at a cost that does not grow with the calls."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, Unpack

import numpy as np

from certimdp.model.arrays import Floats, Ints, entries_of, rows_of
from certimdp.model.contradictions import checked_rewards
from certimdp.model.declarations import Declarations, declare
from certimdp.model.durations import checked_durations
from certimdp.model.mdp import MDP
from certimdp.model.outcomes import Outcomes
from certimdp.samples.batches import Batches
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally
from certimdp.simulation.simulator import Simulator
from certimdp.simulation.sources.source import Source

PAIRS_PER_BATCH = 2**16
# numpy's binomial counts in float64, and squares a deviation in int64. That overflows at 6 standard
# deviations of 1e18 draws, and at 64 of this many.
MAX_DRAW = 2**53


@dataclass(eq=False)
class MultinomialSource(Source):
    """Draws how often each outcome occurs, and never the single outcomes."""

    rows: Outcomes
    rewards: Floats

    @property
    def digest(self) -> str:
        """The same for the same table."""
        digest = blake2b(digest_size=8)
        for column in self.rows.indptr, self.rows.successors, self.rows.probabilities, self.rewards:
            digest.update(np.ascontiguousarray(column, float).data)
        if self.rows.durations is not None:
            digest.update(np.ascontiguousarray(self.rows.durations, float).data)
        return digest.hexdigest()

    def require_limits(self) -> None:
        """The table stands for very many calls at each pair."""
        if self.problem.limits:
            rows, counts = self.rows, np.ceil(self.rows.probabilities * 1e12).astype(np.int64)
            successors = self._successors(np.arange(len(counts)))
            cells = Tally.loose(rows_of(rows.indptr), successors, self.rewards, counts)
            Samples(self.problem).add(cells).within_limits()

    def cut(self, request: Ints, counts: Ints) -> Batches:
        return Batches.of_pairs(request, counts, PAIRS_PER_BATCH)

    def draw(
        self, pairs: Ints, sizes: Ints, rng: np.random.Generator, deadline: float = np.inf
    ) -> Tally:
        starts, entries = entries_of(self.rows.indptr, pairs)
        lengths, probabilities = np.diff(starts), self.rows.probabilities[entries]
        counts = np.empty(len(entries), np.int64)
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            block = starts[alike, None] + np.arange(length)
            chances = probabilities[block]
            counts[block] = multinomial(rng, sizes[alike], chances / chances.sum(1, keepdims=True))
        seen = np.flatnonzero(counts)
        owners, entries = pairs[rows_of(starts)[seen]], entries[seen]
        successors = self._successors(entries)
        rewards = checked_rewards(self.problem, owners, successors, self.rewards[entries])
        durations = None if self.rows.durations is None else self.rows.durations[entries]
        durations = checked_durations(self.problem, owners, durations)
        return Tally.loose(owners, successors, rewards, counts[seen], durations)

    def _successors(self, entries: Ints) -> Ints:
        """Terminations are numbered by where they land."""
        successors, space = self.rows.successors[entries].astype(np.int64), self.problem.space
        over, named = np.flatnonzero(successors == space.end), self.rows.landings
        successors[over] = space.nowhere if named is None else space.landed(named[entries[over]])
        return successors

    def step(self, state: Any, action: Any, rng: np.random.Generator) -> tuple[Any, ...]:
        """One outcome by label. The next state of a termination that names none is None."""
        space = self.problem.space
        cell = self.draw(np.array([space.pair(state, action)]), np.array([1]), rng)
        ended, number = divmod(int(cell.successors[0]), space.end + 1)
        paid = [float(own[0]) for own in (cell.rewards, cell.durations) if own is not None]
        outcome = None if number == space.end else space.states[number], *paid
        return (*outcome, bool(ended)) if self.problem.episodic else outcome


def multinomial(rng: np.random.Generator, sizes: Ints, chances: Floats) -> Ints:
    """The counts of `sizes[k]` draws from each `chances[k]`, in parts that numpy draws well."""
    if sizes.max() <= MAX_DRAW // 1024:  # A chance that is off by 2**-53 does not show.
        return rng.multinomial(sizes, chances)
    # numpy subtracts each chance from 1 in turn, which would blur a tiny one that came late.
    order = np.argsort(chances, axis=1, kind="stable")
    rising, counts = np.take_along_axis(chances, order, 1), np.zeros(chances.shape, np.int64)
    for drawn in range(0, int(sizes.max()), MAX_DRAW):
        rows = np.flatnonzero(sizes > drawn)
        parts = np.minimum(sizes[rows] - drawn, MAX_DRAW)
        counts[rows[:, None], order[rows]] += rng.multinomial(parts, rising[rows])
    return counts


class _ModelSimulator(Simulator):
    def __init__(self, source: MultinomialSource) -> None:
        self._source, self.problem, self.step = source, source.problem, source.step
        self.batch, self.batch_size = False, None

    @property
    def source(self) -> Source:
        return replace(self._source, problem=self.problem)


def simulator_of(
    mdp: MDP, reward_range: tuple[float, float] | None = None, **declarations: Unpack[Declarations]
) -> Simulator:
    """A simulator of `mdp`. A learner gets its samples and its ranges, never its table."""
    limits = mdp.reward_range if reward_range is None else reward_range
    sets = {name: np.fromiter(map(mdp.space.state, own), int) for name, own in mdp.labels.items()}
    if declarations.get("duration_range") is None:
        declarations["duration_range"] = mdp.duration_range
    problem = declare(mdp.space, limits, mdp.episodic, **declarations)
    problem = replace(problem, costs=mdp.costs, labels=sets)
    return _ModelSimulator(MultinomialSource(problem, mdp.outcomes, mdp.outcome_rewards))
