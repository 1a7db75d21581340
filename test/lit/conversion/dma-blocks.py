# RUN: %lower %s convert-tt-to-mtia | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# A tile is one command: its address, two sizes, and two strides in bytes.
# CHECK-LABEL: @tile
# CHECK: "mtia.dma_in"(%[[X:\w+]], %x, %c16_i64, %c32_i64, %c400_i64, %c4_i64)
# CHECK-NEXT: "mtia.dma_out"(%[[X]], %out, %c16_i64, %c32_i64, %c128_i64, %c4_i64)
@mtiac.jit
def tile(x: F32, out: F32):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 32)[None, :]
    tl.store(out + rows * 32 + columns, tl.load(x + rows * 100 + columns))


# A tile stored by columns is loaded as it lies, and turned by the MLU before it goes out by rows.
# CHECK-LABEL: @transposed
# CHECK: "mtia.dma_in"(%{{\w+}}, %x, %c32_i64, %c16_i64, %c400_i64, %c4_i64)
# CHECK: "mtia.copy"{{.*}} memref<16x32xf32, strided<[1, 16]>>
# CHECK: "mtia.dma_out"
@mtiac.jit
def transposed(x: F32, out: F32):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 32)[None, :]
    tl.store(out + rows * 32 + columns, tl.load(x + rows + columns * 100))


# Strides may be negative.
# CHECK-LABEL: @three_dimensions
# CHECK: "mtia.dma_in"(%{{\w+}}, %x, %c2_i64, %c4_i64, %c32_i64, %c-4000_i64, %c400_i64, %c4_i64)
@mtiac.jit
def three_dimensions(x: F32, out: F32):
    i, j, k = tl.arange(0, 2)[:, None, None], tl.arange(0, 4)[None, :, None], tl.arange(0, 32)[None, None, :]
    tl.store(out + i * 128 + j * 32 + k, tl.load(x + i * -1000 + j * 100 + k))


# With a stride known only at run time, 32-bit offsets might wrap within the block, which is checked.
# CHECK-LABEL: @narrow_stride
# CHECK: "mtia.message"() {guards_dma = true, template = "a 32-bit offset overflows
# CHECK: "mtia.dma_in"
@mtiac.jit
def narrow_stride(x: F32, out: F32, stride: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i * stride))


# With 64-bit offsets there is nothing to check.
# CHECK-LABEL: @wide_stride
# CHECK-NOT: mtia.message
# CHECK: %[[BYTES:\w+]] = arith.muli %stride, %c4_i64
# CHECK: "mtia.dma_in"(%{{\w+}}, %x, %c64_i64, %[[BYTES]])
@mtiac.jit
def wide_stride(x: F32, out: F32, stride: tl.int64):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i * stride))


# One row that every row of the block repeats is loaded once, and sent out many times.
# CHECK-LABEL: @repeated_row
# CHECK: "mtia.alloc"() : () -> memref<1x32xf32>
# CHECK: "mtia.dma_out"{{.*}} (memref<16x32xf32, strided<[0, 1]>>
@mtiac.jit
def repeated_row(x: F32, out: F32):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 32)[None, :]
    tl.store(out + rows * 32 + columns, tl.load(tl.broadcast_to(x + columns, 16, 32)))


# Offsets that a select may leave unused are free to wrap: they cut the block into pieces, and never stop the launch.
# CHECK-LABEL: @unused_offsets
# CHECK-NOT: mtia.message
# CHECK: "mtia.dma_in"
@mtiac.jit
def unused_offsets(x: F32, out: F32, stride: tl.int32, strided: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(tl.where(strided != 0, x + i * stride, x + i)))
