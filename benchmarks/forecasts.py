"""How often the forecast's range holds a run's real need, and how wide it is.

    python benchmarks/forecasts.py [calls | time] [--runs N] [--tuned] [--uniform]

Each run is read at several moments. A cell gives the share of runs whose range then held their
need, and the median of the high end over the low end.
"""

import argparse
from time import perf_counter
from unittest.mock import patch

import numpy as np
from forecast_models import TUNED, UNSEEN, question

import certimdp as cm
from certimdp.learning.progress import Progress

MOMENTS = "First forecast", "At 1,000 calls", "At 1% of the need", "At 10%", "At 50%"
TIMED_CALLS = 2e4, 2e5  # The needs of the runs that are timed.
CALL = 2e-5  # Seconds.


def at_moments(readings, need):
    """From rows of (calls, low, high, truth), the first at or after each moment."""
    for calls in 0, 1000, need / 100, need / 10, need / 2:
        yield next((row[1:] for row in readings if row[0] >= calls), (np.nan,) * 3)


def in_calls(model, asked):
    result = cm.learn(model.simulator(), **asked, progress=False)
    rounds = [each for each in result.history if each.forecast_range]
    readings = [(each.calls, *each.forecast_range, result.calls) for each in rounds]
    return list(at_moments(readings, result.calls)) if result.certified else None


def in_time(model, asked):
    """The same model, as a Python step that takes `CALL` seconds."""
    if not TIMED_CALLS[0] < cm.learn(model.simulator(), **asked).calls < TIMED_CALLS[1]:
        return None
    space, rows, seen = model.space, model.outcomes, []
    edges, goals, pays = rows.probabilities.cumsum(), [*space.states, None], model.outcome_rewards

    def step(state, action, rng):
        end, pair = perf_counter() + CALL, space.pair(state, action)
        entry = min(edges.searchsorted(pair + rng.random()), rows.indptr[pair + 1] - 1)
        outcome = goals[rows.successors[entry]], pays[entry]
        while perf_counter() < end:
            pass
        return (*outcome, outcome[0] is None) if model.episodic else outcome

    def show(_, run):
        if run.forecast and run.forecast.seconds:
            seen.append((run.calls_made, *run.forecast.seconds, perf_counter()))

    actions = {state: [] for state in space.states}
    for state, action in map(space.labels, range(space.n_pairs)):
        actions[state].append(action)
    declared = {"reward_range": (pays.min(), pays.max()), "episodic": model.episodic}
    simulator = cm.Simulator(step, states=list(actions), actions=actions.get, **declared)
    with patch.object(Progress, "show", show):
        result = cm.learn(simulator, **asked)
    end = perf_counter()
    return list(at_moments([(*row[:3], end - row[3]) for row in seen], result.calls))


def line(name, runs):
    cells = []
    for moment in np.array(runs).transpose(1, 0, 2):
        low, high, truth = moment[~np.isnan(moment[:, 0])].T
        held, width = np.mean((low <= truth) & (truth <= high)), np.median(high / (low + 1e-9))
        cells.append(f"{held:.0%}, {float(f'{width:.2g}'):,.9g}")
    print(f"| {name} | {len(runs)} | {' | '.join(cells)} |", flush=True)


def main(read, families, runs, method):
    print(f"| Family | Runs | {' | '.join(MOMENTS)} |\n|---{'|--:' * (len(MOMENTS) + 1)}|")
    pooled = []
    for family in families:
        questions = (question(family, seed) for seed in range(1000, 1000 + runs))
        own = [row for model, asked in questions if (row := read(model, asked | method))]
        pooled += own
        if own:
            line(family.__name__.replace("_", " "), own)
    line("All", pooled)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", default="calls", choices=("calls", "time"))
    parser.add_argument("--runs", type=int, default=30, help="of each family")
    parser.add_argument("--tuned", action="store_true", help="the families that it was fitted to")
    parser.add_argument("--uniform", action="store_true")
    given = parser.parse_args()
    main(
        in_calls if given.table == "calls" else in_time,
        TUNED if given.tuned else UNSEEN,
        given.runs,
        {"method": cm.Uniform() if given.uniform else cm.Adaptive()},
    )
