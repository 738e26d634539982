"""Simulators whose states cannot be listed, for benchmarks/unlisted.py."""

from hashlib import blake2b
from struct import pack, unpack

import certimdp as cm

KINDS = 10**5


def sparse(states, model=0, **options):
    """A random model that is never stored: 5 actions, 2 successors a pair, half the rewards 0.

    The chance of the first successor and the rewards that are not 0 are uniform on [0, 1].
    `states` is a multiple of `KINDS`. States that differ by such a multiple are worth the same,
    which a run cannot tell, so the size changes and the difficulty does not.
    """

    def words(*key):
        return unpack("4Q", blake2b(pack("3q", model, *key), digest_size=32).digest())

    def step(state, action, rng):
        *kinds, chance, reward = words(state % KINDS, action)
        side = int(rng.random() >= chance / 2**64)
        copy = words(-1 - state, action)[side] % (states // KINDS)
        return kinds[side] % KINDS + copy * KINDS, max(reward / 2**63 - 1, 0.0)

    return cm.Simulator(step, actions=range(5), reward_range=(0, 1), max_successors=2, **options)


def endless_queue(**options):
    """A queue with no cap. Fast service costs 0.3, and waiting costs up to 0.7 a step."""

    def step(length, speed, rng):
        served = length > 0 and rng.random() < (0.8 if speed == "fast" else 0.35)
        cost = 0.7 * length / (length + 5) + 0.3 * (speed == "fast")
        return length - served + (rng.random() < 0.4), cost

    return cm.Simulator(step, actions=["slow", "fast"], reward_range=(0, 1), **options)
