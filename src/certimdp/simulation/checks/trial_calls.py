"""Trial calls on fixed streams, and the tests that tell an unsound simulator by them.

An honest simulator gives the same outcome again on the same stream, or has fresh randomness of its
own, in which case two copies of it disagree as well.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import cycle, groupby
from time import perf_counter
from typing import Any
from zlib import crc32

import numpy as np

from certimdp.model.contradictions import checked_rewards
from certimdp.model.durations import checked_durations
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import plain
from certimdp.simulation.checks.generators import (
    UnsoundSimulator,
    digest_of,
    fixed_seed,
    looks_unseeded,
    restoring,
    states_of,
)
from certimdp.simulation.checks.seeding import generators_made, marks_of, move_on, place_of
from certimdp.simulation.execution.shipping import pack, unpack
from certimdp.simulation.execution.streams import (
    GLOBAL_NUMPY,
    GLOBAL_RANDOM,
    draw_compiled,
    draw_globals,
    reseed_globals,
    seed_compiled,
    stream,
)
from certimdp.simulation.sources.source import StepSource

EVIDENCE = 15  # An honest simulator gathers this much with a chance of at most 3**-15.
PATIENCE = 24  # Tries to wait for each piece of evidence.
REPEATS = 200
SAME_SEED, SEED_TRIES = 6, 40  # A seed is fixed if it comes so often in so many calls at a pair.
MAX_CARRIED = 16

Outcome = tuple[float, ...]  # The successor's number, the reward and any duration.


class TrialCalls:
    """Makes trial calls within an allowance, and counts them. Use it in `borrowed_globals`.

    Attributes:
        uses_globals: Whether a call has drawn from a global generator.
        fresh: Whether a call has made a generator that the system seeded.
    """

    def __init__(self, source: StepSource, allowance: float) -> None:
        self.source, self.allowance = source, allowance
        self.calls, self.seconds = 0, [0.0]
        self.uses_globals = self.fresh = False
        self._drew: list[bool] = []

    def affords(self, calls: int) -> bool:
        return self.calls + calls <= self.allowance

    def call(self, pair: int, key: object, copy: Any = None) -> Outcome:
        """One call, of the simulator or of a copy, on the stream that `key` names."""
        reseed_globals("trial", key)
        self._rng = stream("trial", key)
        successor, *paid = self.call_on(pair, self._rng, copy or self.source)
        problem = self.source.problem
        if problem.episodic and not problem.rule:  # Saved signatures do not say where it landed.
            successor = min(successor, problem.space.end)
        if problem.space.unlisted and successor < problem.space.end:
            successor = _name((copy or self.source).problem.space.states[successor])
        return successor, *paid

    def call_on(self, pair: int, rng: np.random.Generator, source: StepSource) -> Outcome:
        self.calls += 1
        pairs, start = np.array([pair]), perf_counter()
        successors, rewards, durations = source.outcomes(pairs, np.array([1]), rng)
        self.seconds.append(perf_counter() - start)
        checked_rewards(source.problem, pairs, successors, rewards)
        checked_durations(source.problem, pairs, durations)
        paid = (float(own[0]) for own in (rewards, durations) if own is not None)
        return int(successors[0]), *paid

    def first_call(self, pair: int, key: int) -> Outcome:
        """The next call of the first pass. `key` counts those from 0."""
        outcome, from_rng, otherwise = self._watched(pair, key)
        # The very first call may import or compile, and that may draw.
        self._drew.append(from_rng or (otherwise and key > 0))
        return outcome

    def repeats(self, pair: int, key: int, outcome: Outcome, generators: dict[str, Any]) -> bool:
        """Whether a call of the first pass has its `outcome` again. It must draw, if it did."""
        before = states_of(generators)
        again, *drew = self._watched(pair, key)
        idle = not any(drew) and before == states_of(generators)
        if again == outcome and self._drew[key] and idle:
            raise UnsoundSimulator(
                f"At {self.source.problem.space.describe(pair)}, step drew random numbers once and "
                "then reused them, as a cache does, so the outcome depends on earlier calls. That "
                "would make a false certificate. Cache only what is not random, and draw from "
                "`rng` in every call."
            )
        return again == outcome

    def _watched(self, pair: int, key: int) -> tuple[Outcome, bool, bool]:
        """A call, whether it drew from `rng`, and whether from a global or unseeded generator."""
        reseed_globals("trial", key)
        untouched = draw_globals()
        with generators_made(MAX_CARRIED) as made:
            outcome = self.call(pair, key)
        from_globals = draw_globals() != untouched
        self.uses_globals |= from_globals
        from_rng = digest_of(self._rng) != digest_of(stream("trial", key))
        return outcome, from_rng, from_globals or bool(marks_of(filter(looks_unseeded, made)))

    def require_no_fixed_seed(self, pairs: Sequence[int], carried: Sequence[Any]) -> None:
        """Make a call at each pair. Where that seeds a generator, see if more calls do so alike."""
        carried, rng = carried[:MAX_CARRIED], stream("seed trials")
        standing = GLOBAL_RANDOM, GLOBAL_NUMPY, *carried
        reseed_globals("seed trials")
        with restoring(carried):
            for pair in pairs:
                seen: Counter[Hashable] = Counter()
                for tries in range(1, SEED_TRIES + 1):
                    if not self.affords(1):
                        return
                    seen.update(self._marks(pair, rng, standing))
                    most = max(seen.values(), default=0)
                    if most == SAME_SEED:
                        raise fixed_seed(self.source.problem.space.describe(pair))
                    if most < min(tries, 2):
                        break

    def _marks(self, pair: int, rng: np.random.Generator, standing: Sequence[Any]) -> set[Hashable]:
        """The marks of one call: on generators that it makes, and on those that it finds."""
        places = []
        for generator in standing:
            move_on(generator)
            places.append(place_of(generator))
        seed_compiled(self.calls, self.calls)
        compiled = draw_compiled()
        seed_compiled(self.calls, self.calls)
        with generators_made(1000) as made:
            self.call_on(pair, rng, self.source)
        self.fresh |= any(map(looks_unseeded, made))
        return marks_of(made) | {*map(place_of, standing), *draw_compiled()} - {*places, *compiled}

    def require_no_memory(self, unsteady: Sequence[int], pairs: Sequence[int]) -> None:
        """Tell fresh randomness from state that is carried between calls.

        Two copies get the same calls, and the original gets others in between. With fresh
        randomness the three are alike, so where they differ, the original is the odd one out at
        most a third of the time.
        """
        try:
            payload = pack(self.source)
            one, two = unpack(payload), unpack(payload)
        except CertimdpError:
            return  # What cannot be copied cannot be told apart.
        evidence, others = 0, stream("trial order")
        for key, pair in enumerate(cycle(unsteady)):
            if not self.affords(4) or key >= PATIENCE * (evidence + 1):
                return
            outcome = self.call(pair, ("copy", key), one)
            if outcome != self.call(pair, ("copy", key), two):
                return
            self.call(pairs[int(others.integers(len(pairs)))], ("between", key))
            evidence += outcome != self.call(pair, ("copy", key))
            if evidence == EVIDENCE:
                raise self.memory_error(pair)

    def changed(
        self, pairs: Sequence[int], then: Sequence[Outcome], now: Sequence[Outcome]
    ) -> int | None:
        """A pair whose outcome is different for good, and not through rare fresh randomness."""
        for key, pair in enumerate(pairs):
            if now[key] != then[key] and self.affords(REPEATS):
                steady = all(self.call(pair, key) == now[key] for _ in range(REPEATS))
                return pair if steady else None
        return None

    def memory_error(self, pair: int) -> UnsoundSimulator:
        return UnsoundSimulator(
            f"At {self.source.problem.space.describe(pair)}, the outcome depends on earlier calls, "
            "which would make a false certificate. Start every call of step from the state that it "
            "is given, keep in the state whatever must be remembered, and draw from its `rng`. Do "
            "not walk through a history or a list of random numbers: pairs must be independent."
        )


def _name(state: Any) -> int:
    """A number for a state that has none yet. It is 0 if its text may differ between processes."""
    text = ascii(plain(state))
    return 0 if " at 0x" in text or "{" in text else crc32(text.encode())


def walks_through(name: str, shocks: bool) -> UnsoundSimulator:
    advice = "Draw from the `rng` argument of step. To certify from a history, use Shocks."
    if shocks:
        advice = "Give the history itself to certify, as shocks.observe(history)."
    return UnsoundSimulator(
        f"step walks through `{name}`, so its outcome depends on earlier calls. A history that is "
        f"replayed, or shared by pairs, makes a false certificate. {advice}"
    )


def returns(states: Sequence[str]) -> bool:
    """Whether a generator came back to a state, which one that only advances never does."""
    return len(list(groupby(states))) > len(set(states))
