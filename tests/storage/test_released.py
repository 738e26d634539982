"""Folders of format 1 open, verify and resume for good. released/README.md says what each is."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import released_runs

import certimdp as cm

RELEASED = Path(__file__).with_name("released")
# A checkpoint has digests of the simulator's bytecode, which differs between versions of Python.
OTHER_PYTHON = sys.version_info[:2] != (3, 11)
CALLS = {"average": 948, "pooled": 3000, "declared": 583, "paper": 12864, "asked": 36, "failed": 83}


def copy(name, tmp_path):
    return shutil.copytree(RELEASED / name, tmp_path / name)


@pytest.mark.parametrize("name", CALLS)
def test_it_verifies_and_saves_again(name, tmp_path):
    stated = json.loads((RELEASED / name / "certificate.json").read_text())
    result = cm.verify(RELEASED / name)
    assert (result.calls, result.loss_bound) == (CALLS[name], stated["loss_bound"])
    result.save(tmp_path)
    again = json.loads((tmp_path / "certificate.json").read_text())
    stated["history"] = [
        step | {"width": None, "forecast_range": None} for step in stated["history"]
    ]
    assert again == stated | {
        "version": 2,
        "proof": "ongoing-1",
        "precision": None,
        "forecast": None,
    }
    assert cm.verify(tmp_path).policy == result.policy


def test_labels_of_mixed_types_come_back():
    result = cm.verify(RELEASED / "labels")
    assert result.policy == {(0, 1): "=go", "né": "=go", 7: "=go"}
    assert (result.criterion, result.start) == (cm.Discounted(0.5), {(0, 1): 1})
    assert result.certified
    assert result.history[-1].calls == result.calls > 0
    assert "The possible successors declared for 3 of the 6 pairs are right." in result.assumptions


@pytest.mark.parametrize("name", CALLS)
def test_its_checkpoint_opens_with_its_method(name, tmp_path):
    saved = cm.load(RELEASED / name)
    with cm.Learner.open(copy(name, tmp_path)) as learner:
        result = learner.result()
    assert (result.calls, result.method) == (saved.calls, saved.method)


@pytest.mark.parametrize("other_python", sorted({OTHER_PYTHON, True}))
@pytest.mark.parametrize(
    ("name", "goal"),
    [
        ("average", {"epsilon": 0.1}),
        ("pooled", {"budget": 4000}),
        ("declared", {"epsilon": 0.03}),
        ("paper", {"epsilon": 0.5}),
        ("failed", {}),
    ],
)
def test_it_resumes_with_its_samples(name, goal, other_python, tmp_path):
    folder, before = copy(name, tmp_path), cm.load(RELEASED / name).samples
    result = released_runs.learn(name, folder, same_simulator=other_python, **goal)
    assert result.samples.counts.sum() > before.counts.sum()
    assert (result.samples.counts >= before.counts).all()
    assert result.certified or result.calls == goal["budget"]
    assert cm.verify(folder).calls == result.calls
    assert not list(folder.glob("earlier-*"))


def test_a_papers_method_is_recognised_and_keeps_its_episodes(tmp_path):
    result = released_runs.learn("paper", copy("paper", tmp_path))
    saved = cm.load(RELEASED / "paper")
    assert result.calls == saved.calls
    episodes = saved.details.oracle["episodes"]
    assert [x.n_max for x in result.details.oracle.episodes] == [x["n_max"] for x in episodes]


def test_the_failed_call_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("RING_IS_BROKEN", "1")
    with pytest.raises(cm.CertimdpError, match="The ring broke") as caught:
        released_runs.learn("failed", copy("failed", tmp_path), same_simulator=OTHER_PYTHON)
    before = cm.load(RELEASED / "failed").samples
    np.testing.assert_array_equal(caught.value.samples.counts, before.counts)


@pytest.mark.parametrize("reopen", [cm.Learner.open, released_runs.learner])
def test_answers_to_its_open_requests_are_taken(reopen, tmp_path):
    folder = copy("asked", tmp_path)
    handed_out = json.loads((folder / "open.json").read_text())
    with reopen(folder) as learner:
        assert [[x.id, x.state, x.action, x.calls, x.seed] for x in learner.ask()] == handed_out
        for number, state, action, calls, seed in handed_out:
            rng = np.random.default_rng(seed)
            learner.tell(number, [released_runs.ring(state, action, rng) for _ in range(calls)])
        assert learner.result().calls == 48
        while requests := learner.ask():
            released_runs.answer(learner, requests)
        assert cm.verify(learner.result()).certified
