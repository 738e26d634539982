"""Random logs of Markov processes, filed in the ways that people file them."""

import numpy as np
import pandas as pd

FILINGS = {
    "as it ran": lambda log, rng: log,
    "shuffled with its keys": lambda log, rng: log.sample(frac=1, random_state=rng),
    "newest first by time": lambda log, rng: log.drop(columns=["step", "next_state"])[::-1],
    "no next state": lambda log, rng: log.drop(columns=["time", "next_state"]),
    "episodes only": lambda log, rng: log.drop(columns=["time", "step", "next_state"]),
    "side by side": lambda log, rng: log.sort_values(["step", "episode"]),
    "transitions": lambda log, rng: bare(log),
    "transitions, newest first": lambda log, rng: bare(log)[::-1],
    "transitions, shuffled": lambda log, rng: bare(log).sample(frac=1, random_state=rng),
    "transitions by pair": lambda log, rng: bare(log).sort_values(["state", "action"]),
    "exported twice": lambda log, rng: pd.concat([log, log[len(log) // 2 :]]),
    "grouped": lambda log, rng: bare(log).value_counts().reset_index(),
}


def bare(log):
    return log.drop(columns=["episode", "step", "time"])


def clean_log(rng, rows):
    """The policy is random or chases its last reward, and episodes may end or be cut."""
    states, actions = rng.integers(2, 9), rng.integers(1, 4)
    moves = rng.dirichlet(np.full(states, rng.choice([0.2, 1])), (states, actions)).cumsum(axis=2)
    means = rng.random((states, actions, states))
    ending, limit = rng.choice([0, 0.05, 0.3]), rng.choice([3, 20, rows])
    continuous, adaptive, ragged = rng.random(3) < 0.5
    records, episode, step, state, action, reward = [], 0, 0, 0, 0, 0
    for move, pay, end, choice, cut in rng.random((rows, 5)).tolist():
        action = action if adaptive and reward > 0.5 else int(choice * actions)
        successor = min(int(moves[state, action].searchsorted(move)), states - 1)
        mean, ended = means[state, action, successor], end < ending
        reward = 0.5 if ended else (mean + pay) / 2 if continuous else float(pay < mean)
        truncated = not ended and (step + 1 == limit or (ragged and step > 0 and cut < 0.05))
        records.append((episode, step, state, action, reward, successor, ended, truncated))
        over = ended or truncated
        episode, step, state = episode + over, 0 if over else step + 1, 0 if over else successor
    columns = "episode step state action reward next_state terminated truncated"
    log = pd.DataFrame(records, columns=columns.split())
    return log.assign(time=1_770_000_000 + 60 * np.arange(rows))


def clean_logs(count, most_rows):
    """Each log with its filing's name and the options that read it."""
    for seed in range(count):
        rng, name = np.random.default_rng(seed), list(FILINGS)[seed % len(FILINGS)]
        log = FILINGS[name](clean_log(rng, int(rng.integers(200, most_rows))), rng)
        columns = {"count": "count"} if "count" in log else None
        yield name, log, {"reward_range": (0, 1), "columns": columns}
