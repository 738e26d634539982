"""The declarations `successors`, `rewards` and `known`, read from tables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from certimdp.formats.explicit.choices import IGNORED
from certimdp.formats.files import kind_of
from certimdp.formats.models import read_mdp
from certimdp.formats.rounding import Entries
from certimdp.formats.tables.columns import Columns
from certimdp.formats.tables.table import Table, Tabular, read_table
from certimdp.formats.tables.writing import label_column, pair_columns
from certimdp.model.arrays import Bools, Ints, rows_of
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.model.space import Space

PAIR, ENDING = ("state", "action"), ("terminated", "done")


@dataclass
class DeclarationTables:
    """Turns the declarations that are tables into functions, and remembers how it read them."""

    space: Space
    rewarded: bool
    encoding: str | None = None
    timed: bool = False
    costs: bool = False
    notes: list[str] = field(default_factory=list)

    def read(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given`, with each path or DataFrame replaced."""
        readers = {"successors": self._successors, "rewards": self._rewards, "known": self._known}
        return {
            name: readers[name](value)
            if name in readers and isinstance(value, str | PathLike | pd.DataFrame)
            else value
            for name, value in given.items()
        }

    def noted(self, problem: Problem) -> Problem:
        """`problem`, with what the tables say beside the declarations."""
        notes = *problem.notes, *self.notes
        return replace(problem, costs=problem.costs or self.costs, notes=notes)

    def _successors(self, source: Tabular) -> Callable[..., Any]:
        if not isinstance(source, pd.DataFrame) and kind_of(Path(source)) in (".drn", ".tra"):
            table = self._table(_moves_in(Path(source)), ("next_state",))
            table.name = f"{source}, as a table of its transitions"
        else:
            table = self._table(source, ("next_state",))
        listed: dict[int, list[Any]] = {}
        for pair, goal in self._rows(table, self._goals(table)):
            listed.setdefault(pair, []).append(self._label(goal))
        return lambda *pair: listed.get(self.space.pair(*pair))

    def _rewards(self, source: Tabular) -> Callable[..., Any]:
        """Rows for the same transition give the range that holds them all."""
        table = self._table(source, (), "next_state", "reward", "low", "high")
        ends = ("low", "high") if "low" in table or "high" in table else ("reward", "reward")
        if not all(end in table for end in ends):
            raise CertimdpError(f"{table.name} needs a column `reward`, or `low` and `high`.")
        low, high = map(table.numbers, ends)
        table.refuse(low > high, "low is above high. Swap them.")
        goals = self._goals(table) if "next_state" in table else np.full(len(table), self.space.end)
        ranges: dict[tuple[int, Any], tuple[float, float]] = {}
        for pair, goal, least, most in self._rows(table, goals, low, high):
            before = ranges.get(key := (pair, self._label(goal)), (least, most))
            ranges[key] = min(before[0], least), max(before[1], most)
        if "next_state" in table:
            return lambda state, action, goal: ranges.get((self.space.pair(state, action), goal))
        return lambda state, action: ranges.get((self.space.pair(state, action), None))

    def _known(self, source: Tabular) -> dict[Any, list[tuple[Any, ...]]]:
        """The rows are read as a model's, in which each of the other pairs stays where it is."""
        space = self.space
        amounts = ("reward",) * self.rewarded + ("duration",) * self.timed
        table = self._table(source, ("next_state", "probability", *amounts))
        pairs, goals = table.pairs(space), self._goals(table)
        rest = np.setdiff1d(np.arange(space.n_pairs), pairs)
        rewards = table.numbers("reward") if self.rewarded else np.zeros(len(table))
        named = table.match("next_state", space.states, needed=False)
        columns = (
            np.r_[pairs, rest],
            np.r_[goals, space.state_of[rest]],
            np.r_[table.numbers("probability"), np.ones(len(rest))],
            np.r_[rewards, np.zeros(len(rest))],
            np.r_[named, space.state_of[rest]],
            np.r_[table.numbers("duration"), np.ones(len(rest))] if self.timed else None,
        )
        model = Entries(table.name, table.place, space, *columns).model()
        self.notes += [f"{table.name}: {note}" for note in model.notes]
        rows, paid, known = model.outcomes, model.outcome_rewards, {}
        ended, taken = (
            rows.successors == space.end,
            [] if rows.durations is None else [rows.durations],
        )
        last = np.where(ended, -1 if rows.landings is None else rows.landings, rows.successors)
        for pair in np.unique(pairs).tolist():
            known[space.labels(pair)] = [
                (
                    self._label(last[k]),
                    rows.probabilities[k],
                    paid[k],
                    *(t[k] for t in taken),
                    ended[k],
                )
                for k in range(rows.indptr[pair], rows.indptr[pair + 1])
            ]
        return known

    def _table(self, source: Tabular, required: tuple[str, ...], *optional: str) -> Table:
        optional += ENDING + ("probability",) * ("probability" not in required)
        wanted = Columns(PAIR + required, optional, nameable=False)
        table = read_table(source, wanted, encoding=self.encoding)
        self.costs |= table.costs
        return table

    def _goals(self, table: Table) -> Ints:
        ended: Bools = table.flags("terminated" if "terminated" in table else "done")
        return np.where(ended, self.space.end, table.match("next_state", self.space.states, ~ended))

    def _rows(self, table: Table, *columns: Any) -> Any:
        """Each row's pair and `columns`. A model's row of probability 0 is no outcome."""
        kept = table.numbers("probability", False) != 0 if "probability" in table else slice(None)
        return zip(*(x[kept].tolist() for x in (table.pairs(self.space), *columns)), strict=True)

    def _label(self, state: int) -> Any:
        return self.space.states[state] if 0 <= state < self.space.end else None


def _moves_in(path: Path) -> pd.DataFrame:
    """The transitions of an explicit model."""
    model = read_mdp(path, reward_model=IGNORED)
    columns = pair_columns(model.space, rows_of(model.outcomes.indptr))
    goals = label_column(model.space.states, model.outcomes.successors)
    return pd.DataFrame({**columns, "next_state": goals})
