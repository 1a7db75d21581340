// RUN: not mtiac opt %s --split-input-file -p convert-tt-to-mtia,canonicalize,cse 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix ERROR < %t
// The tests in ../conversion take each concern in turn.

// A load, a function and a store are three commands, each on the live lanes alone.
// CHECK-LABEL: @exponential
// CHECK: %[[X:\w+]] = "mtia.alloc"() : () -> memref<64xf32>
// CHECK-NEXT: "mtia.dma_in"(%[[X]], %base, %n, %c4_i64)
// CHECK-NEXT: %[[Y:\w+]] = "mtia.alloc"
// CHECK-NEXT: "mtia.unary"(%[[Y]], %[[X]], %n) {function = "exp"}
// CHECK-NEXT: "mtia.dma_out"(%[[Y]], %base, %n, %c4_i64)
// CHECK-NEXT: return
!t = tensor<64xf32>
!addresses = tensor<64xi64>
func.func @exponential(%base: i64, %n: i64) {
  %range = "tt.make_range"() {start = 0, end = 64} : () -> tensor<64xi32>
  %wide = arith.extsi %range : tensor<64xi32> to !addresses
  %four = arith.constant dense<4> : !addresses
  %bytes = arith.muli %wide, %four : !addresses
  %bases = "tt.splat"(%base) : (i64) -> !addresses
  %at = arith.addi %bases, %bytes : !addresses
  %live = "mtia.prefix"(%n) {axis = 0} : (i64) -> tensor<64xi1>
  %zeros = arith.constant dense<0.0> : !t
  %x = "mtia.load"(%at, %live, %zeros) {groups = array<i64: 0>} : (!addresses, tensor<64xi1>, !t) -> !t
  %y = math.exp %x : !t
  "mtia.store"(%at, %y, %live) {groups = array<i64: 0>} : (!addresses, !t, tensor<64xi1>) -> ()
  return
}

// -----

// An operation with no rule is an error at that operation.
// ERROR: convert-tt-to-mtia.mlir:{{[0-9]+}}:3: error: func.return cannot be compiled for MTIA
func.func @no_rule() -> tensor<64xi32> {
  %range = "tt.make_range"() {start = 0, end = 64} : () -> tensor<64xi32>
  return %range : tensor<64xi32>
}
