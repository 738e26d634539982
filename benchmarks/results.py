"""The time to save, open, verify and report a result, from 30 pairs to half a million."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

import certimdp as cm
from certimdp.model.problem import Problem
from certimdp.model.space import Space
from certimdp.samples.tally import Tally

ACTIONS, SUCCESSORS = 5, 5
SIZES = [int(size) for size in sys.argv[1:]] or [6, 2_000, 20_000, 100_000]


def result_with(n_states):
    """A certificate from a million calls at each pair of a random model."""
    rng = np.random.default_rng(0)
    space = Space.of(range(n_states), range(ACTIONS))
    pairs = np.arange(space.n_pairs).repeat(SUCCESSORS)
    counts = rng.multinomial(10**6, rng.dirichlet(np.ones(SUCCESSORS), space.n_pairs)).ravel()
    successors = rng.integers(n_states, size=len(pairs))
    tally = Tally.of(pairs, successors, rng.random(space.n_pairs)[pairs], counts)
    samples = cm.Samples(Problem(space, (0.0, 1.0)), tally)
    return cm.certify(samples, cm.Discounted(0.9), epsilon=1)


def seconds(function, *arguments):
    began = perf_counter()
    function(*arguments)
    return f"{perf_counter() - began:.2f} s"


def command(*arguments):
    subprocess.run([sys.executable, "-m", "certimdp", *arguments], check=True, capture_output=True)


def main():
    result_with(2).report()  # Load the libraries before timing.
    print("| Pairs | `save` | `load` | `verify` | `report` | `certimdp verify` | Folder | Page |")
    print("|--:" * 8 + "|")
    for size in SIZES:
        result = result_with(size)
        with TemporaryDirectory() as folder:
            row = [
                f"{size * ACTIONS:,}",
                seconds(result.save, folder),
                seconds(cm.load, folder),
                seconds(cm.verify, folder),
                seconds(result.report),
                seconds(command, "verify", folder),
                f"{sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6:.2f} MB",
                f"{len(result.report()) / 1e6:.2f} MB",
            ]
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
