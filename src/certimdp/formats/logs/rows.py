"""Which rows of a log are samples, and which can be counted without bias."""

from dataclasses import dataclass

import numpy as np

from certimdp.formats.logs.episodes import Episodes, endings, require_boundaries
from certimdp.formats.logs.order import Order
from certimdp.formats.tables.columns import Names
from certimdp.formats.tables.table import Table
from certimdp.model.arrays import Bools, Ints


@dataclass(frozen=True)
class RowKinds:
    """Which rows were in a state, acted there, ended an episode, and have a known outcome."""

    visited: Bools
    acted: Bools
    terminated: Bools
    truncated: Bools
    complete: Bools
    episodes: Episodes | None

    @classmethod
    def of(cls, order: Order, names: Names) -> "RowKinds":
        table = order.log
        terminated, truncated = endings(table)
        acted = ~table.blank("action")
        logged = ~table.blank("next_state") if "next_state" in table else None
        if logged is None:
            require_boundaries(order, terminated | truncated | ~acted, "episode" in names)
        elif (logged | terminated).all() and acted.all():
            return cls(acted, acted, terminated, truncated, acted, None)
        episodes = Episodes.of(order, terminated, truncated)
        # A row with no action holds an episode's last state, and may carry its termination.
        terminated = terminated | (episodes.continues & episodes.ahead(terminated & ~acted))
        complete = terminated | (episodes.continues if logged is None else logged)
        if logged is not None:
            table.cells("action", needed=logged)
            marked = truncated | (~episodes.continues & ("episode" in table))
            table.refuse(
                acted & ~complete & ~marked,
                "the next_state is blank. Fill it in, or if the episode ends here, mark the "
                "row as true in a column `terminated` or `truncated`.",
            )
        if not acted.all():
            _refuse_rewards_without_action(table, ~acted)
        arrived = episodes.behind(~terminated & episodes.continues) & (logged is None)
        terminated, complete = terminated & acted, complete & acted
        return cls(acted | arrived, acted, terminated, truncated, complete, episodes)

    def usable(self, pairs: Ints, episodic: bool) -> tuple[Bools | slice, tuple[str, ...]]:
        """The rows that can be counted without bias, and what to say of the others."""
        if self.episodes is None:
            return slice(None), ()
        cut = self.acted & ~self.complete
        if not cut.any():
            return self.complete, ()
        note = f"Rows with no next state were left out: {cut.sum():,} of {self.acted.sum():,}."
        if not episodic:
            return self.complete, (
                f"{note} The process is taken to go on there, whatever made the log stop.",
            )
        kept = self.complete & self.episodes.before_cuts(np.maximum(pairs, 0), cut)
        if later := self.complete.sum() - kept.sum():
            note += (
                f" So were {later:,} later rows at the same pairs, which would overstate the "
                "chance to terminate. To keep them, log each episode's last state."
            )
        if not cut[:-1].any():
            return kept, (note,)
        return kept, (
            note,
            "The episodes are independent: the policy that wrote the log did not learn from one "
            "to the next. Logging each episode's last state would remove this assumption.",
        )


def stand_alone(table: Table) -> bool:
    """Whether each row is a whole transition, so that counting them needs no order."""
    if "next_state" not in table or table.blank("action").any():
        return False
    blank = table.blank("next_state")
    return not (blank.any() and (blank & ~endings(table)[0]).any())


def _refuse_rewards_without_action(table: Table, idle: Bools) -> None:
    table.refuse(
        idle & (np.nan_to_num(table.numbers("reward", needed=False)) != 0),
        "the action is blank, but there is a reward. Fill in the action, or put each reward on "
        "the row of the action that earned it.",
    )
