// RUN: mtiac opt %s --split-input-file -p batch-loads,canonicalize | FileCheck %s

// The loop goes by batches of 64, each one load that stops at the loop's end. The sum is carried through both loops.
// CHECK-LABEL: @walking
// CHECK: scf.for %[[DONE:\w+]] = %c0_i64 to %[[TRIPS:\w+]] step %c64_i64 iter_args(%[[SUM:\w+]] =
// CHECK: %[[LEFT:\w+]] = arith.subi %[[TRIPS]], %[[DONE]]
// CHECK: %[[FIRST:\w+]] = arith.maxsi %{{\w+}}, %from
// CHECK: %[[COUNT:\w+]] = arith.minsi %[[LEFT]], %c64_i64
// CHECK: %[[LIVE:\w+]] = "mtia.prefix"(%[[COUNT]])
// CHECK: %[[BATCH:\w+]] = "mtia.load"(%{{\w+}}, %[[LIVE]], {{.*}} -> tensor<64xi64>
// CHECK: scf.for %[[I:\w+]] = %[[FIRST]] to {{.*}} = %[[SUM]])
// CHECK-NEXT: %[[LANE:\w+]] = arith.subi %[[I]], %[[FIRST]]
// CHECK-NEXT: "tt.extract_slice"(%[[BATCH]], %[[LANE]])
// CHECK-NEXT: "tt.unsplat"
func.func @walking(%from: i64, %to: i64) -> i64 {
  %1 = arith.constant 1 : i64
  %8 = arith.constant 8 : i64
  %true = arith.constant true
  %total = scf.for %i = %from to %to step %1 iter_args(%sum = %1) -> i64 : i64 {
    %at = arith.muli %i, %8 : i64
    %x = "mtia.load"(%at, %true, %1) {groups = array<i64: 0>} : (i64, i1, i64) -> i64
    %next = arith.addi %sum, %x : i64
    scf.yield %next : i64
  }
  return %total : i64
}

// -----

// None can be fetched early: the loop writes the first, the second is masked by what is loaded, and the third follows a loaded address.
// CHECK-LABEL: @one_by_one
// CHECK-NOT: tensor
// CHECK: return
func.func @one_by_one(%from: i64, %to: i64) {
  %1 = arith.constant 1 : i64
  %true = arith.constant true
  scf.for %i = %from to %to step %1 : i64 {
    %x = "mtia.load"(%i, %true, %1) {groups = array<i64: 0>} : (i64, i1, i64) -> i64
    %live = arith.cmpi ne, %x, %1 : i64
    %y = "mtia.load"(%i, %live, %1) {groups = array<i64: 1>} : (i64, i1, i64) -> i64
    %z = "mtia.load"(%y, %true, %1) {groups = array<i64: 1>} : (i64, i1, i64) -> i64
    "mtia.store"(%x, %z, %true) {groups = array<i64: 0>} : (i64, i64, i1) -> ()
  }
  return
}
