"""Everything public in Triton's language is here, takes the same arguments, and is in the manual."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

import mtiac.language as tl

theirs = pytest.importorskip("triton.language", reason="it compares with real Triton's list of names")
MANUAL = Path(__file__).parents[2] / "docs" / "language.md"


def parameters(function):
    return {name for name in inspect.signature(getattr(function, "fn", function)).parameters if name[0] != "_"}


def test_every_public_name_is_here_and_in_the_manual():
    section = MANUAL.read_text().split("\n## ")[1]
    first_column = "".join(re.findall(r"^\| .*? \|", section, re.MULTILINE)) + section.rpartition("|")[2]
    assert [name for name in theirs.__all__ if not hasattr(tl, name)] == []
    assert [name for name in theirs.__all__ if f"`{name}`" not in first_column] == []


def test_functions_take_the_same_keywords():
    names = [name for name in theirs.__all__ if inspect.isfunction(getattr(tl, name))]
    different = [name for name in names if not parameters(getattr(theirs, name)) <= parameters(getattr(tl, name))]
    assert different == ["inline_asm_elementwise"]  # which takes anything, and refuses it


@pytest.mark.parametrize("module", ["math", "random", "target_info", "extra.libdevice", "extra.cuda.libdevice"])
def test_submodules_have_every_function(module):
    original, ours = (importlib.import_module(f"{package}.language.{module}") for package in ("triton", "mtiac"))
    public = [name for name, each in vars(original).items() if name[0] != "_" and callable(each)]
    defined = [name for name in public if getattr(original, name).__module__ == original.__name__]
    assert defined and [name for name in defined if not hasattr(ours, name)] == []


def test_tensors_have_every_method():
    missing = [name for name in dir(theirs.tensor) if name[0] != "_" and not hasattr(tl.tensor, name)]
    assert missing == ["advance"]  # a method of block pointers, which are not tensors here
