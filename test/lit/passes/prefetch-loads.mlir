// RUN: mtiac opt %s --split-input-file -p prefetch-loads,canonicalize | FileCheck %s

// The prefetch goes ahead of the wait for stores, and counts bytes.
// CHECK-LABEL: @behind_stores
// CHECK: "mtia.prefetch"(%at, %c256_i64, %c1_i64)
// CHECK-NEXT: "mtia.drain"
// CHECK-NEXT: "mtia.dma_in"
!m = memref<64xf32>
func.func @behind_stores(%at: i64, %from: i64, %to: i64) {
  %4 = arith.constant 4 : i64
  %64 = arith.constant 64 : i64
  "mtia.define_cb"() {cb = 0, offset = 16384, slots = 2, slot_bytes = 256} : () -> ()
  scf.for %i = %from to %to step %4 : i64 {
    %x = "mtia.back"() {cb = 0} : () -> !m
    "mtia.drain"() {unit = "dma_out"} : () -> ()
    "mtia.dma_in"(%x, %at, %64, %4) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
  }
  return
}

// -----

// Only the first load, which waits for its only buffer, is prefetched. The second has a slot to run ahead into, the
// third has gaps between its elements, and the fourth is in no loop.
// CHECK-LABEL: @one_buffer
// CHECK: "mtia.prefetch"{{.*}} {core = 0 : i64}
// CHECK-NEXT: "mtia.dma_in"
// CHECK-NOT: mtia.prefetch
// CHECK: return
!m = memref<64xf32>
func.func @one_buffer(%at: i64, %n: i64, %to: i64) {
  %4 = arith.constant 4 : i64
  %8 = arith.constant 8 : i64
  "mtia.define_cb"() {cb = 0, offset = 32768, slots = 2, slot_bytes = 256} : () -> ()
  scf.for %i = %n to %to step %4 : i64 {
    %single = "mtia.scratch"() {offset = 16384} : () -> !m
    "mtia.dma_in"(%single, %at, %n, %4) {core = 0, groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
    %slot = "mtia.back"() {cb = 0} : () -> !m
    "mtia.dma_in"(%slot, %at, %n, %4) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
    "mtia.dma_in"(%single, %at, %n, %8) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
  }
  %last = "mtia.scratch"() {offset = 16384} : () -> !m
  "mtia.dma_in"(%last, %at, %n, %4) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
  return
}

// -----

// The second load's prefetch passes the first load, which would hold it up in the queue, and brings its address along.
// CHECK-LABEL: @two_loads
// CHECK: "mtia.prefetch"(%at,
// CHECK: %next = arith.addi
// CHECK: "mtia.prefetch"(%next,
// CHECK-NEXT: "mtia.dma_in"
!m = memref<64xf32>
func.func @two_loads(%at: i64, %n: i64, %to: i64) {
  %4 = arith.constant 4 : i64
  scf.for %i = %n to %to step %4 : i64 {
    %x = "mtia.scratch"() {offset = 16384} : () -> !m
    "mtia.dma_in"(%x, %at, %n, %4) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
    %next = arith.addi %at, %i : i64
    %y = "mtia.scratch"() {offset = 16640} : () -> !m
    "mtia.dma_in"(%y, %next, %n, %4) {groups = array<i64: 1>} : (!m, i64, i64, i64) -> ()
  }
  return
}
