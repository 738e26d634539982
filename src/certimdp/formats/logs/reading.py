"""Reading a log of transitions as samples."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from certimdp.formats.logs.rows import Rows
from certimdp.formats.logs.space import Numbered, number_rows
from certimdp.formats.tables.coding import side_by_side
from certimdp.formats.tables.columns import Columns, Names, how_to_name
from certimdp.formats.tables.table import Source, Table, read_table
from certimdp.model.arrays import Bools, Ints
from certimdp.model.contradictions import Contradiction, admit
from certimdp.model.declarations import Declarations, declare
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP
from certimdp.model.problem import Problem
from certimdp.model.space import Actions
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally

REQUIRED = ("state", "action", "reward")
OPTIONAL = ("next_state", "terminated", "truncated", "done", "episode", "step")
WEIGHTS = ("count", "probability")
MAX_COUNT = 2**53
BLOCK = 2**20  # The fewest rows that a thread counts at once.


def read_samples(
    path: Source,
    *,
    reward_range: tuple[float, float] | None = None,
    states: Iterable[Hashable] | None = None,
    actions: Actions | None = None,
    episodic: bool | None = None,
    like: Any = None,
    columns: Names | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    **declarations: Unpack[Declarations],
) -> Samples:
    """Read a log: a table with the columns state, action and reward.

    The next state is in a column next_state, or else in the episode's next row. The columns
    terminated, truncated, episode and step say where episodes end. docs/files.md has the rules.

    Args:
        reward_range: The least and the greatest reward possible, which a log cannot show.
        states, actions: As for a `Simulator`. By default, the states are those that the log shows,
            and every action that it shows is possible in every state.
        episodic: Whether the process can terminate. By default, whether it does in the log.
        like: A simulator, a model or samples, to take all of the above from.
        columns, sheet, encoding: As for `read_mdp`.
        declarations: What else is known, as for a `Simulator`.
    """
    problem = None if like is None else _problem_of(like)
    if problem and (
        declarations or any(x is not None for x in (reward_range, states, actions, episodic))
    ):
        raise CertimdpError("like= declares the whole problem. Declare nothing beside it.")
    if not problem and reward_range is None:
        raise CertimdpError(
            "A log cannot show the least and the greatest reward possible. Give them with "
            "--reward-range LOW HIGH (reward_range=)."
        )
    names = columns or {}
    wanted = Columns(REQUIRED, OPTIONAL + WEIGHTS, names)
    table = read_table(path, wanted, sheet=sheet, encoding=encoding)
    rows = Rows.of(table, names)
    numbered = number_rows(
        table,
        problem.space if problem else states,
        actions,
        rows.visited,
        rows.acted,
        rows.complete & ~rows.terminated if "next_state" in table else None,
    )
    if problem is None:
        episodic = bool(rows.terminated.any()) if episodic is None else episodic
        problem = replace(
            declare(numbered.space, reward_range, episodic, **declarations),
            listed=not numbered.notes,
        )
    _check_terminations(table, rows.terminated, problem.episodic)

    kept, omissions = rows.usable(numbered.pairs, problem.episodic)
    tally = _count(table, names, problem, rows, numbered, kept)
    notes = *problem.notes, *numbered.notes, *_how_read(table), *omissions
    return Samples(replace(problem, notes=notes, costs=problem.costs or table.costs), tally)


def _count(
    table: Table,
    names: Names,
    problem: Problem,
    rows: Rows,
    numbered: Numbered,
    kept: Bools | slice,
) -> Tally:
    """The tally of the `kept` rows, each checked against the declarations."""
    successors = numbered.successors
    if successors is None:
        assert rows.episodes is not None
        successors = rows.episodes.ahead(numbered.states)
    successors[rows.terminated] = problem.space.end
    pairs, successors = numbered.pairs[kept], successors[kept]
    if not len(pairs):
        raise CertimdpError(f"{table.name} has no row whose next state is known.")
    _refuse_model(table, pairs, kept)
    try:
        rewards = admit(problem, pairs, successors, table.numbers("reward", rows.complete)[kept])
    except Contradiction as error:
        raise table.error(np.arange(len(table))[kept][error.index], str(error)) from None
    if "count" in table:
        return Tally.of(pairs, successors, rewards, _counts(table, names)[kept])
    size = max(BLOCK, 200 * problem.space.n_pairs)
    blocks = [slice(start, start + size) for start in range(0, len(pairs), size)]
    tallies = side_by_side(lambda b: Tally.of(pairs[b], successors[b], rewards[b]), blocks)
    return Tally.merge(tallies)


def _how_read(table: Table) -> Iterator[str]:
    if "next_state" not in table:
        yield "Each row's next state was taken from the following row of its episode."
    if table.unused:
        yield f"These columns of the log were ignored: {', '.join(table.unused[:10])}."


def _problem_of(like: Any) -> Problem:
    problem = getattr(like.simulator() if isinstance(like, MDP) else like, "problem", like)
    if not isinstance(problem, Problem):
        raise CertimdpError(f"like= takes a simulator, a model or samples, not {like!r}.")
    return problem


def _check_terminations(table: Table, terminated: Bools, episodic: bool) -> None:
    if not episodic and terminated.any():
        raise table.error(
            int(terminated.argmax()),
            "the process terminates here, but was declared not episodic. If only the record ends, "
            "call the column `truncated`.",
        )
    if episodic and not any(role in table for role in ("terminated", "done")):
        raise CertimdpError(
            f"{table.name} must say where the episodic process terminates. Add a column "
            f"`terminated`, or {how_to_name('terminated')}."
        )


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
    wrong = (counts < 0) | (counts != np.floor(counts)) | (np.cumsum(counts) > MAX_COUNT)
    if wrong.any():
        raise table.error(
            int(wrong.argmax()), "counts must be whole, from 0, and sum to under 9e15."
        )
    return counts.astype(np.int64)
