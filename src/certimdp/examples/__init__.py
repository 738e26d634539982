"""Built-in problems. Each is a function of its parameters that returns an `Example`."""

from collections.abc import Callable

from certimdp.examples.catastrophe import catastrophe
from certimdp.examples.example import Example
from certimdp.examples.garnet import garnet
from certimdp.examples.hard import calls_lower_bound, hard
from certimdp.examples.inventory import inventory
from certimdp.examples.machine import machine
from certimdp.examples.queue import queue
from certimdp.examples.riverswim import riverswim
from certimdp.examples.separating import cycle, excursion
from certimdp.examples.wet_chicken import wet_chicken

EXAMPLES: dict[str, Callable[..., Example]] = {
    "inventory": inventory,
    "queue": queue,
    "machine": machine,
    "riverswim": riverswim,
    "wet_chicken": wet_chicken,
    "garnet": garnet,
    "catastrophe": catastrophe,
    "hard": hard,
    "cycle": cycle,
    "excursion": excursion,
}

__all__ = [
    "EXAMPLES",
    "Example",
    "calls_lower_bound",
    "catastrophe",
    "cycle",
    "excursion",
    "garnet",
    "hard",
    "inventory",
    "machine",
    "queue",
    "riverswim",
    "wet_chicken",
]
