// RUN: mtiac opt %s --split-input-file -p spill-buffers,canonicalize | FileCheck %s

// The buffer that is larger than local memory goes through it part by part. The small one stays.
// CHECK-LABEL: @too_large
// CHECK-SAME: mtia.spill_bytes = 524288
// CHECK: "mtia.pe_id"
// CHECK: scf.for %{{\w+}} = %c0_i64 to %n step
// CHECK: "mtia.dma_in"(%[[PART:\w+]],
// CHECK-NEXT: "mtia.unary"(%[[RESULT:\w+]], %[[PART]], {{.*}} "exp"
// CHECK: "mtia.dma_out"(%[[RESULT]],
// CHECK: "mtia.drain"() {unit = "dma_out"}
// CHECK-NEXT: %[[SMALL:\w+]] = "mtia.alloc"() : () -> memref<64xf32>
// CHECK-NEXT: "mtia.unary"(%[[SMALL]], %[[SMALL]], %n)
!large = memref<131072xf32>
!small = memref<64xf32>
func.func @too_large(%n: i64) {
  %x = "mtia.alloc"() : () -> !large
  "mtia.unary"(%x, %x, %n) {function = "exp"} : (!large, !large, i64) -> ()
  %y = "mtia.alloc"() : () -> !small
  "mtia.unary"(%y, %y, %n) {function = "log"} : (!small, !small, i64) -> ()
  return
}

// -----

// A core reaches a spilled buffer by itself.
// CHECK-LABEL: @core_access
// CHECK: %[[X:\w+]] = "mtia.spill"
// CHECK-NEXT: "mtia.write"(%[[X]],
!large = memref<131072xf32>
func.func @core_access(%offset: i64, %value: f32) {
  %x = "mtia.alloc"() : () -> !large
  "mtia.write"(%x, %offset, %value) : (!large, i64, f32) -> ()
  return
}

// -----

// These two would not fit together, but are never alive together.
// CHECK-LABEL: @in_turn
// CHECK-NOT: spill
// CHECK: return
!m = memref<65536xf32>
func.func @in_turn(%n: i64) {
  %x = "mtia.alloc"() : () -> !m
  %y = "mtia.alloc"() : () -> !m
  "mtia.unary"(%x, %x, %n) {function = "exp"} : (!m, !m, i64) -> ()
  "mtia.unary"(%y, %y, %n) {function = "exp"} : (!m, !m, i64) -> ()
  return
}
