// RUN: not mtiac opt %s --split-input-file 2>&1 | FileCheck %s

// CHECK: error: 'mtia.dma_in' has no attribute `gruops`; did you mean `groups`?
func.func @f(%x: memref<8xf32>, %n: i64) {
  "mtia.dma_in"(%x, %n, %n, %n) {gruops = "x"} : (memref<8xf32>, i64, i64, i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.dma_in' needs `core` to be one of 0, 1
func.func @f(%x: memref<8xf32>, %n: i64) {
  "mtia.dma_in"(%x, %n, %n, %n) {core = "seven"} : (memref<8xf32>, i64, i64, i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.dma_in' needs `core` to be one of 0, 1
func.func @f(%x: memref<8xf32>, %n: i64) {
  "mtia.dma_in"(%x, %n, %n, %n) {core = 7} : (memref<8xf32>, i64, i64, i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.dma_in' needs `groups` to be a list of integers
func.func @f(%x: memref<8xf32>, %n: i64) {
  "mtia.dma_in"(%x, %n, %n, %n) {groups = "x"} : (memref<8xf32>, i64, i64, i64) -> ()
  return
}

// -----

// Only a read can be broadcast.
// CHECK: error: 'mtia.dma_out' has no attribute `direction`; it may have `core`, `groups`
func.func @f(%x: memref<8xf32>, %n: i64) {
  "mtia.dma_out"(%x, %n, %n, %n) {direction = "down"} : (memref<8xf32>, i64, i64, i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.pe_id' has no attribute `core`; it may have none
func.func @f(%n: i64) {
  %pe = "mtia.pe_id"() {core = 0} : () -> i64
  return
}

// -----

// CHECK: error: 'tt.barrier' needs `all_pes` to be true or false
func.func @f(%n: i64) {
  "tt.barrier"() {all_pes = "yes"} : () -> ()
  return
}

// -----

// CHECK: error: 'tt.splat' has no attribute `axis`
func.func @f(%n: i64) {
  %all = "tt.splat"(%n) {axis = 0} : (i64) -> tensor<4xi64>
  return
}

// -----

// CHECK: error: 'tt.splat' needs the operands (source), and has 2
func.func @f(%n: i64) {
  %all = "tt.splat"(%n, %n) : (i64, i64) -> tensor<4xi64>
  return
}

// -----

// CHECK: error: 'mtia.copy' needs `source` to be a buffer
func.func @f(%x: memref<8xf32>, %n: i64) {
  "mtia.copy"(%x, %n, %n) : (memref<8xf32>, i64, i64) -> ()
  return
}
