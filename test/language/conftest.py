"""Runs small kernels, given as source, on the simulator."""

import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.insert(0, str(Path(__file__).parent))


@pytest.fixture(scope="session")
def launch(define):
    """`launch(body, x=...)` runs a kernel with that body and those parameters."""

    def run(body, grid=(1,), helpers="", **arguments):
        return define(body, *arguments, helpers=helpers)[grid](**arguments)

    return run


@pytest.fixture(scope="session")
def evaluate(launch):
    """The value of each expression, over blocks that hold the named arrays, in an array like the one given for it."""

    def run(expressions, helpers="", **inputs):
        inputs = {name: np.array(each, order="C") for name, each in inputs.items()}
        outputs = {
            f"out{index}": np.zeros(np.shape(each), each.dtype) for index, each in enumerate(expressions.values())
        }
        lines = [f"{name} = tl.load({name} + {_offsets(each)})" for name, each in inputs.items()]
        for expression, (name, each) in zip(expressions, outputs.items(), strict=True):
            lines += [f"value = tl.to_tensor({expression})", f"tl.static_assert(value.shape == {each.shape})"]
            lines += [f"tl.store({name} + {_offsets(each)}, value)"]
        launch("\n".join(lines), helpers=helpers, **inputs, **outputs)
        return dict(zip(expressions, outputs.values(), strict=True))

    return run


@pytest.fixture(scope="session")
def check(evaluate):
    """`check({expression: expected}, x=...)`; values must be equal unless a tolerance is given."""

    def run(expected, helpers="", rtol=0, atol=0, **inputs):
        for expression, found in evaluate(expected, helpers, **inputs).items():
            wanted = expected[expression]
            if wanted.dtype.kind in "biu":
                np.testing.assert_array_equal(found, wanted, err_msg=expression)
            else:
                np.testing.assert_allclose(found.astype(float), wanted.astype(float), rtol, atol, err_msg=expression)

    return run


@pytest.fixture
def rng():
    with np.errstate(all="ignore"):
        yield np.random.default_rng(0)


def _offsets(array):
    terms = ["0"]
    for axis, (size, stride) in enumerate(zip(array.shape, array.strides, strict=True)):
        index = ", ".join(":" if each == axis else "None" for each in range(array.ndim))
        terms.append(f"tl.arange(0, {size})[{index}] * {stride // array.itemsize}")
    return " + ".join(terms)
