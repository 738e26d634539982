from collections import Counter

import numpy as np
import pytest
from simulators import ring, run

import certimdp as cm
from certimdp.model.arrays import exact_sum
from certimdp.samples.batches import MAX_BATCHES, Batches
from certimdp.samples.tally import MAX_EXTRA_REWARDS, Tally


def cells(tally):
    keys = zip(tally.pairs.tolist(), tally.successors.tolist(), tally.rewards.tolist(), strict=True)
    return list(zip(keys, tally.counts.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(20))
def test_counts_are_those_of_a_counter(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 3000)
    pairs, successors = (
        rng.integers(7, size=size) ** 2,
        rng.integers(20, size=size) * 3**seed % 9973,
    )
    rewards = rng.choice([-1.5, -0.0, 0.0, 1e-9, 1e9], size)
    expected = Counter(zip(pairs.tolist(), successors.tolist(), rewards.tolist(), strict=True))
    assert cells(Tally.of(pairs, successors, rewards)) == sorted(expected.items())


@pytest.mark.parametrize("extra", [MAX_EXTRA_REWARDS, MAX_EXTRA_REWARDS + 1])
@pytest.mark.parametrize("pieces", [1, 7])
def test_pooling_depends_on_the_data_alone(extra, pieces):
    rewards = np.tile(np.arange(extra + 1.0), 3)
    parts = [Tally.of(0 * r, 0 * r, r) for r in np.array_split(rewards, pieces)]
    assert Tally.merge(parts).pooled.all() == (extra > MAX_EXTRA_REWARDS)


def test_pooled_cells_keep_the_mean_and_the_scatter_of_large_rewards():
    rng = np.random.default_rng(0)
    successors, noise = rng.integers(3, size=20_000), rng.random(20_000)
    halves = np.array_split(np.arange(20_000), 2)
    tally = Tally.merge([Tally.of(0 * h, successors[h], 1e9 + noise[h]) for h in halves])
    groups = [noise[successors == successor] for successor in range(3)]
    assert tally.counts.tolist() == [len(group) for group in groups]
    assert tally.rewards - 1e9 == pytest.approx([group.mean() for group in groups], abs=1e-6)
    assert tally.scatter == pytest.approx([group.var() * len(group) for group in groups], rel=1e-6)


def test_counts_never_overflow():
    assert exact_sum(np.full(1000, 2**62)) == 1000 * 2**62
    heavy = Tally.of([0], [0], [0.0], [2**62])
    with pytest.raises(cm.CertimdpError, match="limit"):
        Tally.merge([heavy, heavy])


@pytest.mark.parametrize("seed", range(10))
def test_batches_cover_a_request_evenly_under_distinct_names(seed):
    rng = np.random.default_rng(seed)
    request = rng.integers(4, size=30) ** rng.integers(1, 9, size=30)
    counts, size = rng.integers(100, size=30), int(rng.integers(20, 200))
    drawn = np.zeros(30, int)
    batches = list(Batches.of_calls(request, counts, size))
    for pairs, sizes, name in batches:
        assert name == [pairs[0], counts[pairs[0]] + drawn[pairs[0]]]
        drawn[pairs] += sizes
    assert drawn.tolist() == request.tolist()
    assert {sizes.sum() for _, sizes, _ in batches[:-1]} <= {size}


def test_a_huge_request_is_cut_a_little_at_a_time():
    assert len(Batches.of_calls(np.full(9, 2**62), np.zeros(9, int), 100)) == MAX_BATCHES


def test_runs_with_different_seeds_merge():
    one, other = run(ring(), seed=1).samples, run(ring(), seed=2).samples
    assert (one + other).counts.tolist() == [1000] * 6
    assert (one + other).calls == one.calls + other.calls


def test_runs_on_the_same_streams_do_not_merge():
    one, longer = run(ring()).samples, run(ring(), rounds=2).samples
    with pytest.raises(cm.CertimdpError, match="seed 0"):
        one.merge(longer)
    with pytest.raises(cm.CertimdpError, match="seed 0"):
        (run(ring(), seed=1).samples + one).merge(longer)


def test_a_log_does_not_merge_with_a_run_that_holds_it():
    log = cm.Samples(ring().problem, Tally.of([0, 1], [1, 2], [0.5, 0.0]))
    with pytest.raises(cm.CertimdpError, match="repeat each other"):
        run(ring(), samples=log).samples.merge(log)


def test_a_log_does_not_merge_with_itself_under_other_numbers():
    log = cm.Samples(ring().problem, Tally.of([0, 1], [1, 2], [0.5, 0.0]))
    backwards = ring(states=[2, 1, 0], actions=[1, 0]).problem
    with pytest.raises(cm.CertimdpError, match="repeat each other"):
        log.merge(cm.Samples(backwards, Tally.of([5, 4], [1, 0], [0.5, 0.0])))
    assert log.merge(cm.Samples(backwards, log.tally)).calls == 4


def test_samples_are_matched_by_label():
    backwards = ring(states=[2, 1, 0], actions=[1, 0]).problem
    samples = cm.Samples(backwards, Tally.of([0, 0, 5], [1, 0, 2], [0.25, 0.5, 1.0]))
    assert cells(samples.under(ring().problem).tally) == [
        ((0, 0, 1.0), 1),
        ((5, 1, 0.25), 1),
        ((5, 2, 0.5), 1),
    ]
    with pytest.raises(cm.CertimdpError, match="another problem: 2 is not a state"):
        samples.under(ring(states=range(2)).problem)


def test_pooled_rewards_too_spread_for_a_new_range_are_refused():
    rewards = np.random.default_rng(0).random(1000)
    samples = cm.Samples(ring().problem, Tally.of(0 * rewards, 0 * rewards, rewards))
    with pytest.raises(cm.CertimdpError, match="outside the reward range"):
        samples.under(ring(reward_range=(0.4, 0.6)).problem)


def test_the_empirical_model():
    problem = ring(known={(2, 1): [(0, 1.0, 0.75)]}).problem
    model = cm.Samples(problem, Tally.of([0, 0], [1, 2], [0.0, 1.0], [1, 3])).model()
    assert model.transitions.toarray()[[0, 2, 5]].tolist() == [
        [0, 0.25, 0.75],
        [0, 1, 0],
        [1, 0, 0],
    ]
    assert model.rewards[[0, 2, 5]].tolist() == [0.75, 0.5, 0.75]
