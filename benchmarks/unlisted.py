"""What it costs to leave the states unlisted.

python benchmarks/unlisted.py [sparse | sizes | queue | examples] [--seeds N]
"""

import argparse
import tracemalloc
from dataclasses import replace
from functools import cache
from time import process_time

import numpy as np
from unlisted_models import endless_queue, sparse

import certimdp as cm
from certimdp import examples

EXAMPLES = [
    ("queue", examples.queue(), 0.95, 1),
    ("riverswim", examples.riverswim(), 0.95, 0.1),
    ("inventory", examples.inventory(), 0.95, 2),
    ("machine", examples.machine(), 0.99, 1),
    ("garnet, 250 pairs", examples.garnet(states=50, actions=5, branching=5), 0.99, 0.5),
]


def row(*cells):
    texts = (cell if isinstance(cell, str) else f"{cell:,.{2 * (cell < 10)}f}" for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def header(*names):
    row(*names)
    print("|---" * len(names) + "|")


def measured(simulator, criterion, **options):
    """The calls, the states met and the CPU seconds of a run, which must end certified."""
    began = process_time()
    result = cm.learn(simulator, criterion, progress=False, **options)
    seconds = process_time() - began
    assert cm.verify(result).certified, result.message
    return result.calls, result.samples.space.n_states, seconds


def on_sparse(states, epsilon, seed):
    options = {"epsilon": epsilon, "delta": 0.1, "start": 0, "seed": seed}
    return measured(sparse(states, model=seed), cm.Discounted(0.7), **options)


def by_epsilon(seeds):
    header("epsilon", "Calls, median", "Calls, most", "States met", "CPU seconds")
    for epsilon in 1, 0.5:
        runs = np.array([on_sparse(10**5, epsilon, seed) for seed in seeds])
        calls, states, seconds = np.median(runs, axis=0)
        row(f"{epsilon:g}", calls, runs[:, 0].max(), states, seconds)


def by_size(seeds):
    header("States", "Calls, mean", "States met", "CPU seconds", "Peak MB")
    on_sparse(10**5, 1, 0)  # Load the libraries.
    for states in 10**5, 10**12:
        runs, peaks = [on_sparse(states, 1, seed) for seed in seeds], []
        for seed in seeds:
            tracemalloc.start()
            on_sparse(states, 1, seed)
            peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
        row(f"{states:.0e}", *np.mean(runs, axis=0), np.mean(peaks))


def by_discount(seeds):
    header("Discount", "epsilon", "Calls, median", "States met", "CPU seconds")
    for gamma, epsilon in (0.9, 0.1), (0.99, 1):
        criterion, options = cm.Discounted(gamma, minimize=True), {"epsilon": epsilon, "start": 0}
        runs = [measured(endless_queue(), criterion, seed=seed, **options) for seed in seeds]
        row(f"{gamma:g}", f"{epsilon:g}", *np.median(runs, axis=0))


def unlisted(example):
    """The example with a step that makes many calls at once."""

    @cache
    def table(state, action):
        return [np.array(column) for column in zip(*example.outcomes(state, action), strict=True)]

    def step(state, action, size, rng):
        successors, chances, rewards = table(state, action)
        drawn = np.repeat(np.arange(len(chances)), rng.multinomial(size, chances / chances.sum()))
        return successors[drawn], rewards[drawn]

    return cm.Simulator(
        step, actions=example.actions, reward_range=example.reward_range, batch=True
    )


def with_sinks(example):
    """The listed example, and two known states that pay the least and the most for ever."""
    sinks, actions = (
        dict(zip(("worst", "best"), example.reward_range, strict=True)),
        example.actions,
    )
    known = {(sink, "stay"): [(sink, 1.0, reward)] for sink, reward in sinks.items()}
    return (
        replace(
            example,
            states=[*example.states, *sinks],
            actions=lambda s: (
                ["stay"] if s in sinks else actions(s) if callable(actions) else actions
            ),
            outcomes=lambda *pair: known.get(pair) or example.outcomes(*pair),
        )
        .model()
        .simulator(reward_range=example.reward_range, known=known)
    )


def by_example(seeds):
    header("Model", "Discount", "epsilon", "Listed", "With two sinks", "Unlisted", "Over sinks")
    for name, example, gamma, epsilon in EXAMPLES:
        listed = example.model().simulator(reward_range=example.reward_range)
        options = {"epsilon": epsilon, "start": next(iter(example.states))}
        calls = [
            np.median([measured(own, cm.Discounted(gamma), seed=k, **options)[0] for k in seeds])
            for own in (listed, with_sinks(example), unlisted(example))
        ]
        row(name, f"{gamma:g}", f"{epsilon:g}", *calls, calls[2] / calls[1])


TABLES = {"sparse": by_epsilon, "sizes": by_size, "queue": by_discount, "examples": by_example}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=TABLES)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    for name in [arguments.table] if arguments.table else TABLES:
        TABLES[name](range(arguments.seeds))
        print()
