// RUN: mtiac opt %s --split-input-file -p legalize-arithmetic,canonicalize | FileCheck %s

// BF16 is carried as i16, computed on in FP32, and rounded back. 1.5 is 0x3FC0.
// CHECK-LABEL: @bf16_arithmetic(%at: i64, %x: i16, %live: i1)
// CHECK-NOT: bf16
// CHECK: arith.shli
// CHECK: %[[SUM:\w+]] = arith.addf {{.*}} : f32
// CHECK: arith.cmpf uno, %[[SUM]], %[[SUM]]
// CHECK: "mtia.store"{{.*}} : (i64, i16, i1)
// CHECK: "mtia.store"(%at, %c16320_i16, %live)
func.func @bf16_arithmetic(%at: i64, %x: bf16, %live: i1) {
  %constant = arith.constant 1.5 : bf16
  %sum = arith.addf %x, %x : bf16
  "mtia.store"(%at, %sum, %live) : (i64, bf16, i1) -> ()
  "mtia.store"(%at, %constant, %live) : (i64, bf16, i1) -> ()
  return
}

// -----

// A divisor that may be zero is replaced, and the quotient is then -1. A constant needs no guard.
// CHECK-LABEL: @division
// CHECK: %[[ZERO:\w+]] = arith.cmpi eq, %y, %c0_i32
// CHECK-NEXT: %[[SAFE:\w+]] = arith.select %[[ZERO]], %c1_i32, %y
// CHECK-NEXT: %[[RAW:\w+]] = arith.divsi %x, %[[SAFE]]
// CHECK-NEXT: %[[QUOTIENT:\w+]] = arith.select %[[ZERO]], %c-1_i32, %[[RAW]]
// CHECK-NEXT: arith.remsi %[[QUOTIENT]], %c7_i32
func.func @division(%at: i64, %x: i32, %y: i32, %live: i1) {
  %seven = arith.constant 7 : i32
  %quotient = arith.divsi %x, %y : i32
  %remainder = arith.remsi %quotient, %seven : i32
  "mtia.store"(%at, %remainder, %live) : (i64, i32, i1) -> ()
  return
}

// -----

// The memory adds FP32 by itself. BF16 takes a loop of swaps.
// CHECK-LABEL: @atomic_addition
// CHECK: "mtia.atomic_rmw"{{.*}} -> f32
// CHECK: scf.while
// CHECK: "mtia.atomic_cas"{{.*}} -> i16
// CHECK-NOT: mtia.atomic_rmw
// CHECK: return
func.func @atomic_addition(%at: i64, %single: f32, %half: bf16, %live: i1) {
  %0 = "mtia.atomic_rmw"(%at, %single, %live) {kind = "fadd", sem = "relaxed"} : (i64, f32, i1) -> f32
  %1 = "mtia.atomic_rmw"(%at, %half, %live) {kind = "fadd", sem = "relaxed"} : (i64, bf16, i1) -> bf16
  return
}
