"""Every pass is tested and documented, and reads and builds operations through their classes."""

import ast
import re
from pathlib import Path

import pytest

from mtiac.passes.base import known_passes
from mtiac.passes.reference import SECTIONS

ROOT = Path(__file__).parents[2]
OPERATION_NAME = re.compile(r"(tt|mtia|arith|math|scf|func|vector|ub|llvm|cf)\.\w*$")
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


def _untyped_uses(tree):
    """Operations by name, operands by number, and attributes by string."""
    docstrings = {each.value for each in ast.walk(tree) if isinstance(each, ast.Expr)}
    for node in ast.walk(tree):
        match node:
            case ast.Constant(str(text)) if OPERATION_NAME.match(text) and node not in docstrings:
                yield node
            case ast.Subscript(ast.Attribute(attr="operands"), index) if not isinstance(index, ast.Name):
                yield node
            case ast.Subscript(ast.Call(args=[ast.Attribute(attr="operands")])):
                yield node
            case ast.Assign([ast.Tuple()], ast.Attribute(attr="operands")):
                yield node
            case ast.Attribute(attr="attributes") | ast.Attribute(ast.Name("build"), "create"):
                yield node


@pytest.mark.parametrize(
    "line",
    [
        'walk(function, "mtia.dma_in")',
        'name = f"arith.{kind}"',
        "op.operands[0]",
        "op.operands[len(op.operands) - 1]",
        "list(op.operands)[1:]",
        "address, mask, other = op.operands",
        '"volatile" in op.attributes',
        "build.create(name)",
    ],
)
def test_the_lint_sees(line):
    assert list(_untyped_uses(ast.parse(line)))


def test_passes_go_through_the_classes():
    found = [
        f"{path.relative_to(ROOT)}:{node.lineno}: {ast.unparse(node)}"
        for path in sorted((ROOT / "passes").rglob("*.py"))
        for node in _untyped_uses(ast.parse(path.read_text(encoding="utf-8")))
    ]
    assert found == []
