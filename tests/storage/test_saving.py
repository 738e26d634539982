import csv
import json
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np
import pytest
from simulators import ring
from small_results import random_result
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app
from certimdp.results.result import Round

FILES = ["certificate.json", "counts.npz", "policy.csv", "witness.npz"]


@pytest.fixture
def folder(tmp_path):
    result = random_result(calls=300, epsilon=1e-3)
    assert result.loss_bound > 1e-3
    result.save(tmp_path)
    return tmp_path


def edit_claims(folder, **changes):
    path = folder / "certificate.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_policy(folder, edit):
    with (folder / "policy.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    edit(rows)
    with (folder / "policy.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": cm.Average(minimize=True), "epsilon": 0.5},
        {"start": {(0, 1): 0.25, (2, 1): 0.75}, "episodic": True},
        {"calls": 10**17, "listed": False},
        {"skip": 6},
    ],
)
def test_a_result_opens_whole(tmp_path, options):
    saved = random_result([(i, 1) for i in range(3)], **options)
    saved = replace(saved, history=(Round(1, np.inf), Round(9, 2.5, np.inf), Round(10**20, 1, 5)))
    saved.save(tmp_path / "new" / "folder")
    for opened in cm.load(tmp_path / "new/folder"), cm.verify(str(tmp_path / "new/folder")):
        for name in (
            "policy", "value_bounds", "loss_bound", "certified", "epsilon", "delta", "criterion",
            "start", "calls", "status", "message", "history", "assumptions", "unseen",
        ):  # fmt: skip
            assert getattr(opened, name) == getattr(saved, name), name


def test_details_keep_their_names(tmp_path):
    @dataclass
    class Details:
        reason: str
        sizes: np.ndarray

    replace(random_result(), details=Details("Because.", np.arange(2))).save(tmp_path)
    cm.load(tmp_path).save(tmp_path)
    assert vars(cm.load(tmp_path).details) == {"reason": "Because.", "sizes": [0, 1]}


def test_awkward_labels_verify_and_stay_text_in_a_spreadsheet(tmp_path):
    red = Enum("Colour", "RED").RED
    states = ["=1+1", "@x", 1, "1", "007", " a", 'b,"\r\n', "", None, "é", "\ud800", red, (red, 2)]
    random_result(states, ["+go", "-stay"], start=red).save(tmp_path)
    assert cm.verify(tmp_path).start == {"Colour.RED": 1}
    with (tmp_path / "policy.csv").open(newline="", encoding="utf-8", errors="replace") as file:
        cells = [cell for row in csv.reader(file) for cell in row[:2]]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]


def test_the_saved_policy_is_a_policy_file(tmp_path):
    result = random_result([(0, 1), (1, 0)], ["=a", "b"])
    result.save(tmp_path)
    assert dict(cm.read_policy(tmp_path / "policy.csv", result.samples.space)) == result.policy


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"loss_bound": 0.002}, "loss"),
        ({"loss_bound": "NaN", "certified": False}, "loss"),
        ({"certified": True}, "gives certified as True"),
        ({"status": "certified"}, "says certified"),
        ({"calls": 10**9}, "gives calls"),
        ({"delta": 1e-12}, "support"),
        ({"criterion": {"name": "Discounted", "gamma": 0.99}}, "support"),
        ({"criterion": {"name": "Discounted", "gamma": 0.8, "minimize": True}}, "support"),
        ({"start": [{"state": 0, "probability": 1e-9}]}, "start"),
        ({"version": 3}, "Upgrade certimdp"),
        ({"proof": "ongoing-99"}, "proof 'ongoing-99'.*Upgrade certimdp"),
        ({"criterion": {"name": "Average", "risk": 1}}, "'risk' of Average. Upgrade certimdp"),
        ({"criterion": {"name": "Regret"}}, "Upgrade certimdp"),
        ({"criterion": None}, "damaged"),
    ],
)
def test_an_edited_claim_is_rejected(folder, changes, message):
    edit_claims(folder, **changes)
    with pytest.raises(cm.CertimdpError, match=message):
        cm.verify(folder)


def test_a_weaker_claim_is_still_true(folder):
    edit_claims(folder, loss_bound=99)
    assert cm.verify(folder).loss_bound == 99


def switch_action(rows):
    rows[2][1] = "a" if rows[2][1] == "b" else "b"


def raise_low(rows):
    rows[2][2] = float(rows[2][2]) + 1e-4


