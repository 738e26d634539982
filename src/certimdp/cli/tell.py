"""`certimdp tell`: the outcomes that an outside simulator gave."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from certimdp.cli import options
from certimdp.cli.ask import RunDir
from certimdp.cli.model_options import TableOptions
from certimdp.cli.output import finish, say, show_json
from certimdp.model.errors import CertimdpError
from certimdp.report.numbers import at_most

if TYPE_CHECKING:
    from certimdp.formats.tables.table import Table
    from certimdp.learning.learner import Learner
    from certimdp.model.arrays import Ints

Answers = Annotated[
    Path,
    typer.Argument(
        metavar="FILE",
        help="A table of id, next_state and any reward; duration, terminated and count may follow.",
    ),
]


def tell(
    folder: RunDir,
    file: Answers,
    reading: TableOptions,
    as_json: options.Json = False,
) -> None:
    """Hand in the outcomes of the calls that `ask` printed."""
    from certimdp.formats.tables.columns import Columns
    from certimdp.formats.tables.table import read_table
    from certimdp.learning.learner import Learner
    from certimdp.report.records import record_of

    with Learner.open(folder) as learner:
        ending, paid = ("terminated",), ("reward",) * learner.problem.rewarded
        required = ("id", "next_state", *paid, *(ending if learner.problem.episodic else ()))
        optional = ("count", "state", "action", *(() if learner.problem.episodic else ending))
        if learner.problem.duration_range:
            required += ("duration",)
        else:
            optional += ("duration",)
        wanted = Columns(required, optional, reading.names)
        _take(learner, read_table(file, wanted, sheet=reading.sheet, encoding=reading.encoding))
        result = learner.result()
        result.save(folder)
        if learner.done:
            finish(result, as_json, saved=folder, done=True)
        elif as_json:
            show_json(record_of(result) | {"done": False})
        else:
            aim = result.task.aim(result.certificate)
            reached = f"the {'width' if aim.on_values else 'bound'} is {at_most(aim.bound)}"
            say(f"{result.calls:,} calls so far; {reached}. Ask again.")


def _take(learner: "Learner", table: "Table") -> None:
    from certimdp.formats.tables.labelling import unmet_states
    from certimdp.model.contradictions import Contradiction
    from certimdp.model.durations import UNDECLARED

    if "duration" in table and not learner.problem.duration_range:
        raise CertimdpError(f"{table.name} {UNDECLARED}")
    if table.costs:
        learner.expect_costs()
    if learner.problem.space.unlisted:
        learner.meet(unmet_states(table, learner.problem.space.states, "next_state"))
    space, ids, ended = learner.problem.space, _whole(table, "id"), table.flags("terminated")
    successors = table.match("next_state", space.states, needed=~ended)
    successors[ended] = space.landed(successors[ended], ~table.blank("next_state")[ended])
    rewards = table.numbers("reward") if "reward" in table else np.zeros(len(ids))
    durations = table.numbers("duration") if "duration" in table else None
    counts = _whole(table, "count") if "count" in table else None
    named = table.pairs(space) if "state" in table and "action" in table else None
    try:
        pairs = learner.pairs_of(ids)
        if named is not None and (wrong := named != pairs).any():
            row = int(wrong.argmax())
            raise Contradiction(f"Request {ids[row]} is for {space.describe(pairs[row])}.", row)
        learner.tell_arrays(ids, successors, rewards, counts, durations)
    except Contradiction as error:
        raise table.error(error.index, str(error)) from None
    except CertimdpError as error:
        raise CertimdpError(f"{table.name}: {error}") from None


def _whole(table: "Table", role: str) -> "Ints":
    numbers = table.numbers(role)
    table.refuse(
        (numbers < 0) | (numbers > 2**53) | (numbers % 1 != 0),
        f"the {role} must be a whole number from 0 up.",
    )
    return numbers.astype("int64")
