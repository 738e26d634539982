"""Small problems with shocks, shared by their tests."""

import numpy as np
from scipy import special, stats

import certimdp as cm


def transition(stock, order, demand):
    sold = min(stock + order, demand)
    left = stock + order - sold
    return left, 8 * sold - 3 * order - 6 * (order > 0) - 0.4 * left


def shop(size=8, **options):
    space = {"states": range(size + 1), "actions": lambda stock: range(size + 1 - stock)}
    return cm.Shocks(transition, values=range(size + 1), **space | options)


def poisson(mean=2, size=8):
    """The chances of a Poisson demand that is capped at `size`."""
    chances = stats.poisson.pmf(np.arange(size), mean)
    return np.append(chances, 1 - chances.sum())


def history(n, seed=0, mean=2, size=8):
    return np.minimum(np.random.default_rng(seed).poisson(mean, n), size)


def draw(rng):
    return min(rng.poisson(2), 8)


def random_shocks(rng, episodic=False, keys=1, states=4, actions=2, values=4):
    """A rule with no structure. If `episodic`, value 0 ends the episode at every pair."""
    shape = states, actions, values
    successors, rewards = rng.integers(states, size=shape), rng.normal(size=shape)
    ends = (rng.random(shape) < 0.15) | (np.arange(values) == 0)

    def rule(s, a, w):
        return (int(successors[s, a, w]), rewards[s, a, w], bool(ends[s, a, w]))[: 2 + episodic]

    return cm.Shocks(
        rule,
        values=range(values),
        states=range(states),
        actions=range(actions),
        episodic=episodic,
        depends_on=(lambda s, a: (s + a) % keys) if keys > 1 else None,
    )


def inside(region, key, q):
    divergence = special.rel_entr(region.centres[key], q).sum()
    return divergence <= region.radii[key] and q[region.tails[key]].sum() <= region.caps[key]


def on_the_edge(region, rng):
    """A member that goes from each centre towards a random distribution for as far as it may."""
    rows = []
    for key, centre in enumerate(region.centres):
        aim = rng.dirichlet(np.full(len(centre), rng.choice([0.05, 1])))
        if rng.random() < 0.6:  # A smooth tilt, which is how a mean is moved most.
            scores = np.polyval(rng.normal(size=3), np.linspace(-1, 1, len(centre)))
            aim = special.softmax(np.log(centre + 1e-3) + scores * rng.choice([1, 4]))
        low, high = 0.0, 1.0
        for _ in range(20):
            share = (low + high) / 2
            member = inside(region, key, centre + share * (aim - centre))
            low, high = (share, high) if member else (low, share)
        rows.append(centre + low * (aim - centre))
    return np.array(rows)


def observed(shocks, rng, draws):
    values, keys = len(shocks.values), shocks.rule.keys
    chances = rng.dirichlet(np.full(values, 2), max(len(keys), 1))
    drawn = [rng.choice(values, draws, p=row) for row in chances]
    return shocks.observe(dict(zip(keys, drawn, strict=True)) if keys else drawn[0])


CRITERIA = [
    cm.Average(),
    cm.Discounted(0.9),
    cm.FiniteHorizon(4),
    cm.Total(until=[3]),
    cm.Reachability(3, avoid=1),
    cm.Discounted(0.5, minimize=True),
    cm.FiniteHorizon(3, discount=0.8, terminal={0: 2, 1: -1}, minimize=True),
    cm.Total(until=[3], minimize=True),
    cm.Reachability(3, minimize=True),
]
