// RUN: mtiac opt %s --split-input-file -p convert-mtia-to-llvm | FileCheck %s

// Arguments come from the launch block and are listed in the metadata. An issue is fenced and a plain write is not.
// CHECK: mtia.metadata = {{.*}}length
// CHECK-LABEL: @registers(%launch: i64, %pe: i64)
// CHECK: %[[N:\w+]] = llvm.load
// CHECK: %[[SIZE0:\w+]] = llvm.inttoptr %c-1760_i64
// CHECK-NEXT: llvm.store volatile %[[N]], %[[SIZE0]]
// CHECK: llvm.fence syncscope("singlethread") seq_cst
// CHECK: %[[ISSUE:\w+]] = llvm.inttoptr %c-256_i64
// CHECK-NEXT: llvm.store volatile %c513_i64, %[[ISSUE]]
// CHECK-NEXT: llvm.fence
func.func @registers(%n: i64 {tt.name = "length"}) {
  "mtia.set"(%n) {context = 1, register = "SIZE0"} : (i64) -> ()
  "mtia.issue"() {context = 1, command = "se.exp"} : () -> ()
  return
}

// -----

// A masked access is behind a branch, so that it never touches memory. An unmasked one needs none.
// CHECK-LABEL: @masks
// CHECK: scf.if
// CHECK: llvm.load {{.*}} -> i64
// CHECK: } else {
// CHECK-NOT: scf.if
// CHECK: llvm.store
func.func @masks(%at: i64, %live: i1) {
  %true = arith.constant true
  %x = "mtia.load"(%at, %live, %at) : (i64, i1, i64) -> i64
  "mtia.store"(%at, %x, %true) : (i64, i64, i1) -> ()
  return
}

// -----

// The stride picks the vector access, and a conversion to integers saturates.
// CHECK-LABEL: @vectors
// CHECK: "llvm.vp.load"
// CHECK: "llvm.experimental.vp.strided.load"
// CHECK: "llvm.vp.gather"
// CHECK: "llvm.fptosi.sat"
!mask = vector<8xi1>
!v = vector<8xf32>
func.func @vectors(%at: i64, %n: i64) {
  %all = arith.constant dense<true> : !mask
  %addresses = vector.broadcast %at : i64 to vector<8xi64>
  %0 = "mtia.vector_load"(%at, %all, %n) {stride = 4} : (i64, !mask, i64) -> !v
  %1 = "mtia.vector_load"(%at, %all, %n) {stride = 12} : (i64, !mask, i64) -> !v
  %2 = "mtia.vector_load"(%addresses, %all, %n) : (vector<8xi64>, !mask, i64) -> !v
  %3 = arith.fptosi %2 : !v to vector<8xi32>
  return
}
