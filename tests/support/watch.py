"""A clock that only simulator calls move."""

import sys
from importlib import import_module
from threading import Lock

from simulators import walk

READERS = {
    "learning.clock": ["monotonic"],
    "learning.driver": ["monotonic", "time"],
    "learning.learner": ["time"],
    "results.run": ["time"],
    "simulation.checks.trial_calls": ["perf_counter"],
    "simulation.execution.jobs": ["perf_counter", "time"],
    "simulation.sources.plain": ["time"],
    "simulation.sources.vectorised": ["time"],
}


class Watch:
    """`now`, and the `outcomes` of all calls, each with whether it was a sample or a trial."""

    def __init__(self, monkeypatch):
        self.now, self.outcomes, self.lock = 0.0, [], Lock()
        monkeypatch.setattr(sys, "watch", self, raising=False)  # Out of reach of a step's copies.
        for module, names in READERS.items():
            for name in names:
                monkeypatch.setattr(import_module(f"certimdp.{module}"), name, lambda: self.now)

    @staticmethod
    def spend(seconds, outcome):
        frame = sys._getframe()
        while frame and frame.f_code.co_name != "run_job":
            frame = frame.f_back
        with sys.watch.lock:
            sys.watch.now += seconds
            sys.watch.outcomes.append((outcome, frame is not None))
        return outcome


def costing(seconds):
    """The ring's step, at so many seconds a call."""
    return lambda state, action, rng: Watch.spend(seconds, walk(state, action, rng))
