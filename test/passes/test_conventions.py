"""Every pass is tested and documented."""

import re
from pathlib import Path

from mtiac.passes.manager import known_passes
from mtiac.passes.reference import SECTIONS

ROOT = Path(__file__).parents[2]
PASSES = known_passes()


def test_each_pass_has_a_lit_test_of_its_name_that_runs_it():
    tests = {path.stem: path.read_text(encoding="utf-8") for path in (ROOT / "test" / "lit" / "passes").glob("*.*")}
    assert tests.keys() == PASSES.keys()
    assert [name for name, text in tests.items() if not re.search(rf"RUN: .*\b{name}\b.*\| FileCheck", text)] == []


def test_each_pass_shows_a_before_and_an_after():
    example = re.compile(r"\n\s*Before:\n.+\n\s*After:\n.+", re.DOTALL)  # Python 3.13 dedents docstrings
    assert [name for name, each in PASSES.items() if not example.search(each.__doc__)] == []


def test_every_pass_is_in_the_pipeline():
    listed = SECTIONS["to mtia"]() + SECTIONS["to llvm"]()
    assert [name for name in PASSES if f"`{name}`" not in listed] == []
