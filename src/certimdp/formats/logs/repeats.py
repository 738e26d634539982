"""Rows that a log holds twice, as overlapping exports do."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from certimdp.formats.logs.table import Log
from certimdp.model.arrays import Bools, Ints
from certimdp.model.errors import CertimdpError

MIN_CHANGES = 30  # A run of rows with fewer changes may well recur by chance.
MIN_MOVES = 5
SEPARATE = "If the tables hold different runs, say so with --separate (separate=True)."


def agree(log: Log, rows: Ints, others: Ints) -> Bools:
    """Whether each of `rows` says the same as its partner among `others`."""
    same = np.ones(len(rows), bool)
    for column in _contents(log):
        mine, theirs = column[rows], column[others]
        same &= (mine == theirs) | ((mine != mine) & (theirs != theirs))
    return same


def mostly_copies(log: Log, rows: Ints, others: Ints, alike: Bools) -> bool:
    """Whether partners agree far more often than strangers, who may well do so too."""
    strangers = np.random.default_rng(0).permutation(others)
    by_luck = agree(log, rows, strangers).mean() if len(rows) >= MIN_CHANGES else 0
    return bool(alike.mean() > (1 + by_luck) / 2)


def lead_on(log: Log, rows: Ints, others: Ints) -> bool:
    """Whether partners are successive steps, as when a clock is too coarse to tell them apart."""
    states, after = (
        np.array([*map(str, labels), ""])[codes]
        for codes, labels in map(log.labels, ("state", "next_state"))
    )
    chained = (after[others] == states[rows]).all() or (after[rows] == states[others]).all()
    return bool(chained and (states[rows] != states[others]).sum() >= MIN_MOVES)


def disagreement(log: Log, role: str, row: int, other: int, remedy: str) -> CertimdpError:
    """The refusal of two different rows with one step or time."""
    episode = f"episode {log.cell('episode', row)}" if "episode" in log else "one episode"
    return log.error(
        row,
        f"{role} {str(log.cell(role, row)).removesuffix('.0')} comes twice in {episode}, and "
        f"differs from {log.place(other)}. If one of them is wrong, remove it. "
        + (SEPARATE if log.files[row] != log.files[other] else remedy),
    )


def refuse_overlap(log: Log) -> None:
    """With nothing to name the rows, a table that starts inside another shows only by content."""
    rows = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(_contents(log)))), index=False)
    tables = np.split(rows.to_numpy(), np.flatnonzero(np.diff(log.files)) + 1)
    whole, ends = rows.to_numpy().tobytes(), np.cumsum(list(map(len, tables)))
    starts: dict[bytes, int] = {}
    for table, end in zip(tables, ends, strict=True):
        changes, start = np.flatnonzero(np.diff(table)), end - len(table)
        if (twin := starts.setdefault(table.tobytes(), start)) != start:
            raise _overlap(log, start, twin)
        if len(changes) < MIN_CHANGES:
            continue
        probe = table[: changes[MIN_CHANGES - 1] + 2].tobytes()
        for found in whole.find(probe, 0, 8 * start), whole.find(probe, 8 * end):
            other = found // 8
            shared = whole[found : 8 * ends[log.files[other]]]
            if found >= 0 and shared[: 8 * len(table)] == table.tobytes()[: len(shared)]:
                raise _overlap(log, start, other)


def _overlap(log: Log, row: int, other: int) -> CertimdpError:
    return log.error(
        row,
        f"the rows from here on repeat those from {log.place(other)}. Remove the overlap; or add "
        f"the columns `episode` and `step`, so that each row counts once. {SEPARATE}",
    )


def _contents(log: Log) -> Iterator[NDArray[Any]]:
    yield from (log.labels(role)[0] for role in ("state", "action", "next_state") if role in log)
    yield log.numbers("reward", needed=False)
    if "duration" in log:
        yield log.numbers("duration", needed=False)
    yield from (log.flags(role) for role in ("terminated", "truncated", "done") if role in log)
