"""Every pass is tested and documented, and the generated pages are current."""

import re
from pathlib import Path

import pytest

from mtiac.passes.manager import known_passes
from mtiac.passes.reference import SECTIONS
from mtiac.target.reference import refresh

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "docs" / "passes.md", ROOT / "docs" / "dialects.md"]
PASSES = known_passes()


def test_each_pass_has_a_lit_test_of_its_name_that_runs_it():
    tests = {path.stem: path.read_text(encoding="utf-8") for path in (ROOT / "test" / "lit" / "passes").glob("*.*")}
    assert tests.keys() == PASSES.keys()
    assert [name for name, text in tests.items() if not re.search(rf"RUN: .*\b{name}\b.*\| FileCheck", text)] == []


def test_each_pass_shows_a_before_and_an_after():
    example = re.compile(r"\n\s*Before:\n.+\n\s*After:\n.+", re.DOTALL)  # Python 3.13 dedents docstrings
    assert [name for name, each in PASSES.items() if not example.search(each.__doc__)] == []


def test_the_pages_have_every_section():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert set(re.findall(r"<!-- generated: (.*) -->", text)) == set(SECTIONS)


def test_every_pass_is_in_the_pipeline():
    listed = SECTIONS["to mtia"]() + SECTIONS["to llvm"]()
    assert [name for name in PASSES if f"`{name}`" not in listed] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_is_current(page):
    text = page.read_text(encoding="utf-8")
    assert refresh(text, SECTIONS) == text, f"run: python -m mtiac.passes.reference docs/{page.name}"
