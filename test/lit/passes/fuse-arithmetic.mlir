// RUN: mtiac opt %s --split-input-file -p fuse-arithmetic,cse | FileCheck %s

// A product and the addition after it are one operation. A product that is also needed by itself stays.
// CHECK-LABEL: @multiply_add
// CHECK-NEXT: math.fma %x, %w, %bias
// CHECK-NEXT: %[[SQUARE:\w+]] = arith.mulf %x, %x
// CHECK-NEXT: arith.addf %[[SQUARE]], %bias
!t = tensor<64xf32>
func.func @multiply_add(%x: !t, %w: !t, %bias: !t) -> (!t, !t, !t) {
  %product = arith.mulf %x, %w : !t
  %y = arith.addf %bias, %product : !t
  %square = arith.mulf %x, %x : !t
  %z = arith.addf %square, %bias : !t
  return %y, %z, %square : !t, !t, !t
}

// -----

// A subtraction is fused only where its operand is cheap to negate.
// CHECK-LABEL: @multiply_subtract
// CHECK: %[[NEGATED:\w+]] = arith.negf
// CHECK: math.fma %x, %w, %[[NEGATED]]
// CHECK: arith.subf %{{\w+}}, %w
!t = tensor<64xf32>
func.func @multiply_subtract(%x: !t, %w: !t, %shift: f32) -> (!t, !t) {
  %shifts = "tt.splat"(%shift) : (f32) -> !t
  %product = arith.mulf %x, %w : !t
  %y = arith.subf %product, %shifts : !t
  %square = arith.mulf %x, %x : !t
  %z = arith.subf %square, %w : !t
  return %y, %z : !t, !t
}

// -----

// A matrix is added by starting the product from it. A row is cheaper to add afterwards.
// CHECK-LABEL: @accumulate
// CHECK: "tt.dot"(%a, %b, %total)
// CHECK: %[[PRODUCT:\w+]] = "tt.dot"(%b, %a, %cst)
// CHECK: arith.addf %[[PRODUCT]],
!t = tensor<32x32xf32>
func.func @accumulate(%a: !t, %b: !t, %total: !t, %row: tensor<1x32xf32>) -> (!t, !t) {
  %zeros = arith.constant dense<0.0> : !t
  %ab = "tt.dot"(%a, %b, %zeros) {precision = "ieee"} : (!t, !t, !t) -> !t
  %y = arith.addf %total, %ab : !t
  %rows = "tt.broadcast"(%row) : (tensor<1x32xf32>) -> !t
  %ba = "tt.dot"(%b, %a, %zeros) {precision = "ieee"} : (!t, !t, !t) -> !t
  %z = arith.addf %ba, %rows : !t
  return %y, %z : !t, !t
}

// -----

// The rescaling of a running sum moves down to the product that needs it.
// CHECK-LABEL: @rescale
// CHECK-NEXT: math.exp
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: "tt.dot"
!t = tensor<32x32xf32>
func.func @rescale(%total: !t, %decay: !t, %scores: !t) -> !t {
  %scaled = arith.mulf %total, %decay : !t
  %p = math.exp %scores : !t
  %sum = "tt.dot"(%p, %p, %scaled) {precision = "ieee"} : (!t, !t, !t) -> !t
  return %sum : !t
}

// -----

// Functions that the SE has, spelled in others.
// CHECK-LABEL: @spelled_out
// CHECK: %[[EXP:\w+]] = math.exp %x
// CHECK: %[[SIGMOID:\w+]] = "tt.extern_elementwise"(%x) {symbol = "sigmoid"}
// CHECK: %[[SILU:\w+]] = arith.mulf %x, %[[SIGMOID]]
// CHECK: return %[[EXP]], %[[SILU]]
!t = tensor<64xf32>
func.func @spelled_out(%x: !t) -> (!t, !t) {
  %one = arith.constant dense<1.0> : !t
  %log2e = arith.constant dense<1.44269502> : !t
  %scaled = arith.mulf %x, %log2e : !t
  %exp = math.exp2 %scaled : !t
  %minus = arith.negf %x : !t
  %power = math.exp %minus : !t
  %sum = arith.addf %power, %one : !t
  %silu = arith.divf %x, %sum : !t
  return %exp, %silu : !t, !t
}

// -----

// A sum of products is rounded to FP16 after its loop.
// CHECK-LABEL: @half_sum
// CHECK: scf.for {{.*}} -> (tensor<32x32xf32>)
// CHECK-NEXT: tt.dot
// CHECK: scf.yield {{.*}} tensor<32x32xf32>
// CHECK: arith.truncf
!h = tensor<32x32xf16>
!s = tensor<32x32xf32>
func.func @half_sum(%a: !h, %start: !h, %n: i32) -> !h {
  %sum = scf.for %i = %n to %n step %n iter_args(%acc = %start) -> !h : i32 {
    %wide = arith.extf %acc : !h to !s
    %more = "tt.dot"(%a, %a, %wide) {precision = "tf32"} : (!h, !h, !s) -> !s
    %narrow = arith.truncf %more : !s to !h
    scf.yield %narrow : !h
  }
  return %sum : !h
}
