"""Models as tables with a row per outcome."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from certimdp.formats.explicit.choices import NO_REWARDS
from certimdp.formats.rounding import Entries
from certimdp.formats.tables.columns import Columns, Names
from certimdp.formats.tables.labelling import collect_labels, likeness, refuse_slips
from certimdp.formats.tables.table import Table, Tabular, read_table
from certimdp.formats.tables.writing import label_column, write_table
from certimdp.model.arrays import Ints, indptr_of, rows_of
from certimdp.model.mdp import MDP
from certimdp.model.naming.cells import from_cell, infer_labels, literal, to_cells
from certimdp.model.naming.labels import Labels
from certimdp.model.space import Space

REQUIRED = ("state", "action", "next_state", "probability", "reward")
OPTIONAL = ("terminated", "done", "model", "duration")


def read_model_table(source: Tabular, names: Names, sheet: str | None, encoding: str | None) -> MDP:
    roles = Columns(REQUIRED, OPTIONAL, names, waivable=["reward"])
    table = read_table(source, roles, sheet=sheet, encoding=encoding)
    _refuse_other_kinds(table)
    probabilities = table.numbers("probability")
    rewards = table.numbers("reward") if "reward" in table else np.zeros(len(probabilities))
    goes_on = ~table.flags("terminated" if "terminated" in table else "done")
    states, (sources, successors) = collect_labels(
        table, "state", {"state": None, "next_state": goes_on}
    )
    actions, (moves,) = collect_labels(table, "action", {"action": None})
    refuse_slips(table, "state")
    refuse_slips(table, "action")
    keys, pairs = _distinct(sources.astype(np.int64) * len(actions) + moves)
    offsets = indptr_of(keys // len(actions), len(states))
    if (stuck := (np.diff(offsets) == 0)[successors] & goes_on).any():
        row = int(stuck.argmax())
        raise table.error(
            row,
            f"state {table.cell('state', row)!r}, action {table.cell('action', row)!r} leads to "
            f"{table.cell('next_state', row)!r}, which has no rows of its own. Correct its "
            "spelling, give it an action, or mark the row as true in a column `terminated`.",
        )
    space = Space(states, actions, offsets, keys % len(actions))
    successors = np.where(goes_on, successors, space.end)
    landings = None if goes_on.all() else table.match("next_state", states, needed=False)
    durations = table.numbers("duration") if "duration" in table else None
    columns = pairs, successors, probabilities, rewards, landings, durations
    mdp = Entries(table.name, table.place, space, *columns).model()
    notes = mdp.notes if "reward" in table else (*mdp.notes, NO_REWARDS)
    return replace(mdp, costs=table.costs, notes=notes)


def _distinct(keys: Ints) -> tuple[Ints, Ints]:
    """`np.unique` with its inverse, which need not sort the rows of most files."""
    if (keys[1:] < keys[:-1]).any():
        return np.unique(keys, return_inverse=True)
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    return keys[starts], rows_of(np.append(starts, len(keys)))


def write_model_table(mdp: MDP, path: Path) -> None:
    space, outcomes = mdp.space, mdp.outcomes
    pairs = rows_of(outcomes.indptr)
    states, actions = _distinct_cells(space.states), _distinct_cells(space.actions)
    named, landings = outcomes.successors, outcomes.landings
    named = named if landings is None else np.where(landings < 0, named, landings)
    columns = {
        "state": label_column(space.states, space.state_of[pairs], states),
        "action": label_column(space.actions, space.action_ids[pairs], actions),
        "next_state": label_column(space.states, named, states),
        "probability": outcomes.probabilities,
        "cost" if mdp.costs else "reward": mdp.outcome_rewards,
    }
    if outcomes.durations is not None:
        columns["duration"] = outcomes.durations
    if mdp.episodic:
        columns["terminated"] = outcomes.successors == space.end
    write_table(path, columns)


def _distinct_cells(labels: Labels) -> list[str]:
    """Cells from which the labels come back undeclared: not as slips, nor text as numbers."""
    cells, first = to_cells(labels), dict[object, int]()
    numbers = all(type(label) is int for label in infer_labels(cells))
    for i, label in enumerate(labels):
        if type(label) is not int and from_cell(cells[i]) == cells[i]:
            if isinstance(label, str) and numbers:
                cells[i] = f"'{label}"
            elif first.setdefault(likeness(cells[i]), i) != i:
                cells[i] = literal(cells[i])
    return cells


def _refuse_other_kinds(table: Table) -> None:
    if str(table.cell("probability", 0)).startswith("["):
        raise table.error(0, "this is an interval model. Give each outcome one probability.")
    if "model" in table and len(models := table.cells("model", False).used()) > 1:
        row = int((table.cells("model", False).codes == models[1]).argmax())
        raise table.error(
            row,
            f"the file holds several models ({len(models)}, told apart by its idoutcome or model "
            "column), and the second starts here. Keep the rows of one.",
        )
