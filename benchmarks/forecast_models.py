"""Random questions for forecasts.py. The range was fitted to the `TUNED` families alone."""

from itertools import product

import numpy as np
from scipy.stats import binom

import certimdp as cm
from certimdp import examples


def between(rng, low, high):
    """Uniform in the logarithm."""
    return float(low * (high / low) ** rng.random())


def whole(rng, low, high):
    return round(between(rng, low, high))


def garnet(rng):
    sizes = {"states": whole(rng, 5, 100), "actions": whole(rng, 2, 6)}
    return examples.garnet(**sizes, branching=whole(rng, 2, 5), seed=whole(rng, 1, 1e6)).model()


def riverswim(rng):
    return examples.riverswim(
        length=whole(rng, 3, 12), small_reward=between(rng, 0.01, 0.4)
    ).model()


def machine(rng):
    costs = {"repair_cost": between(rng, 2, 8), "replace_cost": between(rng, 6, 20)}
    return examples.machine(levels=whole(rng, 5, 30), wear=between(rng, 0.1, 0.5), **costs).model()


def inventory(rng):
    capacity = whole(rng, 4, 16)
    options = {"demand": capacity * between(rng, 0.15, 0.4), "order_cost": between(rng, 1, 8)}
    return examples.inventory(capacity=capacity, **options).model()


def coins(rng):
    """Each call pays 0 or 1, and moves at random. In some states, two actions are tied."""
    states, actions, rows = whole(rng, 2, 12), whole(rng, 2, 4), []
    tied = rng.random() < 0.5
    for state in range(states):
        for action in range(actions):
            if not (tied and action == 1):
                chance, moves = rng.uniform(0.2, 0.8), rng.dirichlet(np.ones(states))
            for goal, paid in product(range(states), (0, 1)):
                rows.append((state, action, goal, moves[goal] * abs(1 - paid - chance), paid))
    return cm.MDP.from_rows(rows)


def queue(rng):
    options = {"arrival": rng.uniform(0.2, 0.39), "holding_cost": between(rng, 0.1, 1)}
    return examples.queue(capacity=whole(rng, 4, 30), **options).model()


def grid(rng, ends=False):
    """A slippery floor with pits. The goal pays, and then restarts the walk or ends it."""
    side, slip, rows = whole(rng, 3, 7), between(rng, 0.05, 0.5), []
    pits, goal = rng.random((side, side)) < 0.1, (side - 1, side - 1)
    moves = (0, 1), (1, 0), (0, -1), (-1, 0)
    for place, meant, made in product(product(range(side), repeat=2), moves, moves):
        after = tuple(np.clip(np.add(place, made), 0, side - 1).tolist())
        reward = -0.1 - pits[after] + (after == goal and not ends)
        chance, done = slip / 4 + (1 - slip) * (made == meant), after == goal
        rows.append((place, meant, (0, 0) if done else after, chance, reward, done and ends))
    return cm.MDP.from_rows(rows)


def forest(rng):
    """Wait for the trees to grow, at the risk of a fire, or cut them."""
    ages, fire, prize = whole(rng, 3, 30), between(rng, 0.01, 0.2), between(rng, 2, 10)
    rows = [(age, "cut", 0, 1.0, (age / ages) ** 0.5 * 2) for age in range(ages)]
    for age in range(ages):
        paid = prize * (age == ages - 1)
        rows += [(age, "wait", min(age + 1, ages - 1), 1 - fire, paid), (age, "wait", 0, fire, 0)]
    return cm.MDP.from_rows(rows)


def pricing(rng):
    """Sell seats at one of a few prices. A sold-out flight is followed by a new one."""
    seats, prices, rows = whole(rng, 3, 25), np.linspace(1, 3, whole(rng, 3, 8)).tolist(), []
    keenness, upkeep = rng.uniform(0.4, 1), rng.uniform(0, 0.3)
    for left, price in product(range(1, seats + 1), prices):
        sale, cost = np.exp(-keenness * price), upkeep * left / seats
        rows += [(left, price, left - 1 or seats, sale, price - cost)]
        rows += [(left, price, left, 1 - sale, -cost)]
    return cm.MDP.from_rows(rows)


def wet_chicken(rng):
    return examples.wet_chicken().model()


def shortest_path(rng):
    return grid(rng, ends=True)


def battery(rng):
    """Buy, hold or sell a unit of energy, at a price that wanders."""
    room, levels, loss, rows = whole(rng, 2, 6), whole(rng, 3, 7), rng.uniform(0.05, 0.3), []
    for charge, price, move in product(range(room + 1), range(levels), (-1, 0, 1)):
        if 0 <= charge + move <= room:
            paid = -move * (1 + price) * (1 - loss * (move < 0))
            for change, chance in (-1, 0.3), (0, 0.4), (1, 0.3):
                after = charge + move, min(max(price + change, 0), levels - 1)
                rows.append(((charge, price), move, after, chance, paid))
    return cm.MDP.from_rows(rows)


def fishery(rng):
    """Catch some of a stock, of which each fish that is left may breed."""
    most, rate, rows = whole(rng, 5, 16), rng.uniform(0.2, 0.7), []
    for stock in range(1, most + 1):
        for catch in range(min(stock, 5)):
            left = stock - catch
            births = binom.pmf(range(left + 1), left, rate * (1 - left / most))
            for born, chance in enumerate(births):
                rows.append((stock, catch, min(left + born, most), chance, catch**0.7))
    return cm.MDP.from_rows(rows)


def offers(rng):
    """Take a wage, which lasts until the job is lost, or wait for another offer."""
    wages, dole, loss = whole(rng, 4, 20), rng.uniform(0.1, 0.5), between(rng, 0.02, 0.3)
    chances, rows = rng.dirichlet(np.full(wages, 3)), []
    for wage, (offer, chance) in product(range(wages), enumerate(chances)):
        rows += [(wage, "wait", offer, chance, dole), (wage, "work", offer, chance * loss, 0)]
    rows += [(wage, "work", wage, 1 - loss, (wage + 1) / wages) for wage in range(wages)]
    return cm.MDP.from_rows(rows)


TUNED = garnet, riverswim, machine, inventory, coins, queue, grid, forest, pricing, wet_chicken
UNSEEN = shortest_path, battery, fishery, offers


def question(family, seed):
    """A model, and the arguments of `learn`. The aim is 0.01% to 3% of the range of values."""
    rng = np.random.default_rng([seed, *family.__name__.encode()])
    model, steps = family(rng), whole(rng, 3, 100)
    criterion, scale = [
        (cm.Discounted(1 - 1 / steps), steps),
        (cm.Average(), 1),
        (cm.FiniteHorizon(min(steps, 10)), min(steps, 10)),
    ][rng.choice(3, p=[0.55, 0.3, 0.15])]
    if family is shortest_path:
        criterion, scale = cm.Total(), 10
    aim = (np.ptp(model.outcome_rewards) or 0.1) * scale * between(rng, 1e-4, 0.03)
    name = "precision" if rng.random() < 0.12 else "epsilon"
    return model, {"criterion": criterion, name: aim, "seed": seed}
