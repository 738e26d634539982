"""What a log's own rows can show to be wrong with it: copies, memory, drift and disorder."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from certimdp.formats.logs.copies import FALSE_COPIES, find_copy
from certimdp.formats.logs.links import unchanged
from certimdp.formats.logs.order import Order
from certimdp.formats.logs.rows import RowKinds
from certimdp.formats.logs.times import times_in
from certimdp.formats.tables.columns import Columns, Names, how_to_name
from certimdp.formats.tables.table import Table
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels
from certimdp.model.space import Space
from certimdp.samples.markov import FALSE_ALARMS, Column, Dependence, find_dependence

TESTS = 4 * 5  # Kinds of outcome times kinds of cause, of which a log may have only some.
MAX_UNUSED = 20
START = "start-of-episode flag"


def check_markov(
    order: Order, rows: RowKinds, space: Space, states: Ints, pairs: Ints, successors: Ints
) -> None:
    """Refuse a log in which rows were copied, or outcomes drift or depend on the step before."""
    log, rewards = order.log, order.log.numbers("reward", needed=False)
    in_time, previous = _history(order, rows, states, successors)
    state_ranks, state_labels = _ranked(space.states)
    action_ranks, action_labels = _ranked(space.actions)

    def filed(at: Ints) -> Ints:
        return at if isinstance(in_time, slice) else in_time[at]

    known = pairs if rows.complete.all() else np.where(rows.complete, pairs, -1)
    if copy := find_copy(known[in_time], successors[in_time], rewards[in_time]):
        first, again = filed(np.array(copy[:2])).tolist()
        raise log.error(
            again,
            f"{copy[2]:,} or more rows from here on repeat those from {log.place(first)}, which "
            "luck cannot explain. Rows that were pasted twice, or runs that share a seed, make a "
            "false certificate. Keep one copy.",
        )

    def own(values: Callable[[Ints], NDArray[Any]], known: Bools) -> Column:
        return lambda at: np.where(known[filed(at)], values(filed(at)), np.nan)

    def earlier(values: Callable[[Ints], NDArray[Any]]) -> Column:
        assert previous is not None
        return lambda at: np.where((row := previous(filed(at))) >= 0, values(row), np.nan)

    # Whether a row terminates is known even if it is cut, and the rest is tested given that.
    goes_on = rows.complete & ~rows.terminated
    outcomes = {
        "next state": own(lambda row: state_ranks.take(successors[row], mode="clip"), goes_on),
        "reward": own(rewards.__getitem__, goes_on),
    }
    if "duration" in log:
        outcomes["duration"] = own(log.numbers("duration", needed=False).__getitem__, goes_on)
    if rows.terminated.any():
        outcomes["terminated flag"] = own(rows.terminated.__getitem__, rows.acted)
        outcomes["final reward"] = own(rewards.__getitem__, rows.terminated)
    before = {}
    if previous is not None:
        moves = action_ranks[space.action_ids]
        before["previous state"] = earlier(lambda row: state_ranks[states[row]])
        before["previous action"] = earlier(lambda row: moves.take(pairs[row], mode="clip"))
        before["previous reward"] = earlier(rewards.__getitem__)
    if order.key == "step" and order.keys is not None and "episode" in log:
        before["step"] = own(order.keys.__getitem__, rows.acted)
    elif previous is not None and (rows.terminated | rows.truncated).any():
        before[START] = own(lambda row: previous(row) < 0, rows.acted)
    acted = (pairs if rows.acted.all() else np.where(rows.acted, pairs, -1))[in_time]
    share = min(len(outcomes) * (len(before) + 1) / TESTS, 1)
    unordered = order.key is None and "next_state" in log  # It may be read either way up.
    rate = (FALSE_ALARMS - FALSE_COPIES) * share / (1 + unordered)
    if found := find_dependence(acted, outcomes, before, false_alarms=rate):
        if unordered and _grouped(states, pairs, successors, rewards):
            return
        at = filed(np.flatnonzero((acted == found.pair) & rows.complete[in_time]))
        labels = dict.fromkeys(("next state", "previous state"), state_labels)
        place = log.place(int(filed(np.array([found.row]))[0]))
        raise CertimdpError(
            f"{log.name} is not Markov. At {space.describe(found.pair)}, "
            f"{found.words(labels | {'previous action': action_labels}, place)}. "
            + _remedy(found, order, rewards[at], successors[at])
        )


def _grouped(states: Ints, pairs: Ints, successors: Ints, rewards: Floats) -> bool:
    """Whether the rows are filed by pair and then by outcome, so that their order says nothing."""

    def runs(*columns: NDArray[Any]) -> float:
        """How many runs of like rows there are, or inf if like rows lie apart."""
        starts = np.append(True, ~np.logical_and.reduce(list(map(unchanged, columns))))
        heads = pd.DataFrame({i: column[starts] for i, column in enumerate(columns)})
        return np.inf if heads.duplicated().any() else len(heads)

    if not 1 < (groups := runs(pairs)) < np.inf:
        return False
    chained = (successors[:-1] == states[1:]).all()
    by_successor = not chained and groups < runs(pairs, successors) <= len(pairs) / 2
    return by_successor or runs(pairs, successors, rewards) <= len(pairs) / 2


def _remedy(found: Dependence, order: Order, rewards: Floats, successors: Ints) -> str:
    remedy = (
        "The outcomes drift over time. Keep a later window of the log, in which the process did "
        "not change, or add what changed, such as the step, to the state."
    )
    if found.cause is not None and found.cause.name == START:
        remedy = (
            "An episode's first row is unlike the others. If it only records a reset, as in "
            "Gymnasium's vector environments, remove it. If not, add the step to the state."
        )
    elif found.cause is not None and found.cause.name != "step":
        remedy = (
            f"The state leaves out something that matters. Add the {found.cause.name}, or what "
            "it stands for, to the state."
        )
    if order.key not in (None, "step"):
        return remedy
    runs, turns = (~unchanged(successors)).sum() + 1, np.unique(np.sign(np.diff(rewards)))
    by_reward = np.count_nonzero(turns) == 1
    if by_reward or 1 < runs == len(np.unique(successors)):
        return (
            f"The rows there are sorted by their {'reward' if by_reward else 'next state'}, "
            "which is an outcome. Put them back in the order of time, or if a column gives it, "
            f"{how_to_name('time')}. If they are in that order already: {remedy}"
        )
    advice = " If the rows are not oldest first, add a column `step` or `time`."
    return remedy + advice * (order.key is None)


def _history(
    order: Order, rows: RowKinds, states: Ints, successors: Ints
) -> tuple[Ints | slice, Callable[[Ints], Ints] | None]:
    """The rows in time, and a function from rows to those one step earlier, or to -1."""
    sequence, in_time, size = order.rows, order.in_time, len(states)
    linked, ended = order.linked, (rows.terminated | rows.truncated | ~rows.acted)[sequence]
    forward = linked & ~ended[:-1]
    if "next_state" in order.log:
        here, there = states[sequence], successors[sequence]
        chances, forward = np.count_nonzero(forward), forward & (there[:-1] == here[1:])
        if order.key is None:
            # Only the states show the order. A row from the future would predict the outcome.
            backward = linked & ~ended[1:] & (there[1:] == here[:-1])
            if upturned := np.count_nonzero(backward) > np.count_nonzero(forward):
                chances, forward = np.count_nonzero(linked & ~ended[1:]), backward[::-1]
            if np.count_nonzero(forward) <= (0.98 if "episode" in order.log else 0.5) * chances:
                return in_time, None
            if upturned:
                sequence, in_time = np.arange(size)[sequence][::-1], np.arange(size)[in_time][::-1]
    follows = np.append(False, forward)
    if isinstance(sequence, slice):
        return in_time, lambda row: np.where(follows[row], row - 1, -1)
    previous = np.empty(size, np.int64)
    previous[sequence] = np.where(follows, np.roll(sequence, 1), -1)
    return in_time, previous.__getitem__


def _ranked(labels: Labels) -> tuple[Ints, Sequence[Any]]:
    """An order of the labels that does not depend on where the log first shows them."""
    if isinstance(labels.items, range):
        return np.arange(len(labels)), labels.items
    items = list(labels)
    keys = items if all(isinstance(item, int) for item in items) else list(map(str, items))
    ranking = sorted(range(len(items)), key=keys.__getitem__)
    return np.argsort(ranking), [items[i] for i in ranking]


def refuse_shuffled_index(order: Order, sources: Sequence[Any]) -> None:
    """A DataFrame that was sorted or shuffled still has its rows' old places as its index."""
    frame = sources[0]
    if len(sources) > 1 or not isinstance(frame, pd.DataFrame) or frame.index.dtype.kind != "i":
        return
    strides = np.diff(frame.index.to_numpy()[order.log.lines()][order.rows])[order.linked]
    if strides.min(initial=0) < 0 < strides.max() and frame.index.is_unique:
        raise CertimdpError(
            "The DataFrame's index both rises and falls, so its rows may have been sorted or "
            "shuffled, and each row's next state is taken from the one below. Restore their order "
            "with .sort_index(); or if they are in the order of time, use .reset_index(drop=True)."
        )


def refuse_hidden_order(order: Order, given: Names, read: Callable[[Columns], Table]) -> None:
    """Before rows are joined as they stand, see that no ignored column dates them otherwise."""
    header = [name for name in order.log.parts[0].unused if name in order.log.parts[-1].unused]
    names = {f"column {i}": name for i, name in enumerate(header[:MAX_UNUSED])}
    table, kept = None, {role: name for role, name in given.items() if role == "state"}
    with suppress(CertimdpError):
        table = read(Columns(("state", *names), (), {**kept, **names}))
    for role, name in names.items():
        if table is None or len(table) != len(order.log) or order.linked.sum() < 2:
            return
        try:
            times = times_in(table, role)
        except CertimdpError:
            continue
        strides = np.diff(times.values[order.rows])[order.linked]
        counts = len(np.unique(times.values)) > 2 or re.search("year|month|week|day", name.lower())
        if (strides < 0).any() and (times.dated or (counts and (strides <= 0).all())):
            raise CertimdpError(
                f"{order.log.name}: the column {name!r} falls within an episode, so the rows may "
                f"not be oldest first. If it gives their order, {how_to_name('time', name)}; if "
                "not, take them as they stand with --column time= (columns={'time': None})."
            )
