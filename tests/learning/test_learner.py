import numpy as np
import pytest
from simulators import CRITERION, Rounds, ring, run, walk

import certimdp as cm
from certimdp.model.declarations import problem_of


def answers(request):
    rng = np.random.default_rng(request.seed)
    return [walk(request.state, request.action, rng) for _ in range(request.calls)]


def start(**options):
    problem = problem_of(states=range(3), actions=range(2), reward_range=(0, 1))
    return cm.Learner(problem, CRITERION, **{"epsilon": 0.1, "seed": 0} | options)


def test_asking_and_telling_certifies():
    learner, asked = start(), []
    while requests := learner.ask():
        assert learner.ask() == requests
        assert learner.result().status == "running"
        for request in reversed(requests):
            learner.tell(request, answers(request))
        asked += requests
    result = learner.result()
    assert learner.done
    assert result.status == "certified"
    assert result.calls == sum(request.calls for request in asked)
    assert len({r.id for r in asked}) == len({r.seed for r in asked}) == len(asked)
    assert all(0 <= request.seed < 2**31 for request in asked)


def test_an_answer_given_twice_is_rejected_in_any_later_round():
    learner = start()
    first, *others = learner.ask()
    learner.tell(first.id, answers(first))
    for request in others:
        with pytest.raises(cm.CertimdpError, match="answered already"):
            learner.tell(first, answers(first))
        learner.tell(request, answers(request))
    learner.ask()
    with pytest.raises(cm.CertimdpError, match="answered already"):
        learner.tell(first, answers(first))


def test_a_request_is_answered_whole_or_not_at_all():
    learner = start()
    request = learner.ask()[0]
    good = answers(request)
    for bad, message in [
        (good[1:], "outcomes, so nothing was taken"),
        (good * 2, "outcomes, so nothing was taken"),
        ([], "has 0 outcomes"),
        ([*good[1:], (9, 0)], "next state 9"),
    ]:
        with pytest.raises(cm.CertimdpError, match=message):
            learner.tell(request, bad)
    assert learner.result().calls == 0


def test_a_folder_keeps_answers_and_open_requests_even_under_a_new_goal(tmp_path):
    with start(run_dir=tmp_path) as learner:
        first, *others = learner.ask()
        learner.tell(first, answers(first))
    with cm.Learner.open(tmp_path) as learner:
        assert learner.ask() == others
    with start(run_dir=tmp_path, epsilon=0.01) as learner:
        assert learner.ask() == others
        assert learner.result().calls == first.calls
    with pytest.raises(cm.CertimdpError, match="told from outside"):
        run(ring(), run_dir=tmp_path)


def test_opening_needs_a_run_and_its_method(tmp_path):
    with pytest.raises(cm.CertimdpError, match="There is no run"):
        cm.Learner.open(tmp_path / "nothing")
    assert not (tmp_path / "nothing").exists()
    run(ring(), run_dir=tmp_path)
    with pytest.raises(cm.CertimdpError, match="uses Rounds"):
        cm.Learner.open(tmp_path)


def test_continuing_with_the_same_seed_gives_new_seeds():
    learner = start()
    requests = learner.ask()
    for request in requests:
        learner.tell(request, answers(request))
    later = start(samples=learner.result().samples).ask()
    assert not {request.seed for request in requests} & {request.seed for request in later}


def test_a_request_is_bound_to_its_run():
    one, other = start(), start()
    mine, theirs = one.ask()[0], other.ask()[0]
    assert mine.seed == theirs.seed
    for request in theirs, theirs.id, 1:
        with pytest.raises(cm.CertimdpError, match="not one of this run's"):
            one.tell(request, answers(mine))


OUTCOMES = {
    "continuous": lambda luck, action: (0, luck ** (1 + action)),
    "mirrored": lambda luck, action: (0, abs(action - luck)),
    "coins": lambda luck, action: (0, float(luck < 0.4 + 0.1 * action)),
    "next states": lambda luck, action: (int(luck < 0.5) + action, 0),
}


@pytest.mark.parametrize("outcome", OUTCOMES.values(), ids=OUTCOMES)
def test_common_random_numbers_are_refused(outcome):
    learner, history = start(method=Rounds(600)), np.random.default_rng(0).random(600)
    first, second, *_ = learner.ask()
    learner.tell(first, [outcome(luck, first.action) for luck in history])
    with pytest.raises(cm.CertimdpError, match=r"action 1 rise and fall.*action 0.*Common random"):
        learner.tell(second, [outcome(luck, second.action) for luck in history])
    assert learner.result().calls == 600


@pytest.mark.parametrize("outcome", OUTCOMES.values(), ids=OUTCOMES)
@pytest.mark.parametrize("order", [list, sorted])
def test_independent_answers_are_taken_even_sorted(outcome, order):
    learner = start(method=Rounds(600, 4))
    while requests := learner.ask():
        for request in requests:
            lucks = np.random.default_rng(request.seed).random(600)
            learner.tell(request, order(outcome(luck, request.action) for luck in lucks))
    assert learner.result().calls == 600 * 4 * 6


def test_the_word_that_it_is_the_same_simulator_is_an_assumption(tmp_path):
    def noted(**options):
        result = run(ring(), run_dir=tmp_path, **options)
        return "same_simulator=True" in " ".join(result.assumptions)

    assert [noted(), noted(same_simulator=True), noted()] == [False, True, True]
