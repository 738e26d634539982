"""The whole command on small inputs: the first run ever, which compiles, and a later one.

    python benchmarks/start_up.py [--cpu]

With --cpu the times are the processor's, which a busy machine disturbs less.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

import certimdp as cm

REPEATS = 5
COMMANDS = (
    "--help",
    "solve model.csv --discount 0.9",
    "learn example:machine --discount 0.99 --epsilon 1 --seed 0",
    "certify log.csv --reward-range 0 1 --discount 0.9",
    "verify result",
)


def now():
    times = os.times()
    return times.children_user + times.children_system if "--cpu" in sys.argv else perf_counter()


def seconds(command, folder, cache):
    words, start = [sys.executable, "-m", "certimdp", *command.split()], now()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run(words, cwd=folder, env=environment, capture_output=True, check=True)
    return now() - start


def main(folder):
    river = cm.examples.riverswim()
    cm.write_mdp(river.model(), folder / "model.csv")
    result = cm.learn(river.simulator(), cm.Discounted(0.9), budget=1000, seed=0)
    result.save(folder / "result")
    rng, rows = np.random.default_rng(0), ["state,action,next_state,reward"]
    for state, action in [(s, a) for s in river.states for a in ("left", "right")] * 100:
        rows.append(",".join(map(str, (state, action, *river.step(state, action, rng)))))
    (folder / "log.csv").write_text("\n".join(rows))
    print("| Command | First ever, s | Later, s |\n|---|--:|--:|")
    for command in COMMANDS:
        with tempfile.TemporaryDirectory() as cache:
            first, *later = (seconds(command, folder, cache) for _ in range(1 + REPEATS))
        print(f"| `certimdp {command}` | {first:.1f} | {min(later):.2f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
