"""Small random problems with a finite horizon, and an adversary within their confidence sets."""

import numpy as np
from scipy.optimize import brentq

import certimdp as cm
from certimdp.model.declarations import declare
from certimdp.model.policy import Schedule
from certimdp.model.space import Space
from certimdp.samples.tally import Tally


def random_case(seed):
    """Samples, a criterion and options. Rivals are close, and some pairs have few calls or none."""
    rng = np.random.default_rng(seed)
    size, episodic, declared = int(rng.integers(2, 5)), seed % 3 == 0, seed % 2 == 0
    space = Space.of(range(size), lambda _: range(rng.integers(1, 4)))
    level, noisy = 10 ** rng.uniform(1.5, 5), seed % 4 == 1
    goals, pays, cells = [], [], []
    for pair in range(space.n_pairs):
        if pair == space.offsets[space.state_of[pair]] or rng.random() < 0.4:
            own = rng.permutation(size + episodic)[: rng.integers(1, 4)]
            paid, chances = rng.uniform(-1, 2, len(own)).round(1), rng.dirichlet([0.7] * len(own))
        goals.append([None if goal == size else goal for goal in own.tolist()])
        pays.append(paid)
        calls = int(level * rng.uniform(0.2, 1)) if rng.random() > 0.06 else rng.integers(3)
        drawn = np.repeat(np.arange(len(own)), rng.multinomial(calls, chances))
        jitter = noisy * rng.uniform(-1, 1, calls).round(rng.choice([0, 1, 9]))
        cells.append(Tally.of(np.full(calls, pair), own[drawn], paid[drawn] + jitter))
    given = {
        "successors": lambda *pair: goals[space.pair(*pair)],
        "rewards": lambda s, a, to: pays[space.pair(s, a)][goals[space.pair(s, a)].index(to)],
    }
    samples = cm.Samples(declare(space, (-2, 3), episodic, **given if declared else {})).add(*cells)
    steps, terminal = int(rng.integers(1, 7)), rng.uniform(-8, 8, size) * (rng.random() < 0.5)
    minimize, discount = bool(rng.random() < 0.4), rng.choice([1, 1, 0.8])
    options = {"start": 0 if rng.random() < 0.3 else None}
    if rng.random() < 0.25:
        options["policy"] = Schedule(
            space, rng.integers(np.diff(space.offsets), size=(steps, size))
        )
    return samples, cm.FiniteHorizon(steps, discount, terminal, minimize=minimize), options


def furthest(centre, radius, gains):
    """The row with KL(centre || row) <= radius under which `gains` has the greatest mean."""
    best, seen = np.eye(len(gains))[gains.argmax()], centre > 0
    if radius == 0 or (radius < np.inf and np.ptp(gains) < 1e-12):
        return centre
    if radius == np.inf:
        return best
    below = (gains.max() - gains) / np.ptp(gains)

    def tilted(log_gap):
        row = centre / (below + np.exp(log_gap))
        return row / row.sum()

    def spare(log_gap):
        return radius - centre[seen] @ np.log(centre[seen] / tilted(log_gap)[seen])

    if spare(-30) < 0:
        return tilted(brentq(spare, -30, 30, xtol=1e-9) + 1e-8)
    return best + np.exp(-spare(-30)) * (tilted(-30) - best)


class Adversary:
    """It moves each pair's row within its true ball, and solves the model exactly.

    All is in standard units. A pair's outcomes are its cells and the corners of its reach.
    """

    def __init__(self, proof):
        self.form, self.plays, self.sets = proof.form, proof.plays, proof.evidence.confidence
        self.outcomes, true = [], self.sets.true
        for pair in range(len(true.radius)):
            own = true.select(np.array([pair]))
            corners = [
                (goal, reward, 0.0)
                for named, *ends in zip(
                    own.reach.successors, own.reach.low, own.reach.high, strict=True
                )
                for goal in (range(self.form.n_states) if named < 0 else [named])
                for reward in ends
            ]
            rows = [*zip(own.successors, own.rewards, own.centre, strict=True), *corners]
            self.outcomes.append(tuple(map(np.array, zip(*rows, strict=True))))

    def model(self, weights):
        """The transitions and rewards that most raise `weights`: on each successor, and reward."""
        true, moves, rewards = self.sets.true, [], []
        for pair, (goals, pays, centre) in enumerate(self.outcomes):
            paid = weights[pair, -1]
            row = furthest(centre, true.radius[pair], weights[pair, goals] + paid * pays)
            moves.append(np.bincount(goals, row, self.form.n_states))
            rewards.append(row @ pays + (true.above[pair] if paid > 0 else -true.below[pair]))
        return np.array(moves), np.array(rewards)

    def solve(self, model, plays=None):
        """The values at each step, and the pairs played: the given ones, or the best."""
        (moves, rewards), offsets = model, self.form.offsets
        values, played = [self.form.objective.terminal], []
        for step in reversed(range(len(self.plays))):
            returns = rewards + self.form.gamma * moves @ values[0]
            best = offsets[:-1] + [own.argmax() for own in np.split(returns, offsets[1:-1])]
            played.insert(0, best if plays is None else plays[step])
            values.insert(0, returns[played[0]])
        return values, played

    def slopes(self, model, plays, state):
        """The derivative of a policy's value at `state` in the model, as weights."""
        (values, played), visits = self.solve(model, plays), np.eye(self.form.n_states)[state]
        weights = np.zeros((len(self.outcomes), len(visits) + 1))
        for pairs, ahead in zip(played, values[1:], strict=True):
            weights[pairs] += np.outer(visits, np.append(self.form.gamma * ahead, 1))
            visits = self.form.gamma * visits @ model[0][pairs]
        return weights

    def allowed(self, model):
        """Whether the upper balls' events hold: they reach the optimal values of this model."""
        values, played = self.solve(model)
        return all(
            (self.sets.upper.maxima(ahead, self.form.gamma).returns[pairs] >= now - 1e-12).all()
            for pairs, now, ahead in zip(played, values[:-1], values[1:], strict=True)
        )

    def search(self, rng, tries=2):
        """Models that climb the loss, and the policy's value up and down, from random starts."""
        for state in rng.integers(self.form.n_listed, size=tries):
            for rival, own in (1, -1), (0, 1), (0, -1):
                model = self.model(rng.normal(size=(len(self.outcomes), self.form.n_states + 1)))
                for _ in range(3):
                    weights = own * self.slopes(model, self.plays, state)
                    weights += rival * self.slopes(model, None, state)
                    yield (model := self.model(weights + 1e-9 * rng.normal(size=weights.shape)))

    def pulled_in(self, model):
        """The first model on the way to the centres at which every event holds, or None."""
        centres = self.sets.true.matrix(
            self.sets.true.centre, self.form.state_of, self.form.n_states
        )
        middle = centres.toarray(), self.sets.true.mean(self.sets.true.rewards)
        for share in 1, 0.9, 0.8, 0.7, 0.6, 0.5:
            kept = np.where(self.form.unseen, 1, share)
            moves = middle[0] + kept[:, None] * (model[0] - middle[0])
            if self.allowed(nearer := (moves, middle[1] + kept * (model[1] - middle[1]))):
                return nearer
        return None

    def extremes(self, seed=0):
        """By state, the least and most that the policy is worth, the best value, and the loss."""
        found = []
        for model in filter(None, map(self.pulled_in, self.search(np.random.default_rng(seed)))):
            own, best = self.solve(model, self.plays)[0][0], self.solve(model)[0][0]
            found.append((-own, own, best, best - own))
        floor, *rest = np.max(found, axis=0)
        return -floor, *rest
