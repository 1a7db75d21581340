"""IR for the analyses to look at."""

import re
from types import SimpleNamespace

import pytest

from mtiac.dialects import mlir_context
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import values_of, walk


@pytest.fixture
def parse():
    """`parse(text)` gives a function's values under their names in the text, and the function itself as `function`.

    The test runs inside MLIR's context.
    """
    modules = []  # they own the values

    def run(text):
        modules.append(ir.Module.parse(text))
        lines, (function,) = text.splitlines(), walk(modules[-1].operation, func.FuncOp)
        named = {}
        for op in walk(function):
            line = lines[op.location.start_line - 1]
            for value in values_of(op):
                is_result = isinstance(value, ir.OpResult)
                rest = line if is_result else line[value.location.start_col - 1 :]
                named[re.search(r"%(\w+)", rest)[1]] = value
        return SimpleNamespace(function=function, **named)

    with mlir_context():
        yield run
