"""What can happen at all in a model, whatever the probabilities. Every entry counts as possible."""

from functools import cached_property

import numpy as np

from certimdp._jit import kernel
from certimdp.model.arrays import Bools, Floats, Ints, indptr_of, row_argmax
from certimdp.planning.iteration.rows import Rows


@kernel(_nrt=False)
def _invert(indptr: Ints, successors: Ints, next_free: Ints, sources: Ints) -> None:
    for pair in range(len(indptr) - 1):
        for k in range(indptr[pair], indptr[pair + 1]):
            sources[next_free[successors[k]]] = pair
            next_free[successors[k]] += 1


@kernel(_nrt=False)
def _fall(
    starts: Ints, sources: Ints, state_of: Ints, live: Bools, lives: Ints, queue: Ints, when: Ints
) -> None:
    """A state falls when it has no lives left. Each live pair that leads to a fallen state dies,
    and costs its own state a life. `when` receives the wave in which each state fell."""
    head = tail = 0
    for state in range(len(lives)):
        if lives[state] == 0:
            queue[tail], when[state] = state, 0
            tail += 1
    while head < tail:
        fallen = queue[head]
        head += 1
        for k in range(starts[fallen], starts[fallen + 1]):
            if live[sources[k]]:
                live[sources[k]], state = False, state_of[sources[k]]
                lives[state] -= 1
                if lives[state] == 0:
                    queue[tail], when[state] = state, when[fallen] + 1
                    tail += 1


@kernel(_nrt=False)
def _flood(
    starts: Ints, sources: Ints, state_of: Ints, allowed: Bools, seeds: Ints, stack: Ints,
    origin: Ints,
) -> None:  # fmt: skip
    """Set each state's `origin`, which starts at -1, to the first of `seeds` that it can reach."""
    for seed in seeds:
        if origin[seed] >= 0:
            continue
        stack[0], origin[seed], count = seed, seed, 1
        while count:
            count -= 1
            reached = stack[count]
            for k in range(starts[reached], starts[reached + 1]):
                state = state_of[sources[k]]
                if allowed[sources[k]] and origin[state] < 0:
                    stack[count], origin[state] = state, seed
                    count += 1


class Graph:
    """The structure of `rows`. Methods take the pairs that may be used as `allowed`."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.state_of = rows, rows.state_of
        self.every_pair = np.ones(rows.n_pairs, bool)

    def components(self, allowed: Bools) -> Ints:
        """The number of each state's strongly connected component."""
        from scipy.sparse import csgraph, csr_array

        rows, size = self.rows, self.rows.n_states
        used = np.repeat(allowed, np.diff(rows.indptr))
        starts = rows.indptr[rows.offsets]
        edges = csr_array((used, rows.successors.copy(), starts), (size, size))
        edges.eliminate_zeros()
        edges.sum_duplicates()
        return csgraph.connected_components(edges, connection="strong")[1]

    def end_components(self, allowed: Bools | None = None) -> tuple[Ints, Bools]:
        """The maximal sets in which a policy can stay for ever and visit every state.

        Returns each state's set, numbered from 0, or -1 if it is in none, and the pairs that stay
        within their set. On a chain, these sets are the recurrent classes.
        """
        allowed = self.every_pair if allowed is None else allowed
        loops = allowed & self.within(np.arange(self.rows.n_states))
        inner = allowed & ~loops
        while True:
            component = self.components(inner)
            staying = inner & self.within(component)
            if np.array_equal(staying, inner):
                break
            inner = self.without_dead_ends(staying, np.zeros(self.rows.n_states, bool))
        inner |= loops
        member = self.any_of(inner)
        numbers = np.full(self.rows.n_states, -1)
        numbers[member] = np.unique(component[member], return_inverse=True)[1]
        return numbers, inner

    def within(self, group: Ints | Floats) -> Bools:
        """Whether all successors of each pair are in the group of its state."""
        rows = self.rows
        own = np.repeat(group, np.diff(rows.indptr[rows.offsets]))
        return np.logical_and.reduceat(group[rows.successors] == own, rows.indptr[:-1])

    def any_of(self, pairs: Bools) -> Bools:
        """Whether each state has one of `pairs`."""
        return np.logical_or.reduceat(pairs, self.rows.offsets[:-1])

    def distances(self, goal: Bools, allowed: Bools) -> Ints:
        """The fewest steps in which each state can reach `goal` with luck, or -1."""
        return self._waves(allowed.copy(), (~goal).astype(np.intp))

    def best_in_reach(self, worth: Floats, allowed: Bools) -> Floats:
        """The greatest `worth` among the states that each state can reach with luck."""
        seeds, origin = np.flatnonzero(worth > -np.inf), np.full(len(worth), -1)
        seeds = seeds[np.argsort(-worth[seeds], kind="stable")]
        _flood(*self._sources, self.state_of, allowed, seeds, np.empty_like(origin), origin)
        return np.append(worth, -np.inf)[origin]

    def surely_reaching(self, goal: Bools) -> tuple[Bools, Bools]:
        """The states that can reach `goal` with probability 1, and the pairs that keep to them."""
        allowed = ~goal[self.state_of] & ~self.within(np.arange(len(goal)))
        while True:
            able = self.distances(goal, allowed) >= 0
            kept = self.without_dead_ends(allowed & able[self.state_of], goal)
            if np.array_equal(kept, allowed):
                return able, able[self.state_of] & self.rows.stays_in(able)
            allowed = kept

    def towards(self, goal: Bools, allowed: Bools) -> Ints:
        """For each state that can reach `goal`, a pair that may bring it a step closer.

        Among such pairs it is the one that comes closest on average.
        """
        rows = self.rows
        distance = self.distances(goal, allowed).astype(float)
        distance[distance < 0] = rows.n_states
        nearest = np.minimum.reduceat(distance[rows.successors], rows.indptr[:-1])
        closer = allowed & (nearest < distance[self.state_of])
        return row_argmax(rows.offsets, np.where(closer, -rows.expect(distance), -np.inf))

    def without_dead_ends(self, allowed: Bools, spared: Bools) -> Bools:
        """`allowed`, less each pair that risks a state which is not `spared` and has none left."""
        allowed = allowed.copy()
        self._waves(allowed, np.bincount(self.state_of[allowed], minlength=len(spared)) + spared)
        return allowed

    def _waves(self, live: Bools, lives: Ints) -> Ints:
        when = np.full(len(lives), -1)
        _fall(*self._sources, self.state_of, live, lives, np.empty_like(when), when)
        return when

    @cached_property
    def _sources(self) -> tuple[Ints, Ints]:
        """The pairs that lead to each state, as sparse rows."""
        rows = self.rows
        starts, sources = indptr_of(rows.successors, rows.n_states), np.empty_like(rows.successors)
        _invert(rows.indptr, rows.successors, starts.copy(), sources)
        return starts, sources
