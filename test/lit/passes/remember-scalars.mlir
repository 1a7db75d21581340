// RUN: mtiac opt %s -p remember-scalars | FileCheck %s

// The first address moves on with each turn, the second seldom does, and the third is of memory that is written.
// CHECK: %[[ENTRY:\w+]] = "mtia.scratch"
// CHECK: scf.for %[[I:\w+]] =
// CHECK-NEXT: "mtia.load"(%[[I]],
// CHECK: %[[LAST:\w+]] = "mtia.read"(%[[ENTRY]],
// CHECK: arith.cmpi eq, %[[LAST]], %[[AT:\w+]]
// CHECK: scf.if
// CHECK: "mtia.read"(%[[ENTRY]],
// CHECK: else
// CHECK: "mtia.load"(%[[AT]], {{.*}}array<i64: 0>
// CHECK-NOT: scf.if
// CHECK: "mtia.load"(%[[AT]], {{.*}}array<i64: 1>
func.func @lengths(%from: i64 {tt.alias_group = 0}, %to: i64 {tt.alias_group = 1, mtia.written = true}) {
  %1 = arith.constant 1 : i64
  %true = arith.constant true
  scf.for %i = %from to %to step %1 : i64 {
    %x = "mtia.load"(%i, %true, %1) {groups = array<i64: 0>} : (i64, i1, i64) -> i64
    %at = arith.divui %i, %to : i64
    %y = "mtia.load"(%at, %true, %1) {groups = array<i64: 0>} : (i64, i1, i64) -> i64
    %z = "mtia.load"(%at, %true, %1) {groups = array<i64: 1>} : (i64, i1, i64) -> i64
    "mtia.store"(%x, %y, %true) {groups = array<i64: 1>} : (i64, i64, i1) -> ()
  }
  return
}
