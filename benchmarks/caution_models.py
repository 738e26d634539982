"""Families of random models for caution.py. Each is a function of a random generator."""

from dataclasses import replace

import numpy as np

import certimdp as cm

MOVES = (1, 0), (0, 1), (-1, 0), (0, -1)


def garnet(rng):
    """Three random successors, and a sure reward."""
    return cm.examples.garnet(states=15, actions=4, branching=3, seed=rng.integers(1e9)).model()


def coins(rng):
    """The same, with a reward of 0 or 1."""
    rows = []
    for state, action in np.ndindex(15, 4):
        luck = rng.random()
        for to, chance in zip(rng.choice(15, 3, False), rng.dirichlet(np.ones(3)), strict=True):
            rows += [(state, action, to, chance * x, r) for x, r in ((luck, 1), (1 - luck, 0))]
    return cm.MDP.from_rows(rows)


def inventory(rng):
    return cm.examples.inventory(capacity=10, demand=rng.uniform(2, 5)).model()


def queue(rng):
    return cm.examples.queue(capacity=10, arrival=rng.uniform(0.2, 0.4)).model()


def _slides(rng, size, slip):
    for x, y, action, move in np.ndindex(size, size, 4, 4):
        to = tuple(np.add((x, y), MOVES[move]).clip(0, size - 1).tolist())
        yield (x, y), action, to, slip / 4 + (1 - slip) * (action == move)


def grid(rng):
    """A slippery floor with pits, and a prize that leads back to the corner."""
    pay, prize = -1.0 * (rng.random((5, 5)) < 0.2), (4, int(rng.integers(5)))
    pay[prize] = 1
    return cm.MDP.from_rows(
        (at, action, (0, 0) if at == prize else to, chance, pay[at])
        for at, action, to, chance in _slides(rng, 5, 0.3)
    )


def lake(rng):
    """A slippery floor with holes, where only reaching the far corner pays."""
    stops = rng.random((5, 5)) < 0.15
    stops[0, 0], stops[4, 4] = False, True
    rows = [
        (at, action, at if stops[at] else to, chance, 0)
        for at, action, to, chance in _slides(rng, 5, rng.uniform(0.2, 0.8))
    ]
    return replace(cm.MDP.from_rows(rows), labels={"goal": [(4, 4)]})


def errands(rng):
    """Random steps of random cost, each of which may end the episode."""
    rows = []
    for state, action in np.ndindex(15, 4):
        ends, cost = rng.uniform(0.02, 0.3), rng.uniform(0.2, 1)
        rows.append((state, action, state, ends, -cost, True))
        for to, chance in zip(rng.choice(15, 3, False), rng.dirichlet(np.ones(3)), strict=True):
            rows.append((state, action, to, (1 - ends) * chance, -cost * rng.uniform(0, 2), False))
    return cm.MDP.from_rows(rows)


def dense(rng):
    """Every successor is possible, each with a reward of its own. The states are names."""
    names = [f"s{state}" for state in range(10)]
    return cm.MDP.from_rows(
        (at, action, to, chance, level + rng.normal())
        for at in names
        for action, level in zip("abc", rng.normal(size=3) / 2, strict=True)
        for to, chance in zip(names, rng.dirichlet(np.full(10, 0.5)), strict=True)
    )


def gambles(rng):
    """Half of the actions are sure things, and half pay a rare prize or a rare fine."""
    rows = []
    for state, action in np.ndindex(12, 4):
        here, there, pay = *rng.integers(12, size=2), rng.random()
        rare = rng.uniform(0.02, 0.3) * (action >= 2)
        rows.append((state, action, here, 1 - rare, pay))
        rows.append((state, action, there, rare, pay + rng.choice([-4, 4])))
    return cm.MDP.from_rows(rows)


def machine(rng):
    wear, cost = rng.uniform(0.1, 0.5), rng.uniform(3, 9)
    return cm.examples.machine(levels=12, wear=wear, running_cost=cost).model()


def ring(rng):
    """Strides that often miss, round a ring whose rewards are rough."""
    pay = rng.random(20) ** 3
    return cm.MDP.from_rows(
        (at, stride, (at + stride + miss) % 20, chance, pay[(at + stride + miss) % 20])
        for at in range(20)
        for stride in (-2, 0, 1, 3)
        for miss, chance in zip((-1, 0, 1), rng.dirichlet((1, 3, 1)), strict=True)
    )


def tandem(rng):
    """One server for two queues, with the cost of those who wait."""
    (first, second), speeds, rows = rng.uniform(0.1, 0.2, 2), rng.uniform(0.3, 0.6, 2), []
    for x, y, served in np.ndindex(5, 5, 2):
        speed = speeds[served]
        steps = (1, 0), (0, 1), MOVES[2 + served], (0, 0)
        for step, chance in zip(
            steps, (first, second, speed, 1 - first - second - speed), strict=True
        ):
            to = tuple(np.add((x, y), step).clip(0, 4).tolist())
            rows.append(((x, y), served, to, chance, -x - 2 * y))
    return cm.MDP.from_rows(rows)


