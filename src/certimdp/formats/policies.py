"""Tables with a row per state: a policy, or a start distribution."""

from typing import TYPE_CHECKING, Any

import numpy as np

from certimdp.formats.tables.columns import Columns, Names
from certimdp.formats.tables.table import Table, Tabular, read_table
from certimdp.model.arrays import Floats, Ints, row_sums
from certimdp.model.errors import CertimdpError
from certimdp.model.policy import Policy, RandomisedPolicy, Schedule
from certimdp.model.space import Space

if TYPE_CHECKING:
    from certimdp.model.mdp import MDP
    from certimdp.samples.samples import Samples
    from certimdp.simulation.simulator import Simulator

SUM_TOLERANCE = 2e-3
ROLES = ("state", "action"), ("probability", "step")


def read_policy(
    path: Tabular,
    space: "Space | MDP | Samples | Simulator",
    *,
    columns: Names | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Policy | RandomisedPolicy:
    """Read the columns `state` and `action`, for the states of a model, a simulator or samples.

    A randomised policy has a row for each action that it may play, and a column `probability`.
    With a column `step`, which counts from 0, the result is a `Schedule`.
    """
    space, wanted = _space_of(space), Columns(*ROLES, columns or {}, nameable=columns is not None)
    return _policy_in(read_table(path, wanted, sheet=sheet, encoding=encoding), space)


def read_policy_beside(
    path: Tabular, space: Space, names: Names, encoding: str | None
) -> Policy | RandomisedPolicy:
    """A policy whose state and action may go by the `names` that they have in another table."""
    wanted = Columns(*ROLES, nameable=False, fallbacks={role: names.get(role) for role in ROLES[0]})
    return _policy_in(read_table(path, wanted, encoding=encoding), space)


def _policy_in(table: Table, space: Space) -> Policy | RandomisedPolicy:
    pairs = table.pairs(space)
    states = space.state_of[pairs]
    steps = _steps(table, space.n_states)
    chosen, timed = np.full((steps.max() + 1, space.n_states), -1), bool(steps.any())
    chosen[steps, states] = pairs
    if "probability" not in table and (differs := chosen[steps, states] != pairs).any():
        row = int(differs.argmax())
        again = int(np.flatnonzero((states == states[row]) & (steps == steps[row]))[-1])
        raise table.error(
            again,
            f"state {table.cell('state', row)!r} already has another action, in "
            f"{table.place(row)}. Give each state one action"
            + (" at each step." if timed else ", or add a column `probability` or `step`."),
        )
    step = int((chosen < 0).any(axis=1).argmax())
    if len(missing := np.flatnonzero(chosen[step] < 0)):
        when = f" at step {step}, counting from 0" * timed
        raise CertimdpError(
            f"{table.name} has no action for state {space.states[missing[0]]!r}{when} "
            f"({len(missing):,} of {space.n_states:,} states lack one). Add a row for each."
        )
    if timed:
        return Schedule(space, chosen - space.offsets[:-1])
    return _randomised(table, space, pairs) if "probability" in table else Policy(space, chosen[0])


def _steps(table: Table, n_states: int) -> Ints:
    """The step of each row. A policy with one row for each state has none, whatever its columns."""
    if "step" not in table or len(table) <= n_states:
        return np.zeros(len(table), np.intp)
    steps = table.numbers("step")
    wrong = (steps < 0) | (steps % 1 != 0) | (steps > 2 * len(table) / n_states)
    table.refuse(wrong, "the steps must run 0, 1, 2 and so on, each with a row for every state.")
    if "probability" in table and steps.any():
        raise CertimdpError(
            f"{table.name} has both steps and probabilities. A policy that changes with time needs "
            "one action for each step and state."
        )
    return steps.astype(np.intp)


def _randomised(table: Table, space: Space, pairs: Ints) -> Policy | RandomisedPolicy:
    chances = _probabilities(table)
    weights = np.bincount(pairs, chances, space.n_pairs)
    totals = row_sums(space.offsets, weights)[space.state_of]
    if (wrong := np.abs(totals[pairs] - 1) > SUM_TOLERANCE).any():
        row = int(wrong.argmax())
        raise table.error(
            row,
            f"in state {table.cell('state', row)!r}, the probabilities sum to "
            f"{totals[pairs[row]]:.10g}. Make that 1; or if they are not the chances to play the "
            "actions, rename their column.",
        )
    if np.count_nonzero(weights) == space.n_states:
        return Policy(space, np.flatnonzero(weights))
    return RandomisedPolicy(space, weights / totals)


def _probabilities(table: Table) -> Floats:
    chances = table.numbers("probability")
    if chances.min() < 0:
        raise table.error(int(chances.argmin()), "the probability is negative. Correct it.")
    return chances


def read_start(path: Tabular, space: Space, *, encoding: str | None = None) -> dict[Any, float]:
    """Read a start distribution from the columns `state` and `probability`."""
    table = read_table(path, Columns(("state", "probability"), nameable=False), encoding=encoding)
    states, chances = table.match("state", space.states), _probabilities(table)
    if abs(chances.sum() - 1) > SUM_TOLERANCE:
        raise CertimdpError(
            f"{table.name}: the start probabilities sum to {chances.sum():.10g}. Make that 1."
        )
    weights = np.bincount(states, chances / chances.sum())
    return {space.states[state]: float(weights[state]) for state in np.flatnonzero(weights)}


def _space_of(owner: object) -> Space:
    owner = getattr(owner, "problem", owner)
    if not isinstance(space := getattr(owner, "space", owner), Space):
        raise CertimdpError(f"Give the policy's model, simulator or samples, not {owner!r}.")
    return space
