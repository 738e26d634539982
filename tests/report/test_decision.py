import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from small_results import random_result, random_samples
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app
from certimdp.model.naming.labels import Labels
from certimdp.report import decision, views
from certimdp.report.maps import Grid

COSTS = cm.Discounted(0.5, minimize=True)


@pytest.fixture(scope="module")
def rivals():
    """Samples, their cheapest policy and their dearest."""
    samples = random_samples(calls=100_000)
    best, worst = (cm.solve(samples.model(), x).policy for x in (COSTS, cm.Discounted(0.5)))
    return samples, best, worst


def test_the_page_leads_with_the_saving_and_the_changes(rivals):
    samples, best, worst = rivals
    result = cm.certify(samples, COSTS, policy=best, baseline=worst, start=0)
    html = result.report(title="<i>Pumps</i>", source="the works' log", units="euros")
    body = html.partition("<body>")[2]
    order = "&lt;i&gt;Pumps", "the works", "euros", "Switch", "Expected discounted cost"
    order += "Proved saving", "Act differently", '<h2 class="part">The proof', "This assumes"
    assert (places := [body.index(text) for text in order]) == sorted(places)
    saving = float(list(decision.figures(result))[1].value.removeprefix("at least "))
    assert 0.99 * result.improvement[0] <= saving <= result.improvement[0]
    assert "loss" not in body.lower().partition("<section>")[0]
    assert f"Act differently in {len(result.changes)} states:" in str(result)


def test_a_switch_is_advised_only_where_it_is_proved(rivals):
    samples, best, worst = rivals

    def headline(samples, **policies):
        return decision.advice(cm.certify(samples, COSTS, start=0, **policies)).headline

    assert headline(samples, policy=worst, baseline=best) == "Keep the baseline"
    assert headline(samples, baseline=best) == "Keep the baseline"
    assert headline(samples, policy=best, baseline=best) == "Nothing to change"
    assert "do not settle" in headline(random_samples(calls=3), policy=best, baseline=worst)
    assert headline(random_samples(calls=1)) == "The best guess so far"


def test_charts_with_nothing_to_show_are_left_out():
    assert views.worth_drawing(random_result(range(12), skip=24)) == []
    assert views.worth_drawing(random_result(range(12), criterion=cm.Average())) == ["policy"]
    run = cm.learn(cm.examples.machine().model().simulator(), cm.Discounted(0.5), epsilon=1, seed=0)
    assert {"values", "bound", "samples"} <= set(views.worth_drawing(run))


def test_a_map_takes_named_parts_and_frames_its_changes():
    grid = Grid.of(Labels(list(product(["new", "worn"], [2, 1]))), ("wear", "load"))
    assert (grid.xs, grid.ys, grid.parts) == (["new", "worn"], [1, 2], ("wear", "load"))
    (frame,) = grid.frames(np.array([False, False, False, True]))
    assert frame[:4].mean(axis=0) == pytest.approx([1, 0])


def test_a_caption_stays_with_its_folder(tmp_path):
    result = random_result()
    result.captioned(title="Pumps", units="euros").save(tmp_path)
    done = CliRunner().invoke(app, ["report", str(tmp_path), "--source", "Meters", "--units", ""])
    assert done.exit_code == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert ("Pumps" in page, "Meters" in page, "euros" in page) == (True, True, False)
    result.save(tmp_path)
    assert cm.verify(tmp_path).caption == replace(result.caption, title="Pumps", source="Meters")
    random_result(criterion=COSTS).save(tmp_path)
    assert not cm.load(tmp_path).caption.title
    assert cm.load(tmp_path / "earlier-1").caption.title == "Pumps"


def test_a_bad_caption_is_named(tmp_path):
    with pytest.raises(cm.CertimdpError, match="parts must be two names"):
        random_result().captioned(parts="xy")
    random_result().save(tmp_path)
    (tmp_path / "caption.json").write_text(json.dumps({"title": 3}))
    with pytest.raises(cm.CertimdpError, match=r"caption\.json: The title must be text"):
        cm.load(tmp_path)
