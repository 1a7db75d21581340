// RUN: mtiac opt %s --split-input-file -p hoist-registers | FileCheck %s

// The size is written before the loop, and the address in it.
// CHECK-LABEL: @invariant
// CHECK-NEXT: "SIZE0"
// CHECK-NEXT: scf.for
// CHECK-NEXT: "ADDRESS"
// CHECK-NEXT: "mtia.issue"
func.func @invariant(%n: i64) {
  scf.for %i = %n to %n step %n : i64 {
    "mtia.set"(%n) {context = 0, register = "SIZE0"} : (i64) -> ()
    "mtia.set"(%i) {context = 0, register = "ADDRESS"} : (i64) -> ()
    "mtia.issue"() {context = 0, command = "dma.in"} : () -> ()
  }
  return
}

// -----

// Registers start at zero and keep their values, in each context by itself.
// CHECK-LABEL: @repeated
// CHECK-NEXT: arith.constant
// CHECK-NEXT: "mtia.set"(%n) {context = 0
// CHECK-NEXT: "mtia.set"(%n) {context = 1
// CHECK-NEXT: return
func.func @repeated(%n: i64) {
  %zero = arith.constant 0 : i64
  "mtia.set"(%zero) {context = 0, register = "SIZE0"} : (i64) -> ()
  "mtia.set"(%n) {context = 0, register = "SIZE0"} : (i64) -> ()
  "mtia.set"(%n) {context = 0, register = "SIZE0"} : (i64) -> ()
  "mtia.set"(%n) {context = 1, register = "SIZE0"} : (i64) -> ()
  return
}

// -----

// No write can go: the second iteration finds %m in the register, and so may the code after the branch.
// CHECK-LABEL: @changing
// CHECK-NEXT: "mtia.set"(%n)
// CHECK-NEXT: scf.for
// CHECK-NEXT: "mtia.set"(%n)
// CHECK-NEXT: scf.if
// CHECK-NEXT: "mtia.set"(%m)
// CHECK-NEXT: }
// CHECK-NEXT: "mtia.set"(%n)
// CHECK-NEXT: "mtia.set"(%m)
func.func @changing(%n: i64, %m: i64, %sometimes: i1) {
  "mtia.set"(%n) {context = 0, register = "SIZE0"} : (i64) -> ()
  scf.for %i = %n to %n step %n : i64 {
    "mtia.set"(%n) {context = 0, register = "SIZE0"} : (i64) -> ()
    scf.if %sometimes {
      "mtia.set"(%m) {context = 0, register = "SIZE0"} : (i64) -> ()
    }
    "mtia.set"(%n) {context = 0, register = "SIZE0"} : (i64) -> ()
    "mtia.set"(%m) {context = 0, register = "SIZE0"} : (i64) -> ()
  }
  return
}
