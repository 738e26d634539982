"""Where the terminations of a log landed."""

import numpy as np

from certimdp.formats.logs.rows import RowKinds
from certimdp.formats.tables.table import Table
from certimdp.model.arrays import Ints
from certimdp.model.space import Space


def terminations(table: Table, rows: RowKinds, space: Space) -> Ints:
    """The successor number of each row that terminates.

    A blank next state is no state, as None is from a step function, provided that the log names
    the next state of some other termination. If it never does, it has not recorded them.
    """
    over = np.flatnonzero(rows.terminated)
    found = np.full(len(over), space.end)
    if not len(over):
        return found
    if "next_state" in table and not table.blank("next_state")[over].all():
        states = table.match("next_state", space.states, needed=False)
        found = space.landed(states[over], ~table.blank("next_state")[over])
    if episodes := rows.episodes:
        last = episodes.closed & ~episodes.ahead(table.blank("state"))
        last = (last & table.blank("next_state") if "next_state" in table else last)[over]
        states = episodes.ahead(table.match("state", space.states, needed=False))
        found[last] = space.landed(states[over[last]], named=True)
    return found
