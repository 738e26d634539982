"""A table with a value for each state."""

from typing import Any

import numpy as np

from certimdp.formats.tables.columns import Columns
from certimdp.formats.tables.table import Tabular, read_table
from certimdp.model.space import Space


def read_values(path: Tabular, space: Space) -> dict[Any, float]:
    """Read the columns `state` and `value`."""
    table = read_table(path, Columns(("state", "value"), nameable=False))
    states, values = table.match("state", space.states), table.numbers("value")
    repeated = np.ones(len(states), bool)
    repeated[np.unique(states, return_index=True)[1]] = False
    if repeated.any():
        row = int(repeated.argmax())
        raise table.error(row, f"state {table.cell('state', row)!r} is listed twice. List it once.")
    return {space.states[s]: v for s, v in zip(states.tolist(), values.tolist(), strict=True)}
