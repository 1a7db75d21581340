// RUN: not mtiac opt %s --split-input-file 2>&1 | FileCheck %s

// CHECK: mtia-errors.mlir:7:3: error: 'mtia.copy' needs views of one shape
// CHECK-NEXT: "mtia.copy"
// CHECK-NEXT: ^
func.func @shapes(%x: memref<8xf32>, %y: memref<4xf32>, %n: i64) {
  "mtia.copy"(%x, %y, %n) : (memref<8xf32>, memref<4xf32>, i64) -> ()
  return
}

// -----

// An address, and a size and a stride for each dimension.
// CHECK: error: 'mtia.dma_in' needs as many sizes as its views' rank, 2
func.func @no_strides(%x: memref<8x8xf32>, %n: i64) {
  "mtia.dma_in"(%x, %n, %n, %n) : (memref<8x8xf32>, i64, i64, i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.dma_out' needs as many sizes as its views' rank, 1
func.func @no_sizes(%x: memref<8xf32>, %at: i64) {
  "mtia.dma_out"(%x, %at) : (memref<8xf32>, i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.unary' names no SE function of 1 sources
func.func @too_few_sources(%x: memref<8xf32>, %n: i64) {
  "mtia.unary"(%x, %x, %n) {function = "add"} : (memref<8xf32>, memref<8xf32>, i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.binary' needs `function` to be one in the machine's reference
func.func @unknown_function(%x: memref<8xf32>, %s: f32, %n: i64) {
  "mtia.binary"(%x, %s, %s, %n) {function = "div"} : (memref<8xf32>, f32, f32, i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.ternary' needs as many sizes as its views' rank, 1
func.func @too_many_sizes(%x: memref<8xf32>, %s: f32, %n: i64) {
  "mtia.ternary"(%x, %s, %s, %s, %n, %n) {function = "fma"} : (memref<8xf32>, f32, f32, f32, i64, i64) -> ()
  return
}

// -----

// The result has the source's shape too, with a stride of zero.
// CHECK: error: 'mtia.reduce' needs views of one shape
func.func @narrow_result(%out: memref<1xf32>, %x: memref<8xf32>, %seed: f32, %n: i64) {
  "mtia.reduce"(%out, %x, %seed, %n) {kind = "sum", axis = 0} : (memref<1xf32>, memref<8xf32>, f32, i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.matmul' needs M x N, M x K and K x N views, and three sizes
!a = memref<32x64xf16>
!c = memref<32x64xf32>
func.func @inner_sizes(%a: !a, %c: !c, %n: i64) {
  "mtia.matmul"(%c, %a, %a, %c, %n, %n, %n) : (!c, !a, !a, !c, i64, i64, i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.re_reduce' needs as many sizes as its views' rank, 1
func.func @no_size(%x: memref<8xf32>) {
  "mtia.re_reduce"(%x, %x) {direction = "down"} : (memref<8xf32>, memref<8xf32>) -> ()
  return
}

// -----

// Operand types and attributes are checked from the operation's definition.
// CHECK: error: 'mtia.set' needs `value` to be an i64
func.func @narrow_register(%n: i32) {
  "mtia.set"(%n) {context = 0, register = "SIZE0"} : (i32) -> ()
  return
}

// -----

// CHECK: error: 'mtia.push' needs `bytes` to be an integer
func.func @no_bytes() {
  "mtia.push"() {cb = 0} : () -> ()
  return
}

// -----

// CHECK: error: 'mtia.reduce' needs `kind` to be one of sum, min, max
func.func @unknown_reduction(%x: memref<8xf32>, %n: i64) {
  "mtia.reduce"(%x, %x, %x, %n) {kind = "mean", axis = 0} : (memref<8xf32>, memref<8xf32>, memref<8xf32>, i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.prefix' needs an axis below 2
func.func @axis_beyond_rank(%n: i64) {
  %mask = "mtia.prefix"(%n) {axis = 2} : (i64) -> tensor<8x8xi1>
  return
}

// -----

// CHECK: error: 'mtia.store' needs values of one shape
func.func @scalar_mask(%at: tensor<8xi64>, %live: i1) {
  "mtia.store"(%at, %at, %live) : (tensor<8xi64>, tensor<8xi64>, i1) -> ()
  return
}

// -----

// CHECK: error: 'mtia.launch_value' needs `slot` to be one of
func.func @unknown_slot() {
  %n = "mtia.launch_value"() {slot = "grid_w"} : () -> i64
  return
}

// -----

// CHECK: error: 'mtia.pop' needs `cb` to be from 0 to 15
func.func @unknown_cb() {
  "mtia.pop"() {cb = 16, bytes = 32} : () -> ()
  return
}

// -----

// CHECK: error: 'mtia.drain' needs `unit` to be one of dma_in, dma_out
func.func @unknown_unit() {
  "mtia.drain"() {unit = "dma"} : () -> ()
  return
}

// -----

// CHECK: error: 'mtia.set' needs `context` to be one of
func.func @unknown_context(%n: i64) {
  "mtia.set"(%n) {context = 8, register = "SIZE0"} : (i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.issue' needs `command` to be one in
func.func @unknown_command() {
  "mtia.issue"() {context = 0, command = "se.div"} : () -> ()
  return
}

// -----

// CHECK: error: 'mtia.write_control' needs `register` to be one in
func.func @not_a_control(%n: i64) {
  "mtia.write_control"(%n) {register = "SIZE0"} : (i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.push' needs `cb` to be from 0 to 15
func.func @no_circular_buffer() {
  "mtia.push"() {bytes = 32} : () -> ()
  return
}

// -----

// CHECK: error: 'mtia.atomic_rmw' needs `kind` to be one of and, or
func.func @unknown_atomic(%n: i64, %live: i1) {
  %old = "mtia.atomic_rmw"(%n, %n, %live) {kind = "mul", sem = "relaxed"} : (i64, i64, i1) -> i64
  return
}

// -----

// CHECK: error: 'mtia.atomic_cas' needs `sem` to be one of relaxed
func.func @unknown_ordering(%n: i64) {
  %old = "mtia.atomic_cas"(%n, %n, %n) {sem = "seq_cst"} : (i64, i64, i64) -> i64
  return
}

// -----

// CHECK: error: 'mtia.dma_in' needs `direction` to be one of down, right
func.func @unknown_broadcast(%x: memref<8xf32>, %n: i64) {
  "mtia.dma_in"(%x, %n, %n, %n) {direction = "up"} : (memref<8xf32>, i64, i64, i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.re_reduce' needs `direction` to be one of down, right
func.func @unknown_neighbour(%x: memref<8xf32>, %n: i64) {
  "mtia.re_reduce"(%x, %x, %n) {direction = "up"} : (memref<8xf32>, memref<8xf32>, i64) -> ()
  return
}

// -----

// CHECK: error: 'mtia.prefetch' needs the operands (address, sizes..., strides...), in lists of one length, and has 2
func.func @no_stride(%n: i64) {
  "mtia.prefetch"(%n, %n) : (i64, i64) -> ()
  return
}
