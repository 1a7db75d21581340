// RUN: mtiac opt %s --split-input-file -p hoist-loads | FileCheck %s

// Only the first load moves. The others are of memory that the kernel writes, volatile, or different in each program.
// CHECK-LABEL: @shared
// CHECK-NEXT: "mtia.load"(%at, {{.*}} {groups = array<i64: 0>}
// CHECK-NEXT: scf.for
// CHECK-COUNT-3: "mtia.load"
func.func @shared(%at: i64, %live: i1, %n: i64) {
  scf.for %turn = %n to %n step %n : i64 {
    %0 = "mtia.load"(%at, %live, %n) {groups = array<i64: 0>} : (i64, i1, i64) -> i64
    %1 = "mtia.load"(%at, %live, %n) {groups = array<i64: 1>} : (i64, i1, i64) -> i64
    %2 = "mtia.load"(%at, %live, %n) {groups = array<i64: 0>, volatile = true} : (i64, i1, i64) -> i64
    %3 = "mtia.load"(%turn, %live, %n) {groups = array<i64: 0>} : (i64, i1, i64) -> i64
    "mtia.store"(%at, %n, %live) {groups = array<i64: 1>} : (i64, i64, i1) -> ()
  } {programs = "linear"}
  return
}

// -----

// A load stays in the kernel's own loop, which may not run at all.
// CHECK-LABEL: @own_loop
// CHECK-NEXT: scf.for
// CHECK-NEXT: "mtia.load"
func.func @own_loop(%at: i64, %live: i1, %n: i64) {
  scf.for %i = %n to %n step %n : i64 {
    %0 = "mtia.load"(%at, %live, %n) {groups = array<i64: 0>} : (i64, i1, i64) -> i64
  }
  return
}

// -----

// One block of 64 KB fits the share of local memory that hoisted blocks may take, and two do not.
// CHECK-LABEL: @large
// CHECK-NEXT: "mtia.load"
// CHECK-NEXT: scf.for
// CHECK-NEXT: "mtia.load"
!t = tensor<8192xi64>
func.func @large(%at: !t, %live: tensor<8192xi1>, %n: i64) {
  scf.for %turn = %n to %n step %n : i64 {
    %0 = "mtia.load"(%at, %live, %at) {groups = array<i64: 0>} : (!t, tensor<8192xi1>, !t) -> !t
    %1 = "mtia.load"(%at, %live, %at) {groups = array<i64: 1>} : (!t, tensor<8192xi1>, !t) -> !t
  } {programs = "linear"}
  return
}
