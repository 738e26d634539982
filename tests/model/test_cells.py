from collections import namedtuple
from enum import Enum

import pytest

from certimdp import CertimdpError
from certimdp.model.naming.cells import Matcher, from_cell, infer_labels, to_cell, to_cells
from certimdp.model.naming.labels import Labels

TEXTS = ["=1+1", "+x", "-x", "@x", "\tx", " x ", "", "'", "'a", "a'", "'=x'", "007", "1.0", "1-2"]


@pytest.mark.parametrize("text", TEXTS)
def test_a_cell_is_inert_and_reads_back(text):
    cell = to_cell(text)
    assert cell[0] not in "=+-@\t0123456789"
    assert from_cell(cell.strip()) == text


def test_ordinary_labels_are_written_as_they_are():
    labels = [3, -3, 0.5, "low", "NA", "café", (1, 2), True, "l'eau"]
    assert to_cells(labels) == ["3", "-3", "0.5", "low", "NA", "café", "(1, 2)", "True", "l'eau"]


def test_labels_that_print_alike_stay_apart():
    labels = Labels([1, "1", (1, 2), "(1, 2)", None, "None", 7, "007", *TEXTS[:6]])
    matcher = Matcher(labels)
    assert [matcher.find(cell) for cell in to_cells(labels)] == list(range(len(labels)))


def test_other_spellings_match():
    point, colour = namedtuple("Point", "x y"), Enum("Colour", {"RED": "red"})
    matcher = Matcher(Labels([7, (1, 2), False, "café", 0.5, point(3, 4), colour.RED]))
    cells = ["7.0", "(1,2)", "FALSE", "cafe\u0301", "0,50", "(3, 4)", "red"]
    assert [matcher.find(cell) for cell in cells] == list(range(7))
    assert [matcher.find(cell) for cell in ["007", "3+4", "0", "Café"]] == [None] * 4


def test_a_spelling_that_fits_two_labels_is_refused():
    with pytest.raises(CertimdpError, match="could be the state"):
        Matcher(Labels(["1.1", "1.10"])).find("1.100")


def test_only_whole_numbers_become_ints():
    assert infer_labels(["1", "-2", "3.0", 4.0]) == [1, -2, 3, 4]
    assert infer_labels(["7", "007"]) == ["7", "007"]
    assert infer_labels(["1", "NA"]) == ["1", "NA"]


def test_text_inside_a_tuple_needs_no_quotes():
    assert Matcher(Labels([(0, "high"), (0, "low")])).find("(0,low)") == 1
