// RUN: not mtiac opt %s --split-input-file 2>&1 | FileCheck %s

// CHECK: error: 'mtia.pop' uses CB 1, which no mtia.define_cb before it defines
func.func @f(%n: i64) {
  "mtia.pop"() {cb = 1, bytes = 32} : () -> ()
  return
}

// -----

// CHECK: error: 'mtia.back' uses CB 1, which no mtia.define_cb before it defines
func.func @f(%n: i64) {
  %x = "mtia.back"() {cb = 1} : () -> memref<8xf32>
  "mtia.define_cb"() {cb = 1, offset = 16384, slots = 2, slot_bytes = 32} : () -> ()
  return
}

// -----

// CHECK: error: 'mtia.define_cb' defines CB 1 again
func.func @f(%n: i64) {
  "mtia.define_cb"() {cb = 1, offset = 16384, slots = 2, slot_bytes = 32} : () -> ()
  "mtia.define_cb"() {cb = 1, offset = 16384, slots = 2, slot_bytes = 32} : () -> ()
  return
}

// -----

// CHECK: error: 'mtia.define_cb' overlaps CB 1
func.func @f(%n: i64) {
  "mtia.define_cb"() {cb = 1, offset = 16384, slots = 2, slot_bytes = 32} : () -> ()
  "mtia.define_cb"() {cb = 2, offset = 16416, slots = 2, slot_bytes = 32} : () -> ()
  return
}

// -----

// CHECK: error: 'mtia.define_cb' needs a place and at least one slot
func.func @f(%n: i64) {
  "mtia.define_cb"() {cb = 1, offset = 16384, slots = 0, slot_bytes = 32} : () -> ()
  return
}

// -----

// CHECK: error: 'mtia.define_cb' cannot be inside a loop or a branch
func.func @f(%n: i64) {
  scf.for %i = %n to %n step %n : i64 {
    "mtia.define_cb"() {cb = 1, offset = 16384, slots = 2, slot_bytes = 32} : () -> ()
  }
  return
}

// -----

// CHECK: error: 'mtia.front' gives 64 bytes, and a slot of CB 1 has 32
func.func @f(%n: i64) {
  "mtia.define_cb"() {cb = 1, offset = 16384, slots = 2, slot_bytes = 32} : () -> ()
  %x = "mtia.front"() {cb = 1} : () -> memref<16xf32>
  return
}

// -----

// CHECK: error: 'mtia.push' moves by 16 bytes, and a slot of CB 1 has 32
func.func @f(%n: i64) {
  "mtia.define_cb"() {cb = 1, offset = 16384, slots = 2, slot_bytes = 32} : () -> ()
  "mtia.push"() {cb = 1, bytes = 16} : () -> ()
  return
}

// -----

// CHECK: error: 'mtia.pop' would wait for ever, since nothing pushes CB 1
func.func @f(%n: i64) {
  "mtia.define_cb"() {cb = 1, offset = 16384, slots = 2, slot_bytes = 32} : () -> ()
  "mtia.pop"() {cb = 1, bytes = 32} : () -> ()
  return
}

// -----

// CHECK: error: 'mtia.wait' uses a slot of CB 1 that has been pushed
func.func @f(%n: i64) {
  "mtia.define_cb"() {cb = 1, offset = 16384, slots = 2, slot_bytes = 32} : () -> ()
  %x = "mtia.back"() {cb = 1} : () -> memref<8xf32>
  "mtia.push"() {cb = 1, bytes = 32} : () -> ()
  "mtia.wait"(%x) : (memref<8xf32>) -> ()
  return
}

// -----

// CHECK: error: 'mtia.wait' uses a slot of CB 1 that has been popped
func.func @f(%n: i64) {
  "mtia.define_cb"() {cb = 1, offset = 16384, slots = 2, slot_bytes = 32} : () -> ()
  "mtia.push"() {cb = 1, bytes = 32} : () -> ()
  %x = "mtia.front"() {cb = 1} : () -> memref<8xf32>
  "mtia.pop"() {cb = 1, bytes = 32} : () -> ()
  scf.for %i = %n to %n step %n : i64 {
    "mtia.wait"(%x) : (memref<8xf32>) -> ()
  }
  return
}
