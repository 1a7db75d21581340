"""The examples check their own results. Those that compare two ways must show the extension to be the faster."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples" / "extensions").glob("*.py"))
PAGE = (ROOT / "docs" / "extensions.md").read_text(encoding="utf-8")
QUOTED = {"broadcast": 2, "hints": 3, "reduction_network": 2, "slices": 2}  # how many of its figures the page gives
COMPARISONS = ("broadcast", "placement", "reduction_network", "slices")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs(example, capsys):
    runpy.run_path(str(example), run_name="__main__")
    cycles = [int(each.replace(",", "")) for each in re.findall(r"([\d,]+) cycles", capsys.readouterr().out)]
    assert cycles
    assert [each for each in cycles[: QUOTED.get(example.stem, 0)] if f" {each:,}" not in PAGE] == []
    if example.stem in COMPARISONS:
        assert cycles[1] < cycles[0]
