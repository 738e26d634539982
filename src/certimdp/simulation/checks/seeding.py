"""Noticing that a step function seeds a generator, and with what.

No test of outcomes can tell `default_rng(4).random()` from a constant, so the generators themselves
are watched. Each seeding leaves a *mark*. A fixed seed leaves the same mark on every stream, and a
seed taken from `rng` does not.
"""

import gc
import random
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import numpy as np
from numpy.random import bit_generator
from numpy.random.bit_generator import ISeedSequence

from certimdp.simulation.checks.generators import digest_of

WORDS = 624  # A Mersenne Twister makes this many numbers at a time.
_python_seed = random.Random.seed
_watchers: dict[int, tuple[list[Any], int]] = {}  # By thread: those made, and the most to keep.
_lock = threading.Lock()


def _note(find: Callable[[], list[Any]]) -> None:
    made, most = _watchers.get(threading.get_ident(), ([], 0))
    if len(made) < most:
        made += find()


def _newest_bit_generator() -> list[Any]:
    """The young objects are listed and let go within one C call: some are still being built."""
    young = chain.from_iterable(map(gc.get_objects, [0]))
    with suppress(ReferenceError):
        return list(filter(np.random.BitGenerator.__instancecheck__, young))[-1:]
    return []


def _noted_seed(self: random.Random, *arguments: Any, **options: Any) -> None:
    _python_seed(self, *arguments, **options)
    _note(lambda: [self])


class _Noting(type):
    """numpy's classes cannot be wrapped, but each new one asks if its seed is an ISeedSequence."""

    def __instancecheck__(cls, seed: object) -> bool:
        _note(_newest_bit_generator)
        return isinstance(seed, ISeedSequence)


_NOTED_SEQUENCE = _Noting("ISeedSequence", (), {})


def _install(python_seed: Any, sequence: Any) -> None:
    random.Random.seed = python_seed  # type: ignore[method-assign]
    vars(bit_generator)["ISeedSequence"] = sequence


@contextmanager
def generators_made(most: int) -> Iterator[list[Any]]:
    """A list that receives the first `most` generators that this thread makes inside."""
    made: list[Any] = []
    gc.collect(0)  # So that few objects are young, and new ones stay so.
    with _lock:
        outer = _watchers.get(thread := threading.get_ident())  # A step may call `learn` itself.
        _watchers[thread] = made, most
        _install(_noted_seed, _NOTED_SEQUENCE)
    try:
        yield made
    finally:
        with _lock:
            del _watchers[thread]
            if outer:
                _watchers[thread] = outer
            if not _watchers:
                _install(_python_seed, ISeedSequence)


def marks_of(made: Iterable[Any]) -> set[Hashable]:
    """The marks of the new generators that were drawn from, however many numbers that took."""
    marks: set[Hashable] = set()
    for generator in made:
        seeds = getattr(generator, "seed_seq", None)
        if isinstance(generator, random.Random):
            if generator.getstate()[1][-1] != WORDS:
                marks.add(place_of(generator))
        elif type(seeds) is not np.random.SeedSequence:
            marks.add(place_of(generator))
        elif digest_of(generator) != digest_of(type(generator)(seeds)):
            marks |= {place_of(generator), (repr(seeds.entropy), seeds.spawn_key)}
    return marks


def place_of(generator: Any) -> Hashable:
    """Where a generator is in its sequence. For a Mersenne Twister, to the nearest `WORDS`."""
    if isinstance(generator, random.Random):
        return generator.getstate()[1][:8]
    if isinstance(generator, np.random.RandomState):
        state: Any = generator.get_state(legacy=False)["state"]
    else:
        state = getattr(generator, "bit_generator", generator).state["state"]
    return state["key"][:8].tobytes() if len(state.get("key", ())) == WORDS else repr(state)


def move_on(generator: Any) -> None:
    """Take a generator to a new place, from which only seeding can bring it back."""
    if isinstance(generator, random.Random):
        generator.getrandbits(32 * WORDS)
    elif isinstance(generator, np.random.BitGenerator):
        generator.random_raw(WORDS)
    else:
        generator.random(WORDS)


class Ledger:
    """The marks that batches have left, to find a fixed seed in a branch that is seldom taken."""

    REPEATS, MAX_MARKS = 8, 10_000

    def __init__(self, n_pairs: int) -> None:
        self._tables = n_pairs  # A cache may build one for each pair, all from one seed.
        self._counts: Counter[Hashable] = Counter()
        self._made = 0
        self._streaks: dict[int, dict[Hashable, int]] = {}

    def repeats(self, pair: int, made: list[Any], draws: Iterable[float]) -> bool:
        """Note a batch's generators and the global ones' next draws. Is any too common by now?

        That is in `REPEATS` successive batches of a pair, or in one of every `REPEATS` generators.
        """
        marks = [mark for generator in made for mark in marks_of([generator])]
        before = self._streaks.get(pair, {})
        self._streaks[pair] = now = {mark: before.get(mark, 0) + 1 for mark in (*marks, *draws)}
        return self.REPEATS in now.values() or (bool(made) and self._too_common(marks, len(made)))

    def _too_common(self, marks: list[Hashable], made: int) -> bool:
        if len(self._counts) > self.MAX_MARKS:
            self._counts, self._made = Counter(), 0
        self._counts.update(marks)
        self._made += made
        most = self._tables + 2 * self.REPEATS + self._made // self.REPEATS
        return any(self._counts[mark] > most for mark in marks)
