"""Which neighbouring rows of a log are one step apart."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from certimdp.formats.logs.table import Log
from certimdp.formats.logs.times import DAY, Times
from certimdp.formats.tables.columns import how_to_name
from certimdp.model.arrays import Bools, Floats, Ints

MAX_GAP_SHARE = 0.02


def by_steps(log: Log, rows: Ints | slice, steps: Floats, linked: Bools, needed: bool) -> Bools:
    """Whole steps count the rows, so a longer stride than the least means that rows are missing."""
    strides = np.diff(steps[rows])
    linked = _within_reach(log, rows, strides, linked)
    if not (linked & (strides != 1)).any() or (steps != np.floor(steps)).any():
        return linked
    gaps = linked & (strides > strides[linked].min())
    if (taken := _by_durations(log, rows, strides, linked)) is not None:
        gaps &= strides > taken + 0.5
    if needed and (_often(gaps, linked) or _after_long_steps(log, rows, gaps)):
        raise log.error(
            row_at(log, rows, gaps.argmax() + 1),
            "the steps jump here, and often. If rows are missing, give each unbroken run its "
            "own episode id; if these are only times, ignore them with --column step=.",
        )
    return linked & ~gaps


def by_times(log: Log, rows: Ints | slice, times: Times, linked: Bools) -> Bools:
    """If most rows keep one pace, or to their durations, a longer stride means missing rows."""
    values = times.values[rows]
    strides = np.diff(values)
    if linked.any() and times.dated and abs(np.median(strides[linked]) - DAY) < 1:
        days = ((values - values.min() % DAY + DAY / 2) // DAY).astype("datetime64[D]")
        if np.is_busday(days).all():
            strides = np.busday_count(days[:-1], days[1:]).astype(float)
    linked = _within_reach(log, rows, strides, linked)
    pace = np.median(strides[linked]) if linked.any() else 0
    paced = 2 * (linked & (abs(strides - pace) < pace / 8)).sum() > linked.sum()
    taken = _by_durations(log, rows, strides, linked)
    if taken is None and not paced:
        return linked
    usual = pace if taken is None else np.fmax(taken, pace) if paced else taken
    gaps = linked & (strides > usual + pace / 2)
    if "next_state" not in log and (_often(gaps, linked) or _telling(log, rows, gaps)):
        raise log.error(
            row_at(log, rows, gaps.argmax() + 1),
            f"the {times.role} jumps here, and often or after like outcomes, though most rows keep "
            f"{'one pace' if paced else 'to their durations'}. If rows are missing, give each "
            "unbroken run its own episode id. If none are, add a column `step`, or take the rows "
            "as they stand with --column time=.",
        )
    return linked & ~gaps


def by_position(
    log: Log, ids: Ints, labels: list[Any], steps: Floats | None, needed: bool
) -> tuple[Ints | slice, Bools]:
    """The rows as they are filed, where a step that falls starts a new episode."""
    rows: Ints | slice = slice(None)
    if steps is not None:
        if np.sign(np.diff(steps)).sum() < 0:
            rows = np.lexsort((-np.arange(len(log)), log.files))  # Each table is newest first.
        strides, same = np.diff(steps[rows]), unchanged(ids[rows])
        # Episodes of one row repeat the first step.
        if needed and (twice := same & (strides == 0) & (steps[rows][1:] > steps.min())).any():
            row = row_at(log, rows, twice.argmax() + 1)
            raise log.error(
                row,
                f"step {log.cell('step', row)} comes twice in one episode. Remove the duplicate, "
                f"or give each episode its own id in a column and {how_to_name('episode')}.",
            )
        if needed and not (strides > 0).any():
            raise log.error(0, "the steps never rise. Put the rows in the order of time.")
        return rows, by_steps(log, rows, steps, same & (strides > 0), needed)
    if (ids[1:] < ids[:-1]).any():
        rows = _interleaved(log, ids, needed)
    numbered = len(labels) > 2 and all(isinstance(label, int) for label in labels)
    if "next_state" not in log and numbered and labels == sorted(labels, reverse=True):
        raise log.error(
            int((ids == 1).argmax()),
            "the episodes count down, so the rows may be newest first. Add a column `step` or "
            "`time`, or put the oldest episode and row first.",
        )
    linked = unchanged(ids[rows])
    return rows, linked & unchanged(log.files[rows]) if len(log.parts) > 1 else linked


def unchanged(values: NDArray[Any]) -> Bools:
    return values[1:] == values[:-1]


def row_at(log: Log, rows: Ints | slice, position: np.intp) -> int:
    return int(np.arange(len(log))[rows][position])


def _by_durations(log: Log, rows: Ints | slice, strides: Floats, linked: Bools) -> Floats | None:
    """The longest stride that each duration accounts for, or None unless most strides fit.

    The unit is free, durations may be rounded, and a row is stamped as its step starts or ends.
    """
    if "duration" not in log:
        return None
    durations, found, most = log.numbers("duration", False)[rows], None, linked.sum() / 2
    for taken in durations[:-1], durations[1:]:
        if (timed := linked & (taken > 0) & (strides > 0)).any():
            taken = taken * np.median(strides[timed] / taken[timed])
            fits = (linked & (abs(strides - taken) < np.median(strides[timed]) / 8)).sum()
            if fits > most:
                found, most = 1.125 * taken, fits
    return found


def _after_long_steps(log: Log, rows: Ints | slice, gaps: Bools) -> bool:
    """Whether most gaps follow the longest tenth of the steps, which would then be left out."""
    if "duration" not in log or gaps.sum() < 2:
        return False
    durations = np.nan_to_num(log.numbers("duration", False)[rows][:-1])
    return bool(2 * (durations[gaps] > np.quantile(durations, 0.9)).sum() > gaps.sum())


def _often(gaps: Bools, linked: Bools) -> bool:
    return bool(gaps.sum() > 1 + MAX_GAP_SHARE * linked.sum())


def _telling(log: Log, rows: Ints | slice, gaps: Bools) -> bool:
    """Whether most gaps follow one uncommon outcome, as downtime follows a failure.

    The row before a gap is left out, and that would hide the outcome.
    """
    if gaps.sum() < 2:
        return False
    for outcomes in log.labels("state")[0][rows][1:], log.numbers("reward", False)[rows][:-1]:
        values, counts = np.unique(outcomes[gaps], return_counts=True)
        most, share = counts.max(), (outcomes == values[counts.argmax()]).mean()
        if 2 * most > gaps.sum() and 1 < most > 3 * share * gaps.sum():
            return True
    return _after_long_steps(log, rows, gaps)


def _within_reach(log: Log, rows: Ints | slice, strides: Floats, linked: Bools) -> Bools:
    """One table runs on into another only by a stride that also occurs inside a table."""
    if len(log.parts) == 1 or not (inside := linked & unchanged(log.files[rows])).any():
        return linked
    return linked & (strides <= strides[inside].max())


def _sorted_by(log: Log, role: str) -> bool:
    """Whether the rows of each of several labels lie together."""
    codes, labels = log.labels(role)
    return 1 < len(labels) == (~unchanged(codes)).sum() + 1


def _interleaved(log: Log, ids: Ints, needed: bool) -> Ints:
    """The order of episodes whose rows take turns, as those of parallel runs do."""
    rows = np.argsort(ids, kind="stable")
    same = unchanged(ids[rows])
    jumps = same & (np.diff(rows) > 1)
    seldom = jumps.sum() <= (0.5 if needed else 0.25) * same.sum()
    if seldom and (needed or not (_sorted_by(log, "state") or _sorted_by(log, "action"))):
        row = int(rows[jumps.argmax() + 1])
        raise log.error(
            row,
            f"episode {log.cell('episode', row)!r} resumes here, or another has the same id. "
            "Give each episode its own id, and keep its rows together or add a column `step`.",
        )
    return rows
