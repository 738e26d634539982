"""Small random problems with two policies, their exact values, and an adversary."""

import numpy as np
from horizon_cases import furthest

import certimdp as cm
from certimdp.certificate.sets.radii import all_functions_ball
from certimdp.model.declarations import declare
from certimdp.model.policy import RandomisedPolicy, Schedule
from certimdp.model.space import Space
from certimdp.samples.tally import Tally

DELTA = 0.05


def two_policies(space, rng, steps=None):
    """They agree in about half the states. Each is fixed, randomised or, with `steps`, timed."""
    counts = np.diff(space.offsets)
    shared = rng.integers(counts)

    def one():
        kind = rng.integers(3 if steps else 2)
        shape = (steps if kind == 2 else 1, space.n_states)
        choices = np.where(rng.random(shape) < 0.6, shared, rng.integers(counts, size=shape))
        if kind == 2:
            return Schedule(space, choices)
        weights = rng.random(space.n_pairs) * (rng.random(space.n_pairs) < 0.4 * kind)
        weights[space.offsets[:-1] + choices[0]] += 1
        return RandomisedPolicy(
            space, weights / np.bincount(space.state_of, weights).repeat(counts)
        )

    return one(), one()


def assert_gains_hold(result, own, other):
    """The bounds that rest on the true balls alone."""
    with np.errstate(invalid="ignore"):
        truth = result.criterion.sign * (own - other)
    for gain in result.certificate.improvement.gains:
        assert not (truth < gain.bounds[:, 0] - 1e-7).any()
        assert not (truth > gain.bounds[:, 1] + 1e-7).any()


def assert_holds(result, own, other):
    """`own` and `other` are the two policies' exact values in some model that the data allow."""
    with np.errstate(invalid="ignore"):
        truth, start = result.criterion.sign * (own - other), result.task.start
    (low, high), endless = result.improvement_bounds.array.T, ~np.isfinite(own + other**2)
    assert not (truth < low - 1e-7).any()
    assert not (truth > high + 1e-7).any()
    assert np.isinf(high - low)[endless].all() or not result.changes
    assert not (own < result.value_bounds.array[:, 0] - 1e-7).any()
    assert not (own > result.value_bounds.array[:, 1] + 1e-7).any()
    overall = truth if start is None else start[start > 0] @ truth[start > 0]
    assert not np.any(overall < result.improvement[0] - 1e-7)
    assert not np.any(overall > result.improvement[1] + 1e-7)


