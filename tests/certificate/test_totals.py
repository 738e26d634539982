"""Total reward and reachability: no model that the counts allow breaks a bound."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import gammaln, rel_entr

import certimdp as cm
from certimdp.certificate.sets import balls
from certimdp.checker.total import recompute
from certimdp.model.declarations import declare
from certimdp.model.space import Space
from certimdp.samples.tally import Tally

DELTA = 0.05


class Case:
    """A small model with free loops, traps and policies that never end, and counts from it.

    Every pair's possible outcomes are `goals[pair]`, the end among them, paying `pays[pair]`.
    """

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.size = size = int(rng.integers(2, 6))
        self.space = space = Space.of(range(size), lambda _: range(rng.integers(1, 3)))
        minimize, self.declared = bool(rng.random() < 0.4), rng.random() < 0.7
        low, high = [(-1, 0), (0, 1), (-1, 1)][seed // 2 % 3]
        self.goals, self.pays, self.counts = [], [], []
        for _ in range(space.n_pairs):
            free = rng.random() < 0.5
            goals = rng.permutation(size + (not free or rng.random() < 0.3))[: rng.integers(1, 4)]
            chances = rng.dirichlet(np.ones(len(goals)))
            chances[1:] *= rng.random(len(goals) - 1) > 0.1  # Declared, yet impossible.
            calls = int(10 ** rng.uniform(1, 6)) * (rng.random() > 0.02)
            self.goals.append(goals)
            self.pays.append(rng.uniform(low, high, len(goals)).round(1) * (not free))
            self.counts.append(rng.multinomial(calls, chances / chances.sum()))
        self.criterion = cm.Total(minimize=minimize)
        if seed % 2:
            self.criterion = cm.Reachability([0], [1] * (size > 3), minimize=minimize)
        given = {"successors": self.successors, "rewards": self.reward} if self.declared else {}
        pairs = np.repeat(np.arange(space.n_pairs), [len(own) for own in self.goals])
        goals, *rest = map(np.concatenate, (self.goals, self.pays, self.counts))
        cells = Tally.of(pairs, np.where(goals == size, space.nowhere, goals), *rest)
        samples = cm.Samples(declare(space, (low, high), True, **given)).add(cells)
        policy = dict.fromkeys(range(size), 0) if rng.random() < 0.2 else None
        self.result = cm.certify(samples, self.criterion, delta=DELTA, policy=policy)

    def successors(self, *pair):
        return [None if g == self.size else g for g in self.goals[self.space.pair(*pair)]]

    def reward(self, state, action, after):
        place = self.successors(state, action).index(after)
        return self.pays[self.space.pair(state, action)][place]

    def member(self, lean):
        """Chances at the edge of each pair's urn event, leaning as `lean(pair)` says."""
        values, rows = np.append(np.nan_to_num(self.result.values.array).clip(-9, 9), 0), []
        for pair, counts in enumerate(self.counts):
            returns = self.criterion.sign * values[self.goals[pair]]
            if isinstance(self.criterion, cm.Total):
                returns += self.criterion.sign * self.pays[pair]
            far = np.eye(len(counts))[np.argmax(lean(pair) * returns)]
            seen, inside, outside = (counts + 1e-300) / (counts + 1e-300).sum(), 0.0, 1.0
            for _ in range(22):
                middle = (inside + outside) / 2
                fits = self.nats(counts, seen + middle * (far - seen)) < self.allowed
                inside, outside = (middle, outside) if fits else (inside, middle)
            row = seen + inside * (far - seen)
            rows.append(np.where(row < 1e-9, 0, row) / row[row >= 1e-9].sum())
        return rows

    @property
    def allowed(self):
        """The events are those of the pairs that the declarations and the criterion leave open."""
        over = np.zeros(self.size, bool)
        if isinstance(self.criterion, cm.Reachability):
            over = np.logical_or(*self.criterion.masks(self.space))
        sure = np.array([self.declared and len(goals) == 1 for goals in self.goals])
        return np.log(max((~sure & ~over[self.space.state_of]).sum(), 1) / (0.79 * DELTA))

    @staticmethod
    def nats(counts, chances):
        urns, seen = 16.0 ** np.arange(7)[:, None] / 2, counts > 0
        own, chances = counts[seen], chances[seen] + 1e-300
        wealth = gammaln(urns * chances + own) - gammaln(urns * chances) - own * np.log(chances)
        wealth = wealth.sum(axis=1) - (gammaln(urns + own.sum()) - gammaln(urns))[:, 0]
        return (wealth + np.log(0.25 * 0.75 ** np.arange(7))).max()

    def within_the_shared_budget(self, rows):
        used = [
            max(rel_entr(c, c.sum() * rows[pair]).sum() - np.log(np.pi * (c.sum() + 1)) / 2, 0)
            for pair in self.result.certificate.pairs
            for c in [self.counts[pair]]
        ]
        return sum(used) <= self.result._proof.confidence.budget

    def model(self, rows):
        return cm.MDP.from_rows(
            (*self.space.labels(pair), None if goal == self.size else goal, *own, goal == self.size)
            for pair, row in enumerate(rows)
            for goal, *own in zip(self.goals[pair], row, self.pays[pair], strict=True)
        )

    def overshoots(self):
        """For members of the confidence set, how far the truth is outside each claim."""
        result, own = self.result, set(self.result.certificate.pairs.tolist())
        for mine, others in product((1, -1), repeat=2):
            rows = self.member(lambda pair, a=mine, b=others: a if pair in own else b)
            if result.certificate.witness.errors is not None:
                while not self.within_the_shared_budget(rows):
                    rows = [
                        0.9 * r + 0.1 * (c + 1e-300) / (c + 1e-300).sum()
                        for r, c in zip(rows, self.counts, strict=True)
                    ]
            try:
                best = cm.solve(self.model(rows), self.criterion)
                value = cm.evaluate(self.model(rows), result.policy, self.criterion)
            except cm.CertimdpError:  # The total is undefined.
                continue
            slack, best, value = (
                2 * (best.error_bound + value.error_bound),
                best.values.array,
                value.values.array,
            )
            with np.errstate(invalid="ignore"):
                misses = [self.criterion.sign * (best - value) - result.loss_bound]
                for truth, bounds in (best, result.best_bounds), (value, result.value_bounds):
                    misses += [bounds.array[:, 0] - truth, truth - bounds.array[:, 1]]
            yield np.nan_to_num(misses, nan=0).max() - slack


