"""Kernel files as people write and save them."""

import sys
import textwrap

import pytest

from mtiac import CompileError
from mtiac.cli.kernel_file import KernelFile
from mtiac.dialects.context import mlir_context
from mtiac.frontend.kernel import build_module
from mtiac.runtime.signature import parse_signature

HEAD = "import mtiac\nimport mtiac.language as tl\n"
STORE = "def put(out):\n    tl.store(out, VALUE)\n"
PUT = "@mtiac.jit\n" + STORE
VALUE = "VALUE = tl.constexpr(42)\n"
PLAIN = HEAD + VALUE + PUT
TRAP = "raise AssertionError('the host code ran')\n"


def inside(header, text):
    return header + "\n" + textwrap.indent(text, "    ")


FILES = {
    "CRLF": PLAIN.replace("\n", "\r\n").encode(),
    "a byte order mark": PLAIN.encode("utf-8-sig"),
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
    ],
)
def test_mistakes(text, message, tmp_path):
    (tmp_path / "k.py").write_text(text)
    with pytest.raises(CompileError, match=message):
        KernelFile(str(tmp_path / "k.py")).choose(None)
