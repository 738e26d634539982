"""Stages per unit of time: (S4) and whole runs against exact answers, and forged durations."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import certimdp as cm
from certimdp.certificate.prove import evidence_of
from certimdp.certificate.staged.deviations import StagedDeviations
from certimdp.samples.stage import Stage
from certimdp.samples.tally import Tally

SIZE, KINDS = 8, ["constant", "random", "zero", "pooled"]
RANGES = {"reward_range": (-1, 3), "duration_range": (0, 5)}


class Case:
    """Two actions in each state, and outcomes that are equally likely. Arrays are by pair."""

    def __init__(self, kind):
        self.rng = rng = np.random.default_rng(KINDS.index(kind))
        shape = 2 * SIZE, 300 if kind == "pooled" else 6
        self.goals = rng.integers(SIZE, size=shape)
        self.times = rng.uniform(0, 1, shape) * rng.uniform(2, 5, (shape[0], 1))
        if kind == "constant":
            self.times[:] = 2
        if kind == "zero":
            self.times[:, ::3] = self.times[:4] = 0
        self.rewards = self.times * rng.uniform(0, 0.4, (shape[0], 1)) + rng.uniform(-1, 1, shape)
        self.columns = self.goals, self.rewards, self.times
        listed = {"states": range(SIZE), "actions": range(2), "batch": True}
        self.simulator = cm.Simulator(self.step, **listed, **RANGES)

    def step(self, state, action, size, rng):
        picked = rng.integers(self.goals.shape[1], size=size)
        return tuple(column[2 * state + action, picked] for column in self.columns)

    def drawn(self, calls):
        width = self.goals.shape[1]
        counts = self.rng.multinomial(calls, np.full(width, 1 / width)).ravel()
        goals, rewards, times = (column.ravel() for column in self.columns)
        return Tally.of(np.arange(2 * SIZE).repeat(width), goals, rewards, counts, times)

    def exact(self, actions):
        """The policy's rate and its bias."""
        pairs = 2 * np.arange(SIZE) + actions
        system = np.eye(SIZE) - np.eye(SIZE)[self.goals[pairs]].mean(axis=1)
        system[:, 0] = self.times[pairs].mean(axis=1)
        solution = np.linalg.solve(system, self.rewards[pairs].mean(axis=1))
        return solution[0], np.r_[0, solution[1:]]

    def holds(self, result):
        sign, every = result.criterion.sign, np.ndindex((2,) * SIZE)
        best = sign * max(sign * self.exact(actions)[0] for actions in every)
        own = self.exact([result.policy[state] for state in range(SIZE)])[0]
        (low, high), (least, most) = result.value_bounds[0], result.best_bounds[0]
        return low <= own <= high and least <= best <= most and abs(best - own) <= result.loss_bound

    def staged(self, actions):
        """A pilot, and a stage that has drawn its planned blocks."""
        samples = cm.Samples(self.simulator.problem).add(self.drawn([3000] * 2 * SIZE))
        pilot = evidence_of(samples, cm.Average(), 0.05, None).frequencies
        pairs, calls = 2 * np.arange(SIZE) + actions, np.zeros(2 * SIZE, int)
        calls[pairs] = 4 * (block := 500 * np.arange(2, SIZE + 2))
        return replace(samples, stage=Stage(1, pairs, pilot, block, 4)).drawing(self.drawn(calls))


