import io
import sys
from pathlib import Path

import pytest

from mtiac.sim.debugger.terminal import PROMPT

sys.path.insert(0, str(Path(__file__).parents[1] / "sim"))  # for `tiny`


@pytest.fixture
def converse(monkeypatch, capsys):
    """Types the commands while `program` runs. Gives the answer to each, after what was said before the first."""

    def session(commands, program):
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{each}\n" for each in commands)))
        program()
        first, *answers = capsys.readouterr().out.split(PROMPT)
        return [first, *(answer.partition("\n")[2] for answer in answers)]

    return session
