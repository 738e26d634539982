"""Reward per unit of time: no model that the counts allow breaks a bound."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import gammaln, rel_entr

import certimdp as cm
from certimdp.certificate.rate import noise, proof
from certimdp.certificate.sets import balls, confidence
from certimdp.model.declarations import declare
from certimdp.model.space import Space
from certimdp.samples.tally import Tally

DELTA = 0.05


def exact_rates(space, moves, rewards, times):
    """Every policy's rate, from its stationary distribution."""
    found = {}
    for pairs in product(*map(range, space.offsets[:-1], space.offsets[1:])):
        own, size = list(pairs), space.n_states
        system = np.r_[(moves[own].T - np.eye(size))[1:], np.ones((1, size))]
        shares = np.linalg.solve(system, np.eye(size)[-1])
        found[pairs] = shares @ rewards[own] / (shares @ times[own])
    return found


class Case:
    """A small model, and counts from it. A row of `outcomes` is (successor, reward, duration).

    Each pair has some outcomes of its own, and after them the corners of the ranges in every state.
    Every pair can lead to state 0. `kind` says how the outcomes with one successor differ.
    """

    def __init__(self, seed, kind="single"):
        self.rng = rng = np.random.default_rng(seed)
        size = int(rng.integers(2, 5))
        self.space = space = Space.of(range(size), lambda _: range(rng.integers(1, 4)))
        paid, taken = [(0, 1), (-3, 1), (-2, -1)][seed % 3], [(0, 4), (0.5, 3)][seed // 3 % 2]
        corners, self.outcomes, self.counts, known = (
            list(product(range(size), paid, taken)),
            [],
            [],
            {},
        )
        self.sign, chances, tallies, most = (1, -1)[seed // 6 % 2], [], [], rng.uniform(2, 7)
        for pair in range(space.n_pairs):
            goals = np.append(0, 1 + rng.permutation(size - 1)[: rng.integers(3)])
            goals = goals.repeat({"single": 1, "several": 3, "pooled": 200}[kind])
            times = rng.uniform(*taken, len(goals))
            times[1:][rng.random(len(goals) - 1) < 0.2] = taken[0]
            shares = np.where(rng.random() < 0.5, times / taken[1], rng.random(len(goals)))
            own = np.c_[goals, paid[0] + (paid[1] - paid[0]) * shares * rng.random(), times]
            chance = rng.dirichlet(np.full(len(goals), 2.0))
            counts = rng.multinomial(int(10 ** rng.uniform(most - 1.5, most)), chance)
            if kind != "single" and rng.random() < 0.15:
                known[space.labels(pair)] = [
                    (int(g), p, r, t) for (g, r, t), p in zip(own, chance, strict=True)
                ]
            elif kind == "single" or rng.random() > 0.03:
                tallies.append(Tally.of(np.full(len(goals), pair), goals, own[:, 1], counts, times))
            self.outcomes.append(np.r_[own, corners])
            self.counts.append(np.pad(counts, (0, len(corners))))
            chances.append(np.pad(chance, (0, len(corners))))
        self.truth, problem = (
            chances,
            declare(space, paid, duration_range=taken, known=known or None),
        )
        policy = dict.fromkeys(range(size), 0) if rng.random() < 0.25 else None
        samples, criterion = cm.Samples(problem).add(*tallies), cm.Average(minimize=self.sign < 0)
        self.result = cm.certify(samples, criterion, delta=DELTA, policy=policy)

    def overshoot(self, rows):
        """How far the model with these chances is outside the claims. At most 0 if they hold."""
        space, result, both = self.space, self.result, list(zip(rows, self.outcomes, strict=True))
        moves = np.array([np.bincount(own[:, 0].astype(int), p, space.n_states) for p, own in both])
        rates = exact_rates(space, moves, *np.array([p @ own[:, 1:] for p, own in both]).T)
        own, best = (
            rates[tuple(result.certificate.pairs)],
            max(rates.values(), key=lambda x: self.sign * x),
        )
        (low, high), (least, most) = result.value_bounds[0], result.best_bounds[0]
        return max(
            low - own,
            own - high,
            least - best,
            best - most,
            abs(best - own) - result.loss_bound - 1e-12,
        )

    def edge(self, pair, corner, nats):
        """The chances nearest to one outcome that the events of the proof allow."""
        counts, urns = self.counts[pair], 16.0 ** np.arange(7)[:, None] / 2
        calls, seen = counts.sum(), counts > 0
        steps = np.geomspace(1e-9, 0.9, 300)[:, None]
        rows = counts / calls * (1 - steps) + steps * np.eye(len(counts))[corner]
        used = rel_entr(counts, calls * rows).sum(axis=1) - np.log(np.pi * (calls + 1)) / 2
        own, p = counts[seen], rows[:, None, seen]
        wealth = (gammaln(urns * p + own) - gammaln(urns * p) - own * np.log(p)).sum(axis=2)
        wealth += (gammaln(urns) - gammaln(urns + calls))[:, 0] + np.log(
            0.25 * 0.75 ** np.arange(7)
        )
        fits = used < min(nats, np.log(self.space.n_states / (0.25 * DELTA)))
        fits &= wealth.max(axis=1) < np.log(self.space.n_pairs / (0.52 * DELTA))
        return rows[fits.cumprod().sum() - 1]

    def worst(self):
        """Climb from each way of leaning, one pair's row at a time."""
        space = self.space
        each = (np.log(np.diff(space.offsets)).sum() - np.log(0.05 * DELTA)) / space.n_states
        share = np.log(2) + 1 + each + np.log(1 + each + np.sqrt(2 * each))
        own, found = self.result.certificate.pairs, []
        edges = [
            [self.edge(pair, j, share if pair in own else np.inf) for j in range(len(counts))]
            for pair, counts in enumerate(self.counts)
        ]
        for lean in np.argmin, np.argmax:
            rows = [
                edge[lean(o[:, 1] / (o[:, 2] + 1e-3))]
                for edge, o in zip(edges, self.outcomes, strict=True)
            ]
            for pair in self.rng.permutation(space.n_pairs):
                rows[pair] = max(
                    edges[pair],
                    key=lambda row: self.overshoot([*rows[:pair], row, *rows[pair + 1 :]]),
                )
            found.append(self.overshoot(rows))
        return max(found)


@pytest.mark.parametrize("kind", ["single", "several", "pooled"])
@pytest.mark.parametrize("seed", range(24))
def test_the_checker_agrees_and_the_exact_rate_is_inside(seed, kind):
    case = Case(seed, kind)
    result = cm.verify(case.result)
    assert result.certificate.proof == "rate-1"
    assert case.overshoot(case.truth) <= 0
    if 1e-6 < result.loss_bound < np.inf:
        lower = replace(result.certificate, loss_bound=0.995 * result.loss_bound)
        with pytest.raises(cm.CertimdpError, match="support only"):
            cm.verify(replace(result, certificate=lower))


@pytest.mark.parametrize("seed", range(18))
def test_no_model_in_the_confidence_set_breaks_a_bound(seed):
    assert Case(seed).worst() <= 0


def test_the_search_catches_a_smaller_radius(monkeypatch):
    whole = balls.ball_maxima
    monkeypatch.setattr(balls, "ball_maxima", lambda *given: whole(*given[:-1], given[-1] / 3))
    assert any(Case(seed).worst() > 0 for seed in range(12))


def sure_times(own, timing, clock):
    return replace(own, times=timing.durations.repeat(3).reshape(-1, 3))


def test_the_search_catches_durations_taken_as_exact(monkeypatch):
    monkeypatch.setattr(proof, "_timed", sure_times)
    assert any(Case(seed).worst() > 0 for seed in range(60))


@pytest.mark.parametrize(
    ("owner", "name", "smaller"),
    [
        (proof, "_timed", sure_times),
        (noise.TimedDeviations, "_leeway", property(lambda self: 0 * self.calls)),
        (noise.TimedDeviations, "_durations", property(lambda self: [0 * self.calls] * 2)),
        (
            confidence,
            "_rewards_apart",
            lambda form, nats, own=confidence._rewards_apart: own(form, np.min(nats) - 1),
        ),
    ],
)
def test_the_checker_catches_a_smaller_term(monkeypatch, owner, name, smaller):
    monkeypatch.setattr(owner, name, smaller)
    with pytest.raises(cm.CertimdpError, match="support"):  # noqa: PT012
        for seed in range(24):
            cm.verify(Case(seed, "pooled").result)


@pytest.mark.parametrize("reference", [1e17, -1e30, 1e99])
def test_a_far_reference_proves_nothing(reference):
    result = Case(4).result
    witness = replace(result.certificate.witness, reference=reference, errors=None, regret=None)
    forged = replace(result.certificate, witness=witness, best_bounds=None, loss_bound=0.0)
    forged = replace(forged, value_bounds=[-1e3, 1e3] + 0 * forged.value_bounds)
    with pytest.raises(cm.CertimdpError, match="loss bound"):
        cm.verify(replace(result, certificate=forged))


def test_a_shortest_duration_of_minus_zero_is_zero():
    problem = declare(Space.of([0], range(2)), (-2, -1), duration_range=(-0.0, 4))
    tally = Tally.of([0, 1], [0, 0], np.array([-2.0, -1]), [3, 3], np.ones(2))
    result = cm.certify(cm.Samples(problem).add(tally), cm.Average(), policy={0: 0})
    signed = replace(result.samples, problem=replace(problem, duration_range=(-0.0, 4.0)))
    low, high = cm.verify(replace(result, samples=signed)).value_bounds[0]
    assert low <= -2 <= high


def test_a_step_of_no_time_between_classes_leaves_the_bounds_finite():
    space = Space.of(range(3), [0])
    successors = [[0, 1], [1], [2]]
    problem = declare(space, (-17, 9), duration_range=(0, 8), successors=lambda s, _: successors[s])
    rewards, durations = np.array([[-1, -1, 4.7, 0.1], [0, 0, 4.5, 0.1]])
    tally = Tally.of([0, 0, 1, 2], [0, 1, 1, 2], rewards, [10**11] * 4, durations)
    result = cm.verify(cm.certify(cm.Samples(problem).add(tally), cm.Average()))
    assert result.value_bounds[0] == pytest.approx((1, 4.7 / 4.5), abs=0.05)


def test_four_bets_cost_what_lemma_r1_says():
    for calls in range(1, 25):
        splits = np.array([c for c in product(range(calls + 1), repeat=3) if sum(c) <= calls])
        counts = np.c_[splits, calls - splits.sum(axis=1)]
        mixed = (gammaln(counts + 0.5) - gammaln(0.5)).sum(axis=1) - gammaln(calls + 2)
        cost = (rel_entr(counts, calls).sum(axis=1) - mixed).max()
        assert 0 <= np.log(np.pi * (calls + 1) ** 3) / 2 - cost < 0.25