@pytest.mark.parametrize("kind", KINDS)
def test_the_fresh_terms_hold_with_the_true_errors_and_no_more(kind):
    """The policy is the worst, so its rate is far from the reference."""
    case = Case(kind)
    actions = min(np.ndindex((2,) * SIZE), key=lambda actions: case.exact(actions)[0])
    samples, (rate, bias) = case.staged(actions), case.exact(actions)
    stage = samples.stage
    assert stage.whole.pooled.all() == (kind == "pooled")
    proof = evidence_of(samples, cm.Average(), 0.05, None).about(stage.pairs)
    form, fresh, scale = proof.form, proof.fresh, proof.form.weights[0]

    def moments(cells):
        """By state, the mean and the mean square of the true return less its true mean."""
        (times, spread, joint), states = cells.times.T, cells.pairs // 2
        off = cells.rewards - rate * times + bias[cells.successors] - bias[states]
        squares = cells.counts * off**2 + cells.scatter - 2 * rate * joint + rate**2 * spread
        calls = np.bincount(states, cells.counts)
        sums = np.bincount(states, cells.counts * off), np.bincount(states, squares)
        return scale * sums[0] / calls, scale**2 * sums[1] / calls

    off = scale * bias - proof.deviations.sensitivity.values
    own, off = form.seen.select(stage.pairs), off - off.mean()
    standard = abs(rate - form.objective.origin) / form.objective.width
    spreads = np.sqrt(own.mean(off[own.successors] ** 2) - own.mean(off[own.successors]) ** 2)
    errors = np.array([abs(off), spreads, [standard] * SIZE])
    noise = StagedDeviations.of(proof.deviations, proof.pilot, fresh).noise(errors)
    new, squares = moments(stage.whole)
    whole = moments(samples.tally.select(np.isin(samples.tally.pairs, stage.pairs)))[0]
    corners = np.array([r - rate * t + h for r, t, h in product(*RANGES.values(), bias)])
    assert (abs(new - whole - fresh.shift) <= noise.slip).all()
    assert (squares <= noise.scatter**2).all()
    assert (scale * abs(corners - bias[:, None]).max(axis=1) <= noise.extent).all()


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_run_proves_in_a_stage_what_its_counts_alone_cannot(kind, minimize):
    case, criterion = Case(kind), cm.Average(minimize=minimize)
    options = {"epsilon": 0.004, "seed": 0, "progress": False}
    result = cm.verify(cm.learn(case.simulator, criterion, **options))
    assert result.certified
    assert result.certificate.proof == "staged-rate-1"
    assert case.holds(result)
    alone = cm.certify(replace(result.samples, stage=None), criterion, policy=result.policy)
    assert alone.certificate.proof == "rate-1"
    assert alone.loss_bound > result.loss_bound


@pytest.fixture(scope="module", params=["zero", "pooled"])
def certified(request):
    case, policy = Case(request.param), dict.fromkeys(range(SIZE), 1)
    return case, cm.certify(case.staged(1), cm.Average(), policy=policy)


def test_a_saved_stage_keeps_its_durations(certified, tmp_path):
    case, result = certified
    result.save(tmp_path)
    again = cm.certify(cm.verify(tmp_path).samples, cm.Average(), policy=result.policy)
    assert (again.certificate.proof, again.loss_bound) == ("staged-rate-1", result.loss_bound)
    assert case.holds(again)


def test_a_difference_of_rates_keeps_its_anytime_bound(certified):
    case, result = certified
    policies = {"policy": result.policy, "baseline": dict.fromkeys(range(SIZE), 0)}
    low, high = cm.verify(cm.certify(result.samples, cm.Average(), **policies)).improvement
    assert low <= case.exact(1)[0] - case.exact(0)[0] <= high


def test_a_pilot_with_no_durations_leaves_the_anytime_proof(certified):
    result = certified[1]
    samples = replace(result.samples, stage=with_pilot(result.samples.stage, None))
    found = cm.verify(cm.certify(samples, cm.Average(), policy=result.policy))
    assert found.certificate.proof == "rate-1"


def with_times(stage, times):
    return replace(stage, whole=replace(stage.whole, times=times))


def with_pilot(stage, durations):
    return replace(stage, pilot=replace(stage.pilot, durations=durations))


FORGERIES = {
    "none": lambda s: None,
    "another policy": lambda s: replace(s, pairs=s.pairs ^ 1),
    "a late number": lambda s: replace(s, number=10**4),
    "no times": lambda s: with_times(s, None),
    "nan times": lambda s: with_times(s, s.whole.times * np.nan),
    "short times": lambda s: with_times(s, s.whole.times[:, :2]),
    "other times": lambda s: with_times(s, s.whole.times + np.array([1, 0, 0])),
    "negative scatter": lambda s: with_times(s, s.whole.times - np.array([0, 1e6, 0])),
    "no pilot times": lambda s: with_pilot(s, None),
    "nan pilot times": lambda s: with_pilot(s, s.pilot.durations * np.nan),
    "short pilot times": lambda s: with_pilot(s, s.pilot.durations[1:]),
    "other pilot times": lambda s: with_pilot(s, 3 * s.pilot.durations),
}


@pytest.mark.parametrize("forge", FORGERIES.values(), ids=FORGERIES)
def test_the_checker_refuses_a_changed_stage(certified, forge):
    result = certified[1]
    samples = replace(result.samples, stage=forge(result.samples.stage))
    with pytest.raises(cm.CertimdpError):
        cm.verify(replace(result, samples=samples))


def test_the_checker_refuses_a_stronger_claim(certified):
    result = cm.verify(certified[1])
    for change in {"proof": "rate-1"}, {"loss_bound": 0.999 * result.loss_bound}:
        with pytest.raises(cm.CertimdpError, match="support"):
            cm.verify(replace(result, certificate=replace(result.certificate, **change)))
    with pytest.raises(cm.CertimdpError, match="counts steps"):
        cm.verify(replace(result, certificate=replace(result.certificate, proof="staged-1")))
