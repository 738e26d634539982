"""Giving each leg its own random numbers, and noticing an environment that sets a fixed seed."""

import random
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from inspect import Parameter, signature
from typing import Any
from uuid import uuid4

import numpy as np

from certimdp.simulation.checks.contents import Contents
from certimdp.simulation.checks.seeding import generators_made, marks_of, place_of
from certimdp.simulation.environments.spaces import follows_seeds
from certimdp.simulation.execution.streams import (
    borrowed_globals,
    draw_globals,
    reseed_globals,
    stream,
)

WATCHED = 4  # The resets of each leg after which the generators are looked at.
REPEATS = 3  # A mark that is left so often does not come from the seeds.
MAX_MARKS = 10_000
FIXED_SEED = (
    "The environment sets a fixed seed, so its episodes repeat the same random numbers. In reset, "
    "seed only with the `seed` that it is given, and only if that is not None. Build a fixed table "
    "once, when the environment is made. Then start a new run; learn(seed=...) makes it repeatable."
)


class Seeds:
    """The randomness of one copy of an environment.

    Copies from one factory, and a resumed run, would all replay a generator that the environment
    seeded when it was made. So each leg moves every generator that it carries to a new stream.

    Attributes:
        copy: A name for this copy.
        marks: Where the last leg found generators after a reset, and how it saw them seeded. Each
            counts once, or once for each reset that made a new generator there.
    """

    def __init__(self, env: Any) -> None:
        self.env, self.copy, self.legs = env, uuid4().hex, 0
        self.marks: Counter[Hashable] = Counter()
        self._takes_seed, self._each_reset = _takes_seed(env.reset), not follows_seeds(env)
        self._carried: dict[str, Any] = {}

    @contextmanager
    def leg(self, key: tuple[int, ...]) -> Iterator[None]:
        if self.legs < 2:  # It may make a generator on first use.
            self._carried = Contents(self.env, "env").generators
        self.legs += 1
        for name, generator in self._carried.items():
            _move(generator, stream("carried", name, *key))
        self._draws, self._seeds, self._resets = stream("resets", *key), list[int](), 0
        self._places, self._new = set[Hashable](), list[tuple[Any, Hashable, int]]()
        with borrowed_globals():
            reseed_globals(*key)
            with generators_made(4 * WATCHED) as self._made:
                yield
        used = {(place, reset) for new, place, reset in self._new if marks_of([new])}
        self.marks = Counter(self._places | marks_of(self._made)) | Counter(x for x, _ in used)

    def reset(self) -> Any:
        """Reset with a new seed. Gymnasium's own environments need only one for each leg."""
        if self._takes_seed and (self._each_reset or not self._resets):
            self._seeds = self._seeds or self._draws.integers(2**31, size=64).tolist()
            returned = self.env.reset(seed=self._seeds.pop())
        else:
            returned = self.env.reset()
        self._resets += 1
        if self._resets <= WATCHED:
            self._places.update(map(place_of, self._carried.values()), draw_globals())
            self._new += [(x, place_of(x), self._resets) for x in self._made[len(self._new) :]]
        return returned


class Marks:
    """The marks of a run's legs, each of which had its own seeds."""

    def __init__(self) -> None:
        self._counts: Counter[Hashable] = Counter()

    def repeat(self, marks: Counter[Hashable]) -> bool:
        """Note one more leg's. Is any too common by now?"""
        if len(self._counts) > MAX_MARKS:
            self._counts.clear()
        self._counts.update(marks)
        return any(self._counts[mark] >= REPEATS for mark in marks)


def streams_of(marks: Counter[Hashable]) -> frozenset[str]:
    """Names for the marks of a copy's first leg. No other copy may leave one of them."""
    digests = (blake2b(repr(mark).encode(), digest_size=8).hexdigest() for mark in marks)
    return frozenset(f"generator {digest}" for digest in digests)


def _takes_seed(reset: Any) -> bool:
    try:
        parameters = signature(reset).parameters
    except (TypeError, ValueError):
        return True
    return "seed" in parameters or any(p.kind is Parameter.VAR_KEYWORD for p in parameters.values())


def _move(generator: Any, source: np.random.Generator) -> None:
    seed = source.integers(2**32, size=4, dtype=np.uint32)
    if isinstance(generator, random.Random):
        generator.seed(seed.tobytes())
    elif isinstance(generator, np.random.RandomState):
        kind = getattr(np.random, generator.get_state(legacy=False)["bit_generator"])
        generator.set_state(kind(seed).state | {"has_gauss": 0, "gauss": 0.0})
    else:
        bits = getattr(generator, "bit_generator", generator)
        bits.state = type(bits)(seed).state
