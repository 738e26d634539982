"""How the rows of a log follow one another, and where its episodes end."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certimdp.formats.logs.links import row_at
from certimdp.formats.logs.order import Order
from certimdp.formats.tables.columns import how_to_name
from certimdp.formats.tables.table import Table
from certimdp.model.arrays import Bools, Ints
from certimdp.model.errors import CertimdpError


def endings(table: Table) -> tuple[Bools, Bools]:
    """The rows on which the process terminated, and those on which only its record was cut."""
    terminated, truncated, done = map(table.flags, ("terminated", "truncated", "done"))
    if "terminated" in table:
        return terminated, truncated | (done & ~terminated)
    if "truncated" not in table:
        table.refuse(
            done,
            "`done` may mean that the process ended, or only that a time limit cut the episode. "
            f"If it ended, {how_to_name('terminated', 'done')}; if it was cut, "
            f"{how_to_name('truncated', 'done')}.",
        )
    return done & ~truncated, truncated


@dataclass(frozen=True)
class Episodes:
    """The rows in `order` run episode by episode. A row `continues` if another follows it.

    A row is `closed` if the next one has no action, and so holds the episode's last state.
    """

    order: Ints | slice
    continues: Bools
    closed: Bools

    @classmethod
    def of(cls, arranged: Order, terminated: Bools, truncated: Bools) -> "Episodes":
        """A truncated row still continues into a row with no action, which holds the last state."""
        table, order, linked = arranged.log, arranged.rows, arranged.linked.copy()
        idle = table.blank("action")[order]
        if "episode" in table and (early := linked & idle[:-1]).any():
            raise table.error(
                row_at(table, order, early.argmax()),
                "the action is blank, but the episode goes on. Fill it in.",
            )
        continues, closed = np.empty((2, len(table)), bool)
        closed[order] = np.append(linked & ~idle[:-1] & idle[1:], False)
        linked &= ~(idle | terminated[order])[:-1] & (~truncated[order][:-1] | idle[1:])
        continues[order] = np.append(linked, False)
        return cls(order, continues, closed)

    def ahead(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each row that continues or is closed, the value in the row that follows it."""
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


def require_boundaries(order: Order, ends: Bools, declared_single: bool) -> None:
    """Refuse to join rows into transitions if the table hints at episodes that nobody named."""
    table = order.log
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
    if order.key is None:
        gaps = (np.diff(table.lines()) > 1) & ~ends[:-1]
        table.refuse(gaps, f"an empty row follows, which may end an episode. {advice}")
