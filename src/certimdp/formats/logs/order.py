"""The order in which a log's rows happened, from its episodes, steps and times."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certimdp.formats.logs.links import by_position, by_steps, by_times, unchanged
from certimdp.formats.logs.repeats import (
    SEPARATE,
    agree,
    disagreement,
    lead_on,
    mostly_copies,
    refuse_overlap,
)
from certimdp.formats.logs.table import Log
from certimdp.formats.logs.times import Times, read_times, times_in
from certimdp.formats.tables.columns import Names, how_to_name
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.samples.spans import Spans

OWN_IDS = f"Else give each episode its own id in a column, and {how_to_name('episode')}."
NO_ORDER = (
    f"Else their order is unknown: add finer times or a column `step`, {how_to_name('episode')} "
    "if episodes run side by side, or take the rows as they stand with --column time=."
)


@dataclass(frozen=True)
class Order:
    """`log` holds each row once. Its `rows` run episode by episode, and `in_time` chronologically.

    Attributes:
        linked: Which neighbours among `rows` are one step apart.
        key: The role of the column that gave the order, or None if the file's own was taken.
        keys: Each row's step or time.
    """

    log: Log
    rows: Ints | slice
    linked: Bools
    in_time: Ints | slice
    key: str | None = None
    keys: Floats | None = None
    spans: Spans | None = None


def arrange(log: Log, names: Names, needed: bool, separate: bool) -> Order:
    """Order the log. If the order is not `needed` to find next states, doubts only unlink rows."""
    ids, labels = _episode_ids(log, separate)
    steps, times = _steps_and_times(log, names, needed, ids)
    order = None
    if steps is not None and "episode" in log:
        order = _by_key(log, ids, "step", steps, None, times, needed)
    elif times is not None:
        order = _by_key(log, ids, times.role, times.values, steps, times, needed)
    if order is None and steps is not None:
        order = _by_key(log, ids, "step", steps, None, None, needed)
    if order is None:
        if len(log.parts) > 1 and not separate:
            _refuse_shared_rows(log, ids, times)
        rows, linked = by_position(log, ids, labels, steps, needed)
        order = Order(log, rows, linked, _in_time(rows, linked, None), keys=steps)
    if separate or not (order.key or "episode" in log or times):
        return order
    if order.key is None and "episode" not in log and times:
        return replace(order, spans=Spans.of("time", [""], ids, times.values))
    if order.log is not log:
        ids, labels = _episode_ids(order.log, separate)
    kind = order.key if order.key in ("step", None) else "time"
    return replace(order, spans=Spans.of(kind or "", labels, ids, order.keys))


def _episode_ids(log: Log, separate: bool) -> tuple[Ints, list[Any]]:
    """Each row's episode, numbered by first appearance, and the label of each."""
    ids: Ints = np.zeros(len(log), np.int8)
    labels: list[Any] = [""]
    if "episode" in log:
        log.cells("episode")
        ids, labels = log.labels("episode")
    if separate and len(log.parts) > 1:
        distinct, ids = np.unique(log.files * len(labels) + ids, return_inverse=True)
        labels = [(int(i) // len(labels), labels[i % len(labels)]) for i in distinct]
    return ids, labels


def _steps_and_times(
    log: Log, names: Names, needed: bool, ids: Ints
) -> tuple[Floats | None, Times | None]:
    steps = None
    if "step" in log:
        try:
            steps = log.numbers("step")
        except CertimdpError:
            if log.blank("step").any() or np.isfinite(log.numbers("step", needed=False)).any():
                raise
            return None, times_in(log, "step")
    try:
        times = read_times(log)
        if times and not times.dated and not names.get(times.role):
            _require_monotone(log, ids, times)
    except CertimdpError:
        if needed and steps is None:
            raise
        times = None
    return steps, times


def _require_monotone(log: Log, ids: Ints, times: Times) -> None:
    """A plain number or a clock is taken for the time only if each table is sorted by it."""
    rows = np.lexsort((ids, log.files))
    rows = rows[np.sort(np.unique(ids[rows] + 1j * times.values[rows], return_index=True)[1])]
    strides = np.diff(times.values[rows]) * (unchanged(ids[rows]) & unchanged(log.files[rows]))
    if strides.min(initial=0) < 0 < strides.max():
        raise log.error(
            int(rows[1 + max((strides < 0).argmax(), (strides > 0).argmax())]),
            f"the {times.role} both rises and falls, and has no date. If it orders the rows, "
            f"{how_to_name(times.role, times.role)}. If it is a time of day, add the date. If it "
            "is something else, such as a duration, ignore it with --column time=.",
        )


def _by_key(
    log: Log,
    ids: Ints,
    role: str,
    keys: Floats,
    steps: Floats | None,
    times: Times | None,
    needed: bool,
) -> Order | None:
    """Sort by episode, key and `steps`. None if the key does not name single rows."""
    if "episode" in log:
        ids = _oldest_first(log, ids, keys, times)
    rows: Ints | slice = slice(None)
    same = unchanged(ids)
    if (ids[1:] < ids[:-1]).any() or (same & (keys[1:] <= keys[:-1])).any():
        rows = np.lexsort((keys, ids) if steps is None else (steps, keys, ids))
        same = unchanged(ids[rows])
        tied = same & unchanged(keys[rows]) & (steps is None or unchanged(steps[rows]))
        if tied.any():
            later, earlier = rows[1:][tied], rows[:-1][tied]
            if (alike := agree(log, later, earlier)).all():
                log = log.without(later)
                times = times and replace(times, values=np.delete(times.values, later))
                steps = None if steps is None else np.delete(steps, later)
                keys, ids = np.delete(keys, later), np.delete(ids, later)
                rows = rows[np.append(True, ~tied)]
                rows, same = rows - np.searchsorted(np.sort(later), rows), same[~tied]
            else:
                restarts = role == "step" and keys[later].min() == keys.min()
                copied = not restarts and mostly_copies(log, later, earlier, alike)
                if role != "step" and not needed and lead_on(log, later[~alike], earlier[~alike]):
                    return None
                if "episode" in log or copied or (needed and role != "step" and steps is None):
                    row, other = int(later[alike.argmin()]), int(earlier[alike.argmin()])
                    remedy = OWN_IDS if role == "step" else NO_ORDER
                    raise disagreement(log, role, row, other, remedy)
                return None
    if steps is not None:
        linked = by_steps(log, rows, steps, same & (np.diff(steps[rows]) > 0), needed)
    elif times is None or role != times.role:
        linked = by_steps(log, rows, keys, same, needed)
    else:
        linked = by_times(log, rows, times, same)
    return Order(log, rows, linked, _in_time(rows, linked, times), role, keys)


def _oldest_first(log: Log, ids: Ints, keys: Floats, times: Times | None) -> Ints:
    """The episodes, numbered by their first time, then by ids that count, or by the file."""
    labels, count = log.labels("episode")[1], int(ids.max()) + 1
    ties: NDArray[Any] = np.arange(count)
    numbered = count == len(labels) and all(isinstance(label, int) for label in labels)
    if numbered and max(labels) - min(labels) < 2 * count:
        ties = np.array([label - labels[0] for label in labels])
    elif (strides := np.diff(keys)[unchanged(ids)]).size and np.sign(strides).sum() < 0:
        ties = -ties
    starts = np.zeros(count)
    if times is not None and times.dated:
        starts += np.inf
        np.minimum.at(starts, ids, times.values)
    ranks = np.argsort(np.lexsort((ties, starts)))
    return ids if (np.diff(ranks) > 0).all() else ranks[ids]


def _in_time(rows: Ints | slice, linked: Bools, times: Times | None) -> Ints | slice:
    """By date; else as filed, if episodes take turns there; else episode by episode."""
    if times is not None and times.dated:
        return np.arange(len(times.values))[rows][np.argsort(times.values[rows], kind="stable")]
    if isinstance(rows, slice):
        return rows
    strides = np.diff(rows)[linked]
    return slice(None) if strides.size and strides.min() > 0 and strides.mean() > 1.5 else rows


def _refuse_shared_rows(log: Log, ids: Ints, times: Times | None) -> None:
    """Nothing names single rows, so tables that may overlap cannot be told from those that do."""
    owners = np.empty(int(ids.max()) + 1, np.int64)
    owners[ids[::-1]] = log.files[::-1]
    if "episode" in log and (shared := owners[ids] != log.files).any():
        row = int(shared.argmax())
        raise log.error(
            row,
            f"episode {log.cell('episode', row)} is also in {log.parts[owners[ids[row]]].name}. "
            f"If it is the same one, add a column `step`, so that each row counts once. {SEPARATE}",
        )
    if times is not None and times.dated:
        rows = np.lexsort((log.files, times.values))
        crossed = unchanged(times.values[rows]) & ~unchanged(log.files[rows])
        if crossed.any():
            other, row = rows[crossed.argmax() :][:2].tolist()
            raise log.error(
                row,
                f"{log.place(other)} has the same {times.role}, so the tables may overlap. Add "
                f"a column `episode` or finer times, so that each row counts once. {SEPARATE}",
            )
    refuse_overlap(log)
