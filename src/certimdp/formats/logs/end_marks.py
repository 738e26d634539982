"""Ignored columns that mark where episodes end, as `Churned` or `end_reason` may.

Reading a termination as a cut in the record makes a false bound, so the user must say which it is.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from certimdp.formats.logs.episodes import endings
from certimdp.formats.logs.order import Order
from certimdp.formats.logs.space import MISSING_MARKS
from certimdp.formats.logs.table import Log
from certimdp.formats.logs.times import LogColumns
from certimdp.formats.tables.columns import Columns, how_to_name
from certimdp.formats.tables.numbers import parse_flag
from certimdp.model.arrays import Bools, Ints
from certimdp.model.naming.cells import essence

LUCK = 1e-4  # The chance below which a column's marks did not fall on last rows by accident.
GLANCE = 1000  # Rows that rule out most columns.
FEW = 8  # The most spellings of "not set", and the most values of a column of statuses.
UNSET, SET, BLANK = 0, 1, -1  # Any other cell has a number of its own.


@dataclass(frozen=True)
class _WithExtra(LogColumns):
    """The column called `title` has the role "extra"."""

    title: str = ""

    def find(self, header: Sequence[object]) -> dict[str, list[int]]:
        own = [i for i, name in enumerate(header) if str(name).strip() == self.title]
        return super().find(header) | ({"extra": own[-1:]} if own else {})


def refuse_end_marks(order: Order, columns: Columns, read: Callable[[Columns], Log]) -> None:
    """Refuse an ignored column that is set on last rows alone, unless the log accounts for them."""
    log = order.log
    unnamed = [role for role in ("terminated", "truncated") if role not in log]
    if not log.unused or len(unnamed) <= ("done" in log) or unnamed[0] in columns.names:
        return
    accounted = np.logical_or(*endings(log))
    for last, where in _last_rows(order):
        inner, open_ends = np.flatnonzero(~last), np.flatnonzero(last & ~accounted)
        for name in log.unused:
            if not _stands_out(log, name, inner, open_ends):
                continue
            again = read(_WithExtra(columns.required, columns.optional, columns.names, name))
            meanings = _meanings(log, again)
            marked = _marked(meanings, inner) & ~accounted
            if _beyond_luck(marked.sum(), len(open_ends), len(inner)):
                remedy = _remedy(name, unnamed, is_flag=bool((meanings[marked] == SET).all()))
                raise log.error(
                    int(marked.argmax()),
                    f"the ignored column {name!r} marks this row and {marked.sum() - 1:,} more, "
                    f"and only {where}. {remedy}",
                )


def _last_rows(order: Order) -> Iterator[tuple[Bools, str]]:
    """The rows that may end an episode, by each sign that the log gives."""
    log, idle = order.log, order.log.blank("action")
    last = idle.copy()
    last[order.rows] |= np.append(~order.linked | idle[order.rows][1:], True)
    yield last, "last rows of episodes"
    if "next_state" not in log:
        return
    here, there = log.cells("state", needed=False), log.cells("next_state", needed=False)
    acted_in = {here.values[code]: code for code in here.used(~idle).tolist()}
    if not acted_in.keys() >= set(there.values[:-1]):
        acted_in = {essence(str(cell)): code for cell, code in acted_in.items()} | acted_in
    codes = [
        acted_in[x] if x in acted_in else acted_in.get(essence(str(x)), -1) for x in there.values
    ]
    successors = there.spread(np.array(codes, np.int32))
    if (lost := successors < 0).any():
        yield last | lost, "rows whose next state is blank or never acted in, or that come last"
    if "episode" not in log and "step" not in log:
        states, successors = here.codes[order.rows], successors[order.rows]
        broken, moved = np.append(successors[:-1] != states[1:], True), successors != states
        if 2 * np.count_nonzero(broken & moved) < np.count_nonzero(moved):  # The rows are runs.
            last = last | lost
            last[order.rows] |= broken
            yield last, "rows after which the log starts afresh"


def _stands_out(log: Log, name: str, inner: Ints, last: Ints) -> bool:
    """Whether `last` rows hold something that `inner` ones do not. This spares a second reading."""
    for rows in inner[:: len(inner) // GLANCE + 1], inner:
        usual = log.glimpse(name, rows)
        if not 0 < len(usual) <= FEW or log.glimpse(name, last) <= usual | {""}:
            return False
    return True


def _meanings(log: Log, again: Log) -> Ints:
    """What each row of `log` has in the extra column of its second reading."""
    meanings, texts = np.full(len(log), BLANK), dict[str, int]()

    def meaning(cell: object) -> int:
        if not (text := str(cell).lower()):
            return BLANK
        flag = UNSET if text in MISSING_MARKS else parse_flag(text)
        return flag if flag >= 0 else texts.setdefault(text, len(texts) + 2)

    for number, part in enumerate(again.parts):
        if "extra" in part:
            cells, own = part.cells("extra", needed=False), log.files == number
            rows = np.searchsorted(np.asarray(part.rows), log.lines()[own])
            found = cells.spread(np.array(list(map(meaning, cells.values))))
            meanings[own] = found.take(rows, mode="clip")
    return meanings


def _marked(meanings: Ints, inner: Ints) -> Bools:
    """The rows that differ from all `inner` ones, if those are unset or have one status."""
    if meanings[inner].max() <= UNSET:
        return meanings > UNSET
    usual = meanings[inner[0]]
    alike = (meanings[inner] == usual).all() and meanings.max() <= FEW
    return (meanings != usual) & (meanings != BLANK) & alike


def _beyond_luck(marks: int, last: int, inner: int) -> bool:
    """Whether that many rows, drawn at random, would seldom all be last ones."""
    drawn = np.arange(marks)
    return bool(np.prod((last - drawn) / (last + inner - drawn)) < LUCK)


def _remedy(name: str, unnamed: Sequence[str], is_flag: bool) -> str:
    def advice(role: str) -> str:
        if is_flag and role in unnamed:
            return how_to_name(role, name)
        return f"mark such rows as true in {'a' if role in unnamed else 'the'} column `{role}`"

    return (
        f"If the process ends there, {advice('terminated')}. If only the record does, "
        f"{advice('truncated')}. To go on ignoring it, say --column {unnamed[0]}= "
        f"(columns={{{unnamed[0]!r}: None}})."
    )
