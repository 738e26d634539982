"""Calls to certify by reset and step alone, and the time that certimdp itself takes.

python benchmarks/environments.py [SEEDS]
"""

import random
import sys
from collections import Counter
from functools import cache
from itertools import product
from statistics import median
from time import process_time

import gymnasium

import certimdp as cm

DECK = [(card, (4 if card == 10 else 1) / 13) for card in range(1, 11)]


class DoubleChain:
    """The chain of Kaufmann et al. (2021). Nothing is declared of its rewards."""

    def reset(self, seed=None):
        self.rng, self.state = random.Random(seed), 15
        return self.state, {}

    def step(self, way):
        before = self.state
        self.state, reward = self.move(before, -way if self.rng.random() < 0.05 else way)
        return self.state, reward, False, False, {}

    @staticmethod
    def move(state, way):
        after = min(max(state + way, 0), 30)
        return after, float(state == after == 30)

    @classmethod
    def model(cls):
        cases = product(range(31), (-1, 1), ((1, 0.95), (-1, 0.05)))
        moves = ((state, way, p, *cls.move(state, way * side)) for state, way, (side, p) in cases)
        return cm.MDP.from_rows((state, way, to, p, paid) for state, way, p, to, paid in moves)


def hit(total, soft, card):
    """The hand after one more card. It is `soft` while an ace counts as 11."""
    hard = total - 10 * soft + card
    soft = int((soft or card == 1) and hard <= 11)
    return hard + 10 * soft, soft


@cache
def dealer(total, soft):
    """The chances of the dealer's last total, with 0 for bust."""
    if total >= 17:
        return {total * (total <= 21): 1.0}
    found = Counter()
    for card, p in DECK:
        for end, q in dealer(*hit(total, soft, card)).items():
            found[end] += p * q
    return found


def blackjack_model():
    """Gymnasium's rules with `sab=False`, and the chances of the first observation."""
    start, rows = Counter(), []
    for (one, p), (two, q), (shown, r) in product(DECK, repeat=3):
        total, soft = hit(*hit(0, 0, one), two)
        start[total, shown, soft] += p * q * r
    for total, shown, soft in product(range(4, 22), range(1, 11), (0, 1)):
        if soft and total < 12:
            continue
        state = total, shown, soft
        for end, p in dealer(*hit(0, 0, shown)).items():
            rows.append((state, 0, state, p, (total > end) - (total < end), True))
        for card, p in DECK:
            more, ace = hit(total, soft, card)
            bust = more > 21
            rows.append((state, 1, state if bust else (more, shown, ace), p, -bust, bust))
    return cm.MDP.from_rows(rows), start


class Timed(gymnasium.Wrapper):
    """Adds up the processor time that is spent inside the environment."""

    seconds = 0.0

    def reset(self, **options):
        begun = process_time()
        returned = self.env.reset(**options)
        self.seconds += process_time() - begun
        return returned

    def step(self, action):
        begun = process_time()
        returned = self.env.step(action)
        self.seconds += process_time() - begun
        return returned


def blackjack():
    return gymnasium.make("Blackjack-v1", sab=False)


def bare_call(calls=200_000):
    """The seconds of one call in a plain loop with random actions."""
    env, over, begun = blackjack(), True, process_time()
    for _ in range(calls):
        if over:
            env.reset()
        over = not over and env.step(int(random.random() < 0.5))[2]
    return (process_time() - begun) / calls


def report(name, runs, model, start):
    """Every run must be certified, and hold the exact values."""

    def mean(solution):
        return sum(p * solution.values[state] for state, p in start.items())

    best, losses = mean(cm.solve(model, runs[0].criterion)), []
    for run in map(cm.verify, runs):
        policy = run.policy
        if isinstance(policy, cm.Schedule):
            own = mean(cm.evaluate(model, policy, run.criterion))
        else:
            own = mean(cm.evaluate(model, {s: policy[s] for s in model.states}, run.criterion))
        assert run.certified
        assert run.start_bounds[0] <= own <= best <= run.best_start_bounds[1]
        losses.append(best - own)
    calls = [run.calls for run in runs]
    print(
        f"| {name} | {runs[0].epsilon} | {median(calls):.3g} | {max(calls):.3g} | {best:.4g} | "
        f"{max(losses):.2g} |"
    )


def main(seeds):
    print("| Problem | Epsilon | Median calls | Most | Best value | Worst true loss |")
    print("|---|---|---|---|---|---|")
    for name, states in ("Double chain", None), ("Double chain, listed", range(31)):
        chain = cm.Environment(DoubleChain, states=states, actions=[-1, 1], reward_range=(0, 1))
        asked = cm.FiniteHorizon(20, 0.99)
        runs = [cm.learn(chain, asked, epsilon=0.99, delta=0.1, seed=i) for i in range(seeds)]
        report(name, runs, DoubleChain.model(), {15: 1})
    runs, own = [], []
    for seed in range(seeds):
        table, begun = cm.Environment(Timed(blackjack()), reward_range=(-1, 1)), process_time()
        runs.append(cm.learn(table, cm.Total(return_range=(-1, 1)), epsilon=0.2, seed=seed))
        own.append((process_time() - begun - table.env.seconds) / runs[-1].calls)
    report("Blackjack", runs, *blackjack_model())
    mine, bare = median(own) * 1e6, bare_call() * 1e6
    print(f"\nBlackjack, a call: {mine:.1f} µs in certimdp, {bare:.1f} µs in a bare loop.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
