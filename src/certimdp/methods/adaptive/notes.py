"""What the default method remembers between rounds."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from certimdp.methods.adaptive.allocation import Allocation, Plans
from certimdp.methods.method import Memory

_PLAN = "calls", "rise", "prices", "starts", "cost"  # These names are in checkpoints.


@dataclass(frozen=True)
class Notes:
    """The last round's `bound`, its `aim` (0 before the first plan) and its `plans`.

    `misses` counts the rounds in which the plan was met and the bound was not. `looked` is the
    number of calls when the bracket's rivals were last planned.
    """

    bound: float = np.inf
    aim: float = 0.0
    misses: int = 0
    plans: Plans = field(default_factory=dict)
    looked: float = 0.0

    @classmethod
    def of(cls, memory: Memory) -> Self:
        own: dict[str, Any] = {key: x if x.ndim else x.item() for key, x in memory.items()}
        ways = [key.removesuffix(".cost") for key in own if key.endswith(".cost")]
        plans = {way: Allocation(*(own[f"{way}.{name}"] for name in _PLAN)) for way in ways}
        numbers = own.get("bound", np.inf), own.get("aim", 0.0), own.get("misses", 0)
        return cls(*numbers, plans, own.get("looked", 0.0))

    def memory(self) -> Memory:
        own = {"bound": self.bound, "aim": self.aim, "misses": self.misses, "looked": self.looked}
        for way, plan in self.plans.items():
            own |= {f"{way}.{name}": x for name, x in zip(_PLAN, vars(plan).values(), strict=True)}
        return {key: np.asarray(value) for key, value in own.items()}
