"""`--as-cuda`. It changes PyTorch for good, so these are tests of their own in one child process."""

from pathlib import Path

import pytest

pytest.importorskip("torch", reason="needs PyTorch")


def test_programs_written_for_cuda(mtiac):
    checks = Path(__file__).with_name("written_for_cuda.py")
    done = mtiac("run", "--as-cuda", "--cuda-capability", "9.0", "-m", "pytest", "-q", "--noconftest", checks)
    assert " passed" in done.stdout and "skipped" not in done.stdout


def test_pytorch_is_left_for_the_program_to_import(mtiac, write):
    script = """
    import sys
    launch()
    print(triton.runtime.driver.active.get_current_target().backend, "torch" in sys.modules)
    """
    assert mtiac("profile", "--as-cuda", write("k.py", script, kernel=True)).stdout.startswith("cuda False\n")
    assert "8.9 or 10.0" in mtiac("run", "--as-cuda", "--cuda-capability", "sm90", "k.py", status=1).stderr
