// RUN: mtiac opt %s --split-input-file -p accumulate-in-re | FileCheck %s

// The sum lives in the banks until the SE reads it. A loop that never runs clears them with a product over no K.
// CHECK-LABEL: @in_banks
// CHECK-NOT: "fill"
// CHECK: %[[BANKS:\w+]] = "mtia.banks"
// CHECK: %[[EMPTY:\w+]] = arith.cmpi sge, %from, %to
// CHECK: scf.if %[[EMPTY]]
// CHECK: "mtia.matmul"(%[[BANKS]], {{.*}}, %c0_i64{{\w*}})
// CHECK: scf.for %[[K:\w+]] =
// CHECK: %[[FIRST:\w+]] = arith.cmpi eq, %[[K]], %from
// CHECK: scf.if %[[FIRST]]
// CHECK: "mtia.matmul"(%[[BANKS]], %{{\w+}}, %{{\w+}}, %cst,
// CHECK: } else {
// CHECK: "mtia.matmul"(%[[BANKS]], %{{\w+}}, %{{\w+}}, %[[BANKS]],
// CHECK: "mtia.unary"(%{{\w+}}, %[[BANKS]], {{.*}} "convert"
!half = memref<64x64xf16>
!m = memref<64x64xf32>
func.func @in_banks(%from: i64, %to: i64, %n: i64) {
  %zero = arith.constant 0.0 : f32
  %a = "mtia.alloc"() : () -> !half
  %total = "mtia.alloc"() : () -> !m
  "mtia.unary"(%total, %zero, %n, %n) {function = "fill"} : (!m, f32, i64, i64) -> ()
  scf.for %k = %from to %to step %n : i64 {
    "mtia.matmul"(%total, %a, %a, %total, %n, %n, %n) : (!m, !half, !half, !m, i64, i64, i64) -> ()
  }
  "mtia.unary"(%a, %total, %n, %n) {function = "convert"} : (!half, !m, i64, i64) -> ()
  return
}

// -----

// Sixteen tiles do not fit eight banks. The fill is still left to the case that the loop never runs.
// CHECK-LABEL: @too_large
// CHECK-NOT: mtia.banks
// CHECK: scf.if
// CHECK-NEXT: "fill"
// CHECK: scf.for
// CHECK-COUNT-2: "mtia.matmul"
!half = memref<128x128xf16>
!m = memref<128x128xf32>
func.func @too_large(%n: i64) {
  %zero = arith.constant 0.0 : f32
  %a = "mtia.alloc"() : () -> !half
  %total = "mtia.alloc"() : () -> !m
  "mtia.unary"(%total, %zero, %n, %n) {function = "fill"} : (!m, f32, i64, i64) -> ()
  scf.for %k = %n to %n step %n : i64 {
    "mtia.matmul"(%total, %a, %a, %total, %n, %n, %n) : (!m, !half, !half, !m, i64, i64, i64) -> ()
  }
  return
}

// -----

// One sum starts from ones, and the other is read before the first product. Both need their fills.
// CHECK-LABEL: @fills_needed
// CHECK-NOT: scf.if
// CHECK: return
!half = memref<32x32xf16>
!m = memref<32x32xf32>
func.func @fills_needed(%n: i64) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %a = "mtia.alloc"() : () -> !half
  %x = "mtia.alloc"() : () -> !m
  %y = "mtia.alloc"() : () -> !m
  "mtia.unary"(%x, %one, %n, %n) {function = "fill"} : (!m, f32, i64, i64) -> ()
  "mtia.unary"(%y, %zero, %n, %n) {function = "fill"} : (!m, f32, i64, i64) -> ()
  scf.for %k = %n to %n step %n : i64 {
    "mtia.matmul"(%x, %a, %a, %x, %n, %n, %n) : (!m, !half, !half, !m, i64, i64, i64) -> ()
    "mtia.unary"(%a, %y, %n, %n) {function = "exp"} : (!half, !m, i64, i64) -> ()
    "mtia.matmul"(%y, %a, %a, %y, %n, %n, %n) : (!m, !half, !half, !m, i64, i64, i64) -> ()
  }
  return
}