def lower_high(rows):
    rows[2][3] = float(rows[2][3]) - 1e-4


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (switch_action, "Line 3 plays"),
        (raise_low, "state 1"),
        (lower_high, "state 1"),
        (lambda rows: rows.pop(), "no line for state 4"),
        (lambda rows: rows.append(rows[1]), "comes twice"),
        (lambda rows: rows[0].reverse(), "first line"),
    ],
)
def test_an_edited_policy_file_is_rejected(folder, edit, message):
    edit_policy(folder, edit)
    with pytest.raises(cm.CertimdpError, match=message):
        cm.verify(folder)
    assert cm.load(folder).calls == 3000


def test_sorting_and_a_spreadsheets_fifteen_digits_do_no_harm(folder):
    def resave(rows):
        rows[1:] = [[*row[:2], *(f"{float(x):.15g}" for x in row[2:])] for row in rows[:0:-1]]

    edit_policy(folder, resave)
    assert cm.verify(folder).policy == cm.load(folder).policy


@pytest.mark.parametrize("name", FILES)
def test_a_missing_or_damaged_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:40])
    with pytest.raises(cm.CertimdpError, match=name):
        cm.verify(folder)
    (folder / name).unlink()
    with pytest.raises(cm.CertimdpError, match=name):
        cm.verify(folder)


@pytest.mark.parametrize("name", ["counts.npz", "witness.npz"])
def test_an_array_cut_short_gives_a_message(folder, name):
    whole = dict(np.load(folder / name))
    for member in (member for member, array in whole.items() if len(array)):
        np.savez(folder / name, **(whole | {member: whole[member][:-1]}))
        with pytest.raises(cm.CertimdpError):
            cm.verify(folder)


def test_an_interval_narrowed_in_the_archive_alone_is_rejected(folder):
    arrays = dict(np.load(folder / "witness.npz"))
    arrays["certificate.value_bounds"][3, 0] += 1e-4
    np.savez(folder / "witness.npz", **arrays)
    with pytest.raises(cm.CertimdpError, match="interval of state 3"):
        cm.verify(folder)


def test_an_unfinished_run_says_how_to_go_on(tmp_path):
    (tmp_path / "checkpoint.npz").touch()
    with pytest.raises(cm.CertimdpError, match="Run the same command again"):
        cm.load(tmp_path)


def test_a_witness_of_another_problem_is_rejected(folder):
    random_result(range(3)).save(folder / "other")
    (folder / "other/witness.npz").replace(folder / "witness.npz")
    with pytest.raises(cm.CertimdpError, match=r"witness\.npz"):
        cm.load(folder)


def test_saving_more_of_the_same_samples_overwrites(folder):
    samples = cm.load(folder).samples
    (folder / "report.html").write_text("The earlier result.")
    cm.certify(samples.add(samples.tally), cm.Discounted(0.8)).save(folder)
    assert sorted(path.name for path in folder.iterdir()) == FILES
    assert cm.verify(folder).calls == 6000


def test_saving_other_samples_keeps_the_earlier_ones(folder):
    random_result(seed=1).save(folder)
    assert (cm.verify(folder).calls, cm.verify(folder / "earlier-1").calls) == (30000, 3000)


def test_saving_keeps_the_users_own_policy_file(tmp_path):
    (tmp_path / "policy.csv").write_text("mine")
    random_result().save(tmp_path)
    assert (tmp_path / "earlier-1/policy.csv").read_text() == "mine"


def test_moving_a_result_aside_is_announced(folder, caplog):
    random_result(seed=1).save(folder)
    assert f"certificate.json to {folder / 'earlier-1'}" in caplog.text


def test_a_run_with_no_new_call_keeps_the_report(tmp_path, caplog):
    def learn(**goal):
        return cm.learn(ring(), cm.Discounted(0.5), run_dir=tmp_path, **goal)

    calls = learn(epsilon=0.5).calls
    (tmp_path / "report.html").write_text("The report.")
    assert learn(epsilon=0.5).calls == calls
    assert (tmp_path / "report.html").read_text() == "The report."
    assert not caplog.text
    learn(epsilon=0.6)
    assert not (tmp_path / "report.html").exists()
    assert (tmp_path / "earlier-1/report.html").read_text() == "The report."
    assert cm.verify(tmp_path / "earlier-1").epsilon == 0.5


def test_what_was_not_checked_is_not_shown_as_verified(folder):
    edit_claims(folder, message="MESSAGE", method="METHOD", details={"reason": "REASON"})
    done = CliRunner().invoke(app, ["verify", str(folder)])
    assert done.stdout.startswith("Verified")
    CliRunner().invoke(app, ["report", str(folder)])
    checked, unchecked = (folder / "report.html").read_text("utf-8").split("As saved, not checked")
    for text in "MESSAGE", "METHOD", "REASON":
        assert text in unchecked
        assert text not in checked + done.stdout
