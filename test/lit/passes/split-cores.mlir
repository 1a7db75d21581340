// RUN: mtiac opt %s --split-input-file -p split-cores | FileCheck %s

// Both cores define the circular buffer and run the loop. Only the scalar core needs the address.
// CHECK-LABEL: @both.scalar_core
// CHECK-SAME: mtia.core = 0 : i64, mtia.kernel = "both"
// CHECK-NEXT: "mtia.define_cb"
// CHECK-NEXT: scf.for
// CHECK-NEXT: arith.addi
// CHECK-NEXT: "mtia.back"
// CHECK-NEXT: "mtia.dma_in"
// CHECK-NEXT: "mtia.push"() {bytes = 256 : i64, cb = 0 : i64}
// CHECK-NEXT: }
// CHECK-LABEL: @both.vector_core
// CHECK-NEXT: "mtia.define_cb"
// CHECK-NEXT: scf.for
// CHECK-NEXT: "mtia.front"
// CHECK-NEXT: "mtia.unary"
// CHECK-NEXT: "mtia.pop"
// CHECK-NEXT: }
!m = memref<64xf32>
func.func @both(%base: i64, %n: i64) {
  "mtia.define_cb"() {cb = 0, offset = 16384, slots = 2, slot_bytes = 256} : () -> ()
  scf.for %i = %n to %n step %n : i64 {
    %at = arith.addi %base, %i : i64
    %in = "mtia.back"() {cb = 0} : () -> !m
    "mtia.dma_in"(%in, %at, %n, %n) {core = 0} : (!m, i64, i64, i64) -> ()
    "mtia.push"() {cb = 0, bytes = 256, core = 0} : () -> ()
    %x = "mtia.front"() {cb = 0} : () -> !m
    "mtia.unary"(%x, %x, %n) {function = "exp"} : (!m, !m, i64) -> ()
    "mtia.pop"() {cb = 0, bytes = 256} : () -> ()
  }
  return
}

// -----

// A scalar core with no work gets no function.
// CHECK-NOT: @alone.scalar_core
// CHECK: @alone.vector_core
// CHECK-NEXT: "mtia.store"
func.func @alone(%at: i64, %live: i1) {
  "mtia.store"(%at, %at, %live) : (i64, i64, i1) -> ()
  return
}
