// RUN: mtiac opt %s --split-input-file -p encode-commands,canonicalize | FileCheck %s

// A command is its operands' places and forms, its sizes from the innermost, and an issue. An immediate is its bits.
// CHECK-LABEL: @se_command
// CHECK-DAG: "mtia.set"(%columns) {context = 0 : i64, register = "SIZE0"}
// CHECK-DAG: "mtia.set"(%rows) {context = 0 : i64, register = "SIZE1"}
// CHECK-DAG: "mtia.set"(%c16384_i64) {context = 0 : i64, register = "OUT_AT"}
// CHECK-DAG: "mtia.set"(%c0_i64) {context = 0 : i64, register = "A_AT"}
// CHECK-DAG: "mtia.set"(%c1065353216_i64) {context = 0 : i64, register = "B_AT"}
// CHECK: "mtia.issue"() {command = "se.add", context = 0 : i64}
!m = memref<8x8xf32>
func.func @se_command(%rows: i64, %columns: i64) {
  %one = arith.constant 1.0 : f32
  "mtia.define_cb"() {cb = 2, offset = 32768, slots = 2, slot_bytes = 256} : () -> ()
  %x = "mtia.front"() {cb = 2} : () -> !m
  %y = "mtia.scratch"() {offset = 16384} : () -> !m
  "mtia.binary"(%y, %x, %one, %rows, %columns) {function = "add"} : (!m, !m, f32, i64, i64) -> ()
  return
}

// -----

// The command in the loop is given a context first, and the one that differs from it takes another.
// The layout of its source makes a copy a transpose.
// CHECK-LABEL: @contexts
// CHECK: "mtia.issue"() {command = "mlu.copy", context = 1 : i64}
// CHECK: scf.for
// CHECK: "mtia.issue"() {command = "mlu.transpose", context = 0 : i64}
!m = memref<8x8xf32>
!turned = memref<8x8xf32, strided<[1, 8]>>
func.func @contexts(%n: i64, %to: i64) {
  %x = "mtia.scratch"() {offset = 16384} : () -> !m
  %y = "mtia.scratch"() {offset = 32768} : () -> !m
  "mtia.copy"(%x, %y, %n, %n) : (!m, !m, i64, i64) -> ()
  scf.for %i = %n to %to step %n : i64 {
    %view = "mtia.view"(%x, %i) : (!m, i64) -> !turned
    "mtia.copy"(%y, %view, %n, %n) : (!m, !turned, i64, i64) -> ()
  }
  return
}

// -----

// 4099 is 256 bytes of circular buffer 3, and bit 1 is DMA out.
// CHECK-LABEL: @controls
// CHECK: "mtia.write_control"(%c4099_i64) {register = "CB_PUSH"}
// CHECK-NEXT: "mtia.write_control"(%c4099_i64) {register = "CB_POP"}
// CHECK-NEXT: "mtia.write_control"(%c2_i64) {register = "DRAIN"}
func.func @controls() {
  "mtia.define_cb"() {cb = 3, offset = 16384, slots = 2, slot_bytes = 256} : () -> ()
  "mtia.push"() {cb = 3, bytes = 256} : () -> ()
  "mtia.pop"() {cb = 3, bytes = 256} : () -> ()
  "mtia.drain"() {unit = "dma_out"} : () -> ()
  return
}

// -----

// A row at a multiple of an index leaves the multiplication to the DMA unit. A row at a plain address does not.
// CHECK-LABEL: @rows
// CHECK-DAG: "mtia.set"(%base) {{.*}} "ADDRESS"}
// CHECK-DAG: "mtia.set"(%c256_i64) {{.*}} "STRIDE1"}
// CHECK-DAG: "INDEX"}
// CHECK: command = "dma.in_row"
// CHECK: command = "dma.out"
!m = memref<64xf32>
func.func @rows(%base: i64, %n: i64, %to: i64) {
  %4 = arith.constant 4 : i64
  %256 = arith.constant 256 : i64
  %x = "mtia.scratch"() {offset = 16384} : () -> !m
  scf.for %i = %n to %to step %4 : i64 {
    %index = "mtia.read"(%x, %i) : (!m, i64) -> i64
    %offset = arith.muli %index, %256 : i64
    %at = arith.addi %base, %offset : i64
    "mtia.dma_in"(%x, %at, %n, %4) : (!m, i64, i64, i64) -> ()
    "mtia.dma_out"(%x, %base, %n, %4) : (!m, i64, i64, i64) -> ()
  }
  return
}
