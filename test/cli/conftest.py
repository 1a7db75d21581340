import subprocess
import sys
import textwrap

import pytest

KERNEL = """
import triton
import triton.language as tl

@triton.jit
def scale(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) * 3, mask=i < n)

def launch(n=1000, block=128):
    import numpy as np
    x, out = np.arange(n, dtype=np.float32), np.zeros(n, np.float32)
    scale[(triton.cdiv(n, block),)](x, out, n, BLOCK=block)
    assert (out == 3 * x).all()
"""


@pytest.fixture
def mtiac(tmp_path):
    """Runs the command in a temporary folder. It must end with `status`, and without a traceback of ours."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "mtiac", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stderr
        assert "mtiac/cli" not in done.stderr
        return done

    return run


@pytest.fixture
def write(tmp_path):
    """Writes a file in that folder. With `kernel`, it begins with the kernel `scale` and the function `launch`."""

    def write_file(name, text="", kernel=False):
        (tmp_path / name).write_text(KERNEL * kernel + textwrap.dedent(text), encoding="utf-8")
        return name

    return write_file
