"""How the rows of a log follow one another, and where its episodes end."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certimdp.formats.tables.columns import how_to_name
from certimdp.formats.tables.table import Table
from certimdp.model.arrays import Bools, Ints
from certimdp.model.errors import CertimdpError

MAX_GAP_SHARE = 0.02


def endings(table: Table) -> tuple[Bools, Bools]:
    """The rows on which the process terminated, and those on which only its record was cut."""
    terminated, truncated, done = map(table.flags, ("terminated", "truncated", "done"))
    if "terminated" in table:
        return terminated, truncated | (done & ~terminated)
    if done.any() and "truncated" not in table:
        raise table.error(
            int(done.argmax()),
            "`done` may mean that the process ended, or only that a time limit cut the episode. "
            f"If it ended, {how_to_name('terminated', 'done')}; if it was cut, "
            f"{how_to_name('truncated', 'done')}.",
        )
    return done & ~truncated, truncated


@dataclass(frozen=True)
class Episodes:
    """The rows in `order` run episode by episode. A row `continues` if another follows it."""

    order: Ints | slice
    continues: Bools

    @classmethod
    def of(cls, table: Table, terminated: Bools, truncated: Bools) -> "Episodes":
        """A truncated row still continues into a row with no action, which holds the last state."""
        order, linked = _sequence(table)
        idle = table.blank("action")[order]
        if "episode" in table and (early := linked & idle[:-1]).any():
            raise table.error(
                _row(table, order, early.argmax()),
                "the action is blank, but the episode goes on. Fill it in.",
            )
        linked &= ~(idle | terminated[order])[:-1] & (~truncated[order][:-1] | idle[1:])
        continues = np.empty(len(table), bool)
        continues[order] = np.append(linked, False)
        return cls(order, continues)

    def ahead(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each row that continues, the value in the row that follows it."""
        return self._shifted(values, -1)

    def behind(self, values: Bools) -> Bools:
        """For each row, the value in the row before it."""
        return self._shifted(values, 1)

    def _shifted(self, values: NDArray[Any], places: int) -> NDArray[Any]:
        shifted = np.roll(values[self.order], places)
        if not isinstance(self.order, slice):
            shifted[self.order] = shifted.copy()
        return shifted

    def before_cuts(self, pairs: Ints, cut: Bools) -> Bools:
        """The rows that come before the first `cut` row of their own pair.

        A row on which the process terminates is always complete, while one on which it goes on is
        lost if the record stops there. Dropping just the lost rows would overstate the chance to
        terminate. But a certificate holds at every length of a pair's stream of outcomes, so any
        prefix of the stream is safe, whatever ended it. The stream is ordered as if the episodes
        ran side by side, and the last one after them all, so a shared time limit or a log that
        ends in mid-episode costs next to nothing. That order needs independent episodes.
        """
        size = len(pairs)
        starts = np.flatnonzero(np.append(True, ~self.continues[self.order][:-1]))
        steps = np.arange(size) - np.repeat(starts, np.diff(starts, append=size))
        steps[starts[-1] :] += size
        ranks = np.empty(size, np.int64)
        ranks[self.order] = steps * size + np.arange(size)
        first_cut = np.full(pairs.max() + 1, np.iinfo(np.int64).max)
        np.minimum.at(first_cut, pairs[cut], ranks[cut])
        return ranks < first_cut[pairs]


def require_boundaries(table: Table, ends: Bools, declared_single: bool) -> None:
    """Refuse to join rows into transitions if the table hints at episodes that nobody named."""
    if "episode" in table or "step" in table or declared_single:
        return
    advice = (
        f"If a column tells episodes apart, {how_to_name('episode')}; if one counts the steps, "
        f"{how_to_name('step')}; if each row follows the one "
        "above it, say so with --column episode= (columns={'episode': None})."
    )
    if table.unused:
        raise CertimdpError(
            f"{table.name} has no column next_state, episode or step, but has {table.unused[:10]}. "
            f"If one holds the next state, {how_to_name('next_state')}. {advice}"
        )
    if (gaps := (np.diff(table.rows) > 1) & ~ends[:-1]).any():
        raise table.error(
            int(gaps.argmax()), f"an empty row follows, which may end an episode. {advice}"
        )


def _sequence(table: Table) -> tuple[Ints | slice, Bools]:
    """The order of the rows by episode and step, and which neighbours in it are one step apart."""
    order: Ints | slice = slice(None)
    ids = table.cells("episode").codes if "episode" in table else np.zeros(len(table), np.int8)
    scattered = (ids[1:] < ids[:-1]).any()  # Ids are numbered in order of first appearance.
    if "step" not in table:
        order = _interleaved(table, ids) if scattered else order
        return order, _unchanged(ids[order])

    steps, linked = table.numbers("step"), _unchanged(ids)
    if "episode" in table and (scattered or (linked & (steps[1:] < steps[:-1])).any()):
        order = np.lexsort((steps, ids))
        steps, linked = steps[order], _unchanged(ids[order])
    strides = np.diff(steps)
    repeated = linked & (strides == 0)
    if "episode" not in table:
        repeated &= steps[1:] > steps.min()  # Episodes of one row repeat the first step.
        linked = strides > 0
    if repeated.any():
        row = _row(table, order, repeated.argmax() + 1)
        raise table.error(
            row,
            f"step {table.cell('step', row)} comes twice in one episode. Remove the duplicate, or "
            f"give each episode its own id in a column and {how_to_name('episode')}.",
        )
    if "episode" not in table and not linked.any():
        raise table.error(0, "the steps never rise. Put the rows in the order of time.")
    # Whole steps count the rows, so a longer stride than the least means that rows are missing.
    if (linked & (strides != 1)).any() and (steps == np.floor(steps)).all():
        gaps = linked & (strides > strides[linked].min())
        if gaps.sum() > 1 + MAX_GAP_SHARE * linked.sum():
            raise table.error(
                _row(table, order, gaps.argmax() + 1),
                "the steps jump here, and often. If rows are missing, give each unbroken run its "
                "own episode id; if these are only times, ignore them with --column step=.",
            )
        linked &= ~gaps
    return order, linked


def _row(table: Table, order: Ints | slice, position: np.intp) -> int:
    return int(np.arange(len(table))[order][position])


def _unchanged(values: Ints) -> Bools:
    return values[1:] == values[:-1]


def _interleaved(table: Table, ids: Ints) -> Ints:
    """The order of episodes whose rows take turns, as those of parallel runs do."""
    order = np.argsort(ids, kind="stable")
    same = _unchanged(ids[order])
    jumps = same & (np.diff(order) > 1)
    if 2 * jumps.sum() <= same.sum():
        row = int(order[jumps.argmax() + 1])
        raise table.error(
            row,
            f"episode {table.cell('episode', row)!r} resumes here, or another has the same id. "
            "Give each episode its own id, and keep its rows together or add a column `step`.",
        )
    return order
