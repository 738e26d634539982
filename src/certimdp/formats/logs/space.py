"""The states and actions of a log: those declared, and the rest as the log shows them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from certimdp.formats.tables.labelling import collect_labels, likeness
from certimdp.formats.tables.table import Table
from certimdp.model.arrays import Bools, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import MAX_LABELS, Labels
from certimdp.model.space import Actions, Space

MISSING_MARKS = ("na", "n/a", "nan", "null", "none", "<na>", "#n/a", "\\n", "-", "?")


@dataclass(frozen=True)
class Numbered:
    """Each row's state, pair and logged successor, and how the space came about, in words."""

    space: Space
    states: Ints
    pairs: Ints
    successors: Ints | None
    notes: tuple[str, ...]


def number_rows(
    table: Table,
    states: Iterable[Hashable] | Space | None,
    actions: Actions | None,
    visited: Bools,
    acted: Bools,
    arrived: Bools | None,
) -> Numbered:
    """Number a row's state if `visited`, its pair if `acted`, and its successor if `arrived`."""
    space = states if isinstance(states, Space) else None
    columns = {"state": visited} | ({} if arrived is None else {"next_state": arrived})
    notes = []
    if states is None:
        labels, numbers = collect_labels(table, "state", columns)
        _refuse_respellings(table, labels)
        if arrived is not None:
            _refuse_missing_marks(table, labels, numbers[0], numbers[1], arrived)
        notes.append(f"The {len(labels):,} states were taken from the log, not declared.")
    else:
        labels = states.states if isinstance(states, Space) else _declared(states)
        numbers = [table.match(role, labels, rows) for role, rows in columns.items()]

    if space is None and actions is None:
        seen, (moves,) = collect_labels(table, "action", {"action": acted})
        _refuse_respellings(table, seen)
        if len(labels) * len(seen) > MAX_LABELS:
            raise CertimdpError(
                f"{table.name} has {len(labels):,} states and {len(seen):,} actions, and the limit "
                f"is {MAX_LABELS:,} pairs. Group values that are nearly continuous into bins."
            )
        space = Space.of(labels.items, seen)
        pairs: Ints = numbers[0] * np.int32(len(seen))
        pairs += moves
        notes.append(
            f"The {len(seen):,} actions were taken from the log, not declared, and each is taken "
            "to be possible in every state."
        )
    else:
        space = space or Space.of(labels.items, () if actions is None else actions)
        pairs = table.pairs(space, acted, numbers[0])
    return Numbered(space, numbers[0], pairs, None if arrived is None else numbers[1], tuple(notes))


def _declared(states: Iterable[Hashable]) -> Labels:
    return Space.of(states, [None]).states


def _refuse_respellings(table: Table, labels: Labels) -> None:
    """`Low` beside `low` is more often a slip than a second state, and splits its samples."""
    first: dict[object, object] = {}
    for label in (label for label in labels if isinstance(label, str)):
        other = first.setdefault(likeness(label), label)
        if other != label:
            raise CertimdpError(
                f"{table.name} has the {labels.kind}s {other!r} and {label!r}. Spell them alike, "
                f"or if they differ, declare them with --{labels.kind}s ({labels.kind}s=)."
            )


def _refuse_missing_marks(
    table: Table, labels: Labels, states: Ints, successors: Ints, arrived: Bools
) -> None:
    """`NA` is a state if the log acts in it. If it is only arrived at, it may be a blank."""
    for number, label in enumerate(labels):
        if isinstance(label, str) and label.lower() in MISSING_MARKS and number not in states:
            raise table.error(
                int(((successors == number) & arrived).argmax()),
                f"the next_state {label!r} may be a state or a missing value. Leave the cell empty "
                "if it is missing, or declare the states with --states (states=).",
            )
