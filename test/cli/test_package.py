"""The package as it is installed, and the examples that come with it."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from pathlib import Path

import pytest

import mtiac as package

ROOT = Path(__file__).parents[2]
FOLDERS = {"mtiac": "mtiac", "dialects": "mtiac/dialects", "passes": "mtiac/passes", "sim": "mtiac/sim"}


@pytest.mark.parametrize(
    "code",
    [
        "import mtiac.sim.launch",
        "from mtiac.cli import main; main(['--help'], standalone_mode=False)",
        "import mtiac; mtiac.load",
    ],
)
def test_the_compiler_is_loaded_only_to_compile(code):
    check = "import sys; assert not {'torch_mlir', 'llvmlite', 'torch', 'triton'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", f"{code}; {check}"], check=True, capture_output=True)


def test_every_public_name_exists_and_is_documented():
    manual = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert all(getattr(package, name) for name in package.__all__)
    assert set(re.findall(r"`@?mtiac\.(\w+)", manual)) - {"language"} == {*package.__all__, "__version__"}
    assert package.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]


def test_a_wheel_holds_every_source_file(tmp_path):
    """`make test-install` goes on to install one and use it."""
    source = tmp_path / "source"
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {
        f"{home}/{file.relative_to(source / folder).as_posix()}"
        for folder, home in FOLDERS.items()
        for file in (source / folder).rglob("*")
        if file.is_file()
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("mtiac/")} == expected


def test_python_started_in_a_clone_finds_every_part():
    # With -S the editable install is out of reach, as it is after a plain `pip install .`.
    environment = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib")}
    command = [sys.executable, "-S", "-m", "mtiac", "run", "examples/vector_add.py"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert "agree with NumPy" in done.stdout, done.stderr


def test_the_demo_agrees_with_numpy_on_ragged_tiles(mtiac):
    assert "with NumPy" in mtiac("run", ROOT / "examples/matmul.py", "300").stdout


def test_an_example_compiles_with_no_flags(mtiac, tmp_path):
    mtiac("compile", ROOT / "examples/vector_add.py")
    assert package.load(tmp_path / "vector_add.elf").metadata.kernel == "vector_add"
