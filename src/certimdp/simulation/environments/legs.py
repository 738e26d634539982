"""Between a problem's numbers and a leg's: the menus on the way out, and the calls coming back."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.contradictions import Contradiction, checked_rewards
from certimdp.model.durations import checked_durations
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.model.space import Space
from certimdp.samples.batches import Batches, Owed
from certimdp.samples.tally import Tally
from certimdp.samples.trail import Calls
from certimdp.simulation.environments.walker import RESET, STRAY, Leg, Order


def menus_of(space: Space, chances: Floats) -> dict[Hashable, list[float]]:
    """The menu of each state that `chances` covers."""
    ends = space.offsets[space.offsets <= len(chances)].tolist()
    names = space.states if space.unlisted else range(space.n_states)
    sums, menus = np.append(0, np.cumsum(chances)).tolist(), {}
    for name, first, stop in zip(names, ends, ends[1:], strict=False):
        menus[name] = menu = [total - sums[first] for total in sums[first + 1 : stop + 1]]
        if menu[-1] > 1 - 1e-9:  # Rounding must not reset a trajectory that is to go on.
            menu[-1] = 1.0
    return menus


def met(leg: Leg, lands: bool, meet: Callable[[list[Any]], Space]) -> Leg:
    """`leg`, once `meet` has its states. Those that only ended episodes count only if it `lands`.

    If one cannot be taken, the call that led there has failed. To drop the leg would hide it.
    """
    good, bad, taken = 0, len(leg.seen) + 1, leg
    size = len(leg.seen)
    while size > good:
        try:
            _meet(_first(leg, size), lands, meet)
            good = size
        except CertimdpError as error:
            bad, taken = size, replace(leg, error=error)
        size = (good + bad) // 2
    return _first(taken, good)


def _first(leg: Leg, size: int) -> Leg:
    """Its first `size` calls, and the choice that came next."""
    if size == len(leg.seen):
        return leg
    return replace(
        leg,
        choices=leg.choices[: size + 1],
        seen=leg.seen[:size],
        rewards=leg.rewards[:size],
        durations=None if leg.durations is None else leg.durations[:size],
        terminated=[at for at in leg.terminated if at < size],
    )


def _meet(leg: Leg, lands: bool, meet: Callable[[list[Any]], Space]) -> None:
    """A leg names an action by its place, so it must have had the lists that the run has."""
    states = np.flatnonzero(np.bincount(leg.seen if lands else np.delete(leg.seen, leg.terminated)))
    names = {state: leg.names[state] for state in states[states > STRAY].tolist()}
    space = meet(list(names.values()))
    for state in names.keys() & leg.actions.keys():
        label, theirs = names[state], leg.actions[state]
        if (own := space.actions_in(space.state(label))) != theirs:
            raise CertimdpError(
                f"In state {label!r}, actions gave {theirs!r:.200} at one time and {own!r:.200} at "
                "another. It must work from the state that it is given, not from where the "
                "environment is now, and keep one order in every process: sort a set."
            )


@dataclass(frozen=True, eq=False)
class Reading:
    """A leg's `calls`, as far as they agree with the declarations.

    Attributes:
        outcomes: Each call's successor, with terminations numbered by `Space.landed`.
        tried: The pair of each call, or -1 for a reset, with any that failed at the end.
        cut_ages: The steps of each episode that was truncated.
    """

    calls: Calls
    outcomes: Ints
    tried: Ints
    cut_ages: Ints
    error: CertimdpError | None

    @classmethod
    def of(cls, leg: Leg, problem: Problem, lands: bool) -> Self:
        """Unless it `lands`, a termination does not say where."""
        space, size, error = problem.space, len(leg.seen), leg.error
        names = leg.names[STRAY + 1 :]
        if space.unlisted:
            names = [space.states.positions.get(label, -1) for label in names]
        numbers = np.array([-1, -1, *names], np.int64)
        successors, ended = numbers[leg.seen], np.zeros(size, bool)
        ended[leg.terminated] = True
        landings = space.landed(successors, leg.seen >= STRAY) if lands else space.end
        outcomes = np.where(ended, landings, successors)
        successors = np.where(ended & (not lands), -1, successors)
        states = numbers[np.append(leg.first, leg.seen)[: len(leg.choices)]]
        tried = np.where(leg.choices == RESET, -1, space.offsets[states] + leg.choices)
        rows = np.arange(size)
        ages = rows - np.maximum.accumulate(np.where(tried[:size] < 0, rows, -1 - leg.age))
        rewards, steps = leg.rewards.copy(), np.flatnonzero(tried[:size] >= 0)
        while True:
            try:
                rewards[steps] = checked_rewards(
                    problem, tried[steps], outcomes[steps], rewards[steps]
                )
                if leg.durations is not None:
                    leg.durations[steps] = checked_durations(
                        problem, tried[steps], leg.durations[steps]
                    )
                break
            except Contradiction as found:  # An earlier call may break another declaration.
                error, size, steps = found, int(steps[found.index]), steps[: found.index]
        columns = tried, successors, rewards, leg.durations, ended, ages
        kept: list[Any] = [column if column is None else column[:size] for column in columns]
        cut_ages = ages[[at for at in leg.truncated if at < size]]
        return cls(Calls(*kept), outcomes[:size], tried[: size + 1], cut_ages, error)

    @property
    def failed(self) -> bool:
        """Whether a call's outcome was lost. An `error` can also come between two calls."""
        return len(self.tried) > len(self.outcomes)

    def counted(self, skipped: int = 0) -> tuple[Tally, Ints]:
        """The cells of the steps, and the state after each reset, but for the calls `skipped`."""
        calls = self.calls
        rows = np.arange(skipped, len(calls.pairs))
        steps, resets = rows[calls.pairs[rows] >= 0], rows[calls.pairs[rows] < 0]
        if not len(steps):
            return Tally.empty(), calls.successors[resets]
        durations = None if calls.durations is None else calls.durations[steps]
        cells = Tally.of(
            calls.pairs[steps], self.outcomes[steps], calls.rewards[steps], None, durations
        )
        return cells, calls.successors[resets]

    def owed(self, key: tuple[int, ...]) -> Owed:
        """The way to the failure, with a batch for each episode. The leg began with a reset."""
        resets = np.flatnonzero(self.tried < 0)
        pairs = self.tried[self.tried >= 0]
        indptr = np.append(resets - np.arange(len(resets)), len(pairs))
        return Owed(
            key, Batches(indptr, pairs, np.ones_like(pairs), np.zeros((len(resets), 2), int))
        )


def replay_of(owed: Owed, space: Space) -> tuple[Order, Ints]:
    """The order that makes the same choices again, and the pairs that it should then try."""
    tried = np.insert(owed.batches.pairs, owed.batches.indptr[:-1], -1)
    steps, sizes = tried >= 0, np.diff(space.offsets) + 1
    draws, states = np.full(len(tried), 1 - 1e-9), space.state_of[tried[steps]]
    draws[steps] = (tried[steps] - space.offsets[states] + 0.5) / sizes[states]
    return Order(
        owed.key, len(tried), menus_of(space, 1 / sizes[space.state_of]), draws=draws
    ), tried
