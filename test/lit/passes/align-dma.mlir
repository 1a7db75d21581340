// RUN: mtiac opt %s --machine mtia-v1 -p align-dma,canonicalize | FileCheck %s

// The rows' pitch is aligned, so only the address is tested. The core's stores wait for those in the queue.
// CHECK-LABEL: @rows
// CHECK: arith.andi %at, %c15_i64
// CHECK: scf.if
// CHECK-NEXT: "mtia.dma_out"({{.*}}, %at,
// CHECK-NEXT: else
// CHECK-NEXT: "mtia.drain"
// CHECK: "mtia.read"{{.*}} -> i64
// CHECK: "mtia.store"
// CHECK: "mtia.read"{{.*}} -> i32
// CHECK: "mtia.store"
// CHECK: "mtia.dma_out"
!m = memref<4x64xf32>
func.func @rows(%at: i64) {
  %4 = arith.constant 4 : i64
  %64 = arith.constant 64 : i64
  %512 = arith.constant 512 : i64
  %x = "mtia.scratch"() {offset = 16384} : () -> !m
  "mtia.dma_out"(%x, %at, %4, %64, %512, %4) : (!m, i64, i64, i64, i64, i64) -> ()
  return
}
