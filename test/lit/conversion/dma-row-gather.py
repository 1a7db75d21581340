# RUN: %lower %s convert-tt-to-mtia | FileCheck %s

import mtiac
import mtiac.language as tl

F32, I32 = tl.pointer_type(tl.float32), tl.pointer_type(tl.int32)


# Each row is a command, at an address that the core makes from the loaded index.
# CHECK-LABEL: @gathered_rows
# CHECK: "mtia.dma_in"(%{{\w+}}, %ids, %c16_i64, %c4_i64)
# CHECK: scf.for %{{\w+}} = %c0_i64 to %c16_i64
# CHECK: "mtia.read"{{.*}} -> i32
# CHECK: "mtia.dma_in"(%{{\w+}}, %{{\w+}}, %c1_i64, %c32_i64, %c0_i64, %c4_i64)
@mtiac.jit
def gathered_rows(table: F32, ids: I32, out: F32):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 32)[None, :]
    tl.store(out + rows * 32 + columns, tl.load(table + tl.load(ids + rows) * 32 + columns))


# Rows are scattered alike, and one that is masked off is skipped.
# CHECK-LABEL: @scattered_rows
# CHECK: scf.for %{{\w+}} = %c0_i64 to %c16_i64
# CHECK: %[[ID:\w+]] = "mtia.read"
# CHECK: %[[LIVE:\w+]] = arith.cmpi sge, %[[ID]], %c0_i32
# CHECK: scf.if %[[LIVE]]
# CHECK: "mtia.dma_out"(%{{\w+}}, %{{\w+}}, %c1_i64, %c32_i64, %c0_i64, %c4_i64)
@mtiac.jit
def scattered_rows(table: F32, ids: I32, x: F32):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 32)[None, :]
    chosen = tl.load(ids + rows)
    tl.store(table + chosen * 32 + columns, tl.load(x + rows * 32 + columns), mask=chosen >= 0)


# Rows this short go to the vector core.
# CHECK-LABEL: @short_rows
# CHECK: "mtia.load"{{.*}} why = "its strided runs are too short for a command each"
@mtiac.jit
def short_rows(table: F32, ids: I32, out: F32):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 2)[None, :]
    tl.store(out + rows * 2 + columns, tl.load(table + tl.load(ids + rows) * 2 + columns))


# Rows of one page are one command, and the page's number is read once for them.
# CHECK-LABEL: @paged_rows
# CHECK-COUNT-2: scf.while
# CHECK: "mtia.read"
# CHECK: "mtia.dma_in"(%{{\w+}}, %{{\w+}}, %{{\w+}}, %c32_i64, %c128_i64, %c4_i64)
@mtiac.jit
def paged_rows(cache: F32, pages: I32, out: F32, first: tl.int32):
    rows, columns = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    slots = tl.load(pages + (first + rows) // 16) * 16 + (first + rows) % 16
    tl.store(out + rows * 32 + columns, tl.load(cache + slots * 32 + columns))


# An index that a loop uses again and again is looked at once. If it counts up, one command moves all the rows.
# CHECK-LABEL: @consecutive
# CHECK: scf.while
# CHECK: scf.for
# CHECK: scf.if
# CHECK: "mtia.dma_in"(%{{\w+}}, %{{\w+}}, %c8_i64, %c256_i64, %c4096_i64, %c4_i64)
# CHECK: } else {
# CHECK: "mtia.dma_in"(%{{\w+}}, %{{\w+}}, %c1_i64, %c256_i64,
@mtiac.jit
def consecutive(table: tl.pointer_type(tl.float32), ids: tl.pointer_type(tl.int64), out: tl.pointer_type(tl.float32)):
    rows, columns = tl.load(ids + tl.arange(0, 8)), tl.arange(0, 256)  # too long for `batch-loads`
    for first in range(0, 1024, 256):
        tl.store(out + first + columns, tl.sum(tl.load(table + rows[:, None] * 1024 + first + columns[None, :]), 0))
