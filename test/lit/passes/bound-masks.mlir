// RUN: mtiac opt %s --split-input-file -p bound-masks,canonicalize | FileCheck %s

// 3, 5, 7 and 9 are below 10, and 3 to 11 are at most 11.
// CHECK-LABEL: @known
// CHECK: %[[BELOW:\w+]] = "mtia.prefix"(%c4_i64) {axis = 0 : i64}
// CHECK: %[[AT_MOST:\w+]] = "mtia.prefix"(%c5_i64) {axis = 0 : i64}
// CHECK: return %[[BELOW]], %[[AT_MOST]]
!t = tensor<64xi32>
func.func @known() -> (tensor<64xi1>, tensor<64xi1>) {
  %range = "tt.make_range"() {start = 0, end = 64} : () -> !t
  %two = arith.constant dense<2> : !t
  %three = arith.constant dense<3> : !t
  %ten = arith.constant dense<10> : !t
  %eleven = arith.constant dense<11> : !t
  %even = arith.muli %range, %two : !t
  %odd = arith.addi %even, %three : !t
  %below = arith.cmpi slt, %odd, %ten : !t
  %at_most = arith.cmpi sge, %eleven, %odd : !t
  return %below, %at_most : tensor<64xi1>, tensor<64xi1>
}

// -----

// A block that starts at a multiple of its size cannot wrap, so the prefix is all that is left of its mask.
// A block that starts anywhere might, so its comparison stays.
// CHECK-LABEL: @wrapping
// CHECK: %[[EXACT:\w+]] = "mtia.prefix"
// CHECK: %[[BOUND:\w+]] = "mtia.prefix"
// CHECK: %[[COMPARED:\w+]] = arith.cmpi slt, {{.*}} : tensor<64xi32>
// CHECK: %[[BOTH:\w+]] = arith.andi %[[BOUND]], %[[COMPARED]]
// CHECK: return %[[EXACT]], %[[BOTH]]
!t = tensor<64xi32>
func.func @wrapping(%aligned: i32 {tt.divisibility = 64}, %any: i32, %n: i32) -> (tensor<64xi1>, tensor<64xi1>) {
  %range = "tt.make_range"() {start = 0, end = 64} : () -> !t
  %limit = "tt.splat"(%n) : (i32) -> !t
  %0 = "tt.splat"(%aligned) : (i32) -> !t
  %1 = arith.addi %0, %range : !t
  %safe = arith.cmpi slt, %1, %limit : !t
  %2 = "tt.splat"(%any) : (i32) -> !t
  %3 = arith.addi %2, %range : !t
  %unsafe = arith.cmpi slt, %3, %limit : !t
  return %safe, %unsafe : tensor<64xi1>, tensor<64xi1>
}

// -----

// A scalar condition on an access is a prefix of all lanes or none.
// CHECK-LABEL: @scalar_condition
// CHECK: %[[COUNT:\w+]] = arith.select %live, %c64_i64, %c0_i64
// CHECK: %[[MASK:\w+]] = "mtia.prefix"(%[[COUNT]])
// CHECK: "mtia.store"(%at, %at, %[[MASK]])
!t = tensor<64xi64>
func.func @scalar_condition(%at: !t, %live: i1) {
  %mask = "tt.splat"(%live) : (i1) -> tensor<64xi1>
  "mtia.store"(%at, %at, %mask) : (!t, !t, tensor<64xi1>) -> ()
  return
}

// -----

// A lower bound, a falling index and a limit that varies are no leading runs.
// CHECK-LABEL: @not_leading
// CHECK-NOT: mtia.prefix
// CHECK: return
!t = tensor<64xi32>
func.func @not_leading(%n: i32, %limits: !t) -> (tensor<64xi1>, tensor<64xi1>, tensor<64xi1>) {
  %range = "tt.make_range"() {start = 0, end = 64} : () -> !t
  %limit = "tt.splat"(%n) : (i32) -> !t
  %falling = arith.subi %limit, %range : !t
  %0 = arith.cmpi sge, %range, %limit : !t
  %1 = arith.cmpi slt, %falling, %limit : !t
  %2 = arith.cmpi slt, %range, %limits : !t
  return %0, %1, %2 : tensor<64xi1>, tensor<64xi1>, tensor<64xi1>
}

// -----

// Lane 5 is in the first six, and not in the first five.
// CHECK-LABEL: @equality
// CHECK-DAG: %[[FIVE:\w+]] = "mtia.prefix"(%c5_i64)
// CHECK-DAG: %[[SIX:\w+]] = "mtia.prefix"(%c6_i64)
// CHECK: %[[MASK:\w+]] = arith.xori %[[FIVE]], %[[SIX]]
// CHECK: return %[[MASK]]
!t = tensor<64xi32>
func.func @equality() -> tensor<64xi1> {
  %range = "tt.make_range"() {start = 0, end = 64} : () -> !t
  %five = arith.constant dense<5> : !t
  %mask = arith.cmpi eq, %range, %five : !t
  return %mask : tensor<64xi1>
}