@pytest.mark.parametrize("seed", range(120))
def test_no_model_in_the_confidence_set_breaks_a_bound(seed):
    case = Case(seed)
    cm.verify(case.result)
    assert max(case.overshoots(), default=0) <= 0


def test_the_search_catches_a_smaller_radius(monkeypatch):
    maxima = balls.ball_maxima
    monkeypatch.setattr(balls, "ball_maxima", lambda *given: maxima(*given[:4], 0.7 * given[4]))
    assert any(max(Case(seed).overshoots(), default=0) > 0 for seed in range(40))


def loop_or_pay(**declared):
    """Waiting is free and never ends; leaving ends with a reward of 1."""
    model = cm.MDP.from_rows([(0, "wait", 0, 1, 0), (0, "leave", None, 1, 1, True)])
    return model.simulator(**declared)


def with_witness(result, **vectors):
    certificate = result.certificate
    return replace(certificate, witness=replace(certificate.witness, **vectors))


def test_a_policy_that_never_ends_cannot_borrow_the_floor_of_one_that_does():
    known = {(0, "wait"): [(0, 1, 0)], (0, "leave"): [(None, 1, 1, True)]}
    result = cm.learn(loop_or_pay(known=known), cm.Total(), epsilon=1e-6)
    assert (result.policy[0], result.calls) == ("leave", 0)
    waiting = replace(with_witness(result, errors=None), pairs=np.array([0]))
    with pytest.raises(cm.CertimdpError, match="do not support the witness `lower`"):
        cm.verify(replace(result, certificate=waiting))


def test_a_gate_needs_a_path_that_was_seen():
    ways = {0: [0, 1], 1: [None]}
    problem = cm.problem_of(
        states=[0, 1], actions=[0], reward_range=(0, 1), episodic=True,
        successors=lambda s, a: ways[s], rewards=lambda s, a: s,
    )  # fmt: skip
    stuck = Tally.of(np.array([0]), np.array([0]), np.zeros(1), np.array([1000]))
    result = cm.certify(cm.Samples(problem).add(stuck), cm.Total())
    assert result.value_bounds[0] == pytest.approx((0, 1), abs=1e-5)
    forged = with_witness(result, gates=np.array([1, 1, 2]))
    with pytest.raises(cm.CertimdpError, match="arrives at the `gates`"):
        recompute(result.samples, result.criterion, DELTA, None, forged)


@pytest.mark.parametrize("seed", range(1, 40, 3))
def test_the_checker_refuses_a_lowered_ceiling(seed):
    result = Case(2 * seed + 1).result
    upper = result.certificate.witness.upper
    with pytest.raises(cm.CertimdpError, match="do not support the witness `upper`"):
        cm.verify(replace(result, certificate=with_witness(result, upper=upper - 1e-3)))
