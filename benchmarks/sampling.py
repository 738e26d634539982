"""What `learn` adds to the time of the simulator itself, on each of its three paths.

Each row is a whole run of the default method, certificates included, beside a bare loop that makes
as many calls of the same function and keeps nothing. Compiling is left out of both. A second table
times runs on known models, whose counts are drawn directly.
"""

import resource
import sys
from time import perf_counter

import numba
import numpy as np

import certimdp as cm


def shop(stock, order, rng):
    sold = min(stock + order, rng.poisson(4))
    left = stock + order - sold
    return left, 8 * sold - 3 * order - 0.4 * left


def shop_batch(stock, order, size, rng):
    sold = np.minimum(stock + order, rng.poisson(4, size))
    left = stock + order - sold
    return left, 8 * sold - 3 * order - 0.4 * left


def drift(level, push, rng):
    """About the cheapest step there can be, with a continuous reward."""
    luck = rng.random()
    return (level + push + (luck < 0.4)) % 10, luck


def drift_batch(level, push, size, rng):
    luck = rng.random(size)
    return (level + push + (luck < 0.4)) % 10, luck


SHOP = {"states": range(21), "actions": lambda s: range(21 - s), "reward_range": (-70, 160)}
DRIFT = {"states": range(10), "actions": range(3), "reward_range": (0, 1)}


def bare_loop(step, state, action, calls, rng):
    for _ in range(calls):
        step(state, action, rng)


def bare_batches(step, state, action, calls, rng):
    for done in range(0, calls, 2**16):
        step(state, action, min(2**16, calls - done), rng)


@numba.njit
def bare_compiled(step, state, action, calls, rng):
    total = 0.0  # Without a use of the outcomes, the compiler would not compute them.
    for _ in range(calls):
        successor, reward = step(state, action, rng)
        total += successor + reward
    return total


def timed(function, *arguments, **options):
    start = perf_counter()
    value = function(*arguments, **options)
    return perf_counter() - start, value


def compare(name, path, step, problem, calls):
    simulator = cm.Simulator(step, **problem, batch=path == "batch")
    bare = {"Python": bare_loop, "batch": bare_batches, "numba": bare_compiled}[path]
    rng, space, criterion = np.random.default_rng(0), simulator.problem.space, cm.Discounted(0.95)
    cm.learn(simulator, criterion, budget=50_000, seed=0, progress=False)
    bare(step, 0, 0, 1, rng)
    ours, result = timed(cm.learn, simulator, criterion, budget=calls, seed=0, progress=False)
    counts = enumerate(result.samples.counts.tolist())
    alone = sum(timed(bare, step, *space.labels(pair), n, rng)[0] for pair, n in counts)
    print(
        f"| {name} | {path} | {result.calls:.0e} | {1e9 * alone / result.calls:.0f} "
        f"| {alone:.2f} | {ours:.2f} | {ours / alone:.2f} |",
        flush=True,
    )


def paths():
    print("| Step | Path | Calls | ns per call | Bare loop, s | learn, s | Ratio |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name, step, batch, problem in (
        ("shop", shop, shop_batch, SHOP),
        ("drift", drift, drift_batch, DRIFT),
    ):
        compare(name, "Python", step, problem, 10**6)
        compare(name, "Python", step, problem, 10**7)
        compare(name, "batch", batch, problem, 10**8)
        compare(name, "numba", numba.njit(step), problem, 10**8)


def known_models():
    """In order of memory, since only the peak of the process is known."""
    print("| Garnet states | Pairs | Calls | Rounds | Seconds | Peak memory, MB |")
    print("|--:|--:|--:|--:|--:|--:|")
    options = {"epsilon": 0.2, "seed": 0, "progress": False}
    cm.learn(cm.examples.garnet().model().simulator(), cm.Discounted(0.95), **options)
    for states in 200, 2_000, 10_000, 100_000:
        simulator = cm.examples.garnet(states=states, actions=10).model().simulator()
        seconds, result = timed(cm.learn, simulator, cm.Discounted(0.95), **options)
        assert result.certified
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"| {states:,} | {10 * states:,} | {result.calls:.2e} | {len(result.history)} "
            f"| {seconds:.1f} | {peak:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    for table in paths, known_models:
        if table.__name__ in sys.argv or len(sys.argv) == 1:
            table()
            print()
