"""The checks of a simulator, as a run sees them. Each makes at most `allowance` calls."""

from dataclasses import dataclass
from math import inf

from certimdp.samples.batches import Batches
from certimdp.samples.samples import Samples
from certimdp.simulation.checks.generators import replayed
from certimdp.simulation.checks.signature import Signature, audit, differences, examine
from certimdp.simulation.execution.engines import Engine
from certimdp.simulation.execution.jobs import Job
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

    def first(
        self, samples: Samples, allowance: float, pairs: tuple[int, ...] | None, seconds: float
    ) -> Check:
        """Before the simulator adds to `samples`, in a run that has `seconds` left."""
        engine = self.engine
        self.signature, calls = engine.call(examine, pairs, allowance, engine.copies, seconds)
        engine.may_repeat = self.signature.repeatable or not isinstance(engine.source, StepSource)
        # A generator that only looks unseeded starts in the same state again on a restart.
        own = {f"generator {state}": name for name, state in self.signature.unseeded.items()}
        for stream in own.keys() & samples.streams:
            raise replayed(own[stream])
        return Check(calls, frozenset(own), self.signature)

    def again(self, old: Signature, allowance: float) -> Check:
        """Later in a run."""
        signature, calls = self.engine.call(audit, old, allowance)
        self.engine.may_repeat &= signature.repeatable
        return Check(calls, signature=signature)

    def changes_since(self, old: Signature) -> list[str]:
        """How the simulator differs from the one behind `old`, after `first` on the same pairs."""
        return self.engine.call(differences, old, self.signature)

    def job(self, key: tuple[int, ...], batches: Batches, deadline: float = inf) -> Job:
        """Work that goes on checking the simulator while it is sampled."""
        signature = self.signature
        own = *signature.reseeded, *signature.unseeded
        return Job(batches, key, own, signature.uses_globals, deadline)
