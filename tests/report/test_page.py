import sys
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from itertools import product
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot
from small_results import random_result

import certimdp as cm
from certimdp.model.naming.labels import Labels
from certimdp.report import views, wording
from certimdp.report.maps import Grid
from certimdp.results.result import Round


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def test_the_page_stands_alone_and_states_the_guarantee(tmp_path):
    result = random_result(range(12), skip=1, epsilon=0.01)
    html = result.report(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == html
    page = Page(html)
    assert [address[:19] for address in page.addresses] == ["data:image/svg+xml;"] * 3
    assert not page.tags & {"script", "link", "iframe"}
    for phrase in wording.guarantee(result), *result.assumptions, "Never seen", "not a proof":
        assert phrase in page.text
    assert "recomputed" not in page.text


def test_labels_stay_text_in_the_page_and_its_pictures():
    states = ["<script>alert(1)", r"$\nonsense{$", "{{ 7 * 7 }}", "\x00\ud800", "在庫"]
    states += "wxyz"
    page = Page(random_result(states, ["<svg onload=x>", "$&$"], start=states[0]).report())
    assert not page.tags & {"script", "svg"}
    assert all(label in page.text for label in states[:3])
    picture = ElementTree.fromstring(b64decode(page.addresses[0].partition(",")[2]))
    assert set(states[:3]) <= set(picture.itertext())


@pytest.mark.parametrize("states", [range(10_000), list(product(range(100), repeat=2))])
def test_the_size_of_the_page_is_bounded(states):
    html = random_result(states, criterion=cm.Discounted(0), epsilon=9).report()
    assert "The first 1,000 of 10,000 states" in html
    assert len(html) < 600_000


def test_the_heat_map_shows_each_states_action_in_its_cell():
    result = random_result(list(product([5, 0.5], [-1, 0, 7])))
    axes, legend = result.plot("policy").axes
    names = [label.get_text() for label in legend.get_yticklabels()]
    cells = axes.images[0].get_array()
    for (x, y), action in result.policy.items():
        assert names[int(cells[[-1, 0, 7].index(y), [0.5, 5].index(x)])] == action


def test_only_states_that_fill_a_grid_get_one():
    grid = Grid.of(Labels([(0, 0), (1, 1), (0, 1), "done"]))
    np.testing.assert_array_equal(grid.image(np.arange(4)), [[0, np.nan], [2, 1]])
    for states in range(4), [("a", 1)], [(1, 2, 3)], [(i, i) for i in range(1000)]:
        assert Grid.of(Labels(states)) is None


def test_the_envelope_covers_every_state():
    low = np.random.default_rng(0).normal(size=1003)
    edges = views.runs(len(low), 40)
    below, above = views.envelope(edges, low, low + 1)
    assert len(below) == 40
    assert (below.repeat(np.diff(edges)) <= low).all()
    assert (above.repeat(np.diff(edges)) >= low + 1).all()


def test_many_states_show_the_share_of_each_action():
    result = random_result(range(800), ["_a", r"$\b{$"], criterion=cm.Discounted(0))
    figure = result.plot("policy")
    figure.canvas.draw()
    first, second = (layer.get_data() for layer in figure.axes[0].patches)
    assert 10 * first.values.sum() == pytest.approx(list(result.policy.values()).count("_a"))
    assert (second.values == 1).all()
    assert len(figure.axes[0].get_legend().get_texts()) == 2


def test_doubts_come_largest_first_with_one_rival_a_state():
    result = random_result(range(3), "abc", calls=20)
    doubt = np.array([0, 1, 2, 0, -1, 0, 5, 0, 3.0])
    certificate = replace(result.certificate, pairs=np.array([0, 3, 7]), doubt=doubt)
    assert views.rivals(replace(result, certificate=certificate)).tolist() == [6, 2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("states", "actions", "options"),
    [
        ([0], [0], {}),
        ([(0, 0), (0, 1)], "ab", {"skip": 4}),
        (list(product(range(6), repeat=2)), range(30), {"skip": 30}),
        (list(product(range(6), repeat=2)), "abcdefghijklm", {"calls": 10**15}),
        (range(70), range(12), {"criterion": cm.Average(minimize=True), "epsilon": 0.1}),
    ],
)
def test_every_panel_draws(states, actions, options):
    result = random_result(states, actions, **options)
    figure = replace(result, history=(Round(0, np.inf), Round(1, 9.0), Round(2, 0.0))).plot()
    figure.canvas.draw()
    assert all(axes.has_data() for axes in figure.axes)


def test_plotting_on_the_users_axes():
    figure, axes = pyplot.subplots()
    assert random_result().plot("values", axes) is figure
    with pytest.raises(cm.CertimdpError, match="one of policy, values, bound, samples"):
        random_result().plot("value")


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, "certimdp.report.page", raising=False)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(cm.CertimdpError, match=r'pip install "\.\[plots\]"'):
        random_result().report()
