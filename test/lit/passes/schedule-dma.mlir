// RUN: mtiac opt %s --split-input-file -p schedule-dma | FileCheck %s
// In the expected lines, a `{` straight before `function` or `groups` says that there is no `core = 0`.

// Loads and the product of them alone go ahead. What follows stays, and so does a product that needs it.
// CHECK-LABEL: @first_stage
// CHECK: "mtia.dma_in"{{.*}} {core = 0
// CHECK-NEXT: "mtia.matmul"{{.*}} {core = 0
// CHECK-NEXT: "mtia.unary"{{.*}} {function
// CHECK-NEXT: "mtia.matmul"({{[^{]*}}) :
!half = memref<32x32xf16>
!m = memref<32x32xf32>
func.func @first_stage(%at: i64, %n: i64) {
  %zero = arith.constant 0.0 : f32
  %total = "mtia.alloc"() {carried} : () -> !m
  scf.for %i = %n to %n step %n : i64 {
    %k = "mtia.alloc"() : () -> !half
    %s = "mtia.alloc"() : () -> !m
    %p = "mtia.alloc"() : () -> !half
    "mtia.dma_in"(%k, %at, %n, %n, %n, %n) {groups = array<i64: 0>} : (!half, i64, i64, i64, i64, i64) -> ()
    "mtia.matmul"(%s, %k, %k, %zero, %n, %n, %n) : (!m, !half, !half, f32, i64, i64, i64) -> ()
    "mtia.unary"(%p, %s, %n, %n) {function = "exp"} : (!half, !m, i64, i64) -> ()
    "mtia.matmul"(%total, %p, %p, %total, %n, %n, %n) : (!m, !half, !half, !m, i64, i64, i64) -> ()
  }
  return
}

// -----

// The start of a chain of short commands goes ahead too, and its end does not.
// CHECK-LABEL: @short_chain
// CHECK: "mtia.dma_in"{{.*}} {core = 0
// CHECK-NEXT: {core = 0 : i64, function = "exp"}
// CHECK: {function = "cos"}
!m = memref<64xf32>
func.func @short_chain(%at: i64, %n: i64) {
  scf.for %i = %n to %n step %n : i64 {
    %a = "mtia.alloc"() : () -> !m
    %b = "mtia.alloc"() : () -> !m
    %c = "mtia.alloc"() : () -> !m
    %d = "mtia.alloc"() : () -> !m
    %e = "mtia.alloc"() : () -> !m
    "mtia.dma_in"(%a, %at, %n, %n) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
    "mtia.unary"(%b, %a, %n) {function = "exp"} : (!m, !m, i64) -> ()
    "mtia.unary"(%c, %b, %n) {function = "log"} : (!m, !m, i64) -> ()
    "mtia.unary"(%d, %c, %n) {function = "sin"} : (!m, !m, i64) -> ()
    "mtia.unary"(%e, %d, %n) {function = "cos"} : (!m, !m, i64) -> ()
  }
  return
}

// -----

// A load may pass the stores of earlier programs, but not those of its own program's earlier iterations.
// CHECK-LABEL: @in_place
// CHECK: "mtia.dma_in"{{.*}} {core = 0
// CHECK: scf.for
// CHECK: "mtia.dma_in"{{.*}} {groups
!m = memref<64xf32>
func.func @in_place(%at: i64, %n: i64) {
  scf.for %turn = %n to %n step %n : i64 {
    %x = "mtia.alloc"() : () -> !m
    "mtia.dma_in"(%x, %at, %n, %n) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
    scf.for %i = %n to %n step %n : i64 {
      %y = "mtia.alloc"() : () -> !m
      "mtia.dma_in"(%y, %at, %n, %n) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
      "mtia.dma_out"(%y, %at, %n, %n) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
    }
  } {programs = "linear"}
  return
}

// -----

// The scalar core can repeat a load of constant memory to get an address. It cannot repeat an atomic.
// CHECK-LABEL: @addresses
// CHECK: "mtia.dma_in"{{.*}} {core = 0
// CHECK-NEXT: "mtia.dma_in"{{.*}} {groups
!m = memref<64xf32>
func.func @addresses(%at: i64, %n: i64, %live: i1) {
  scf.for %i = %n to %n step %n : i64 {
    %looked_up = "mtia.load"(%i, %live, %n) {groups = array<i64: 1>} : (i64, i1, i64) -> i64
    %claimed = "mtia.atomic_cas"(%at, %n, %n) {groups = array<i64: 2>, sem = "relaxed"} : (i64, i64, i64) -> i64
    %x = "mtia.alloc"() : () -> !m
    %y = "mtia.alloc"() : () -> !m
    "mtia.dma_in"(%x, %looked_up, %n, %n) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
    "mtia.dma_in"(%y, %claimed, %n, %n) {groups = array<i64: 0>} : (!m, i64, i64, i64) -> ()
  }
  return
}
