"""Random streams keyed by seed, pair and batch, for `rng` and for the global generators.

A batch is named by the seed, the pair that it starts at, and the calls made before it, in all and
at that pair. Counts only grow, so no name is used twice, and none depends on who runs the batch.
"""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import shake_128
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import DTypeLike, NDArray

from certimdp._jit import kernel

numpy_random = import_module("numpy.random")

GLOBAL_RANDOM: Any = random.random.__self__  # type: ignore[attr-defined]
GLOBAL_NUMPY: Any = np.random.random.__self__  # type: ignore[attr-defined]


class _Seed(ISpawnableSeedSequence):
    """A seed sequence that hashes a name, at a tenth of the cost of numpy's own."""

    def __init__(self, name: str) -> None:
        self.name, self.children = name, 0

    def generate_state(self, n_words: int, dtype: DTypeLike = np.uint32) -> NDArray[Any]:
        size = n_words * np.dtype(dtype).itemsize
        return np.frombuffer(shake_128(self.name.encode()).digest(size), dtype)

    def spawn(self, n_children: int) -> list[Any]:
        self.children += n_children
        return [_Seed(f"{self.name}/{self.children - k}") for k in range(n_children)]


def stream(*key: object) -> np.random.Generator:
    """The generator with this name."""
    return np.random.Generator(np.random.PCG64(_Seed(repr(key))))  # type: ignore[arg-type]


def is_stream(generator: Any) -> bool:
    """Whether `stream` made this generator."""
    return isinstance(getattr(getattr(generator, "bit_generator", None), "seed_seq", None), _Seed)


@kernel(_nrt=False)
def seed_compiled(python: int, numpy: int) -> None:
    """Compiled code has its own `random` and `numpy.random`, one of each for every thread."""
    random.seed(python)
    np.random.seed(numpy)  # noqa: NPY002


@kernel(_nrt=False)
def draw_compiled() -> tuple[float, float]:
    """The next number of each of those two."""
    return random.random(), np.random.random()  # noqa: NPY002


def draw_globals() -> tuple[float, ...]:
    """The next number of each global generator."""
    return GLOBAL_RANDOM.random(), GLOBAL_NUMPY.random(), *draw_compiled()


def reseed_globals(*key: object) -> None:
    """Give each global generator its own stream with this name. Call it in `borrowed_globals`.

    Numba takes seeds of 32 bits. Two batches may share one, as any two independent draws may.
    """
    entropy = shake_128(f"globals {key!r}".encode()).digest(40)
    random.seed(int.from_bytes(entropy[:16]))
    GLOBAL_NUMPY.seed(np.frombuffer(entropy[16:32], np.uint32))
    seed_compiled(int.from_bytes(entropy[32:36]), int.from_bytes(entropy[36:]))


class _Loan:
    """The user's global state while threads sample: the first in saves it, the last restores it."""

    lock = threading.Lock()
    spare = np.random.MT19937(0)
    borrowers = 0
    saved: tuple[Any, ...] = ()


@contextmanager
def borrowed_globals() -> Iterator[None]:
    """Put the global generators back as they were, but for numba's, which cannot be read."""
    with _Loan.lock:
        if not _Loan.borrowers:
            bits = numpy_random.get_bit_generator()
            _Loan.saved = random.getstate(), bits, GLOBAL_NUMPY.get_state(legacy=False)
            numpy_random.set_bit_generator(_Loan.spare)
        _Loan.borrowers += 1
    try:
        yield
    finally:
        with _Loan.lock:
            _Loan.borrowers -= 1
            if not _Loan.borrowers:
                python, bits, numpy = _Loan.saved
                random.setstate(python)
                numpy_random.set_bit_generator(bits)
                GLOBAL_NUMPY.set_state(numpy)


def shield_from_dask() -> None:
    """Give Dask's housekeeping a `random` of its own.

    It runs beside the simulator in a worker, and would take numbers out of the batch's stream.
    """
    private = random.Random()
    shared = {k for k, v in vars(random).items() if getattr(v, "__self__", None) is GLOBAL_RANDOM}
    stand_in = SimpleNamespace(**vars(random) | {name: getattr(private, name) for name in shared})
    for name in "dask.sizeof", "distributed.comm.core", "distributed.utils_comm":
        if getattr(sys.modules.get(name), "random", None) is random:
            vars(sys.modules[name])["random"] = stand_in
