"""The docs' examples run and print what they show, and the reference misses no public name."""

import doctest
import re
from pathlib import Path

import pytest
from doc_pages import printed, steps

import certimdp as cm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
LOOSE = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(steps(page))], ids=lambda page: page.name
)
def test_the_examples_print_what_they_show(page, tmp_path):
    for (code, shown), real in zip(steps(page), printed(page, tmp_path), strict=True):
        assert doctest.OutputChecker().check_output(shown, real, LOOSE), f"{code}\nprints\n{real}"


def test_the_reference_has_every_public_name():
    page = (ROOT / "docs/reference/api.rst").read_text("utf-8")
    assert set(re.findall(r"^\.\. auto\w+:: certimdp\.(\w+)$", page, re.M)) == set(cm.__all__)
