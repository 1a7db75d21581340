import shlex
import tempfile
from contextlib import suppress

import numpy as np
import pytest
from click.testing import CliRunner

import mtiac
from mtiac.cli import main
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import walk
from mtiac.passes.buffers.split_cores import SplitCores
from mtiac.passes.lowering.convert_mtia_to_llvm import ConvertMtiaToLlvm
from mtiac.passes.manager import Instruments


@pytest.fixture
def launch(define, monkeypatch, tmp_path):
    monkeypatch.setenv("MTIAC_CACHE", "off")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    kernel = define("tl.store(out + tl.program_id(0), tl.program_id(0))", "out")
    return lambda: kernel[(4,)](np.zeros(4, np.int32), pid_mapping="zigzag")


def reproduce(error, folder):
    (saved,) = folder.glob("*.mlir")
    assert str(saved) in error.__notes__[0]
    return CliRunner().invoke(main, shlex.split(saved.read_text().splitlines()[0])[2:])


@pytest.mark.parametrize("faulty", [SplitCores, ConvertMtiaToLlvm])
def test_the_saved_command_gives_a_pass_the_same_ir_and_machine(faulty, launch, monkeypatch, tmp_path, use_settings):
    def fault(self, module):
        raise ZeroDivisionError(module.get_asm(enable_debug_info=True), self.machine)

    monkeypatch.setattr(faulty, "run_on_module", fault)
    use_settings(machine="local.bytes = 131072")
    with pytest.raises(ZeroDivisionError) as caught:
        launch()
    again = reproduce(caught.value, tmp_path).exception
    assert isinstance(again, ZeroDivisionError) and again.args == caught.value.args


def test_ir_that_a_pass_leaves_invalid_is_our_fault_too(launch, monkeypatch, tmp_path):
    def spoil(self, module):
        walk(module, func.FuncOp)[0].attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get([], []))

    monkeypatch.setattr(SplitCores, "run_on_module", spoil)
    monkeypatch.setattr("mtiac.runtime.settings.Settings.instruments", lambda *_, **__: Instruments(verify=True))
    with pytest.raises(mtiac.CompileError, match="in pass split-cores") as caught:
        launch()
    assert caught.value.message in reproduce(caught.value, tmp_path).output


def test_a_stage_that_was_interrupted_can_be_asked_for_again(define, monkeypatch):
    def interrupt(self, module):
        raise KeyboardInterrupt

    kernel, out = define("tl.store(out + tl.program_id(0), 1)", "out"), np.zeros(4, np.int32)
    expected = kernel.warmup(out, grid=(4,)).asm["mtia"]
    stages = mtiac.jit(kernel.fn).warmup(out, grid=(4,)).asm  # from the cache, so no pass has run yet
    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(SplitCores, "run_on_module", interrupt)
        stages["mtia"]
    assert stages["mtia"] == expected
