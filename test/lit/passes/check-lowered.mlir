// RUN: not mtiac opt %s --split-input-file -p check-lowered 2>&1 | FileCheck %s

// What is left of another dialect is an error at its own line.
// CHECK: check-lowered.mlir:6:8: error: math.tan has no code for the cores
llvm.func @left_over(%x: f32) {
  %y = math.tan %x : f32
  llvm.return
}

// -----

// CHECK-NOT: error
// CHECK: llvm.func @lowered
llvm.func @lowered(%x: f32) {
  %y = llvm.fadd %x, %x : f32
  llvm.return
}
