// RUN: mtiac opt %s --split-input-file -p split-dots | FileCheck %s

// TF32 takes two parts of each operand and three products, the largest first.
// CHECK-LABEL: @tf32
// CHECK: %[[A_HIGH:\w+]] = arith.truncf {{.*}} to tensor<64x64xbf16>
// CHECK: %[[A_LOW:\w+]] = arith.truncf
// CHECK: %[[B_HIGH:\w+]] = arith.truncf
// CHECK: %[[B_LOW:\w+]] = arith.truncf
// CHECK-NEXT: %[[FIRST:\w+]] = "mtia.dot"(%[[A_HIGH]], %[[B_HIGH]], %c, %k)
// CHECK-NEXT: %[[SECOND:\w+]] = "mtia.dot"(%[[A_HIGH]], %[[B_LOW]], %[[FIRST]], %k)
// CHECK-NEXT: %[[THIRD:\w+]] = "mtia.dot"(%[[A_LOW]], %[[B_HIGH]], %[[SECOND]], %k)
// CHECK-NEXT: return %[[THIRD]]
!t = tensor<64x64xf32>
func.func @tf32(%a: !t, %b: !t, %c: !t, %k: i64) -> !t {
  %d = "mtia.dot"(%a, %b, %c, %k) {precision = "tf32"} : (!t, !t, !t, i64) -> !t
  return %d : !t
}

// -----

// Full precision takes six.
// CHECK-LABEL: @ieee
// CHECK-COUNT-6: "mtia.dot"{{.*}} (tensor<64x64xbf16>, tensor<64x64xbf16>,
// CHECK-NEXT: return
!t = tensor<64x64xf32>
func.func @ieee(%a: !t, %b: !t, %c: !t, %k: i64) -> !t {
  %d = "mtia.dot"(%a, %b, %c, %k) {precision = "ieee"} : (!t, !t, !t, i64) -> !t
  return %d : !t
}

// -----

// Operands that are FP16, or were just widened from it, need no parts.
// CHECK-LABEL: @already_narrow
// CHECK-NOT: bf16
// CHECK: %[[FIRST:\w+]] = "mtia.dot"(%a, %a, %c, %k)
// CHECK-NEXT: "mtia.dot"(%a, %a, %[[FIRST]], %k)
// CHECK-NEXT: return
!t = tensor<64x64xf32>
!half = tensor<64x64xf16>
func.func @already_narrow(%a: !half, %c: !t, %k: i64) -> !t {
  %wide = arith.extf %a : !half to !t
  %d = "mtia.dot"(%a, %a, %c, %k) {precision = "ieee"} : (!half, !half, !t, i64) -> !t
  %e = "mtia.dot"(%wide, %wide, %d, %k) {precision = "ieee"} : (!t, !t, !t, i64) -> !t
  return %e : !t
}

// -----

// One that was widened from BF16 is one part, which is clamped where it meets the other's later parts.
// CHECK-LABEL: @one_narrow
// CHECK: %[[FINITE:\w+]] = arith.minnumf {{.*}} : tensor<64x64xbf16>
// CHECK: "mtia.dot"
// CHECK-COUNT-2: "mtia.dot"(%[[FINITE]],
// CHECK-NEXT: return
!t = tensor<64x64xf32>
func.func @one_narrow(%a: tensor<64x64xbf16>, %b: !t, %k: i64) -> !t {
  %wide = arith.extf %a : tensor<64x64xbf16> to !t
  %d = "mtia.dot"(%wide, %b, %b, %k) {precision = "ieee"} : (!t, !t, !t, i64) -> !t
  return %d : !t
}

// -----

// The parts of small factors lie end to end, for one product.
// CHECK-LABEL: @small
// CHECK: %[[A:\w+]] = "mtia.concat"{{.*}} -> tensor<16x96xbf16>
// CHECK: %[[B:\w+]] = "mtia.concat"{{.*}} -> tensor<96x16xbf16>
// CHECK: "mtia.dot"(%[[A]], %[[B]], %c, %c96_i64)
// CHECK-NEXT: return
!t = tensor<16x16xf32>
func.func @small(%a: !t, %b: !t, %c: !t, %k: i64) -> !t {
  %d = "mtia.dot"(%a, %b, %c, %k) {precision = "tf32x3"} : (!t, !t, !t, i64) -> !t
  return %d : !t
}
