// RUN: mtiac opt %s --split-input-file -p vectorize-lanes,canonicalize,cse | FileCheck %s

// An address that steps stays a scalar, and the last vector is cut short.
// CHECK-LABEL: @stepping
// CHECK: scf.for %[[I:\w+]] = %c0_i64 to %n step %c128_i64
// CHECK: %[[COUNT:\w+]] = arith.minsi %{{\w+}}, %c128_i64
// CHECK: %[[AT:\w+]] = arith.muli %[[I]], %c4_i64 : i64
// CHECK: %[[X:\w+]] = "mtia.vector_load"(%[[AT]], %{{\w+}}, %[[COUNT]]) {stride = 4 : i64}
// CHECK: %[[Y:\w+]] = arith.muli %[[X]], %{{\w+}} : vector<128xi32>
// CHECK: "mtia.vector_store"(%[[AT]], %[[Y]], %{{\w+}}, %[[COUNT]]) {stride = 4 : i64}
func.func @stepping(%n: i64, %k: i32) {
  %four = arith.constant 4 : i64
  %true = arith.constant true
  "mtia.lanes"(%n) ({ ^bb0(%i: i64):
    %at = arith.muli %i, %four : i64
    %x = "mtia.load"(%at, %true, %k) : (i64, i1, i32) -> i32
    %y = arith.muli %x, %k : i32
    "mtia.store"(%at, %y, %true) : (i64, i32, i1) -> ()
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 1024>} : (i64) -> ()
  return
}

// -----

// An irregular address is a vector. A load that all lanes share is done once.
// CHECK-LABEL: @scatter
// CHECK: "mtia.load"(%n,
// CHECK: "mtia.vector_store"({{[^{]*}}) : (vector<32xi64>,
func.func @scatter(%n: i64, %live: i1) {
  "mtia.lanes"(%n) ({ ^bb0(%i: i64):
    %shared = "mtia.load"(%n, %live, %n) : (i64, i1, i64) -> i64
    %at = arith.muli %i, %i : i64
    "mtia.store"(%at, %shared, %live) : (i64, i64, i1) -> ()
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 32>} : (i64) -> ()
  return
}

// -----

// Atomics go one lane at a time.
// CHECK-LABEL: @atomic
// CHECK: scf.for %[[I:\w+]] = %c0_i64 to %n step %c1_i64
// CHECK-NEXT: "mtia.atomic_cas"(%[[I]],
func.func @atomic(%n: i64) {
  "mtia.lanes"(%n) ({ ^bb0(%i: i64):
    %old = "mtia.atomic_cas"(%i, %n, %n) {sem = "relaxed"} : (i64, i64, i64) -> i64
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 64>} : (i64) -> ()
  return
}

// -----

// Rows that follow one another are one row.
// CHECK-LABEL: @rows
// CHECK-NOT: scf.for
// CHECK: "mtia.vector_store"({{.*}}) {stride = 1 : i64} : (i64, vector<128xi8>,
func.func @rows(%rows: i64, %byte: i8) {
  %eight = arith.constant 8 : i64
  %true = arith.constant true
  "mtia.lanes"(%rows, %eight) ({ ^bb0(%i: i64, %j: i64):
    %row = arith.muli %i, %eight : i64
    %at = arith.addi %row, %j : i64
    "mtia.store"(%at, %byte, %true) : (i64, i8, i1) -> ()
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 16, 8>} : (i64, i64) -> ()
  return
}

// -----

// A long scatter looks at its mask first, and then takes the live lanes one by one or all at once.
// CHECK-LABEL: @sparse
// CHECK: "mtia.mask_bits"
// CHECK: math.cttz
// CHECK: "mtia.store"
// CHECK: "mtia.vector_store"
func.func @sparse(%n: i64, %byte: i8) {
  %true = arith.constant true
  "mtia.lanes"(%n) ({ ^bb0(%i: i64):
    %x = "mtia.load"(%i, %true, %byte) : (i64, i1, i8) -> i8
    %live = arith.cmpi ne, %x, %byte : i8
    %at = arith.extui %x : i8 to i64
    "mtia.store"(%at, %byte, %live) : (i64, i8, i1) -> ()
    "mtia.yield"() : () -> ()
  }) {shape = array<i64: 1024>} : (i64) -> ()
  return
}
