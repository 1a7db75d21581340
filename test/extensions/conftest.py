"""Runs small kernels, given as source, on the simulator."""

import itertools
import runpy
import textwrap

import pytest

HEADER = """\
import mtiac
import mtiac.language as tl
from mtiac.language.extra import libdevice
"""
_numbers = itertools.count()


@pytest.fixture(scope="session")
def define(tmp_path_factory):
    """`define(body, *parameters)` gives a jit function. It may call those in the source `helpers`."""
    folder = tmp_path_factory.mktemp("kernels")

    def make(body, *parameters, helpers=""):
        path = folder / f"kernel{next(_numbers)}.py"
        source = f"@mtiac.jit\ndef kernel({', '.join(parameters)}):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
        path.write_text(f"{HEADER}{textwrap.dedent(helpers)}\n{source}")
        return runpy.run_path(str(path))["kernel"]

    return make


@pytest.fixture(scope="session")
def launch(define):
    """`launch(body, x=...)` runs a kernel with those parameters on 2 x 3 PEs, and checks for races.

    The body has `pid`, and `i` for sixteen lanes. By default each PE runs one program.
    """

    def run(body, programs=6, options=None, helpers="", **arguments):
        prelude = "pid, i = tl.program_id(0), tl.arange(0, 16)\n"
        kernel = define(prelude + textwrap.dedent(body), *arguments, helpers=helpers)
        return kernel[(programs,)](**arguments, **{"tile_height": 2, "tile_width": 3, "check": True, **(options or {})})

    return run
