// RUN: mtiac opt %s --split-input-file -p lower-pointers | FileCheck %s

// An offset is widened, then scaled by the size of the element. Only the argument that is stored through is written.
// CHECK-LABEL: @copy(
// CHECK-SAME: %from: i64 {tt.alias_group = 0 : i64}, %to: i64 {mtia.written = true, tt.alias_group = 1 : i64}
// CHECK: %[[WIDE:\w+]] = arith.extsi %i : i32 to i64
// CHECK: %[[BYTES:\w+]] = arith.muli %[[WIDE]], %c2_i64
// CHECK: %[[AT:\w+]] = arith.addi %from, %[[BYTES]]
// CHECK: "mtia.load"(%[[AT]], {{.*}} {groups = array<i64: 0>}
// CHECK: "mtia.store"(%to, {{.*}} {groups = array<i64: 1>}
!p = !tt.ptr<f16>
func.func @copy(%from: !p {tt.alias_group = 0}, %to: !p {tt.alias_group = 1}, %i: i32, %live: i1, %other: f16) {
  %at = "tt.addptr"(%from, %i) : (!p, i32) -> !p
  %x = "tt.load"(%at, %live, %other) : (!p, i1, f16) -> f16
  "tt.store"(%to, %x, %live) : (!p, f16, i1) -> ()
  return
}

// -----

// A pointer that a loop switches may be in either group.
// CHECK-LABEL: @switched(
// CHECK: scf.for {{.*}} -> (i64)
// CHECK: "mtia.load"({{.*}} {groups = array<i64: 0, 1>}
!p = !tt.ptr<i32>
func.func @switched(%a: !p {tt.alias_group = 0}, %b: !p {tt.alias_group = 1}, %n: i32, %live: i1) {
  scf.for %i = %n to %n step %n iter_args(%at = %a) -> !p : i32 {
    %x = "tt.load"(%at, %live, %n) : (!p, i1, i32) -> i32
    scf.yield %b : !p
  }
  return
}

// -----

// A pointer made from an integer may point anywhere, so every pointer argument may be written.
// CHECK-LABEL: @from_integer(
// CHECK-SAME: %unused: i64 {mtia.written = true, tt.alias_group = 0 : i64}, %address: i64, %live: i1)
// CHECK: "mtia.store"(%address, {{.*}} {groups = array<i64: -1>}
!p = !tt.ptr<i64>
func.func @from_integer(%unused: !p {tt.alias_group = 0}, %address: i64, %live: i1) {
  %at = "tt.int_to_ptr"(%address) : (i64) -> !p
  "tt.store"(%at, %address, %live) : (!p, i64, i1) -> ()
  return
}
