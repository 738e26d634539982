"""From a transition to its rule: every state, action and value, once."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints, entries_of
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels, ordered
from certimdp.model.space import Actions, Space
from certimdp.simulation.checks.seeding import generators_made
from certimdp.simulation.failures import in_words
from certimdp.simulation.shocks.purity import NO_RANDOMNESS, REPEATED, without_generators
from certimdp.simulation.shocks.transitions import Transition

MAX_CELLS = 50_000_000  # Pairs times values.
MAX_FOUND = 1_000_000  # States found from a start.
BLOCK = 2**18  # Cells tabulated at once.

Columns = tuple[Ints, Floats, Bools]


def tabulate(
    transition: Transition, states: Iterable[Hashable], actions: Actions, listed: bool
) -> tuple[Space, Ints, Floats, Bools]:
    """The space, and the successor, reward and end flag of each pair and value.

    Unless they are `listed`, the states are those that can be reached from `states`.
    """
    walk = _Walk(transition, actions, listed)
    for state in states:
        walk.enter(state)
    if not walk.actions_of:
        raise CertimdpError("There are no states. List at least one.")
    walk.block(walk.states[:1])  # Whatever compiling does is no part of the transition.
    with without_generators(transition.function, "transition"):
        if not listed:
            walk.scout()
        columns = walk.all_blocks()
    space = Space.of(walk.states, walk.actions_of)
    _require_repeatable(walk, space, columns)
    if transition.batch:
        _require_elementwise(walk, space, columns)
    return walk.finish(space, *columns)


class _Walk:
    """The states entered so far. `entered` marks their codes, among those of all next states."""

    def __init__(self, transition: Transition, actions: Actions, listed: bool) -> None:
        self.transition, self.listed, self.n_values = transition, listed, len(transition.values)
        self.actions = _by_state(actions)
        self.states: list[Any] = []
        self.actions_of: dict[Any, Any] = {}
        self.entered = np.zeros(0, bool)
        self.cells = 0

    def enter(self, state: Any) -> None:
        try:
            given = self.actions(state)
        except Exception as error:
            raise CertimdpError(f"actions({state!r}) {in_words(error)}") from error
        if not isinstance(given, Iterable):
            raise CertimdpError(f"The actions of state {state!r} are {given!r}, not a collection.")
        own = given if isinstance(given, range) else list(islice(ordered(given), MAX_CELLS + 1))
        self.states.append(state)
        self.actions_of[state] = own
        self.cells += len(own[: MAX_CELLS + 1]) * self.n_values
        if self.cells > MAX_CELLS or (not self.listed and len(self.states) > MAX_FOUND):
            limit = f"{MAX_CELLS:,} pairs times values"
            advice = "Use coarser units for the states, the actions or the shock."
            if not self.listed:
                limit += f", and {MAX_FOUND:,} states found from a start"
                advice += f" The search reached {state!r}: if it has no end, cap the state."
            raise CertimdpError(f"The problem is past the limit of {limit}. {advice}")

    def scout(self) -> None:
        """Follow the extreme actions and values, so that endless states are refused quickly."""
        numbers = {0, self.n_values - 1}
        for state in self.states:
            for action in dict.fromkeys([*(own := self.actions_of[state])[:1], *own[-1:]]):
                for successor, ended in self.transition.outcomes(state, action, numbers):
                    if not ended and successor not in self.actions_of:
                        self.enter(successor)

    def all_blocks(self) -> Columns:
        """The rows of the states in the order of entry, which may go on meanwhile."""
        blocks, done = [], 0
        while done < len(self.states):
            first, cells = done, 0
            while done < len(self.states) and cells < BLOCK:
                cells += len(self.actions_of[self.states[done]]) * self.n_values
                done += 1
            blocks.append(self.block(self.states[first:done]))
        successors, rewards, ended = map(np.concatenate, zip(*blocks, strict=True))
        return successors, rewards, ended

    def block(self, states: list[Any]) -> Columns:
        space = Space.of(states, self.actions_of)
        codes, rewards, ended = self.transition.block(space)
        numbering = self.transition.numbering
        self.entered = np.pad(self.entered, (0, len(numbering.numbers) - len(self.entered)))
        for code in np.unique(codes[~self.entered[codes] & ~ended]).tolist():
            self.entered[code] = True
            if (state := numbering.label(code)) in self.actions_of:
                continue
            if self.listed:
                raise CertimdpError(
                    f"{self.describe(space, int(((codes == code) & ~ended).argmax()))} returned "
                    f"the next state {state!r:.200}, which is not listed. Add it to states, or "
                    f"keep the transition within {Labels(self.states[:9])}."
                )
            self.enter(state)
        shape = space.n_pairs, self.n_values
        return codes.reshape(shape), rewards.reshape(shape), ended.reshape(shape)

    def describe(self, space: Space, cell: int) -> str:
        pair, value = divmod(cell, self.n_values)
        return "transition({!r}, {!r}, {!r})".format(
            *space.labels(pair), self.transition.values[value]
        )

    def finish(
        self, space: Space, codes: Ints, rewards: Floats, ended: Bools
    ) -> tuple[Space, Ints, Floats, Bools]:
        """With found states in their natural order, if they have one."""
        rows: Ints | slice = slice(None)
        if not self.listed:
            with suppress(TypeError):
                order = sorted(range(space.n_states), key=self.states.__getitem__)
                rows = entries_of(space.offsets, np.array(order))[1]
                space = Space.of(map(self.states.__getitem__, order), self.actions_of)
        positions, labels = space.states.positions, self.transition.numbering.numbers
        numbers = np.array([positions.get(label, space.end) for label in labels], np.int32)
        return space, numbers[codes[rows]], rewards[rows], ended[rows]


def _by_state(actions: Actions) -> Callable[[Any], Any]:
    if isinstance(actions, Mapping):
        return lambda state: actions.get(state, ())
    if isinstance(actions, Iterable):
        shared = Labels(ordered(actions), "action").items
        return lambda state: shared
    if not callable(actions):
        raise CertimdpError(f"actions must be a collection such as range(5), not {actions!r}.")
    return actions


def _require_repeatable(walk: _Walk, space: Space, columns: Columns) -> None:
    """Tabulate states from all over the table again, in the opposite order."""
    count = min(max(space.n_states * REPEATED // columns[0].size, 1), space.n_states)
    chosen = np.linspace(space.n_states - 1, 0, count).astype(int)
    with generators_made(1) as made:
        again = walk.block([walk.states[state] for state in chosen.tolist()])
    rows = entries_of(space.offsets, chosen)[1]
    differs = np.any([old[rows] != new for old, new in zip(columns, again, strict=True)], axis=0)
    if differs.any():
        row, value = divmod(int(differs.argmax()), walk.n_values)
        where = walk.describe(space, int(rows[row]) * walk.n_values + value)
        raise CertimdpError(f"{where} is random: it gave two different outcomes. {NO_RANDOMNESS}")
    if made:
        raise CertimdpError(f"transition makes a random generator. {NO_RANDOMNESS}")


def _require_elementwise(walk: _Walk, space: Space, columns: Columns) -> None:
    """On an array, `np.max(x, 0)` for `np.maximum(x, 0)` raises nothing, and mixes the values."""
    transition, size = walk.transition, min(space.n_states, 20)
    chosen = np.linspace(0, space.n_states - 1, size).astype(int)
    part = Space.of([walk.states[state] for state in chosen.tolist()], walk.actions_of)
    rows = entries_of(space.offsets, chosen)[1]
    for value in dict.fromkeys([0, walk.n_values // 2, walk.n_values - 1]):
        alone = replace(transition, values=Labels([transition.values[value]])).block(part)
        codes, rewards, ended = (column[rows, value] for column in columns)
        close = np.isclose(alone.rewards, rewards, 1e-6, 1e-9 * abs(rewards).max())
        if (differs := ~close | (alone.codes != codes) | (alone.terminated != ended)).any():
            where = walk.describe(part, int(differs.argmax()) * walk.n_values + value)
            raise CertimdpError(
                f"{where} has another outcome alone than among all the values. With batch=True, "
                "treat each value by itself, as np.maximum does and np.max does not, and return "
                "a tuple state as a tuple of columns."
            )
