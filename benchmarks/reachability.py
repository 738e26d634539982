"""`solve` for reachability beside Storm's sound methods, on 1e5 states, to an error of 1e-6.

    python benchmarks/reachability.py [WORD ...]

Words choose the models whose names contain them. It needs the `peers` extra and a system that can
fork. Each solver starts from its own model in memory, and is timed in CPU seconds on one core.
Storm is stopped after 15 seconds, which then stand for its time.
"""

import multiprocessing
import sys
from functools import partial
from importlib.metadata import version
from math import inf
from statistics import geometric_mean
from time import process_time

import numba
import numpy as np
import stormpy
from planning_models import from_outcomes, garnet, geometric, grid, queue
from stormpy import datastructures, environments, models

import certimdp as cm

SIZE, SIDE, TOLERANCE, LIMIT = 100_000, 316, 1e-6, 15.0
METHODS = ["default", "optimistic_value_iteration", "sound_value_iteration", "interval_iteration"]


def scattered(build, targets, traps):
    """A model with so many targets and so many states to avoid, drawn at random."""
    model = build()
    chosen = np.random.default_rng(0).permutation(model.transitions.shape[1])
    return model, chosen[:targets], chosen[targets : targets + traps]


def risky(ending):
    """A Garnet in which every action may win or lose at once, so the graph settles no state."""
    rng = np.random.default_rng(0)
    successors = rng.integers(2, SIZE, size=(SIZE, 4, 5))
    successors[..., :2] = 0, 1
    shares = (
        ending * rng.dirichlet([5] * 2, (SIZE, 4)),
        (1 - ending) * rng.dirichlet([1] * 3, (SIZE, 4)),
    )
    model = from_outcomes(successors, np.concatenate(shares, -1), np.zeros((SIZE, 4)))
    return model, np.array([0]), np.array([1])


def protocol(back, sure=0.5):
    """Rounds of 100 states, with `sure` steps and coin flips. With `back`, some steps retry."""
    rng, here = np.random.default_rng(0), np.arange(SIZE)[:, None, None]
    successors = (here // 100 + 1) * 100 + rng.integers(100, size=(SIZE, 2, 2))
    successors -= 300 * (rng.random(successors.shape) < back)
    successors = np.where(rng.random((SIZE, 2, 1)) < sure, successors[..., :1], successors)
    model = from_outcomes(successors.clip(0, SIZE - 1), 0.5, np.zeros((SIZE, 2)))
    chosen = rng.permutation(SIZE - 1)
    ends = 1000 if sure else 10_000
    return model, chosen[:ends], chosen[ends : 2 * ends]


def tandem():
    """The chance that the second queue grows to 12 before both are empty."""
    return queue(SIDE), np.flatnonzero(np.arange(SIDE**2) % SIDE == 12), np.array([0])


MODELS = {
    "garnet": partial(scattered, partial(garnet, SIZE, 4, 5), 100, 100),
    "garnet-sparse": partial(scattered, partial(garnet, SIZE, 2, 2), 500, 500),
    "risky-short": partial(risky, 0.2),
    "risky-long": partial(risky, 0.01),
    "lake": partial(scattered, partial(grid, SIDE), 100, 1000),
    "lake-crowded": partial(scattered, partial(grid, SIDE), 5000, 5000),
    "geometric": partial(scattered, partial(geometric, SIZE), 500, 500),
    "tandem": tandem,
    "acyclic": partial(protocol, 0),
    "acyclic-coins": partial(protocol, 0, sure=0),
    "retries": partial(protocol, 0.05),
}


def certimdp_run(model, target, avoid, minimize):
    mdp, criterion = cm.MDP.from_pairs(*model), cm.Reachability(target, avoid, minimize)
    return partial(cm.solve, mdp, criterion, tolerance=TOLERANCE), lambda found: found.values.array


def storm_model(model, target, avoid):
    matrix, _, states = model
    size, builder = (
        matrix.shape[1],
        datastructures.SparseMatrixBuilder[float](0, 0, 0, False, True, 0),
    )
    rows = np.repeat(np.arange(len(states)), np.diff(matrix.indptr))
    firsts = np.searchsorted(states, np.arange(size))
    builder.add_next_values(*(x.tolist() for x in (rows, matrix.indices, matrix.data, firsts)))
    labels = models.StateLabeling(size)
    for name, members in ("init", [0]), ("target", target.tolist()), ("avoid", avoid.tolist()):
        labels.add_label(name)
        labels.set_states(name, datastructures.BitVector(size, members))
    return models.SparseMdp[float](models.SparseModelComponents[float](builder.build(), labels))


def storm_run(mdp, minimize, method):
    """Like ours, Storm's error is absolute here. Unlike ours, its answer holds no policy."""
    formula = f'P{"min" if minimize else "max"}=? [!"avoid" U "target"]'
    environment = environments.sound()
    solver = environment.solver().min_max()
    solver.relative_termination_criterion = False
    if method != "default":
        solver.method = getattr(environments.MinMaxMethod, method.upper())
    question = stormpy.parse_properties(formula)[0]
    run = partial(stormpy.model_checking, mdp, question, environment=environment)
    return run, lambda found: np.array(found.get_finite_value_vector())


def _child(pipe, run, values_of):
    best, began = inf, process_time()
    while best == inf or process_time() - began < 0.5:
        start = process_time()
        found = run()
        best = min(best, process_time() - start)
    pipe.send((best, values_of(found)))


def timed(solver, limit):
    """The least time of a solve and its values, or infinity if it takes longer than `limit`."""
    ours, theirs = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_child, args=(theirs, *solver))
    child.start()
    found = ours.recv() if ours.poll(1.2 * limit + 1) else (inf, None)
    child.kill()
    child.join()
    return found


def main(words):
    numba.config.NUMBA_NUM_THREADS = 1
    print(f"stormpy {version('stormpy')}. Times in milliseconds.\n")
    print("| Model | Goal | certimdp | Storm, sound | Lead | Storm's best sound method | Lead |")
    print("|---" * 7 + "|")
    leads = []
    for name, build in MODELS.items():
        if words and not any(word in name for word in words):
            continue
        problem = build()
        theirs = storm_model(*problem)
        for minimize in False, True:
            solver = certimdp_run(*problem, minimize)
            solver[0]()  # Load the kernels before the fork.
            (own, values), times = timed(solver, LIMIT), {}
            for method in METHODS:
                limit = min([LIMIT, *times.values()])
                seconds, reference = timed(storm_run(theirs, minimize, method), limit)
                times[method] = min(seconds, LIMIT)
                if reference is not None and np.abs(values - reference).max() > 3 * TOLERANCE:
                    print(f"Storm's {method} differs by {np.abs(values - reference).max():.2g}.")
                    if method == "default":
                        sys.exit(f"The answers differ on {name}.")
                    del times[method]
            best = min(times, key=times.get)
            leads.append((times["default"] / own, times[best] / own))
            print(
                f"| {name} | {'min' if minimize else 'max'} | {own * 1e3:.0f} "
                f"| {times['default'] * 1e3:.0f} | {leads[-1][0]:.1f}x "
                f"| {times[best] * 1e3:.0f} ({best.split('_')[0]}) | {leads[-1][1]:.1f}x |",
                flush=True,
            )
    for peer, column in zip(("Sound mode", "Best method"), zip(*leads, strict=True), strict=True):
        print(f"\n{peer}: least {min(column):.1f}x, geometric mean {geometric_mean(column):.1f}x.")


if __name__ == "__main__":
    main(sys.argv[1:])
