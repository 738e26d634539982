"""How often the Markov tests refuse clean logs, and how often they catch faulty ones.

Usage: python benchmarks/log_alarms.py [LOGS]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import certimdp as cm

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from log_cases import clean_logs

TRIALS = 20
SIZES = (500, 1000, 2000, 5000)


def refused(log, **options):
    try:
        cm.read_samples(log, **options)
    except cm.CertimdpError as error:
        if "not Markov" not in str(error):
            raise
        return True
    return False


def faulty(fault, rows, rng):
    """Two actions in one state. The fault moves the chance of a reward from 0.35 to 0.65."""
    actions = rng.integers(2, size=rows)
    causes = {"previous action": np.roll(actions, 1), "drift": np.arange(rows) > rows / 2}
    rewards = rng.random(rows) < 0.35 + 0.3 * causes[fault]
    return pd.DataFrame({"state": 0, "action": actions, "reward": 1.0 * rewards})


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    alarms = sum(refused(log, **options) for _, log, options in clean_logs(count, 5000))
    print(f"False alarms: {alarms} in {count:,} clean logs.\n")
    print("| Fault |", *(f"{rows:,} rows |" for rows in SIZES))
    print("|---" * (1 + len(SIZES)) + "|")
    rng = np.random.default_rng(0)
    for fault in "previous action", "drift":
        logs = [[faulty(fault, rows, rng) for _ in range(TRIALS)] for rows in SIZES]
        caught = [sum(refused(log, reward_range=(0, 1)) for log in own) for own in logs]
        print(f"| {fault} |", *(f"{number} of {TRIALS} |" for number in caught))
