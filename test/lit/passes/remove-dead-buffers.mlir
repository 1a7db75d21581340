// RUN: mtiac opt %s --split-input-file -p remove-dead-buffers | FileCheck %s

// Nothing reads %dead, so its command goes, and with it the load that only it read.
// CHECK-LABEL: @chain
// CHECK-NEXT: %[[Y:\w+]] = "mtia.alloc"
// CHECK-NEXT: "mtia.unary"(%[[Y]], {{.*}} {function = "fill"}
// CHECK-NEXT: "mtia.dma_out"(%[[Y]],
// CHECK-NEXT: return
!m = memref<64xf32>
func.func @chain(%at: i64, %n: i64, %value: f32) {
  %x = "mtia.alloc"() : () -> !m
  %dead = "mtia.alloc"() : () -> !m
  %y = "mtia.alloc"() : () -> !m
  "mtia.dma_in"(%x, %at, %n, %n) : (!m, i64, i64, i64) -> ()
  "mtia.unary"(%dead, %x, %n) {function = "exp"} : (!m, !m, i64) -> ()
  "mtia.unary"(%y, %value, %n) {function = "fill"} : (!m, f32, i64) -> ()
  "mtia.dma_out"(%y, %at, %n, %n) : (!m, i64, i64, i64) -> ()
  return
}

// -----

// An atomic and a volatile load stay though their results are unused. A plain load goes.
// CHECK-LABEL: @effects
// CHECK-NEXT: "mtia.atomic_rmw"
// CHECK-NEXT: "mtia.load"{{.*}} {volatile = true}
// CHECK-NEXT: return
func.func @effects(%at: i64, %live: i1) {
  %0 = "mtia.atomic_rmw"(%at, %at, %live) {kind = "add", sem = "relaxed"} : (i64, i64, i1) -> i64
  %1 = "mtia.load"(%at, %live, %at) {volatile = true} : (i64, i1, i64) -> i64
  %2 = "mtia.load"(%at, %live, %at) : (i64, i1, i64) -> i64
  return
}
