"""Reading logs beside `pandas.read_csv` alone, and models beside pandas and Storm.

Usage: python benchmarks/reading.py [ROWS]
"""

import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

import certimdp as cm
from certimdp.formats.logs import reading

REPEATS = 3


def logs(rows):
    """Each kind of log as a name and its columns."""
    rng = np.random.default_rng(0)

    def transitions(n_states):
        states = rng.integers(n_states, size=rows)
        return {
            "state": states,
            "action": rng.integers(5, size=rows),
            "reward": states % 10 / 4,
            "next_state": (states + rng.integers(5, size=rows)) % n_states,
        }

    plain = transitions(200)
    yield "200 states", plain
    yield "continuous rewards", plain | {"reward": rng.random(rows)}
    names = pyarrow.array([f"level {state}" for state in range(200)])
    yield "text labels", plain | {role: names.take(plain[role]) for role in ("state", "next_state")}
    yield "20,000 states", transitions(20_000)
    episode, step = np.divmod(np.arange(rows), 100)
    walk = np.cumsum(rng.integers(5, size=rows)) % 200
    steps = {"state": walk, "action": plain["action"], "reward": walk % 10 / 4}
    yield "episodes, no next state", {"episode": episode, "step": step} | steps


def garnet(n_states, n_actions=4, n_successors=5):
    rng = np.random.default_rng(0)
    pairs = np.repeat(np.arange(n_states * n_actions), n_successors)
    return {
        "state": pairs // n_actions,
        "action": pairs % n_actions,
        "next_state": rng.integers(n_states, size=len(pairs)),
        "probability": rng.dirichlet(np.ones(n_successors), n_states * n_actions).ravel(),
        "reward": rng.random(n_states * n_actions)[pairs],
    }


def write(columns, path):
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pyarrow.table(columns), path, options)


def compare(name, ours, peer, theirs):
    """Print the best of a few alternating runs of each."""
    best = [np.inf, np.inf]
    for _ in range(REPEATS):
        for i, read in enumerate((ours, theirs)):
            start = time.perf_counter()
            read()
            best[i] = min(best[i], time.perf_counter() - start)
    print(
        f"| {name} | {best[0]:.2f} | {peer} | {best[1]:.2f} | {best[0] / best[1]:.2f} |", flush=True
    )


def untested(read):
    with patch.object(reading, "check_markov", lambda *_: None):
        read()


def main(folder, rows):
    print("| File | certimdp (s) | Peer | Peer (s) | Ratio |\n|---|---|---|---|---|")
    path, pandas = folder / "table.csv", f"pandas {pd.__version__}"
    for name, columns in logs(rows):
        write(columns, path)
        ours = partial(cm.read_samples, path, reward_range=(0, 3))
        assert ours().calls >= 0.99 * rows
        compare(f"Log of {rows:,} rows: {name}", ours, pandas, partial(pd.read_csv, path))
        compare("The same", ours, "certimdp with no Markov tests", partial(untested, ours))

    write(garnet(rows // 100), path)
    name = f"Model of {rows // 5:,} outcomes"
    compare(f"{name}: CSV", partial(cm.read_mdp, path), pandas, partial(pd.read_csv, path))
    if find_spec("stormpy"):
        import stormpy

        drn = folder / "model.drn"
        cm.write_mdp(cm.read_mdp(path), drn)
        theirs = partial(stormpy.build_model_from_drn, str(drn))
        compare(f"{name}: DRN", partial(cm.read_mdp, drn), f"stormpy {stormpy.__version__}", theirs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(float(sys.argv[1])) if sys.argv[1:] else 10_000_000)
