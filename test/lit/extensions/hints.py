# RUN: mtiac compile %s --emit mtia -o %t --remarks -O merge_programs=0 2>&1 | FileCheck %s

import triton
import triton.language as tl
from triton.language.extra import libdevice

F32 = tl.pointer_type(tl.float32)


@triton.jit
def hinted(x: F32, out: F32):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    with tl.mtia.on_core(1):
        # CHECK: hints.py:[[# @LINE + 1]]: DMA in: up to 64 elements{{$}}
        late = tl.load(x + i + 64)
    with tl.mtia.on_core(0):
        # CHECK: hints.py:[[# @LINE + 1]]: SE: exp, issued ahead by the scalar core
        early = libdevice.exp(tl.load(x + i), unit="se")
        # CHECK: hints.py:[[# @LINE + 1]]: stays on the vector core despite its hint
        tl.store(out + i, early)
    # CHECK-NOT: SE: exp
    # CHECK: hints.py:[[# @LINE + 2]]: vector core: a loop over 64 lanes
    # CHECK-NOT: SE: exp
    tl.store(out + i + 64, libdevice.exp(late, unit="vector"))
