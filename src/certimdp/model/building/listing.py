"""Models given as a list of transitions between labels."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from certimdp.model.arrays import Floats, Ints, indptr_of, inverse
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels
from certimdp.model.space import Space

FORM = "(state, action, next_state, probability, reward[, terminated])"


def entries_of_rows(
    rows: Iterable[Sequence[Any]],
) -> tuple[Space, Ints, Ints, Floats, Floats, Ints]:
    """The arguments of `MDP.from_entries`. States and actions keep their order of appearance."""
    if not isinstance(rows, Iterable) or isinstance(rows, str) or hasattr(rows, "columns"):
        raise CertimdpError(f"Give rows of {FORM}. For a file or a DataFrame, use read_mdp.")
    pair_of: dict[tuple[Any, Any], int] = {}
    pairs, targets, chances, rewards, ended = [], [], [], [], []
    for number, row in enumerate(rows, 1):
        try:
            state, action, target, chance, reward, *flag = row
            if flag not in ([], [False], [True]):
                raise ValueError("terminated is one value, True or False")
            hash(target)
            pairs.append(pair_of.setdefault((state, action), len(pair_of)))
            targets.append(target)
            ended.append(any(flag))
            chances.append(float(chance))
            rewards.append(float(reward))
        except (TypeError, ValueError, OverflowError) as error:
            raise CertimdpError(
                f"Row {number} is {row!r} ({error}). Make it {FORM}, with hashable labels."
            ) from None
    states = Labels(dict.fromkeys(state for state, _ in pair_of))
    actions = Labels(dict.fromkeys(action for _, action in pair_of), "action")
    owners = np.array([states.positions[state] for state, _ in pair_of], np.intp)
    ids = np.array([actions.positions[action] for _, action in pair_of], np.intp)
    order = np.argsort(owners, kind="stable")
    space = Space(states, actions, indptr_of(owners, len(states)), ids[order])
    placed, probabilities = inverse(order)[pairs], np.array(chances)
    named = np.array([states.positions.get(target, -1) for target in targets])
    successors = np.where(ended, space.end, named)
    for at in np.flatnonzero((successors < 0) & (probabilities != 0))[:1]:
        raise CertimdpError(
            f"At {space.describe(placed[at])}, the next state {targets[at]!r} has no action. "
            "Add rows for it, or mark the transition as terminated."
        )
    return space, placed, successors, probabilities, np.array(rewards), named
