"""Draws of a shock to a certificate, against the calls that a black box needs.

python benchmarks/shocks.py [histories | draws | large | limit] [--seeds N]
"""

import argparse
import resource
import time
from typing import Any, NamedTuple

import numba
import numpy as np
from scipy import stats

import certimdp as cm


class Case(NamedTuple):
    name: str
    shocks: cm.Shocks
    chances: Any
    criterion: cm.Average | cm.Discounted
    epsilon: float

    def draw(self, rng):
        return self.shocks.values[rng.choice(len(self.chances), p=self.chances)]

    def history(self, size, seed):
        drawn = np.random.default_rng(seed).choice(len(self.chances), size, p=self.chances)
        return self.shocks.observe([self.shocks.values[i] for i in drawn.tolist()])

    def true_loss(self, result):
        model = self.shocks.model(self.chances)
        best = cm.solve(model, self.criterion).values.array
        return abs(best - cm.evaluate(model, result.policy, self.criterion).values.array).max()


def poisson(mean, most):
    chances = stats.poisson.pmf(np.arange(most), mean)
    return np.append(chances, 1 - chances.sum())


def shop():
    def transition(stock, order, demand):
        sold = min(stock + order, demand)
        left = stock + order - sold
        return left, 8 * sold - 3 * order - 6 * (order > 0) - 0.4 * left

    rule = cm.Shocks(
        transition, values=range(21), states=range(21), actions=lambda s: range(21 - s)
    )
    return Case("The shop", rule, poisson(4, 20), cm.Average(), 0.1)


def lost_sales_step(state, order, demand):
    """The state is the stock on hand, and then each order on its way."""
    left = max(state[0] - demand, 0)
    return (left + state[1], *state[2:], order), left + 4 * max(demand - state[0], 0)


def lost_sales(lead=2, position=20, step=lost_sales_step, largest=10):
    rule = cm.Shocks(
        step,
        values=range(21),
        start=(0,) * lead,
        actions=lambda state: range(min(largest, position - sum(state)) + 1),
    )
    return Case(
        f"Lost sales, lead time {lead}", rule, poisson(5, 20), cm.Average(minimize=True), 0.1
    )


def perishables():
    """Stock lasts three days, and the oldest is sold first."""

    def transition(state, order, demand):
        old, middle = state
        sold = min(demand, old + middle + order)
        fresh = min(order, old + middle + order - sold)
        kept = min(middle, max(old + middle - demand, 0))
        return (kept, fresh), 5 * sold - 2 * order - max(old - demand, 0) - 0.2 * (kept + fresh)

    rule = cm.Shocks(transition, values=range(13), start=(0, 0), actions=range(9))
    return Case("Perishables", rule, poisson(3, 12), cm.Average(), 0.05)


def reservoir():
    """Release before the inflow. Power has falling returns, and a spill does damage."""

    def transition(level, release, inflow):
        after = level - release + inflow
        return min(after, 30), 4 * release**0.5 - 2 * max(after - 30, 0)

    actions = {level: range(min(level, 10) + 1) for level in range(31)}
    rule = cm.Shocks(transition, values=range(16), states=range(31), actions=actions)
    chances = stats.nbinom.pmf(np.arange(15), 3, 0.42)
    return Case("Reservoir", rule, np.append(chances, 1 - chances.sum()), cm.Discounted(0.98), 1)


def admission():
    """Choose how many standard jobs to admit. Urgent ones pay more, and need the room too."""

    def transition(queue, quota, shock):
        urgent, standard = shock
        admitted = min(standard, quota, 30 - queue)
        taken = min(urgent, 30 - queue - admitted)
        after = max(queue + admitted + taken - 3, 0)
        return after, 2 * admitted + 6 * taken - 0.15 * after

    values = [(urgent, standard) for urgent in range(5) for standard in range(5)]
    rule = cm.Shocks(transition, values=values, states=range(31), actions=range(5))
    chances = np.outer(poisson(1.5, 4), poisson(2, 4)).ravel()
    return Case("Admission control", rule, chances, cm.Average(), 0.05)


def histories(seeds):
    print("| Problem | 730 draws | 3,000 | 1e4 | 1e5 |\n|---|---|---|---|---|")
    for case in shop(), lost_sales():
        cells = []
        for size in 730, 3000, 10_000, 100_000:
            results = [cm.certify(case.history(size, seed), case.criterion) for seed in seeds]
            assert all(case.true_loss(result) <= result.loss_bound for result in results)
            cells.append(f"{np.median([result.loss_bound for result in results]):.2g}")
        print(f"| {case.name} | {' | '.join(cells)} |", flush=True)


def draws(seeds):
    print("| Problem | Pairs | Values | epsilon | Draws | Black box | Ratio |\n" + "|---" * 7 + "|")
    for case in shop(), perishables(), reservoir(), admission():
        medians = []
        for simulator in (
            case.shocks.simulator(case.draw),
            case.shocks.model(case.chances).simulator(),
        ):
            options = {"epsilon": case.epsilon, "progress": False}
            results = [cm.learn(simulator, case.criterion, seed=seed, **options) for seed in seeds]
            assert all(case.true_loss(result) <= result.loss_bound for result in results)
            medians.append(np.median([result.calls for result in results]))
        sizes = case.shocks.problem.space.n_pairs, len(case.shocks.values)
        print(
            f"| {case.name} | {sizes[0]:,} | {sizes[1]} | {case.epsilon:g} | {medians[0]:,.0f} | "
            f"{medians[1]:.2g} | {medians[1] / medians[0]:,.0f} |",
            flush=True,
        )


def timed(build):
    marks = [time.process_time()]
    case = build()
    marks.append(time.process_time())
    result = cm.certify(case.history(3000, 0), case.criterion)
    marks.append(time.process_time())
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    cm.verify(result)
    seconds = np.diff([*marks, time.process_time()])
    print(
        f"{case.shocks}: loss at most {result.loss_bound:.3g} from 3,000 draws, in {memory:.2f} GB"
    )
    print("Seconds to tabulate, to certify and to verify: {:.1f}, {:.1f}, {:.1f}".format(*seconds))


def large(seeds):
    timed(lambda: lost_sales(4, 27))


def limit(seeds):
    @numba.njit
    def step(state, order, demand):
        left = max(state[0] - demand, 0)
        after = left + state[1], state[2], state[3], order
        return after, left + 4 * max(demand - state[0], 0)

    timed(lambda: lost_sales(4, 59, step, largest=16))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (histories, draws, large, limit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="draws")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    parts[arguments.part](range(arguments.seeds))
