// RUN: mtiac opt %s --split-input-file -p reuse-buffers | FileCheck %s

// An accumulator is scaled and added to where it is, and the copy back to it goes.
// CHECK-LABEL: @accumulator
// CHECK: %[[ACC:\w+]] = "mtia.alloc"
// CHECK: "mtia.binary"(%[[ACC]], %[[ACC]],
// CHECK-NEXT: "mtia.matmul"(%[[ACC]], %{{\w+}}, %{{\w+}}, %[[ACC]],
// CHECK-NEXT: }
!m = memref<32x32xf32>
!half = memref<32x32xf16>
func.func @accumulator(%decay: f32, %n: i64) {
  %acc = "mtia.alloc"() {carried} : () -> !m
  %p = "mtia.alloc"() : () -> !half
  scf.for %i = %n to %n step %n : i64 {
    %t = "mtia.alloc"() : () -> !m
    %r = "mtia.alloc"() : () -> !m
    "mtia.binary"(%t, %acc, %decay, %n, %n) {function = "mul"} : (!m, !m, f32, i64, i64) -> ()
    "mtia.matmul"(%r, %p, %p, %t, %n, %n, %n) : (!m, !half, !half, !m, i64, i64, i64) -> ()
    "mtia.copy"(%acc, %r, %n, %n) : (!m, !m, i64, i64) -> ()
  }
  return
}

// -----

// %x outlives the first command and dies at the second.
// CHECK-LABEL: @last_use
// CHECK-NEXT: %[[X:\w+]] = "mtia.alloc"
// CHECK-NEXT: %[[Y:\w+]] = "mtia.alloc"
// CHECK: "mtia.unary"(%[[Y]], %[[X]], {{.*}} "exp"
// CHECK: "mtia.unary"(%[[X]], %[[X]], {{.*}} "log"
!m = memref<64xf32>
func.func @last_use(%n: i64) {
  %x = "mtia.alloc"() : () -> !m
  %y = "mtia.alloc"() : () -> !m
  %z = "mtia.alloc"() : () -> !m
  "mtia.unary"(%y, %x, %n) {function = "exp"} : (!m, !m, i64) -> ()
  "mtia.unary"(%z, %x, %n) {function = "log"} : (!m, !m, i64) -> ()
  return
}

// -----

// A transpose would write over elements that it has yet to read.
// CHECK-LABEL: @transpose
// CHECK: "mtia.view"
// CHECK-NEXT: %[[Y:\w+]] = "mtia.alloc"
// CHECK-NEXT: "mtia.copy"(%[[Y]],
!m = memref<8x8xf32>
!turned = memref<8x8xf32, strided<[1, 8]>>
func.func @transpose(%n: i64) {
  %zero = arith.constant 0 : i64
  %x = "mtia.alloc"() : () -> !m
  %view = "mtia.view"(%x, %zero) : (!m, i64) -> !turned
  %y = "mtia.alloc"() : () -> !m
  "mtia.copy"(%y, %view, %n, %n) : (!m, !turned, i64, i64) -> ()
  return
}

// -----

// The next iteration reads %x again.
// CHECK-LABEL: @read_in_loop
// CHECK: %[[X:\w+]] = "mtia.alloc"
// CHECK: %[[Y:\w+]] = "mtia.alloc"
// CHECK: "mtia.unary"(%[[Y]], %[[X]],
!m = memref<64xf32>
func.func @read_in_loop(%n: i64) {
  %x = "mtia.alloc"() : () -> !m
  scf.for %i = %n to %n step %n : i64 {
    %y = "mtia.alloc"() : () -> !m
    "mtia.unary"(%y, %x, %n) {function = "exp"} : (!m, !m, i64) -> ()
  }
  return
}