class Case:
    """A pair's outcomes are rows of (successor, reward, duration). Some are never seen."""

    def __init__(self, kind, seed):
        self.kind, self.rng = kind, (rng := np.random.default_rng(seed))
        self.size = size = int(rng.integers(3, 6))
        self.space = space = Space.of(range(size), lambda _: range(rng.integers(2, 4)))
        ends = kind in ("total", "reach") or (kind == "horizon" and seed % 3 == 0)
        declared, level = kind == "classes" or rng.random() < 0.5, rng.uniform(1.5, 6)
        paid = [(-1, 0), (0, 1), (-1, 2)][seed % 3]
        taken = [(0, 3), (0.5, 2)][seed % 2] if kind == "rate" else (1, 1)
        self.outcomes, self.counts, self.truth, tallies = [], [], [], []
        for pair, state in enumerate(space.state_of):
            among = np.arange(size + ends)
            if kind == "classes" and state:
                among = among[1:3] if state < 3 else among[3:]
            goals = rng.permutation(among)[: rng.integers(1, 4)]
            free = kind in ("total", "reach") and rng.random() < 0.25
            rewards = rng.uniform(*paid, len(goals)).round(1) * (not free)
            own = np.c_[goals, rewards, rng.uniform(*taken, len(goals))]
            chances = rng.dirichlet(np.ones(len(goals)))
            chances[1:] *= rng.random(len(goals) - 1) > 0.05
            calls = int(10**level * rng.uniform(0.2, 1)) * (rng.random() > 0.03)
            counts = rng.multinomial(calls, chances := chances / chances.sum())
            cells = np.full(len(goals), pair), np.where(goals == size, space.nowhere, goals)
            tallies.append(Tally.of(*cells, rewards, counts, own[:, 2] if kind == "rate" else None))
            corners = [(g, r, t) for g in among for r in paid for t in set(taken) if not declared]
            self.outcomes.append(np.r_[own, np.reshape(corners, (-1, 3))])
            self.counts.append(np.pad(counts, (0, len(corners))))
            self.truth.append(np.pad(chances, (0, len(corners))))
        given = {"successors": self._successors, "rewards": self._reward} if declared else {}
        given |= {"duration_range": taken} if kind == "rate" else {}
        self.samples = cm.Samples(declare(space, paid, ends, **given)).add(*tallies)
        self.criterion, self.start = self._criterion(), 0 if rng.random() < 0.5 else None
        self.policies = two_policies(space, rng, getattr(self.criterion, "steps", None))
        self.rows = np.concatenate(self.outcomes)
        self.owners = np.arange(space.n_pairs).repeat([len(own) for own in self.outcomes])

    def certify(self, policy, baseline):
        options = {"policy": policy, "baseline": baseline, "start": self.start, "delta": DELTA}
        return cm.certify(self.samples, self.criterion, **options)

    def values(self, rows, policy):
        """By plain linear algebra. A total that has not settled after 2^40 steps is infinite."""
        size, criterion, state_of = self.size, self.criterion, self.space.state_of
        chances, goals = np.concatenate(rows), self.rows[:, 0].astype(int)

        def chain(policy):
            weights = policy.array
            if not isinstance(policy, RandomisedPolicy):
                weights = np.bincount(policy.array, minlength=len(state_of))
            flows, moves = weights[self.owners] * chances, np.zeros((size, size + 1))
            np.add.at(moves, (state_of[self.owners], goals), flows)
            means = (np.bincount(state_of[self.owners], flows * x) for x in self.rows.T[1:])
            return moves[:, :size], *means

        if self.kind == "horizon":
            values = criterion.terminal_values(self.space)
            for step in reversed(range(criterion.steps)):
                moves, rewards, _ = chain(policy.at(step) if hasattr(policy, "at") else policy)
                values = rewards + criterion.discount * moves @ values
            return values
        moves, rewards, times = chain(policy)
        if self.kind == "reach":
            moves[-1], rewards = 0, np.eye(size)[-1]
        moves, values = (moves + np.eye(size)) / 2, rewards / 2
        for _ in range(40):
            change = moves @ values
            values, moves = values + change, moves @ moves
        if self.kind in ("total", "reach"):
            return np.where(abs(change) < 1e-3, values, np.copysign(np.inf, values))
        moves /= moves.sum(axis=1, keepdims=True)
        return moves @ (moves @ rewards / (moves @ times))

    def members(self, policies, radius=1.0):
        """The truth, and the edges of the balls that push one state's difference up and down."""
        state = 0 if self.start == 0 else self.rng.integers(self.size)

        def difference(rows):
            own, other = (self.values(rows, policy).clip(-1e3, 1e3) for policy in policies)
            return (own - other)[state]

        level, slopes = difference(self.truth), []
        for pair, row in enumerate(self.truth):
            nudged = (row + 1e-4 * (corner - row) for corner in np.eye(len(row)))
            others = self.truth[:pair], self.truth[pair + 1 :]
            slopes.append([difference([*others[0], x, *others[1]]) - level for x in nudged])
        yield self.truth
        for sign in 1e4, -1e4:
            balls = zip(self._balls(), slopes, strict=True)
            yield [furthest(c, b * radius, sign * np.array(slope)) for (c, b), slope in balls]

    def _balls(self):
        """No wider than those of any proof: delta is shared among the plainly random pairs."""
        random = sum(np.count_nonzero(own) > 1 for own in self.counts[: self.space.offsets[-2]])
        for counts in self.counts:
            centre, seen, radius = np.zeros(len(counts)), counts > 0, [np.inf]
            if seen.any():
                indptr, nats = np.array([0, seen.sum()]), np.log(max(random, 1) / DELTA)
                centre[seen], radius = all_functions_ball(indptr, counts[seen], nats)
            yield centre, radius[0]

    def _criterion(self):
        rng, minimize = self.rng, bool(self.rng.random() < 0.4)
        if self.kind == "horizon":
            terminal = rng.uniform(-4, 4, self.size) * rng.integers(2)
            steps, discount = int(rng.integers(1, 9)), rng.choice([1, 1, 0.8])
            return cm.FiniteHorizon(steps, discount, terminal, minimize=minimize)
        if self.kind == "reach":
            return cm.Reachability([self.size - 1], minimize=minimize)
        return (cm.Total if self.kind == "total" else cm.Average)(minimize=minimize)

    def _successors(self, *pair):
        goals = self.outcomes[self.space.pair(*pair)][:, 0]
        return [None if goal == self.size else int(goal) for goal in goals]

    def _reward(self, state, action, after):
        place = self._successors(state, action).index(after)
        return self.outcomes[self.space.pair(state, action)][place, 1]
