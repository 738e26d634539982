"""Reading a log of transitions as samples."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, Unpack

import numpy as np

from certimdp.formats.declared import DeclarationTables
from certimdp.formats.logs.checks import check_markov, refuse_hidden_order, refuse_shuffled_index
from certimdp.formats.logs.counting import tally_of_rows
from certimdp.formats.logs.end_marks import refuse_end_marks
from certimdp.formats.logs.files import read_log, sources_of
from certimdp.formats.logs.landings import terminations
from certimdp.formats.logs.order import Order, arrange
from certimdp.formats.logs.rows import RowKinds, stand_alone
from certimdp.formats.logs.space import number_rows
from certimdp.formats.logs.table import Log
from certimdp.formats.logs.times import TIME_ROLES, LogColumns
from certimdp.formats.tables.coding import side_by_side
from certimdp.formats.tables.columns import AMOUNTS, Names, how_to_name
from certimdp.formats.tables.labelling import unmet_states
from certimdp.formats.tables.table import Table, Tabular
from certimdp.model.arrays import Bools
from certimdp.model.building.growth import meeting
from certimdp.model.contradictions import Contradiction
from certimdp.model.declarations import Declarations, declare
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP
from certimdp.model.problem import Problem
from certimdp.model.space import Actions
from certimdp.samples.samples import Samples

REQUIRED = ("state", "action", "reward")
OPTIONAL = (
    "next_state",
    "terminated",
    "truncated",
    "done",
    "episode",
    "step",
    "duration",
    *TIME_ROLES,
)
WEIGHTS = ("count", "probability")
NO_RANGE = (
    "A log cannot show the least and the greatest reward possible. Give them with "
    "--reward-range LOW HIGH (reward_range=)."
)
NOTHING_HIDDEN = (
    "Whoever chose the log's actions saw nothing beyond the state that bears on the outcome."
)


def read_samples(
    path: Tabular | Sequence[Tabular],
    *,
    reward_range: tuple[float, float] | None = None,
    states: Iterable[Hashable] | None = None,
    actions: Actions | None = None,
    episodic: bool | None = None,
    like: Any = None,
    separate: bool = False,
    columns: Names | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    **declarations: Unpack[Declarations],
) -> Samples:
    """Read a log: a table with the columns state, action and reward.

    The next state is in a column next_state, or else in the episode's next row. The columns
    terminated, truncated, episode, step and time say how rows follow one another. A log whose
    outcomes drift, or depend on the step before, is refused. docs/reference/logs.md has the rules.

    Args:
        path: A file or a DataFrame, or a list of them, which are read as one log.
        reward_range: The least and the greatest reward possible, which a log cannot show. A log
            with no rewards needs none, and serves `Reachability` alone.
        states, actions: As for a `Simulator`. By default, the states are those that the log shows,
            and every action that it shows is possible in every state. A question with a
            `start` then allows for more states.
        episodic: Whether the process can terminate. By default, whether it does in the log.
        like: A simulator, a model or samples, to take all of the above from.
        separate: Each table holds runs of its own, even if their episode ids or times recur.
        columns, sheet, encoding: As for `read_mdp`.
        declarations: What else is known, as for a `Simulator`. A column duration needs its
            `duration_range`.
    """
    problem = None if like is None else _problem_of(like)
    if problem and (
        declarations or any(x is not None for x in (reward_range, states, actions, episodic))
    ):
        raise CertimdpError("like= declares the whole problem. Declare nothing beside it.")
    names, rewarded = columns or {}, problem.rewarded if problem else reward_range is not None
    if not rewarded and (problem or names.get("reward", "") is None):
        names = {**names, **dict.fromkeys(AMOUNTS)}
    sources = sources_of(path)
    read = partial(read_log, sources, sheet=sheet, encoding=encoding)
    needed, spare = (REQUIRED, ()) if rewarded else (REQUIRED[:-1], REQUIRED[-1:])
    whole = read(wanted := LogColumns(needed, spare + OPTIONAL + WEIGHTS, names))
    if not rewarded and "reward" in whole:
        raise CertimdpError(f"{NO_RANGE} For Reachability, columns={{'reward': None}} drops them.")
    if "count" in whole and stand_alone(whole):
        order = Order(whole, slice(None), np.zeros(len(whole) - 1, bool), slice(None))
    else:
        order = arrange(whole, names, not stand_alone(whole), separate)
    if episodic is not False:
        refuse_end_marks(order, wanted, read)
    table, rows = order.log, RowKinds.of(order, names)
    if order.keys is None and "next_state" not in table and "time" not in names:
        refuse_hidden_order(order, names, read)
        refuse_shuffled_index(order, sources)
    if problem and problem.space.unlisted:
        problem = meeting(problem, unmet_states(table, problem.space.states, "state", "next_state"))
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
        timed = declarations.get("duration_range") is not None
        tables = DeclarationTables(numbered.space, reward_range is not None, encoding, timed)
        given = tables.read(declarations)
        problem = replace(
            tables.noted(declare(numbered.space, reward_range, episodic, **given)),
            listed=not numbered.notes,
        )
    _check_terminations(table, rows.terminated, problem.episodic)

    successors = numbered.successors
    if successors is None:
        assert rows.episodes is not None
        successors = rows.episodes.ahead(numbered.states)
    successors[rows.terminated] = terminations(table, rows, problem.space)
    kept, omissions = rows.usable(numbered.pairs, problem.episodic)
    empty = Samples(problem, cut=bool(omissions), spans=order.spans)

    def count() -> Samples:
        tally = tally_of_rows(table, names, empty.problem, rows, numbered.pairs, successors, kept)
        samples = empty.add(tally)
        try:
            samples.within_limits()
        except Contradiction as error:
            raise Contradiction(f"{table.name}: {error}") from None
        return samples

    def test() -> None:
        if "count" not in table:
            check_markov(order, rows, empty.space, numbered.states, numbered.pairs, successors)

    samples: Any = side_by_side(call, (count, test))[0]  # An error of the first comes first.
    notes = *problem.notes, NOTHING_HIDDEN, *numbered.notes, *_how_read(whole, order), *omissions
    problem = replace(problem, notes=notes, costs=problem.costs or table.costs)
    return replace(samples, problem=problem)


def _how_read(whole: Log, order: Order) -> Iterator[str]:
    table = order.log
    if repeats := len(whole) - len(table):
        yield f"Rows that repeat an earlier one's {order.key} were counted once: {repeats:,}."
    if "next_state" not in table:
        how = f"by the column of the {order.key}" if order.key else "as the rows were filed"
        yield f"Each row's next state was taken from the following row of its episode, {how}."
    if table.unused:
        yield f"These columns of the log were ignored: {', '.join(table.unused[:10])}."


def _problem_of(like: Any) -> Problem:
    problem = getattr(like.simulator() if isinstance(like, MDP) else like, "problem", like)
    if not isinstance(problem, Problem):
        raise CertimdpError(f"like= takes a simulator, a model or samples, not {like!r}.")
    return problem


def _check_terminations(table: Table, terminated: Bools, episodic: bool) -> None:
    if not episodic:
        table.refuse(
            terminated,
            "the process terminates here, but was declared not episodic. If only the record ends, "
            "call the column `truncated`.",
        )
    if episodic and not any(role in table for role in ("terminated", "done")):
        raise CertimdpError(
            f"{table.name} must say where the episodic process terminates. Add a column "
            f"`terminated`, or {how_to_name('terminated')}."
        )
