// RUN: mtiac opt %s --split-input-file -p tile-commands,canonicalize | FileCheck %s

// The RE's eight banks hold 32 whole rows of this result at a time.
// CHECK-LABEL: @product
// CHECK: scf.for %{{\w+}} = %c0_i64 to %c128_i64 step %c32_i64
// CHECK: "mtia.matmul"({{.*}}, %c32_i64, %c256_i64, %k) : (memref<32x256xf32,
!a = memref<128x64xf16>
!b = memref<64x256xf16>
!c = memref<128x256xf32>
func.func @product(%a: !a, %b: !b, %c: !c, %k: i64) {
  %m = arith.constant 128 : i64
  %n = arith.constant 256 : i64
  "mtia.matmul"(%c, %a, %b, %c, %m, %n, %k) : (!c, !a, !b, !c, i64, i64, i64) -> ()
  return
}

// -----

// Whole dimensions run together into one row. Two that may be cut short cannot, and leave a loop over matrices.
// CHECK-LABEL: @three_dimensions
// CHECK: "mtia.unary"({{.*}}, %c1_i64, %c512_i64) {function = "exp"}
// CHECK: scf.for %{{\w+}} = %c0_i64 to %c4_i64
// CHECK: "mtia.unary"({{.*}}, %n, %n) {function = "log"} : (memref<8x16xf32,
!m = memref<4x8x16xf32>
func.func @three_dimensions(%x: !m, %n: i64) {
  %4 = arith.constant 4 : i64
  %8 = arith.constant 8 : i64
  %16 = arith.constant 16 : i64
  "mtia.unary"(%x, %x, %4, %8, %16) {function = "exp"} : (!m, !m, i64, i64, i64) -> ()
  "mtia.unary"(%x, %x, %4, %n, %n) {function = "log"} : (!m, !m, i64, i64, i64) -> ()
  return
}

// -----

// The SE accumulates at most 128 rows, so later strips are seeded with the sums so far.
// CHECK-LABEL: @tall_sum
// CHECK: "mtia.reduce"(%{{\w+}}, %{{\w+}}, %seed, %c128_i64,
// CHECK: scf.for %{{\w+}} = %c128_i64 to %c512_i64 step %c128_i64
// CHECK: "mtia.reduce"{{.*}} : (memref<128x32xf32, strided<[0, 1]>>, {{.*}}, memref<128x32xf32, strided<[0, 1]>>, i64, i64)
!m = memref<512x32xf32>
!sums = memref<512x32xf32, strided<[0, 1]>>
func.func @tall_sum(%row: memref<32xf32>, %x: !m, %seed: f32, %n: i64) {
  %0 = arith.constant 0 : i64
  %512 = arith.constant 512 : i64
  %out = "mtia.view"(%row, %0) : (memref<32xf32>, i64) -> !sums
  "mtia.reduce"(%out, %x, %seed, %512, %n) {kind = "sum", axis = 0} : (!sums, !m, f32, i64, i64) -> ()
  return
}

// -----

// The outermost of five dimensions of DMA becomes a loop.
// CHECK-LABEL: @five_dimensions
// CHECK: scf.for %{{\w+}} = %c0_i64 to %n
// CHECK: "mtia.dma_in"{{.*}} : (memref<2x2x2x8xf32,
!m = memref<2x2x2x2x8xf32>
func.func @five_dimensions(%x: !m, %at: i64, %n: i64, %s: i64) {
  "mtia.dma_in"(%x, %at, %n, %n, %n, %n, %n, %s, %s, %s, %s, %s)
    : (!m, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64) -> ()
  return
}
