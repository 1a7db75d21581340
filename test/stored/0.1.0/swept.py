import numpy as np
import triton
import triton.language as tl

FACTOR = tl.constexpr(3)


@triton.jit
def scaled(value):
    return value * FACTOR


@triton.jit
def swept(x, n, BLOCK: tl.constexpr, FAST: tl.constexpr = True):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, scaled(tl.load(x + i, i < n)), i < n)


swept[lambda meta: (triton.cdiv(256, meta["BLOCK"]),)](np.zeros(256, np.float32), 256, BLOCK=64)
