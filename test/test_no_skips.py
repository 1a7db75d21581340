"""CI's `--no-skips` turns every way of skipping into a failure."""

import shutil
import subprocess
import sys
from pathlib import Path

SKIPPING = {
    "test_call.py": "def test():\n    pytest.skip('in a call')",
    "test_mark.py": "@pytest.mark.skipif(True, reason='by a mark')\ndef test():\n    pass",
    "test_module.py": "pytest.importorskip('a_missing_module')",
}


def test_a_skip_fails_only_under_the_flag(tmp_path):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    for name, text in SKIPPING.items():
        (tmp_path / name).write_text(f"import pytest\n{text}\n")

    def run(*flags):
        command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert "3 skipped" in run().stdout
    strict = run("--no-skips")
    assert strict.returncode == 1
    assert "1 failed, 2 errors" in strict.stdout
