// RUN: mtiac opt %s --split-input-file -p check-masked-loads,canonicalize | FileCheck %s

// The shadow is the load's number in its masked-off lanes. The store's live lanes must have none.
// CHECK-LABEL: @under_another_mask
// CHECK: %[[SHADOW:\w+]] = arith.select %live
// CHECK: %[[STORED:\w+]] = arith.select %stored, %[[SHADOW]]
// CHECK: %[[WORST:\w+]] = "tt.reduce"(%[[STORED]])
// CHECK: %[[CLEAN:\w+]] = arith.cmpf olt, %[[WORST]]
// CHECK: "tt.assert"(%[[CLEAN]]) {{.*}}reaches a store
// CHECK-NEXT: "tt.store"
!p = tensor<8x!tt.ptr<f32>>
!m = tensor<8xi1>
!t = tensor<8xf32>
func.func @under_another_mask(%p: !p, %live: !m, %stored: !m, %zero: !t) {
  %x = "tt.load"(%p, %live, %zero) {implicit_other = true} : (!p, !m, !t) -> !t
  %y = math.exp %x : !t
  "tt.store"(%p, %y, %stored) : (!p, !t, !m) -> ()
  return
}

// -----

// CHECK-LABEL: @under_the_same_mask
// CHECK-NEXT: "tt.load"
// CHECK-NEXT: math.exp
// CHECK-NEXT: "tt.store"
!p = tensor<8x!tt.ptr<f32>>
!m = tensor<8xi1>
!t = tensor<8xf32>
func.func @under_the_same_mask(%p: !p, %live: !m, %zero: !t) {
  %x = "tt.load"(%p, %live, %zero) {implicit_other = true} : (!p, !m, !t) -> !t
  %y = math.exp %x : !t
  "tt.store"(%p, %y, %live) : (!p, !t, !m) -> ()
  return
}
