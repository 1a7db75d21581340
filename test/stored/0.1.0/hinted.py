"""The source of `hinted.mlir`, whose load would be the scalar core's but for its hint."""

import mtiac
import mtiac.language as tl


@mtiac.jit
def fetch(pointers):
    return tl.load(pointers)


@mtiac.jit
def hinted(x, out):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    with tl.mtia.on_core(1):
        late = fetch(x + i)
    tl.store(out + i, late)
