"""States that are not listed: the order of those met, and what is done in the others."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from certimdp.model.arrays import Ints
from certimdp.model.space import Space
from certimdp.report.terminal import shortened

if TYPE_CHECKING:
    from certimdp.results.result import Result


def shown_order(space: Space) -> Ints:
    """State numbers: as listed, or else sorted if they can be, since discovery is by chance."""
    if space.unlisted:
        with suppress(TypeError):
            return np.array(sorted(range(space.n_states), key=space.states.__getitem__), np.int64)
    return np.arange(space.n_states)


def elsewhere(result: "Result") -> str:
    """What the policy does in a state that was never met. Empty if the states are listed."""
    if (unlisted := result.samples.space.unlisted) is None:
        return ""
    fallback, shared = (unlisted.constants.get(name) for name in ("fallback", "actions"))
    if result.task.policy is not None:
        does = "acts as it was given"
    elif result.task.baseline is not None:
        does = "follows the baseline"
    elif "fallback" in unlisted.by_state:
        does = "takes the action that the fallback function gives"
    elif shared:
        does = f"takes the action {shortened((fallback or shared)[0], 80)}"
    elif fallback:
        does = f"takes the action {shortened(fallback[0], 80)} if it can, or else the first there"
    else:
        does = "takes the first of that state's actions"
    return f"In any other state, the policy {does}."
