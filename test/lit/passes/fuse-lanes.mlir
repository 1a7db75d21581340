// RUN: mtiac opt %s --split-input-file -p fuse-lanes | FileCheck %s

// The second loop joins the first, and takes the value from a register.
// CHECK-LABEL: @chain
// CHECK: "mtia.lanes"
// CHECK-NEXT: ^bb0(%[[I:\w+]]: i64)
// CHECK-NEXT: %[[V:\w+]] = arith.trunci %[[I]]
// CHECK-NEXT: "mtia.write"(%t, %[[I]], %[[V]])
// CHECK-NEXT: "mtia.write"(%y, %[[I]], %[[V]])
// CHECK-NOT: "mtia.lanes"
// CHECK: return
!m = memref<64xi8>
func.func @chain(%t: !m, %y: !m, %n: i64) {
  "mtia.lanes"(%n) ({ ^bb0(%i: i64):
    %v = arith.trunci %i : i64 to i8
    "mtia.write"(%t, %i, %v) : (!m, i64, i8) -> ()
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 64>} : (i64) -> ()
  "mtia.lanes"(%n) ({ ^bb0(%i: i64):
    %v = "mtia.read"(%t, %i) : (!m, i64) -> i8
    "mtia.write"(%y, %i, %v) : (!m, i64, i8) -> ()
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 64>} : (i64) -> ()
  return
}

// -----

// A loop that reads another lane has to wait for the whole of the first.
// CHECK-LABEL: @other_lane
// CHECK-COUNT-2: "mtia.lanes"
!m = memref<64xi8>
func.func @other_lane(%t: !m, %y: !m, %n: i64, %v: i8) {
  "mtia.lanes"(%n) ({ ^bb0(%i: i64):
    "mtia.write"(%t, %i, %v) : (!m, i64, i8) -> ()
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 64>} : (i64) -> ()
  "mtia.lanes"(%n) ({ ^bb0(%i: i64):
    %mirrored = arith.subi %n, %i : i64
    %w = "mtia.read"(%t, %mirrored) : (!m, i64) -> i8
    "mtia.write"(%y, %i, %w) : (!m, i64, i8) -> ()
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 64>} : (i64) -> ()
  return
}

// -----

// The second loop may load what the first stores, and the third has another size.
// CHECK-LABEL: @apart
// CHECK-COUNT-3: "mtia.lanes"
func.func @apart(%n: i64, %m: i64, %live: i1) {
  "mtia.lanes"(%n) ({ ^bb0(%i: i64):
    "mtia.store"(%i, %i, %live) {groups = array<i64: 0>} : (i64, i64, i1) -> ()
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 64>} : (i64) -> ()
  "mtia.lanes"(%n) ({ ^bb0(%i: i64):
    %x = "mtia.load"(%i, %live, %n) {groups = array<i64: 0>} : (i64, i1, i64) -> i64
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 64>} : (i64) -> ()
  "mtia.lanes"(%m) ({ ^bb0(%i: i64):
    "mtia.store"(%i, %i, %live) {groups = array<i64: 1>} : (i64, i64, i1) -> ()
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 64>} : (i64) -> ()
  return
}

// -----

// CHECK-LABEL: @read_once
// CHECK: "mtia.read"
// CHECK-NOT: "mtia.read"
// CHECK: return
!m = memref<64xi8>
func.func @read_once(%n: i64) {
  %x = "mtia.alloc"() : () -> !m
  %y = "mtia.alloc"() : () -> !m
  %z = "mtia.alloc"() : () -> !m
  "mtia.lanes"(%n) ({ ^bb0(%i: i64):
    %v = "mtia.read"(%x, %i) : (!m, i64) -> i8
    "mtia.write"(%y, %i, %v) : (!m, i64, i8) -> ()
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 64>} : (i64) -> ()
  "mtia.lanes"(%n) ({ ^bb0(%i: i64):
    %v = "mtia.read"(%x, %i) : (!m, i64) -> i8
    "mtia.write"(%z, %i, %v) : (!m, i64, i8) -> ()
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 64>} : (i64) -> ()
  return
}
