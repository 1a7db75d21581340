// RUN: mtiac opt %s --split-input-file -p step-registers,canonicalize | FileCheck %s

// The address starts at %base + 2 * 256 and steps by 3 * 256. A size has no step register, and stays.
// CHECK-LABEL: @even
// CHECK: %[[START:\w+]] = arith.addi %base, %c512_i64
// CHECK-NEXT: "mtia.set"(%[[START]]) {{.*}} "ADDRESS"}
// CHECK-NEXT: "mtia.set"(%c768_i64) {{.*}} "ADDRESS_STEP"}
// CHECK-NEXT: scf.for
// CHECK-NEXT: "SIZE0"
// CHECK-NEXT: "mtia.issue"() {{.*}} step = true}
// CHECK-NEXT: }
// CHECK-NEXT: "mtia.set"(%c0_i64) {{.*}} "ADDRESS_STEP"}
func.func @even(%base: i64, %n: i64) {
  %2 = arith.constant 2 : i64
  %3 = arith.constant 3 : i64
  %256 = arith.constant 256 : i64
  scf.for %i = %2 to %n step %3 : i64 {
    %offset = arith.muli %i, %256 : i64
    %at = arith.addi %base, %offset : i64
    "mtia.set"(%at) {context = 0, register = "ADDRESS"} : (i64) -> ()
    "mtia.set"(%i) {context = 0, register = "SIZE0"} : (i64) -> ()
    "mtia.issue"() {context = 0, command = "dma.in"} : () -> ()
  }
  return
}

// -----

// Context 0 moves unevenly, context 1 is issued twice in an iteration, and context 2 not in every one.
// CHECK-LABEL: @uneven
// CHECK-NOT: _STEP
// CHECK: return
func.func @uneven(%from: i64, %to: i64, %step: i64, %sometimes: i1) {
  scf.for %i = %from to %to step %step : i64 {
    %square = arith.muli %i, %i : i64
    "mtia.set"(%square) {context = 0, register = "ADDRESS"} : (i64) -> ()
    "mtia.issue"() {context = 0, command = "dma.in"} : () -> ()
    "mtia.set"(%i) {context = 1, register = "ADDRESS"} : (i64) -> ()
    "mtia.issue"() {context = 1, command = "dma.in"} : () -> ()
    "mtia.issue"() {context = 1, command = "dma.out"} : () -> ()
    "mtia.set"(%i) {context = 2, register = "ADDRESS"} : (i64) -> ()
    scf.if %sometimes {
      "mtia.issue"() {context = 2, command = "dma.in"} : () -> ()
    }
  }
  return
}

// -----

// Two iterations do not pay for setting a step up.
// CHECK-LABEL: @short
// CHECK-NOT: _STEP
// CHECK: return
func.func @short() {
  %1 = arith.constant 1 : i64
  %3 = arith.constant 3 : i64
  scf.for %i = %1 to %3 step %1 : i64 {
    "mtia.set"(%i) {context = 0, register = "ADDRESS"} : (i64) -> ()
    "mtia.issue"() {context = 0, command = "dma.in"} : () -> ()
  }
  return
}
