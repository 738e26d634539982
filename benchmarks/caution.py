"""The true value of the cautious policy from scarce data, against that of the frequencies.

python benchmarks/caution.py chicken [--seeds 100]
python benchmarks/caution.py tuned|unseen [--seeds 60]
"""

import argparse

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


def values(model, samples, criterion, **start):
    """The true values of the frequencies' policy and of the cautious one, a row for each."""
    result = cm.certify(samples, criterion, **start)
    plain = prove(samples, result.criterion, result.delta, start=result.task.start)
    policy = cm.Policy(model.space, plain.pairs)
    if plain.schedule is not None:
        policy = cm.Schedule(model.space, plain.schedule)
    return np.array(
        [cm.evaluate(model, x, criterion).values.array for x in (policy, result.policy)]
    )


def chicken(seeds):
    river, criterion = cm.examples.wet_chicken(), cm.Discounted(0.95)
    model = river.model()
    print("| Steps | Frequencies | Cautious | Its worst |\n|---|---|---|---|")
    for steps in 500, 2_000, 5_000, 100_000:
        logs = (river.log(steps, seed=seed) for seed in range(seeds))
        plain, own = np.array([values(model, x, criterion, start=(0, 0))[:, 0] for x in logs]).T
        error = own.std() / np.sqrt(seeds)
        cells = f"{plain.mean():.1f} | {own.mean():.1f} ± {error:.1f} | {own.min():.1f}"
        print(f"| {steps:,} | {cells} |", flush=True)


def loss_ratio(family, criteria, shape, size, seeds):
    """The cautious policy's mean loss over that of the frequencies, and its standard error."""
    losses = []
    for seed in range(seeds):
        rng, criterion = np.random.default_rng(seed), criteria[seed % len(criteria)]
        model = family(rng)
        calls = rng.poisson(rng.gamma(shape, size / shape, model.space.n_pairs))
        found = values(model, drawn(model, calls, rng), criterion)
        steps = 1 if isinstance(criterion, cm.Average) or len(criteria) == 1 else 20
        losses.append((cm.solve(model, criterion).values.array - found).mean(axis=1) / steps)
    plain, own = np.array(losses).T
    ratio = own.sum() / plain.sum()
    return ratio, (own - ratio * plain).std() / np.sqrt(seeds) / plain.mean()


def families(chosen, seeds):
    print("| Family | Criteria |", *(f"{name} |" for name in DESIGNS))
    print("|---" * (2 + len(DESIGNS)) + "|")
    for family, criteria in chosen.items():
        ratios = (loss_ratio(family, [*criteria.values()], *x, seeds) for x in DESIGNS.values())
        cells = (f"{ratio:.2f} ± {error:.2f} |" for ratio, error in ratios)
        print(f"| {family.__name__} | {', '.join(criteria)} |", *cells, flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("part", choices=["chicken", "tuned", "unseen"])
    parser.add_argument("--seeds", type=int)
    arguments = parser.parse_args()
    if arguments.part == "chicken":
        chicken(arguments.seeds or 100)
    else:
        families(TUNED if arguments.part == "tuned" else UNSEEN, arguments.seeds or 60)


if __name__ == "__main__":
    main()
