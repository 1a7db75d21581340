// RUN: not mtiac opt %s --split-input-file -p allocate-buffers 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix ERROR < %t
// RUN: not mtiac opt %s --split-input-file -p 'allocate-buffers{depth=2}' | FileCheck %s --check-prefix TWO

// What DMA fills passes through a circular buffer, pushed by the core that loads. The result goes to scratch.
// CHECK-LABEL: @stream
// CHECK-NEXT: "mtia.define_cb"() {cb = 0 : i64, offset = {{[0-9]+}} : i64, slot_bytes = 256 : i64, slots = 8 : i64}
// CHECK: %[[Y:\w+]] = "mtia.scratch"
// CHECK-NEXT: %[[IN:\w+]] = "mtia.back"() {cb = 0 : i64}
// CHECK-NEXT: "mtia.dma_in"(%[[IN]],
// CHECK-NEXT: "mtia.push"() {bytes = 256 : i64, cb = 0 : i64, core = 0 : i64}
// CHECK-NEXT: %[[X:\w+]] = "mtia.front"() {cb = 0 : i64}
// CHECK-NEXT: "mtia.unary"(%[[Y]], %[[X]],
// CHECK-NEXT: "mtia.pop"() {bytes = 256 : i64, cb = 0 : i64}
// TWO-LABEL: @stream
// TWO-NEXT: slots = 2 :
!m = memref<64xf32>
func.func @stream(%at: i64, %n: i64) {
  scf.for %i = %n to %n step %n : i64 {
    %x = "mtia.alloc"() : () -> !m
    %y = "mtia.alloc"() : () -> !m
    "mtia.dma_in"(%x, %at, %n, %n) {core = 0} : (!m, i64, i64, i64) -> ()
    "mtia.unary"(%y, %x, %n) {function = "exp"} : (!m, !m, i64) -> ()
  }
  return
}

// -----

// Local memory has room for two slots of 128 KB. Buffers of one size that are never alive together share them.
// CHECK-LABEL: @taking_turns
// CHECK-NEXT: "mtia.define_cb"{{.*}} slots = 2 :
// CHECK-NEXT: scf.for
// CHECK-COUNT-2: "mtia.back"() {cb = 0 : i64}
!m = memref<32768xf32>
func.func @taking_turns(%at: i64, %n: i64) {
  scf.for %i = %n to %n step %n : i64 {
    %x = "mtia.alloc"() : () -> !m
    %y = "mtia.alloc"() : () -> !m
    "mtia.dma_in"(%x, %at, %n, %n) : (!m, i64, i64, i64) -> ()
    "mtia.dma_in"(%y, %at, %n, %n) : (!m, i64, i64, i64) -> ()
  }
  return
}

// -----

// Outside a loop there is nothing to run ahead of. %z takes the place of %x, which is dead by then.
// CHECK-LABEL: @no_loop
// CHECK-NEXT: "mtia.scratch"() {offset = 16384 : i64}
// CHECK-NEXT: "mtia.scratch"() {offset = 16640 : i64}
// CHECK-NEXT: "mtia.scratch"() {offset = 16384 : i64}
!m = memref<64xf32>
func.func @no_loop(%at: i64, %n: i64) {
  %x = "mtia.alloc"() : () -> !m
  %y = "mtia.alloc"() : () -> !m
  %z = "mtia.alloc"() : () -> !m
  "mtia.dma_in"(%x, %at, %n, %n) : (!m, i64, i64, i64) -> ()
  "mtia.unary"(%y, %x, %n) {function = "exp"} : (!m, !m, i64) -> ()
  "mtia.unary"(%z, %y, %n) {function = "exp"} : (!m, !m, i64) -> ()
  return
}

// -----

// What `spill-buffers` has not made fit is an error.
// ERROR: error: the kernel's blocks do not fit the 393,216 bytes of local memory
!m = memref<131072xf32>
func.func @too_large(%n: i64) {
  %x = "mtia.alloc"() : () -> !m
  "mtia.unary"(%x, %x, %n) {function = "exp"} : (!m, !m, i64) -> ()
  return
}
