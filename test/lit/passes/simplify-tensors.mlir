// RUN: mtiac opt %s --split-input-file -p simplify-tensors,cse | FileCheck %s

// Arithmetic on splats is done once, on the scalars.
// CHECK-LABEL: @splats
// CHECK-NEXT: %[[PRODUCT:\w+]] = arith.muli %a, %b : i32
// CHECK-NEXT: "tt.splat"(%[[PRODUCT]])
func.func @splats(%a: i32, %b: i32) -> tensor<64xi32> {
  %as = "tt.splat"(%a) : (i32) -> tensor<64xi32>
  %bs = "tt.splat"(%b) : (i32) -> tensor<64xi32>
  %y = arith.muli %as, %bs : tensor<64xi32>
  return %y : tensor<64xi32>
}

// -----

// A function of a column is taken before the broadcast. A column and a row have to meet at full size.
// CHECK-LABEL: @broadcasts
// CHECK: %[[ROOT:\w+]] = math.sqrt %column : tensor<8x1xf32>
// CHECK: "tt.broadcast"(%[[ROOT]])
// CHECK: arith.addf {{.*}} : tensor<8x8xf32>
!block = tensor<8x8xf32>
func.func @broadcasts(%column: tensor<8x1xf32>, %row: tensor<1x8xf32>) -> !block {
  %columns = "tt.broadcast"(%column) : (tensor<8x1xf32>) -> !block
  %rows = "tt.broadcast"(%row) : (tensor<1x8xf32>) -> !block
  %root = math.sqrt %columns : !block
  %sum = arith.addf %root, %rows : !block
  return %sum : !block
}

// -----

// Two scalar offsets become one.
// CHECK-LABEL: @offsets
// CHECK: %[[SUM:\w+]] = arith.addi %a, %b : i32
// CHECK-NEXT: %[[SPLAT:\w+]] = "tt.splat"(%[[SUM]])
// CHECK-NEXT: arith.addi %x, %[[SPLAT]]
!t = tensor<64xi32>
func.func @offsets(%x: !t, %a: i32, %b: i32) -> !t {
  %as = "tt.splat"(%a) : (i32) -> !t
  %bs = "tt.splat"(%b) : (i32) -> !t
  %y = arith.addi %x, %as : !t
  %z = arith.addi %y, %bs : !t
  return %z : !t
}

// -----

// A tensor given as `other` is selected after the load.
// CHECK-LABEL: @tensor_other
// CHECK: %[[ZEROS:\w+]] = arith.constant dense<0.0
// CHECK: %[[X:\w+]] = "mtia.load"(%at, %mask, %[[ZEROS]])
// CHECK: arith.select %mask, %[[X]], %other
!t = tensor<64xf32>
func.func @tensor_other(%at: tensor<64xi64>, %mask: tensor<64xi1>, %other: !t) -> !t {
  %x = "mtia.load"(%at, %mask, %other) : (tensor<64xi64>, tensor<64xi1>, !t) -> !t
  return %x : !t
}

// -----

// A whole number made of a BF16 is one still. A square root is not.
// CHECK-LABEL: @roundings
// CHECK: %[[WHOLE:\w+]] = math.roundeven
// CHECK-NEXT: math.sqrt %[[WHOLE]]
// CHECK-NEXT: arith.truncf
// CHECK-NEXT: arith.extf
!wide = tensor<64xf32>
!narrow = tensor<64xbf16>
func.func @roundings(%x: !narrow) -> !wide {
  %0 = arith.extf %x : !narrow to !wide
  %1 = math.roundeven %0 : !wide
  %2 = arith.truncf %1 : !wide to !narrow
  %3 = arith.extf %2 : !narrow to !wide
  %4 = math.sqrt %3 : !wide
  %5 = arith.truncf %4 : !wide to !narrow
  %6 = arith.extf %5 : !narrow to !wide
  return %6 : !wide
}
