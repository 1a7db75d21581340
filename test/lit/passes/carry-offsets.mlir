// RUN: mtiac opt %s --split-input-file -p carry-offsets | FileCheck %s

// The loop carries how far the tensor has moved, and the tensor is made again inside it and after it.
// CHECK-LABEL: @in_for
// CHECK: %[[TOTAL:\w+]] = scf.for {{.*}} iter_args(%[[MOVED:\w+]] = %c0_i32) -> (i32)
// CHECK: %[[SPLAT:\w+]] = "tt.splat"(%[[MOVED]])
// CHECK: arith.addi %start, %[[SPLAT]]
// CHECK: %[[NEXT:\w+]] = arith.addi %[[MOVED]], %n : i32
// CHECK: scf.yield %[[NEXT]]
// CHECK: %[[LAST:\w+]] = "tt.splat"(%[[TOTAL]])
// CHECK: arith.addi %start, %[[LAST]]
!t = tensor<64xi32>
func.func @in_for(%start: !t, %n: i32) -> !t {
  %step = "tt.splat"(%n) : (i32) -> !t
  %end = scf.for %i = %n to %n step %n iter_args(%p = %start) -> !t : i32 {
    %next = arith.addi %p, %step : !t
    scf.yield %next : !t
  }
  return %end : !t
}

// -----

// CHECK-LABEL: @in_while
// CHECK: scf.while ({{.*}} = %c0_i32) : (i32) -> i32
// CHECK: arith.subi %{{\w+}}, %n : i32
!t = tensor<64xi32>
func.func @in_while(%start: !t, %n: i32, %again: i1) -> !t {
  %step = "tt.splat"(%n) : (i32) -> !t
  %end = scf.while (%p = %start) : (!t) -> !t {
    scf.condition(%again) %p : !t
  } do {
  ^bb0(%p: !t):
    %next = arith.subi %p, %step : !t
    scf.yield %next : !t
  }
  return %end : !t
}

// -----

// One arm moves the tensor and the other leaves it.
// CHECK-LABEL: @in_if
// CHECK: %[[MOVED:\w+]] = scf.if %moves -> (i32)
// CHECK: } else {
// CHECK: scf.yield %c0_i32
// CHECK: "tt.splat"(%[[MOVED]])
!t = tensor<64xi32>
func.func @in_if(%start: !t, %n: i32, %moves: i1) -> !t {
  %step = "tt.splat"(%n) : (i32) -> !t
  %end = scf.if %moves -> !t {
    %next = arith.addi %step, %start : !t
    scf.yield %next : !t
  } else {
    scf.yield %start : !t
  }
  return %end : !t
}

// -----

// Lanes that move by different amounts stay a tensor, and so does `step - p`, which changes sign.
// CHECK-LABEL: @not_by_scalars
// CHECK: scf.for {{.*}} -> (tensor<64xi32>, tensor<64xi32>)
!t = tensor<64xi32>
func.func @not_by_scalars(%start: !t, %n: i32) {
  %step = "tt.splat"(%n) : (i32) -> !t
  scf.for %i = %n to %n step %n iter_args(%p = %start, %q = %start) -> (!t, !t) : i32 {
    %uneven = arith.addi %p, %start : !t
    %flipped = arith.subi %step, %q : !t
    scf.yield %uneven, %flipped : !t, !t
  }
  return
}
