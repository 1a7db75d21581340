"""The source of `kernel.elf` and `kernel.c`. It uses both cores, five units and a message."""

import mtiac
import mtiac.language as tl


@mtiac.jit
def stored(left, right, out, count, rows, scale):
    row, column = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    first = tl.load(left + row * 32 + column, mask=row < rows, other=0)
    second = tl.load(right + tl.arange(0, 32)[:, None] * 32 + column)
    product = tl.dot(first, second) * scale
    weights = tl.exp(product - tl.max(product, 1)[:, None])
    tl.store(out + row * 32 + column, weights + tl.trans(second) + (row ^ column), mask=row < rows)
    tl.atomic_add(count, 1)
    if tl.program_id(0) == 0:
        tl.device_print("rows", rows)
