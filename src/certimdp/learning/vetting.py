"""When a run checks its simulator, and how those calls are paid for."""

from dataclasses import replace

from certimdp.learning.loop import Loop
from certimdp.learning.resuming import changed
from certimdp.samples.samples import total
from certimdp.simulation.checks.generators import replayed
from certimdp.simulation.checks.guards import Signature, audit, differences, examine
from certimdp.simulation.execution.engines import Engine
from certimdp.storage.checkpoint import Run

AUDIT_GROWTH = 16


class Vetting:
    """`signature` describes the live simulator. The checks leave the method its sure `need`."""

    def __init__(self, loop: Loop, engine: Engine, need: int) -> None:
        self.loop, self.engine, self.need = loop, engine, need
        self.signature = Signature({})

    def checked(self) -> Run:
        """The run, after a check of the simulator at its start and whenever it has grown a lot."""
        run = self.loop.run
        if run.signature is None:
            calls = self._examine(None, self._allowance())
            signature = self.signature
        elif run.signature.repeatable and run.samples.calls >= AUDIT_GROWTH * run.audited:
            signature, calls = self.engine.call(audit, run.signature, self._allowance())
        else:
            return run
        run = self._charged(calls)
        return replace(run, signature=signature, audited=max(256, run.samples.calls))

    def recognise(self) -> None:
        """Make sure, as far as can be, that the folder's samples came from this simulator."""
        loop, old = self.loop, self.loop.run.signature
        assert loop.folder is not None
        if old is not None:
            allowance = self._allowance()
            calls = self._examine(old.pairs, max(allowance, 2 * len(old.pairs)))
            if found := self.engine.call(differences, old, self.signature):
                raise changed(loop.folder.path, "; ".join(found[:3]))
            # A resumed run must equal an unbroken one, so these calls count only under a new task.
            loop.run = self._charged(0 if loop.same_question else int(min(allowance, calls)))
        elif loop.run.rounds:
            raise changed(loop.folder.path, "they were told from outside")
        loop.unrecognised = False

    def _allowance(self) -> float:
        run, owed = self.loop.run, self.loop.run.samples.owed
        promised = owed.batches.sizes if owed and run.request is None else run.request
        kept = max(0 if promised is None else total(promised), self.need - run.samples.calls)
        return max(0, self.loop.calls_left - kept)

    def _examine(self, pairs: tuple[int, ...] | None, allowance: float) -> int:
        self.signature, calls = self.engine.call(examine, pairs, allowance, self.engine.copies)
        for stream in self._own_streams().keys() & self.loop.run.samples.streams:
            raise replayed(self._own_streams()[stream])
        return calls

    def _own_streams(self) -> dict[str, str]:
        """A generator that only looks unseeded starts in the same state again on a restart."""
        return {f"generator {state}": name for name, state in self.signature.unseeded.items()}

    def _charged(self, calls: int) -> Run:
        samples = self.loop.run.samples
        streams = samples.streams | frozenset(self._own_streams())
        samples = replace(samples, streams=streams, checks=samples.checks + calls)
        return replace(self.loop.run, samples=samples)
