import shlex
import tempfile

import numpy as np
import pytest
from click.testing import CliRunner

import mtiac
import mtiac.language as tl
from mtiac.cli import main
from mtiac.passes.split_cores import SplitCores


def test_a_fault_in_a_pass_saves_a_command_that_reproduces_it(monkeypatch, tmp_path):
    @mtiac.jit
    def count(out):
        tl.store(out + tl.program_id(0), tl.program_id(0))

    def fault(self, module):
        raise ZeroDivisionError(str(module))

    monkeypatch.setattr(SplitCores, "run_on_module", fault)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(ZeroDivisionError) as caught:
        count[(4,)](np.zeros(4, np.int32), pid_mapping="zigzag")
    (saved,) = tmp_path.iterdir()
    assert str(saved) in caught.value.__notes__[0]
    again = CliRunner().invoke(main, shlex.split(saved.read_text().splitlines()[0])[2:])
    assert isinstance(again.exception, ZeroDivisionError) and again.exception.args == caught.value.args
