"""The rows of a log, checked against the declarations and counted."""

import numpy as np

from certimdp.formats.logs.rows import RowKinds
from certimdp.formats.tables.coding import side_by_side
from certimdp.formats.tables.columns import Names, how_to_name
from certimdp.formats.tables.table import Table
from certimdp.model.arrays import Bools, Ints
from certimdp.model.contradictions import Contradiction, checked_rewards
from certimdp.model.durations import UNDECLARED, checked_durations
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.samples.tally import Tally

MAX_TOTAL = 2**53
BLOCK = 2**18  # The fewest rows that a thread counts at once.


def tally_of_rows(
    table: Table,
    names: Names,
    problem: Problem,
    rows: RowKinds,
    pairs: Ints,
    successors: Ints,
    kept: Bools | slice,
) -> Tally:
    """The tally of the `kept` rows, each checked against the declarations."""
    pairs, successors = pairs[kept], successors[kept]
    if not len(pairs):
        raise CertimdpError(f"{table.name} has no row whose next state is known.")
    _refuse_model(table, pairs, kept)
    if "duration" in table and not problem.duration_range:
        raise CertimdpError(f"{table.name} {UNDECLARED}")
    if problem.duration_range and "duration" not in table:
        raise CertimdpError(
            f"{table.name} must say how long each step took. Add a column `duration`, or "
            f"{how_to_name('duration')}."
        )
    durations = table.numbers("duration", rows.complete)[kept] if "duration" in table else None
    try:
        rewards = checked_rewards(
            problem, pairs, successors, table.numbers("reward", rows.complete)[kept]
        )
        durations = checked_durations(problem, pairs, durations)
    except Contradiction as error:
        raise table.error(np.arange(len(table))[kept][error.index], str(error)) from None
    if "count" in table:
        return Tally.of(pairs, successors, rewards, _counts(table, names)[kept], durations)
    size = max(BLOCK, 200 * problem.space.n_pairs)
    blocks = [slice(start, start + size) for start in range(0, len(pairs), size)]

    def count(block: slice) -> Tally:
        taken = None if durations is None else durations[block]
        return Tally.of(pairs[block], successors[block], rewards[block], durations=taken)

    return Tally.merge(side_by_side(count, blocks))


def _refuse_model(table: Table, pairs: Ints, kept: Bools | slice) -> None:
    """A model's rows would pass for a log in which every outcome was seen once."""
    if "probability" in table:
        sums = np.bincount(pairs, table.numbers("probability", needed=False)[kept])
        if sums.any() and np.allclose(sums[sums != 0], 1, atol=0.02):
            raise CertimdpError(
                f"{table.name} is a model, not a log: each pair's probabilities sum to 1. Solve it "
                "or learn from it; or ignore that column with --column probability= (columns=)."
            )


def _counts(table: Table, names: Names) -> Ints:
    """How often each row of a grouped log was seen."""
    if "count" not in names or "next_state" not in table:
        raise CertimdpError(
            f"{table.name} has a column of counts. If it says how often each transition was seen, "
            f"give next states and {how_to_name('count', 'count')}; if not, pass --column count=."
        )
    counts = table.numbers("count")
    wrong = (counts < 0) | (counts != np.floor(counts)) | (np.cumsum(counts) > MAX_TOTAL)
    table.refuse(wrong, "counts must be whole, from 0, and sum to under 9e15.")
    return counts.astype(np.int64)
