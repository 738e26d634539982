"""Matching counts by their labels: to another problem, and to a copy of themselves."""

from dataclasses import replace
from zlib import crc32

import numpy as np

from certimdp.model.arrays import Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.model.space import Space
from certimdp.samples.batches import Owed
from certimdp.samples.tally import Tally


def renumbered(
    old: Space, new: Space, cells: Tally, landings: Tally, owed: Owed | None
) -> tuple[Tally, Tally, Owed | None]:
    """These fields of `Samples`, with the numbers that their labels have in `new`."""
    pairs, successors = np.zeros(old.n_pairs, np.int64), np.full(old.end + 1, new.end)
    try:
        used = np.union1d(cells.pairs, owed.batches.pairs if owed else cells.pairs)
        pairs[used] = old.pairs_in(new, used)
        for state in np.unique(cells.successors[cells.successors < old.end]).tolist():
            successors[state] = new.state(old.states[state])
    except CertimdpError as error:
        raise CertimdpError(f"The samples are of another problem: {error}") from None
    for state in np.unique(landings.successors[landings.successors < old.end]).tolist():
        found = new.states.find(old.states[state])
        successors[state] = new.end if found is None else found
    if not all(label in old.states for label in new.states):  # Nowhere may be one of them.
        landings = landings.select(landings.successors < old.end)
    cells, landings = (
        replace(each, pairs=pairs[each.pairs], successors=successors[each.successors])
        for each in (cells, landings)
    )
    if owed:
        owed = Owed(owed.key, replace(owed.batches, pairs=pairs[owed.batches.pairs]))
    return cells, landings, owed


def resets_in(old: Space, new: Space, resets: Ints) -> Ints:
    """The counts of resets, by the numbers that their states have in `new`."""
    moved = np.zeros(new.n_states if len(resets) else 0, np.int64)
    for state in np.flatnonzero(resets).tolist():
        if (found := new.states.find(label := old.states[state])) is None:
            raise CertimdpError(f"The samples are of another problem: a reset gave {label!r}.")
        moved[found] = resets[state]
    return moved


def moved_up(old: Space, new: Space, cells: Tally) -> Tally:
    """`cells`, once states were added after those of `old`. Only terminations change number."""
    successors, added = cells.successors, new.end - old.end
    moves = (successors >= old.end).astype(np.int64) + (successors >= old.nowhere)
    return replace(cells, successors=successors + added * moves)


def check_pooled(old: Problem, new: Problem, cells: Tally) -> None:
    """Pooled cells hide their extreme rewards, but a spread too wide for the range still shows."""
    moments = {"reward": (cells.rewards, cells.scatter)}
    if cells.times is not None and new.duration_range:
        moments["duration"] = cells.times[:, 0], cells.times[:, 1]
    for name, (means, scatter) in moments.items():
        (least, most), (low, high) = (getattr(each, f"{name}_range") for each in (old, new))
        wrong = scatter > (means - low) * (high - means) * cells.counts * (1 + 1e-9)
        if wrong.any() and not low <= least <= most <= high:
            raise CertimdpError(
                f"At {new.space.describe(cells.pairs[wrong][0])}, the samples hold {name}s outside "
                f"the {name} range ({low:g}, {high:g}). Widen {name}_range."
            )


def content_hash(space: Space, cells: Tally) -> int:
    """A hash of the counts that depends neither on how labels are numbered nor on row order."""
    states, actions = (
        np.array([*(crc32(ascii(str(label)).encode()) for label in labels), 0])
        for labels in (space.states, space.actions)
    )
    mixed = np.zeros(len(cells.pairs), np.uint64)
    for column in (
        states[space.state_of[cells.pairs]],
        actions[space.action_ids[cells.pairs]],
        states[cells.successors],
        *(
            values.view(np.int64) >> np.where(cells.pooled, 20, 0)  # A mean's last bits vary.
            for values in (cells.rewards, cells.durations)
            if values is not None
        ),
        cells.counts,
    ):
        mixed = (mixed + column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return int(mixed.sum())
