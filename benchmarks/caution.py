"""The true value of the cautious policy from scarce data, against that of the frequencies.

python benchmarks/caution.py chicken [--seeds 100]
python benchmarks/caution.py tuned|unseen [--seeds 60]
python benchmarks/caution.py environment [--seeds 20]
"""

import argparse
from functools import partial

import numpy as np
from caution_models import TUNED, UNSEEN

import certimdp as cm
from certimdp.certificate.prove import prove
from certimdp.model.arrays import rows_of
from certimdp.samples.tally import Tally

# The calls at a pair are Poisson, with a gamma mean of this shape and size. Skewed ones are like
# those of a policy's log, where a few pairs have most and many have none.
DESIGNS = {
    "8, mild": (3, 8),
    "60, mild": (3, 60),
    "10, skewed": (0.5, 10),
    "100, skewed": (0.5, 100),
}


def drawn(model, calls, rng):
    rows = model.outcomes
    chances = np.split(rows.probabilities, rows.indptr[1:-1])
    counts = np.concatenate(
        [rng.multinomial(n, p / p.sum()) for n, p in zip(calls, chances, strict=True)]
    )
    cells = rows_of(rows.indptr), rows.successors, model.outcome_rewards, counts, rows.durations
    tally = Tally.of(*(None if column is None else column[counts > 0] for column in cells))
    return cm.Samples(model.simulator().problem).add(tally)


def certified(shape, size, model, criterion, rng):
    calls = rng.poisson(rng.gamma(shape, size / shape, model.space.n_pairs))
    return cm.certify(drawn(model, calls, rng), criterion)


def values(model, result, criterion):
    """The true values of the frequencies' policy and of the result's, a row for each."""
    plain = prove(result.samples, result.criterion, result.delta, start=result.task.start)
    both = plain.strategy(model.space.offsets).policy(model.space), result.policy
    return np.array([cm.evaluate(model, policy, criterion).values.array for policy in both])


def chicken(seeds):
    river, criterion = cm.examples.wet_chicken(), cm.Discounted(0.95)
    model = river.model()
    print("| Steps | Frequencies | Cautious | Its worst |\n|---|---|---|---|")
    for steps in 500, 2_000, 5_000, 100_000:
        logs = (river.log(steps, seed=10_000 + seed) for seed in range(seeds))
        results = (cm.certify(log, criterion, start=(0, 0)) for log in logs)
        plain, own = np.array([values(model, x, criterion)[:, 0] for x in results]).T
        error = own.std() / np.sqrt(seeds)
        cells = f"{plain.mean():.1f} | {own.mean():.1f} ± {error:.1f} | {own.min():.1f}"
        print(f"| {steps:,} | {cells} |", flush=True)


def loss_ratio(family, criteria, run, seeds):
    """The cautious policy's mean loss over that of the frequencies, and its standard error."""
    losses, criteria = [], [*criteria.values()]
    for seed in range(seeds):
        rng, criterion = np.random.default_rng(seed), criteria[seed % len(criteria)]
        model = family(rng)
        found = values(model, run(model, criterion, rng), criterion)
        steps = 1 if isinstance(criterion, cm.Average) else 20  # So that each counts alike.
        losses.append((cm.solve(model, criterion).values.array - found).mean(axis=1) / steps)
    plain, own = np.array(losses).T
    ratio = own.sum() / plain.sum()
    return ratio, (own - ratio * plain).std() / np.sqrt(seeds) / plain.mean()


def families(chosen, seeds):
    print("| Family | Criteria |", *(f"{name} |" for name in DESIGNS))
    print("|---" * (2 + len(DESIGNS)) + "|")
    for family, criteria in chosen.items():
        runs = (partial(certified, *design) for design in DESIGNS.values())
        ratios = (loss_ratio(family, criteria, run, seeds) for run in runs)
        cells = (f"{ratio:.2f} ± {error:.2f} |" for ratio, error in ratios)
        print(f"| {family.__name__} | {', '.join(criteria)} |", *cells, flush=True)


class Canoe:
    """Wet chicken as an environment, which cannot be put in a state."""

    river = cm.examples.wet_chicken()

    def reset(self, seed=None):
        self.place, self.rng = (0, 0), np.random.default_rng(seed)
        return self.place, {}

    def step(self, action):
        self.place, reward = self.river.step(self.place, action, self.rng)
        return self.place, reward, False, False, {}


def environment(seeds):
    river, criterion = Canoe.river, cm.Discounted(0.95)
    given = {"states": river.states, "actions": river.actions, "reward_range": river.reward_range}
    source, model = cm.Environment(Canoe, episodic=False, **given), river.model()
    results = (cm.learn(source, criterion, budget=2000, seed=seed) for seed in range(seeds))
    plain, own = np.mean([values(model, x, criterion)[:, 0] for x in results], axis=0)
    print(f"From 2,000 steps: frequencies {plain:.1f}, cautious {own:.1f}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("part", choices=["chicken", "tuned", "unseen", "environment"])
    parser.add_argument("--seeds", type=int)
    arguments = parser.parse_args()
    if arguments.part == "chicken":
        chicken(arguments.seeds or 100)
    elif arguments.part == "environment":
        environment(arguments.seeds or 20)
    else:
        families(TUNED if arguments.part == "tuned" else UNSEEN, arguments.seeds or 60)


if __name__ == "__main__":
    main()
