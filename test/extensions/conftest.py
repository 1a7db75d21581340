"""Runs small kernels, given as source, on the simulator."""

import textwrap

import pytest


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
