"""Generators that a simulator carries. A copy or a restart would replay their numbers."""

import pickle
import random
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from typing import Any

import numpy as np

from certimdp.model.errors import CertimdpError

_GENERATORS = np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random


class UnsoundSimulator(CertimdpError):
    """The simulator's samples would not be independent, so no certificate may rest on them."""


def states_of(generators: dict[str, Any]) -> dict[str, str]:
    """A digest of the state of each generator."""
    return {name: digest_of(generator) for name, generator in generators.items()}


def digest_of(generator: Any) -> str:
    """A name for the state of a generator."""
    return blake2b(pickle.dumps(_state(generator)), digest_size=8).hexdigest()


def _state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    bits = getattr(generator, "bit_generator", generator)
    return bits.state, getattr(bits.seed_seq, "n_children_spawned", 0)


@contextmanager
def restoring(generators: Collection[Any]) -> Iterator[None]:
    """Put the generators back as they were."""
    states = list(map(_state, generators))
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            if isinstance(generator, random.Random):
                generator.setstate(state)
            elif isinstance(generator, np.random.RandomState):
                generator.set_state(state)
            else:
                getattr(generator, "bit_generator", generator).state = state[0]


def is_generator(value: object) -> bool:
    """Whether `value` is a generator with a state, which the system's own source is not."""
    kind = type(value)
    return issubclass(kind, _GENERATORS) and not issubclass(kind, random.SystemRandom)


def looks_unseeded(generator: Any) -> bool:
    """Whether its seed is as long as those that `default_rng()` takes from the system."""
    seeds = getattr(getattr(generator, "bit_generator", generator), "seed_seq", None)
    entropy = getattr(seeds, "entropy", None)
    return isinstance(entropy, int) and entropy.bit_length() > 96


def require_unused(before: dict[str, str], after: dict[str, str], allowed: Collection[str]) -> None:
    """Refuse a simulator that drew from a generator of its own between two looks."""
    for name in before:
        if before[name] != after[name] and name not in allowed:
            raise replayed(name)


def replayed(name: str) -> UnsoundSimulator:
    return UnsoundSimulator(
        f"The simulator draws from a random generator of its own, `{name}`. Workers or a resumed "
        "run would replay its numbers, and repeated samples make a false certificate. Draw from "
        "the `rng` argument of step, or seed a new generator in each call with rng.integers(2**63)."
    )


def fixed_seed(where: str) -> UnsoundSimulator:
    return UnsoundSimulator(
        f"At {where}, step sets a fixed seed, so its calls repeat the same random numbers, and "
        "repeated samples make a false certificate. Draw from the `rng` argument of step (in "
        "scipy, random_state=rng), or seed with int(rng.integers(2**32)). Build a fixed table "
        "once, outside step. learn(seed=...) makes a run repeatable."
    )
