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
from mtiac.dialects import mlir_context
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


OLD = HEAD + "VALUE = tl.constexpr(1)\n"
SETTER = "def configure(value):\n    global VALUE\n    VALUE = tl.constexpr(value)\n"
TABLE = HEAD + "table = {'a': 1}\n"
FROM_TABLE = "VALUE = tl.constexpr(table['a'])\n" + PUT
FROM_VARIABLE = "import os\nVALUE = tl.constexpr(int(os.getenv('SOME_VALUE')))\n" + PUT
LAUNCH = "put[(1,)](no_such_array)\n"
SETUPS = {
    "a call": OLD + SETTER + "configure(42)\n" + PUT,
    "a call of a call": OLD + SETTER + PUT + "def start(): return configure(42)\nif True: result = start()\n",
    "a method": OLD + SETTER + "class A:\n    def start(self): configure(42)\na = A()\nb = a.start()\n" + PUT,
    "a decorator": OLD + SETTER + "def mark(f): configure(42)\n@mark\ndef other(): pass\n" + PUT,
    "a table filled by a call": TABLE + "def fill(): table.update(a=42)\nfill()\n" + FROM_TABLE,
    "a deletion": TABLE + "del table['a']\nVALUE = tl.constexpr(table.get('a', 42))\n" + PUT,
    "setattr": HEAD + "class A: a = 1\nsetattr(A, 'a', 42)\nVALUE = tl.constexpr(A.a)\n" + PUT,
    "a variable": HEAD + "from os import environ\nenviron.update(SOME_VALUE='42')\n" + FROM_VARIABLE,
    "a change after the launch": PLAIN + SETTER + LAUNCH + "configure(1)\nVALUE = 2\n",
    "a version for each branch": HEAD + inside("if True:", VALUE + PUT) + inside("else:", "VALUE = 1\n" + PUT),
    "host code that changes nothing": PLAIN + inside("def main():", "VALUE = 1\n" + LAUNCH) + "main()\n",
}
DOUBTS = {
    "the main guard": PLAIN + SETTER + inside("if __name__ == '__main__':", "configure(1)  # here\n" + LAUNCH),
    "a call that launches": PLAIN + SETTER + inside("def main():", "configure(1)\n" + LAUNCH) + "main()  # here\n",
    "a call that fails": PLAIN + SETTER + "configure(1 / 0)  # here\n",
    "another name for the call": PLAIN + SETTER + "later = configure  # here\nlater(1)\n",
    "a condition": PLAIN + SETTER + "if configure(1):  # here\n    pass\n",
    "a table handed on": TABLE + "def fill(t): t['a'] = 2\nfill(table)  # here\n" + FROM_TABLE,
    "reflection": PLAIN + "globals()['VALUE'] = 1  # here\n",
    "a sibling's call": HEAD + "from beside import VALUE\nimport beside  # here\nx = beside.f()  # here\n" + PUT,
    "a sibling's call by a star": HEAD + "from beside import *\nf()  # here\n" + PUT,
    "a seed": HEAD + "import random\nrandom.seed(1)  # here\nVALUE = tl.constexpr(random.random())\n" + PUT,
    "a late change": PLAIN + inside("def main():", LAUNCH) + "main()\nVALUE = 1  # here\n",
    "a variable of its maker": HEAD + inside("def make():  # here", VALUE + PUT) + "VALUE = 1\n",
    "a parameter of its maker": HEAD + VALUE + inside("def make(VALUE):  # here", PUT),
}


@pytest.fixture
def defined(tmp_path, monkeypatch):
    """Gives the value that the kernel `put` sees, and the lines that are in doubt."""
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setenv("SOME_VALUE", "1")
    (tmp_path / "beside.py").write_text(HEAD + VALUE + "def f(): pass\n")

    def define(text):
        (tmp_path / "k.py").write_text(text + TRAP)
        file = KernelFile(str(tmp_path / "k.py"))
        return file.define("put").lookup("VALUE"), [line for line, _ in file.doubts]

    return define


@pytest.mark.parametrize("style", SETUPS)
def test_what_sets_the_kernel_up_is_run(style, defined):
    assert defined(SETUPS[style]) == (42, [])


@pytest.mark.parametrize("style", DOUBTS)
def test_a_skipped_line_that_may_change_the_kernel_is_named(style, defined):
    marked = [number for number, line in enumerate(DOUBTS[style].splitlines(), 1) if "# here" in line]
    assert defined(DOUBTS[style])[1] == marked


def test_the_command_warns_of_skipped_lines_and_decorators(mtiac, write):
    tuned = "@mtiac.heuristics({'N': len})\n" + PUT.replace("out)", "out, N: tl.constexpr = 1)", 1)
    write("k.py", HEAD + VALUE + tuned + "exec('VALUE = 1')\n")
    said = mtiac("compile", "k.py", "--signature", "*i32", "--emit", "tt").stderr
    assert "k.py:4: warning: N has its default" in said and "k.py:8: warning: this line was not run" in said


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
