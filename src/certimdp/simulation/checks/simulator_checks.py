"""The checks of a simulator, as a run sees them. Each makes at most `allowance` calls."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from certimdp.model.building.growth import restricted
from certimdp.model.problem import Problem
from certimdp.samples.batches import Batches
from certimdp.samples.samples import Samples
from certimdp.simulation.checks.generators import replayed
from certimdp.simulation.checks.signature import Signature, audit, differences, examine
from certimdp.simulation.execution.engines import Engine
from certimdp.simulation.execution.jobs import Job
from certimdp.simulation.sources.sketch import on_part, parcel_of
from certimdp.simulation.sources.source import Source, StepSource


@dataclass(frozen=True)
class Check:
    """A check that was passed: its calls, the simulator's own streams, and any new signature."""

    calls: int
    streams: frozenset[str] = frozenset()
    signature: Signature | None = None


class SimulatorChecks:
    """Each check raises `UnsoundSimulator` or passes. `signature` describes the live simulator."""

    def __init__(self, engine: Engine[Source]) -> None:
        self.engine, self.signature = engine, Signature({})
        self.part: Problem | None = None

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.part is None:
            return self.engine.call(function, *arguments)
        return self.engine.call(on_part, parcel_of(self.part), function, *arguments)[0]

    def first(self, samples: Samples, allowance: float, like: Signature, seconds: float) -> Check:
        """Before the simulator adds to `samples`, in a run that has `seconds` left.

        It is tried at the pairs and the states that `like` has, if any.
        """
        engine, used = self.engine, set() if self.part else samples.streams
        if like.states:
            self.part = restricted(samples.problem, np.array(like.states))[0]
        signature, calls = self._call(examine, like.pairs, allowance, engine.copies, seconds)
        self.signature = replace(signature, states=like.states)
        engine.may_repeat &= signature.repeatable or not isinstance(engine.source, StepSource)
        # A generator that only looks unseeded starts in the same state again on a restart.
        own = {f"generator {state}": name for name, state in self.signature.unseeded.items()}
        for stream in own.keys() & used:
            raise replayed(own[stream])
        return Check(calls, frozenset(own), self.signature)

    def again(self, old: Signature, allowance: float) -> Check:
        """Later in a run."""
        signature, calls = self._call(audit, old, allowance)
        self.engine.may_repeat &= signature.repeatable
        return Check(calls, signature=signature)

    def changes_since(self, old: Signature) -> list[str]:
        """How the simulator differs from the one behind `old`, after `first` on the same pairs."""
        return self._call(differences, old, self.signature)

    def job(self, key: tuple[int, ...], batches: Batches, deadline: float = inf) -> Job:
        """Work that goes on checking the simulator while it is sampled."""
        signature = self.signature
        own = *signature.reseeded, *signature.unseeded
        return Job(batches, key, own, signature.uses_globals, deadline)