def ladder(rng):
    """Climb for a prize, at the risk of losing all, or stop and take what there is."""
    rows = []
    for rung in range(12):
        rows.append((rung, "stop", rung, 1, rung * rng.uniform(0.5, 1), True))
        for action, stride in ("step", 1), ("leap", 2):
            falls = stride * rng.uniform(0.02, 0.2)
            rows.append((rung, action, min(rung + stride, 11), 1 - falls, 0, False))
            rows.append((rung, action, rung, falls, 0, True))
    return cm.MDP.from_rows(rows)


def network(rng):
    """Random links, some of which lead to the goal and some to a trap."""
    rows = [(end, 0, end, 1, 0) for end in ("goal", "trap")]
    for state, action in np.ndindex(15, 3):
        links = [*rng.choice(15, 3, False).tolist(), "goal", "trap"]
        chances = rng.dirichlet((2, 2, 2, 0.5, 0.5))
        rows += [(state, action, to, x, 0) for to, x in zip(links, chances, strict=True)]
    return replace(cm.MDP.from_rows(rows), labels={"goal": ["goal"]})


def jobs(rng):
    """Random steps that take a random time."""
    rows, times = [], []
    for state, action in np.ndindex(10, 3):
        pay, pace = rng.random(), rng.uniform(0.5, 2)
        for to, chance in zip(rng.choice(10, 4, False), rng.dirichlet(np.ones(4)), strict=True):
            rows.append((state, action, to, chance, pay * rng.uniform(0, 2)))
            times.append(pace * rng.uniform(0.5, 1.5))
    return cm.MDP.from_rows(rows, durations=times)


def fishery(rng):
    """Take part of a stock that grows back by chance, and faster when it is half full."""
    growth, rows = rng.uniform(0.3, 0.8), []
    for stock, quarters in np.ndindex(12, 4):
        left = stock - stock * quarters // 4
        mean = left + 0.3 + growth * left * (1 - left / 11)
        chances = np.exp(-((np.arange(12) - mean) ** 2) / 2)
        rows += [
            (stock, quarters, to, x, stock - left) for to, x in enumerate(chances / chances.sum())
        ]
    return cm.MDP.from_rows(rows)


def clusters(rng):
    """Rooms of random states with a pay level each, and rare doors between them."""
    levels, rows = rng.random(4), []
    for room, seat, action in np.ndindex(4, 4, 3):
        door, pay = rng.uniform(0, 0.3), levels[room] + rng.normal() / 4
        rows.append(((room, seat), action, tuple(rng.integers(4, size=2).tolist()), door, pay))
        for to, chance in enumerate(rng.dirichlet(np.ones(4)) * (1 - door)):
            rows.append(((room, seat), action, (room, to), chance, pay + rng.normal() / 4))
    return cm.MDP.from_rows(rows)


def offers(rng):
    """A customer's mood drifts at random, and each offer sells with a chance of its own."""
    rows = []
    for mood, offer in np.ndindex(8, 6):
        sells = rng.beta(2, 2 + offer)
        for to, chance in enumerate(rng.dirichlet(np.ones(8))):
            rows.append((mood, offer, to, chance * sells, 1 + offer / 4))
            rows.append((mood, offer, to, chance * (1 - sells), 0))
    return cm.MDP.from_rows(rows)


def stages(rng):
    """Five layers of four states, passed through once."""
    return cm.MDP.from_rows(
        ((layer, at), action, (min(layer + 1, 4), to), chance, level + rng.normal(), layer == 4)
        for layer, at in np.ndindex(5, 4)
        for action, level in enumerate(rng.random(3))
        for to, chance in enumerate(rng.dirichlet(np.ones(4)))
    )


def ruin(rng):
    """Stake one, two or three, at odds that differ by state, until rich or broke."""
    rows = [(end, 1, end, 1, 0) for end in (0, 12)]
    for wealth, stake in np.ndindex(12, 4):
        wins = rng.uniform(0.35, 0.6)
        for to, chance in (min(wealth + stake, 12), wins), (max(wealth - stake, 0), 1 - wins):
            rows += [(wealth, stake, to, chance, 0)] if wealth and stake else []
    return replace(cm.MDP.from_rows(rows), labels={"goal": [12]})


ONGOING = {
    "discount 0.95": cm.Discounted(0.95),
    "average": cm.Average(),
    "20 steps": cm.FiniteHorizon(20),
}
TOTAL, REACH = {"total": cm.Total()}, {"reach": cm.Reachability("goal")}
TUNED = {
    **dict.fromkeys([garnet, coins, inventory, queue, grid], ONGOING),
    **dict.fromkeys([dense, gambles, machine, ring, tandem], ONGOING),
    **dict.fromkeys([errands, ladder], TOTAL),
    **dict.fromkeys([lake, network], REACH),
    jobs: {"rate": cm.Average()},
}
UNSEEN = {**dict.fromkeys([fishery, clusters, offers], ONGOING), stages: TOTAL, ruin: REACH}
