"""The examples check their own results. Those that compare two ways must show the extension to be the faster."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples" / "extensions").glob("*.py"))
COMPARISONS = ("broadcast", "placement", "reduction_network", "slices")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs(example, capsys):
    runpy.run_path(str(example), run_name="__main__")
    cycles = [int(each.replace(",", "")) for each in re.findall(r"([\d,]+) cycles", capsys.readouterr().out)]
    assert cycles
    if example.stem in COMPARISONS:
        assert cycles[1] < cycles[0]
