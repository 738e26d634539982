"""How calls, time and memory grow with the number of states.

    python benchmarks/sizes.py [FAMILY ...] [--states 500 2000 ...]

Each row is one run and its `verify`, in a process of its own. Times are of the processor, with
compiling left out.
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from time import process_time

import numpy as np
from scipy import sparse

import certimdp as cm


def model_of(successors, chances, rewards):
    """`successors` and `chances` have a row per state for each action."""
    size, moves = len(rewards), []
    for targets, weights in zip(successors, chances, strict=True):
        cells = np.arange(size).repeat(targets.shape[1]), targets.ravel()
        weights = np.broadcast_to(weights, targets.shape).ravel()
        moves.append(sparse.csr_array((weights, cells), (size, size)))
    return cm.MDP.from_arrays(moves, rewards, order="ass")


def mostly_first(size, rng):
    """The first action pays 0.3 more, so it is best unless it leads to poorer states."""
    return 0.2 * rng.random((size, 1)) + [0.3, 0]


def gaps(size, rng):
    """Three random successors."""
    chances = rng.dirichlet(np.ones(3), (2, size))
    model = model_of(rng.integers(size, size=(2, size, 3)), chances, mostly_first(size, rng))
    return model, cm.Discounted(0.99), 0.1


def grid(size, rng):
    """A walk on a square, with a drift that the action picks."""
    side, steps = round(size**0.5), np.array([1, -1, 0, 0])
    x, y = np.divmod(np.arange(side**2)[:, None], side)
    near = (x + steps).clip(0, side - 1) * side + (y - steps[::-1]).clip(0, side - 1)
    chances = [0.4, 0.1, 0.25, 0.25], [0.25, 0.25, 0.1, 0.4]
    return model_of([near, near], chances, mostly_first(side**2, rng)), cm.Discounted(0.99), 0.1


def queue(size, rng):
    """Faster service has a price, and waiting costs no more past 30 jobs."""
    jobs = np.arange(size)[:, None]
    near, chances = (
        (jobs + np.array([1, -1, 0])).clip(0, size - 1),
        ([0.3, 0.35, 0.35], [0.3, 0.6, 0.1]),
    )
    rewards = -jobs.clip(0, 30) / 30 - [0, 0.3]
    return model_of([near, near], chances, rewards), cm.Discounted(0.99), 0.5


def garnet(size, rng):
    """The bracket is enough here."""
    return cm.examples.garnet(states=size, actions=2, branching=3).model(), cm.Average(), 0.02


FAMILIES = {family.__name__: family for family in (gaps, grid, queue, garnet)}


def row(name, size):
    options = {"seed": 0, "progress": False}
    for states in 20, 750:
        model, criterion, epsilon = FAMILIES[name](states, np.random.default_rng(0))
        cm.learn(model.simulator(), criterion, epsilon=epsilon, budget=10**5, **options)
    model, criterion, epsilon = FAMILIES[name](size, np.random.default_rng(0))
    size, started = model.space.n_states, process_time()
    result = cm.learn(model.simulator(), criterion, epsilon=epsilon, **options)
    learned = process_time()
    cm.verify(result)
    assert result.certified
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (
        f"| {name} | {size:,} | `{result.certificate.proof}` | {result.calls / size:,.0f} "
        f"| {1e3 * (learned - started) / size:.1f} | {1e3 * (process_time() - learned) / size:.2f} "
        f"| {peak:.0f} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=FAMILIES, help=", ".join(FAMILIES))
    parser.add_argument("--states", nargs="+", type=int, default=[500, 1000, 3900, 20_000])
    given = parser.parse_args()
    print("| Family | States | Proof | Calls a state | `learn`, ms a state | `verify` | Peak, MB |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for name in given.families:
        for size in given.states:
            with ProcessPoolExecutor(1) as pool:
                print(pool.submit(row, name, size).result(), flush=True)
