// RUN: mtiac opt %s --split-input-file -p strip-chains,canonicalize | FileCheck %s

// Both commands go strip by strip, and the buffer between them shrinks to one strip.
// CHECK-LABEL: @chain
// CHECK: scf.for %{{\w+}} = %c0_i64 to %rows step %c32_i64
// CHECK: %[[T:\w+]] = "mtia.alloc"() : () -> memref<32x256xf32>
// CHECK: "mtia.unary"(%[[T]], {{.*}} "exp"
// CHECK: "mtia.unary"(%{{\w+}}, %[[T]], {{.*}} "log"
!m = memref<128x256xf32>
func.func @chain(%rows: i64, %columns: i64) {
  %x = "mtia.alloc"() : () -> !m
  %t = "mtia.alloc"() : () -> !m
  "mtia.unary"(%t, %x, %rows, %columns) {function = "exp"} : (!m, !m, i64, i64) -> ()
  "mtia.unary"(%x, %t, %rows, %columns) {function = "log"} : (!m, !m, i64, i64) -> ()
  "mtia.wait"(%x) : (!m) -> ()
  return
}

// -----

// Every strip of the second command reads the last row of the first's result, so the first has to finish.
// CHECK-LABEL: @across_strips
// CHECK: scf.for
// CHECK: "exp"
// CHECK-NEXT: }
// CHECK: scf.for
// CHECK: "log"
!m = memref<128x256xf32>
!row = memref<128x256xf32, strided<[0, 1]>>
func.func @across_strips(%rows: i64, %columns: i64) {
  %last = arith.constant 130048 : i64
  %x = "mtia.alloc"() : () -> !m
  %t = "mtia.alloc"() : () -> !m
  %row = "mtia.view"(%t, %last) : (!m, i64) -> !row
  "mtia.unary"(%t, %x, %rows, %columns) {function = "exp"} : (!m, !m, i64, i64) -> ()
  "mtia.unary"(%x, %row, %rows, %columns) {function = "log"} : (!m, !row, i64, i64) -> ()
  return
}

// -----

// A block as large as the banks is one strip already.
// CHECK-LABEL: @small
// CHECK-NEXT: "mtia.unary"(%x, %x,
!m = memref<32x256xf32>
func.func @small(%x: !m, %n: i64) {
  "mtia.unary"(%x, %x, %n, %n) {function = "exp"} : (!m, !m, i64, i64) -> ()
  return
}
