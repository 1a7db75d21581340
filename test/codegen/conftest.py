import pytest

from mtiac.codegen.c.clang import CKernel, find_clang
from mtiac.runtime.launching.executable import Executable
from mtiac.target.errors import CompileError
from mtiac.target.machine import default_machine


@pytest.fixture
def clang():
    try:
        return find_clang()
    except CompileError as error:
        pytest.skip(error.message)


@pytest.fixture
def build_c(clang, tmp_path):
    """Builds C, given as text, into something to launch. Clang must have nothing to say about it."""

    def build(text):
        path = tmp_path / "kernel.c"
        path.write_text(text, encoding="utf-8")
        kernel = CKernel(str(path), default_machine())
        assert not kernel.warnings
        return Executable(kernel.elf, kernel.metadata)

    return build
