"""Pass tensor views as C structures.

mtiac run examples/extensions/structures.py
"""

import ctypes

import numpy as np

import mtiac
import mtiac.language as tl


class View(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.POINTER(ctypes.c_float)),
        ("sizes", ctypes.c_int32 * 2),
        ("strides", ctypes.c_int64 * 2),
    )


def view_of(array: np.ndarray) -> View:
    data = ctypes.cast(mtiac.register(array), ctypes.POINTER(ctypes.c_float))
    return View(data, array.shape, tuple(stride // array.itemsize for stride in array.strides))


@mtiac.jit
def row_of(view, row, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    return view.data + row * view.strides[0] + columns * view.strides[1], columns < view.sizes[1]


@mtiac.jit
def relu(source, target, BLOCK: tl.constexpr):
    inputs, live = row_of(source, tl.program_id(0), BLOCK)
    outputs, _ = row_of(target, tl.program_id(0), BLOCK)
    tl.store(outputs, tl.maximum(tl.load(inputs, mask=live), 0), mask=live)


def main() -> None:
    source = np.random.default_rng(0).standard_normal((128, 300), dtype=np.float32)[::2, 50:250]
    target = np.empty(source.shape, np.float32)

    run = relu[(64,)](view_of(source), view_of(target), BLOCK=256)

    np.testing.assert_array_equal(target, np.maximum(source, 0))
    print(f"a strided view of {source.size:,} elements took {run.report.cycles:,} cycles")


if __name__ == "__main__":
    main()
