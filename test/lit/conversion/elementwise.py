# RUN: %lower %s convert-tt-to-mtia | FileCheck %s

import mtiac
import mtiac.language as tl
from mtiac.language.extra import libdevice

F16, F32, I32 = (tl.pointer_type(each) for each in (tl.float16, tl.float32, tl.int32))


# Floats go to the SE, which converts on the way in and out, and takes a scalar as an immediate.
# CHECK-LABEL: @floats
# CHECK-NOT: "convert"
# CHECK: "mtia.binary"({{.*}} {function = "mul"} : (memref<64xf16>, memref<64xf16>, f32, i64)
# CHECK-NEXT: "mtia.dma_out"
@mtiac.jit
def floats(x: F16, out: F16, scale: tl.float32):
    i = tl.arange(0, 64)
    tl.store(out + i, (tl.load(x + i).to(tl.float32) * scale).to(tl.float16))


# A row and a column are broadcast by strides of zero, without a copy.
# CHECK-LABEL: @broadcasts
# CHECK-NOT: mtia.copy
# CHECK: {function = "sub"} : (memref<16x32xf32>, memref<16x32xf32, strided<[1, 0]>>, memref<16x32xf32, strided<[0, 1]>>
@mtiac.jit
def broadcasts(x: F32, out: F32):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 32)[None, :]
    tl.store(out + rows * 32 + columns, tl.load(x + rows) - tl.load(x + columns))


# The SE has no `>`, so it compares the other way round.
# CHECK-LABEL: @comparison
# CHECK: "mtia.binary"(%[[MASK:\w+]], %floor, %[[X:\w+]], %c64_i64) {function = "lt"}
# CHECK: "mtia.ternary"(%{{\w+}}, %[[MASK]], %[[X]], %floor, %c64_i64) {function = "select"}
@mtiac.jit
def comparison(x: F32, out: F32, floor: tl.float32):
    i = tl.arange(0, 64)
    values = tl.load(x + i)
    tl.store(out + i, tl.where(values > floor, values, floor))


# Integer arithmetic is one loop of the vector core, with no buffer for what lies in between.
# CHECK-LABEL: @integers
# CHECK: "mtia.lanes"
# CHECK: arith.muli {{.*}} : i32
# CHECK-NOT: mtia.write
# CHECK: arith.xori
# CHECK: "mtia.write"
# CHECK-NOT: mtia.lanes
# CHECK: "mtia.dma_out"
@mtiac.jit
def integers(x: I32, out: I32):
    i = tl.arange(0, 64)
    tl.store(out + i, (tl.load(x + i) * 3) ^ i)


# The SE has no FP64.
# CHECK-LABEL: @doubles
# CHECK: "mtia.lanes"
# CHECK: arith.addf {{.*}} : f64
@mtiac.jit
def doubles(x: F32, out: F32, shift: tl.float64):
    i = tl.arange(0, 64)
    tl.store(out + i, (tl.load(x + i).to(tl.float64) + shift).to(tl.float32))


# Two integers that round to the same float are equal as floats, so they are converted before they are compared.
# CHECK-LABEL: @converted_integers
# CHECK: {function = "eq"} : (memref<64xi8>, memref<64xf32>, memref<64xf32>, i64)
@mtiac.jit
def converted_integers(x: I32, y: I32, out: F32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.where(tl.load(x + i).to(tl.float32) == tl.load(y + i).to(tl.float32), 1.0, 2.0))


# `mul_rn` promises a product that is rounded by itself, so it takes a command of its own.
# CHECK-LABEL: @rounded_product
# CHECK: "mtia.dma_in"
# CHECK-COUNT-2: {function = "{{mul|add|fma}}"}
# CHECK-NEXT: "mtia.dma_out"
@mtiac.jit
def rounded_product(x: F32, out: F32):
    i = tl.arange(0, 64)
    values = tl.load(x + i)
    tl.store(out + i, libdevice.add_rn(libdevice.mul_rn(values, values), values))
