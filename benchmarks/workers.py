"""How well `learn` keeps workers busy.

Each row is a whole run of the default method. Local workers are started inside the timing, since
every run starts its own. The Dask cluster, on loopback, is up and has loaded certimdp
before it.
"""

import sys
from functools import partial
from time import perf_counter, sleep

from distributed import Client, LocalCluster

import certimdp as cm

QUEUE = cm.examples.queue(capacity=10)


def computing(loops, state, action, rng):
    for _ in range(loops):
        pass
    return QUEUE.step(state, action, rng)


def sleeping(seconds, state, action, rng):
    sleep(seconds)
    return QUEUE.step(state, action, rng)


def timed_run(step, calls, **engine):
    simulator = cm.Simulator(
        step, states=QUEUE.states, actions=QUEUE.actions, reward_range=QUEUE.reward_range
    )
    start = perf_counter()
    result = cm.learn(simulator, cm.Average(), budget=calls, seed=0, progress=False, **engine)
    return perf_counter() - start, result


def local(calls=300_000):
    start = perf_counter()
    for _ in range(10**7):
        pass
    step = partial(computing, round(100e-6 * 10**7 / (perf_counter() - start)))
    timed_run(step, 1000)
    (one, alone), (two, shared) = timed_run(step, calls), timed_run(step, calls, workers=2)
    print("| Calls | Microseconds per call | One process, s | Two workers, s | Speed-up | Same |")
    print("|--:|--:|--:|--:|--:|---|")
    print(
        f"| {calls:,} | {1e6 * one / calls:.0f} | {one:.1f} | {two:.1f} | {one / two:.2f} "
        f"| {alone.history == shared.history} |"
    )


def load_certimdp():
    import certimdp.simulation.execution.engines  # noqa: F401
    from certimdp.samples.tally import Tally

    Tally.of([0], [0], [0.0])


def dask(workers=16):
    print("| Dask workers | Sleep per call, ms | Calls | Seconds | Busy |")
    print("|--:|--:|--:|--:|--:|")
    private = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=private,
        memory_limit=0,
    )
    with cluster, Client(cluster) as client:
        client.run(load_certimdp)
        timed_run(partial(sleeping, 0), 1000, executor=client)
        for seconds, calls in (0.01, 16_000), (0.01, 80_000):
            elapsed, _ = timed_run(partial(sleeping, seconds), calls, executor=client)
            busy = calls * seconds / (workers * elapsed)
            print(f"| {workers} | {1e3 * seconds:.0f} | {calls:,} | {elapsed:.1f} | {busy:.0%} |")


if __name__ == "__main__":
    for table in local, dask:
        if table.__name__ in sys.argv or len(sys.argv) == 1:
            table()
            print()
