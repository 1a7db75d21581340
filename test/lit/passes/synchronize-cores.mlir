// RUN: mtiac opt %s --split-input-file -p synchronize-cores | FileCheck %s

// One wait, in front of the loop, serves all its reads and gives the slot's address.
// CHECK-LABEL: @front
// CHECK: "mtia.write_control"{{.*}} {register = "CB_SELECT"}
// CHECK-NEXT: %[[BASE:\w+]] = "mtia.read_control"() {register = "CB_FRONT"}
// CHECK-NEXT: scf.for %[[I:\w+]] =
// CHECK-NEXT: %[[AT:\w+]] = arith.addi %[[BASE]], %[[I]]
// CHECK: "mtia.load"(%[[AT]],
!m = memref<64xf32>
func.func @front(%n: i64) {
  "mtia.define_cb"() {cb = 3, offset = 16384, slots = 2, slot_bytes = 256} : () -> ()
  %x = "mtia.front"() {cb = 3} : () -> !m
  scf.for %i = %n to %n step %n : i64 {
    %v = "mtia.read"(%x, %i) : (!m, i64) -> f32
  }
  return
}

// -----

// With a command in the loop, the core waits on both sides of it: for its readers to write, and its writers to read.
// CHECK-LABEL: @around_a_command
// CHECK: scf.for
// CHECK: "mtia.read_control"() {register = "SCRATCH_WRITE"}
// CHECK: "mtia.store"
// CHECK-NEXT: "mtia.unary"
// CHECK: "mtia.read_control"() {register = "SCRATCH_READ"}
// CHECK: "mtia.load"
!m = memref<64xf32>
func.func @around_a_command(%n: i64, %value: f32) {
  %x = "mtia.scratch"() {offset = 16384} : () -> !m
  scf.for %i = %n to %n step %n : i64 {
    "mtia.write"(%x, %i, %value) : (!m, i64, f32) -> ()
    "mtia.unary"(%x, %x, %n) {function = "exp"} : (!m, !m, i64) -> ()
    %v = "mtia.read"(%x, %i) : (!m, i64) -> f32
  }
  return
}

// -----

// No command touches the bytes of %apart. %sharing takes over bytes that a command may still be using.
// CHECK-LABEL: @shared_bytes
// CHECK-NOT: mtia.read_control
// CHECK: "mtia.store"
// CHECK: "mtia.read_control"() {register = "SCRATCH_WRITE"}
// CHECK: "mtia.store"
!m = memref<64xf32>
func.func @shared_bytes(%n: i64, %value: f32) {
  %x = "mtia.scratch"() {offset = 16384} : () -> !m
  %apart = "mtia.scratch"() {offset = 16640} : () -> !m
  %sharing = "mtia.scratch"() {offset = 16384} : () -> !m
  "mtia.unary"(%x, %x, %n) {function = "exp"} : (!m, !m, i64) -> ()
  "mtia.write"(%apart, %n, %value) : (!m, i64, f32) -> ()
  "mtia.write"(%sharing, %n, %value) : (!m, i64, f32) -> ()
  return
}
