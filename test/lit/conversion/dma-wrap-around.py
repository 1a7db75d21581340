# RUN: %lower %s convert-tt-to-mtia walk_windows=0 | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# Rows taken modulo M are a loop with a command for each run of rows, whole in the other dimension.
# CHECK-LABEL: @wrapping_rows
# CHECK-NOT: mtia.lanes
# CHECK: scf.while
# CHECK: ^bb0(%[[ROW:\w+]]: i64)
# CHECK: arith.remsi %{{\w+}}, %m
# CHECK: "mtia.dma_in"(%{{\w+}}, %{{\w+}}, %[[LENGTH:\w+]], %c32_i64, %c128_i64, %c4_i64)
# CHECK: arith.addi %[[ROW]], %[[LENGTH]]
@mtiac.jit
def wrapping_rows(x: F32, out: F32, first: tl.int32, m: tl.int32):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 32)[None, :]
    tl.store(out + rows * 32 + columns, tl.load(x + (first + rows) % m * 32 + columns))


# Wrapping both ways nests two such loops.
# CHECK-LABEL: @wrapping_both
# CHECK-COUNT-2: scf.while
# CHECK: "mtia.dma_in"
@mtiac.jit
def wrapping_both(x: F32, out: F32, m: tl.int32, n: tl.int32):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 32)[None, :]
    tl.store(out + rows * 32 + columns, tl.load(x + rows % m * 32 + columns % n))


# A flat index cut into a row and a column is a command for all whole rows, and one for the rest.
# CHECK-LABEL: @flat_index
# CHECK: scf.while
# CHECK: "mtia.dma_in"(%{{\w+}}, %{{\w+}}, %{{\w+}}, %{{\w+}}, %c400_i64, %c4_i64)
@mtiac.jit
def flat_index(x: F32, out: F32):
    i = tl.arange(0, 256)
    tl.store(out + i, tl.load(x + i // 48 * 100 + i % 48))


# A lower bound cuts the block into a piece to fill and a piece to load.
# CHECK-LABEL: @lower_bound
# CHECK: scf.while
# CHECK: "mtia.dma_in"
# CHECK: } else {
# CHECK: {function = "fill"}
@mtiac.jit
def lower_bound(x: F32, out: F32, first: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i, mask=i >= first))


# What every period repeats is fetched once, and copied.
# CHECK-LABEL: @short_period
# CHECK-NOT: mtia.lanes
# CHECK: "mtia.dma_in"
# CHECK: "mtia.copy"
@mtiac.jit
def short_period(x: F32, out: F32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i % 3))
