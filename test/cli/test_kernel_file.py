"""Kernel files as people write and save them."""

import os
import re
import subprocess
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path

import pytest

from mtiac import CompileError
from mtiac.cli.kernel_file import KernelFile
from mtiac.dialects.context import mlir_context
from mtiac.frontend.kernel import build_module
from mtiac.runtime.arguments.signature import parse_signature

HEAD = "import mtiac\nimport mtiac.language as tl\n"
STORE = "def put(out):\n    tl.store(out, VALUE)\n"
PUT = "@mtiac.jit\n" + STORE
VALUE = "VALUE = tl.constexpr(42)\n"
PLAIN = HEAD + VALUE + PUT
TRAP = "raise AssertionError('the host code ran')\n"
WRAPS = "import functools\ndef logged(f):\n    return functools.wraps(f)(lambda *args: f(*args))\n"


def inside(header, text):
    return header + "\n" + textwrap.indent(text, "    ")


FILES = {
    "CRLF": PLAIN.replace("\n", "\r\n").encode(),
    "a byte order mark": PLAIN.encode("utf-8-sig"),
    "old Mac line ends": PLAIN.replace("\n", "\r").encode(),
    "non-ASCII names": PLAIN.replace("put", "größe").replace("out", "输出").replace("VALUE", "µ"),
    "a form feed and a line separator": PLAIN.replace("):\n", "):  # a\x0cb\u2028é\n"),
    "a long sum": HEAD + VALUE + PUT.replace("VALUE", "VALUE" + " + 0" * 500),
    "tabs": PLAIN.replace("    ", "\t"),
    "a coding line": ("# coding: latin-1\n" + PLAIN.replace("VALUE", "größe")).encode("latin-1"),
    "jit under another name": "from mtiac import jit as kernel, language as tl\n" + VALUE + "@kernel\n" + STORE,
    "a star import": "from mtiac import *\nimport mtiac.language as tl\n" + VALUE + "@jit()\n" + STORE,
    "jit as a call": HEAD + VALUE + STORE + "put = mtiac.jit(put)\n",
    "future annotations": '"""Text."""\nfrom __future__ import annotations\n' + PLAIN,
    "decorators for a GPU": HEAD + VALUE + "import no_such_gpu\n@mtiac.autotune(no_such_gpu.configs(), [])\n" + PUT,
    "someone else's jit": PLAIN + "import numba\n@numba.jit\ndef other(): pass\n",
    "a helper": HEAD + PUT.replace("VALUE", "helper()") + "@mtiac.jit\ndef helper():\n    return 42\n",
    "a sibling module": HEAD + "import sys\nsys.path.append(__file__[:-4])\nfrom sibling import VALUE\n" + PUT,
    "in a function": HEAD + inside("def main():", VALUE + PUT + TRAP) + "main()\n",
    "lines left of the def": HEAD + VALUE + inside("def main():", PUT).replace("out, ", "out,\n# a remark\n"),
    "a decorator below jit": HEAD + VALUE + WRAPS + "@mtiac.jit\n@logged\n" + STORE,
    "in a class": HEAD + VALUE + inside("class Op:", "@staticmethod\n" + PUT),
    "under the main guard": HEAD + inside("if __name__ == '__main__':", VALUE + PUT + TRAP),
    "a name reused under the main guard": PLAIN + inside("if __name__ == '__main__':", "VALUE = 1 / 0\n"),
    "a local name reused by the host": PLAIN + "out = 1 / 0\nput[(1,)](out)\n",
    "a branch": HEAD + inside("if 1:", VALUE + TRAP) + inside("else:", "VALUE = 0\n") + PUT,
    "a fallback": HEAD + "try:\n    from absent import VALUE\nexcept ImportError:\n    " + VALUE + PUT,
    "a value built in steps": HEAD
    + "a = [1]\na.append(2)\na[0] += 39\nb = 0\nb += sum(a)\nVALUE = tl.constexpr(b)\n"
    + PUT,
}


@pytest.mark.parametrize("style", FILES)
def test_each_style_gives_the_same_kernel(style, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "sibling.py").write_text(HEAD + VALUE)
    content = FILES[style] if isinstance(FILES[style], bytes) else FILES[style].encode()
    (tmp_path / "k.py").write_bytes(content + TRAP.encode())
    file = KernelFile(str(tmp_path / "k.py"))
    with mlir_context():
        assert "constant 42 : i32" in str(build_module(file.define(file.choose(None)), parse_signature("*i32")))


def test_a_file_in_a_package_may_import_from_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (package := tmp_path / "some_kernels").mkdir()
    (package / "__init__.py").write_text(HEAD + VALUE)
    (package / "k.py").write_text(HEAD + "from . import VALUE\n" + PUT)
    assert KernelFile(str(package / "k.py")).define("put").lookup("VALUE") == 42


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD, "defines no kernel"),
        (PLAIN + PUT.replace("put", "again"), "choose one with -k: put, again"),
        (PLAIN + "x = (\n", r"k.py:7:5: error: '\(' was never closed"),
        (PLAIN.encode() + b"# gr\xf6\xdfe\n", "(?s)k.py:7: error: the byte 0xf6 is not utf-8.*save it as UTF-8"),
        (PLAIN.encode("utf-16"), "(?s)is in UTF-16.*save it as UTF-8"),
        ("# coding: klingon\n" + PLAIN, "k.py:1: error: unknown encoding"),
        (PLAIN + "\0", "k.py:7: error: .*NUL"),
    ],
)
def test_mistakes(text, message, tmp_path):
    (tmp_path / "k.py").write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(CompileError, match=message):
        KernelFile(str(tmp_path / "k.py")).choose(None)


def test_a_kernel_without_source_is_told_where_to_go():
    """As at Python's prompt, and with `python -c` or standard input."""
    with pytest.raises(CompileError, match=r"source of `put` cannot be found\nhint: define it in a file"):
        exec(PLAIN, {})


def test_a_file_that_has_changed_does_not_give_another_kernel(load_source):
    module = load_source(HEAD + inside("def make():", PUT))
    Path(module.__file__).write_text(HEAD + inside("def make():", "@mtiac.jit\ndef other(x):\n    pass\n"))
    with pytest.raises(CompileError, match="the file has changed"):
        module.make()


@pytest.mark.skipif(not find_spec("IPython"), reason="needs IPython")
def test_kernels_in_notebook_cells(tmp_path):
    helper = "@mtiac.jit\ndef helper():\n    return {}\n"
    cells = [
        HEAD + "import numpy as np\nout = np.zeros(1, np.int32)",
        helper.format(41),
        PUT.replace("VALUE", "helper()") + "put[(1,)](out)",
        "print(out)",
        helper.format(42) + "put[(1,)](out)\nprint(out)",
        PUT.replace("store", "stor") + "put[(1,)](out)",
    ]
    notebook = f"from IPython import InteractiveShell as S\nfor cell in {cells}: S.instance().run_cell(cell, True)"
    variables = os.environ | {"IPYTHONDIR": str(tmp_path)}
    shown = subprocess.run([sys.executable, "-c", notebook], capture_output=True, text=True, env=variables).stdout
    assert re.search(r"<CompiledKernel put, [\d,]+ simulated cycles>\n\[41]\n\[42]\n", shown)
    assert "        tl.stor(out, VALUE)\n        ^" in shown
