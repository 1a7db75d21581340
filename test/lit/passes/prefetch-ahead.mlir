// RUN: mtiac opt %s -p prefetch-ahead,canonicalize | FileCheck %s

// Only the first load is prefetched: the second does not move, and the third moves with what the loop carries.
// CHECK-LABEL: @loads
// CHECK: "mtia.pe_id"
// CHECK: scf.for %[[I:\w+]] =
// CHECK: scf.if
// CHECK-NEXT: %[[LATER:\w+]] = arith.addi %[[I]], %c512_i64
// CHECK-NEXT: %[[THERE:\w+]] = arith.addi %at, %[[LATER]]
// CHECK-NEXT: "mtia.prefetch"(%[[THERE]], %c256_i64, %c1_i64)
// CHECK-NOT: mtia.prefetch
!m = memref<64xf32>
func.func @loads(%at: i64, %from: i64, %to: i64) {
  %4 = arith.constant 4 : i64
  %64 = arith.constant 64 : i64
  %256 = arith.constant 256 : i64
  scf.for %i = %from to %to step %256 iter_args(%carried = %at) -> i64 : i64 {
    %x = "mtia.scratch"() {offset = 16384} : () -> !m
    %here = arith.addi %at, %i : i64
    "mtia.dma_in"(%x, %here, %64, %4) {direction = "down", groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
    "mtia.dma_in"(%x, %at, %64, %4) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
    %next = arith.addi %carried, %i : i64
    "mtia.dma_in"(%x, %next, %64, %4) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
    scf.yield %next : i64
  }
  return
}
