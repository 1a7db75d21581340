// RUN: mtiac opt %s --split-input-file -p order-accesses | FileCheck %s
// RUN: mtiac opt %s --split-input-file -p 'order-accesses{synchronous=1}' | FileCheck %s --check-prefix SYNC
// RUN: mtiac opt %s --split-input-file -p 'order-accesses{compare-ranges=1}' | FileCheck %s --check-prefix RANGES

// A load of other memory passes a store. A load of the same memory waits for it, and is waited for in its turn.
// CHECK-LABEL: @store_then_loads
// CHECK: "mtia.dma_out"
// CHECK-NEXT: "mtia.dma_in"{{.*}} {groups = array<i64: 1>}
// CHECK-NEXT: "mtia.drain"() {unit = "dma_out"}
// CHECK-NEXT: "mtia.dma_in"(%[[Y:\w+]], {{.*}} {groups = array<i64: 0>}
// CHECK-NEXT: "mtia.wait"(%[[Y]])
// CHECK-NEXT: return
// SYNC-LABEL: @store_then_loads
// SYNC: "mtia.dma_out"
// SYNC-NEXT: "mtia.drain"() {unit = "dma_out"}
// SYNC-NEXT: "mtia.dma_in"
// SYNC-NEXT: "mtia.drain"() {unit = "dma_in"}
// RANGES-LABEL: @store_then_loads
// RANGES: "mtia.dma_out"
// RANGES: scf.if
// RANGES-NEXT: "mtia.drain"() {unit = "dma_out"}
// RANGES: }
// RANGES-NEXT: "mtia.dma_in"{{.*}} {groups = array<i64: 0>}
!m = memref<64xf32>
func.func @store_then_loads(%at: i64, %n: i64) {
  %x = "mtia.alloc"() : () -> !m
  %y = "mtia.alloc"() : () -> !m
  "mtia.dma_out"(%x, %at, %n, %n) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
  "mtia.dma_in"(%x, %at, %n, %n) {groups = array<i64: 1>} : (!m, i64, i64, i64) -> ()
  "mtia.dma_in"(%y, %at, %n, %n) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
  return
}

// -----

// In the kernel's own loop, a load comes after the store of the iteration before.
// CHECK-LABEL: @own_loop
// CHECK: "mtia.drain"
// CHECK-NEXT: "mtia.dma_in"
!m = memref<64xf32>
func.func @own_loop(%at: i64, %n: i64) {
  scf.for %i = %n to %n step %n : i64 {
    %x = "mtia.alloc"() : () -> !m
    "mtia.dma_in"(%x, %at, %n, %n) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
    "mtia.dma_out"(%x, %at, %n, %n) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
  }
  return
}

// -----

// A program need not wait for the stores of the program before.
// CHECK-LABEL: @programs
// CHECK-NOT: "mtia.drain"
// CHECK: return
!m = memref<64xf32>
func.func @programs(%at: i64, %n: i64) {
  scf.for %turn = %n to %n step %n : i64 {
    %x = "mtia.alloc"() : () -> !m
    "mtia.dma_in"(%x, %at, %n, %n) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
    "mtia.dma_out"(%x, %at, %n, %n) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
  } {programs = "linear"}
  return
}

// -----

// An atomic on other memory waits for stores only if it releases.
// CHECK-LABEL: @release
// CHECK: "mtia.dma_out"
// CHECK-NEXT: sem = "relaxed"
// CHECK-NEXT: "mtia.drain"() {unit = "dma_out"}
// CHECK-NEXT: sem = "release"
!m = memref<64xf32>
func.func @release(%x: !m, %at: i64, %n: i64) {
  "mtia.dma_out"(%x, %at, %n, %n) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
  %0 = "mtia.atomic_cas"(%at, %n, %n) {groups = array<i64: 1>, sem = "relaxed"} : (i64, i64, i64) -> i64
  %1 = "mtia.atomic_cas"(%at, %n, %n) {groups = array<i64: 1>, sem = "release"} : (i64, i64, i64) -> i64
  return
}
