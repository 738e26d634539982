"""The transitions that the solvers work on: no labels, no termination, rows that sum to 1."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints, entries_of, indptr_of, inverse, rows_of
from certimdp.model.mdp import MDP
from certimdp.planning.iteration.bellman import (
    LONG_ROW,
    NO_PAIR,
    ascends,
    extract,
    longest_row,
    renumber,
)
from certimdp.planning.iteration.elimination import banded_order

if TYPE_CHECKING:
    from scipy.sparse import csr_array

EPSILON = 2.0**-52


class Rows:
    """State `s` owns the pairs `offsets[s]:offsets[s + 1]`, and pair `i` the entries
    `indptr[i]:indptr[i + 1]`. No row is empty; one may be unsorted or name a successor twice.
    """

    def __init__(self, offsets: Ints, indptr: Ints, successors: Ints, probabilities: Floats):
        self.offsets = np.ascontiguousarray(offsets, np.int32)
        self.indptr = np.ascontiguousarray(indptr, np.int32)
        self.successors = np.ascontiguousarray(successors, np.int32)
        self.probabilities = np.ascontiguousarray(probabilities, np.float64)
        self.n_states = len(offsets) - 1
        self.n_pairs = len(indptr) - 1
        self.n_entries = len(successors)
        # What kernels take. Unsigned indices spare numba its test for negative ones.
        self.entries: tuple[Ints, Ints, Floats] = (
            self.indptr.view(np.uint32),
            self.successors.view(np.uint32),
            self.probabilities,
        )
        self.arrays: tuple[Ints, Ints, Ints, Floats] = self.offsets.view(np.uint32), *self.entries

    @classmethod
    def of(cls, mdp: MDP, entered: Bools | None = None) -> "Rows":
        """The rows of `mdp`. Termination, if any, becomes a last state with one idle pair.

        An outcome that terminates in one of the states `entered` leads to that state instead.
        """
        own, successors = mdp.outcomes, mdp.outcomes.successors
        if entered is not None and own.landings is not None:
            successors = np.where(np.append(entered, False)[own.landings], own.landings, successors)
        rows = cls(mdp.space.offsets, own.indptr, successors, own.probabilities)
        return rows.with_end() if mdp.episodic else rows

    @classmethod
    def of_matrix(cls, matrix: "csr_array", offsets: Ints) -> Self:
        """From a sparse matrix with a row per pair, sharing its memory.

        Kernels trust these indices, and take no other from the numbers that they work on.
        """
        successors = matrix.indices
        if successors.min() < 0 or successors.max() >= len(offsets) - 1:
            raise IndexError("A successor's number is out of range.")
        return cls(offsets, matrix.indptr, matrix.indices, matrix.data)

    @classmethod
    def blank(cls, offsets: Ints, n_pairs: int, n_entries: int) -> Self:
        """Room for rows, for a kernel to fill."""
        indptr, successors = np.empty(n_pairs + 1, np.int32), np.empty(n_entries, np.int32)
        return cls(offsets, indptr, successors, np.empty(n_entries))

    def blank_chain(self) -> "Rows":
        """Room for the chain of any policy."""
        room = min(self.n_entries, self.n_states * self.longest)
        chain = self.blank(np.arange(self.n_states + 1), self.n_states, room)
        chain.indptr[:], chain.runs = 0, self.runs
        return chain

    @cached_property
    def longest(self) -> int:
        """The most entries in a row."""
        return longest_row(self.arrays[1])

    @cached_property
    def runs(self) -> bool:
        """Whether it pays to look for long rows of consecutive successors, as stock models have,
        and whether a row's first and last successor are enough to tell."""
        return self.longest >= LONG_ROW and ascends(*self.entries[:2])

    @property
    def listing(self) -> Ints:
        """New room for `backup`, which touches little of it."""
        return np.empty(self.n_pairs + self.n_states, np.uint32)

    @property
    def precision(self) -> float:
        """A bound on the rounding error of a residual, relative to the values plus the residual."""
        return (2 * self.longest + 8) * EPSILON

    @property
    def state_of(self) -> Ints:
        """The state of each pair."""
        return rows_of(self.offsets)

    def take(self, pairs: Ints, offsets: Ints, renumbered: Ints | None = None) -> "Rows":
        """The given pairs, shared out by `offsets`, with `renumbered[s]` for each successor `s`."""
        taken = self.blank(offsets, len(pairs), int(np.diff(self.indptr)[pairs].sum()))
        held = np.full(len(pairs), NO_PAIR, np.uint32)
        extract(*self.entries, pairs.astype(np.uint32), held, *taken.entries)
        if renumbered is not None:
            renumber(taken.arrays[2], renumbered.astype(np.uint32))
        return taken

    def with_end(self, pairs: int = 1) -> "Rows":
        """These rows and one more state, which has the given number of pairs that stay there."""
        return Rows(
            np.append(self.offsets, self.n_pairs + pairs),
            np.append(self.indptr, np.arange(1, pairs + 1, dtype=np.int32) + self.n_entries),
            np.append(self.successors, np.full(pairs, self.n_states, np.int32)),
            np.append(self.probabilities, np.ones(pairs)),
        )

    def ending(self, over: Bools) -> "Rows":
        """These rows and one more, idle state, to which the states `over` lead at once."""
        rows = self.with_end()
        ended = entries_of(self.indptr[self.offsets], np.flatnonzero(over))[1]
        rows.successors[ended] = self.n_states
        return rows

    def between(self, first: int, last: int) -> "Rows":
        """The rows of the states from `first` up to `last`, with their successors as they are."""
        offsets = self.offsets[first : last + 1]
        indptr = self.indptr[offsets[0] : offsets[-1] + 1]
        entries = slice(indptr[0], indptr[-1])
        successors, probabilities = self.successors[entries], self.probabilities[entries]
        return Rows(offsets - offsets[0], indptr - indptr[0], successors, probabilities)

    def mixture(self, weights: Floats) -> "Rows":
        """The Markov chain of the policy that plays each pair with the given probability."""
        pairs = np.flatnonzero(weights)
        played = self.take(pairs, indptr_of(self.state_of[pairs], self.n_states))
        probabilities = played.probabilities * np.repeat(weights[pairs], np.diff(played.indptr))
        indptr = played.indptr[played.offsets]
        return Rows(np.arange(len(indptr)), indptr, played.successors, probabilities)

    def chain(self, pairs: Ints) -> "Rows":
        """The Markov chain of the policy that plays `pairs`."""
        return self.take(pairs, np.arange(self.n_states + 1))

    def banded(self) -> tuple["Rows", Ints, Ints]:
        """The model with neighbours numbered close together, and its old states and pairs."""
        order = banded_order(*self.arrays[:3]).astype(np.intp)
        offsets, pairs = entries_of(self.offsets, order)
        return self.take(pairs, offsets, inverse(order)), order, pairs

    def restrict(self, allowed: Bools) -> tuple["Rows", Ints, Ints]:
        """The model of the allowed pairs, with the old numbers of its states and of its pairs.

        States with no allowed pair are left out, and no allowed pair may lead to one.
        """
        pairs = np.flatnonzero(allowed)
        owners = self.state_of[pairs]
        kept = np.bincount(owners, minlength=self.n_states) > 0
        renumbered = np.cumsum(kept, dtype=np.int32) - 1
        offsets = indptr_of(renumbered[owners], int(kept.sum()))
        return self.take(pairs, offsets, renumbered), np.flatnonzero(kept), pairs

    def among(self, kept: Bools, goal: Bools) -> tuple["Rows", Ints]:
        """The `kept` states, then an idle one for all of `goal` and another for all the rest.

        Also returns the old numbers of the kept states' pairs.
        """
        offsets, pairs = entries_of(self.offsets, np.flatnonzero(kept))
        renumbered = np.where(kept, np.cumsum(kept) - 1, kept.sum() + ~goal)
        return self.take(pairs, offsets, renumbered).with_end().with_end(), pairs

    def expect(self, values: Floats) -> Floats:
        """The expected next value of each pair."""
        return np.add.reduceat(self.probabilities * values[self.successors], self.indptr[:-1])

    def stays_in(self, states: Bools) -> Bools:
        """Whether each pair is sure to lead to one of `states`."""
        return np.logical_and.reduceat(states[self.successors], self.indptr[:-1])
