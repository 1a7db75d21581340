# RUN: %lower %s convert-tt-to-mtia | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# A carried tensor is one buffer, which is filled before the loop and copied to at its end.
# CHECK-LABEL: @in_for
# CHECK: %[[X:\w+]] = "mtia.alloc"() {carried = true}
# CHECK-NEXT: "mtia.unary"(%[[X]], {{.*}} "fill"
# CHECK-NEXT: scf.for %{{\w+}} = %c0_i32 to %n step %c1_i32 : i32 {
# CHECK: "mtia.unary"(%[[NEXT:\w+]], %[[X]], {{.*}} "exp"
# CHECK-NEXT: "mtia.copy"(%[[X]], %[[NEXT]],
# CHECK: "mtia.dma_out"(%[[X]],
@mtiac.jit
def in_for(out: F32, n: tl.int32):
    x = tl.zeros([64], tl.float32)
    for _ in range(n):
        x = tl.exp(x)
    tl.store(out + tl.arange(0, 64), x)


# Tensors that change places are saved before either is overwritten.
# CHECK-LABEL: @swapping
# CHECK: %[[A:\w+]] = "mtia.alloc"() {carried = true}
# CHECK: %[[B:\w+]] = "mtia.alloc"() {carried = true}
# CHECK: scf.for
# CHECK: "mtia.copy"(%[[OLD_B:\w+]], %[[B]],
# CHECK: "mtia.copy"(%[[OLD_A:\w+]], %[[A]],
# CHECK: "mtia.copy"(%[[A]], %[[OLD_B]],
# CHECK: "mtia.copy"(%[[B]], %[[OLD_A]],
@mtiac.jit
def swapping(x: F32, n: tl.int32):
    i = tl.arange(0, 64)
    a, b = tl.load(x + i), tl.load(x + 64 + i)
    for _ in range(n):
        a, b = b, a
    tl.store(x + i, a - b)


# Both arms of a branch write the same buffer.
# CHECK-LABEL: @in_if
# CHECK: %[[Y:\w+]] = "mtia.alloc"() {carried = true}
# CHECK: "mtia.dma_in"
# CHECK: "mtia.copy"(%[[Y]],
# CHECK-NEXT: } else {
# CHECK-NEXT: "mtia.unary"(%[[Y]], {{.*}} "fill"
# CHECK: "mtia.dma_out"(%[[Y]],
@mtiac.jit
def in_if(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    y = tl.full([64], 1.0, tl.float32)
    if n > 0:
        y = tl.load(x + i)
    tl.store(out + i, y)


# The test of a `while`, its body and the code after it all share the buffer.
# CHECK-LABEL: @in_while
# CHECK: %[[Y:\w+]] = "mtia.alloc"() {carried = true}
# CHECK: scf.while
# CHECK: "mtia.reduce"(%{{\w+}}, %[[Y]],
# CHECK: scf.condition
# CHECK: "mtia.copy"(%[[Y]],
# CHECK: "mtia.dma_out"(%[[Y]],
@mtiac.jit
def in_while(x: F32):
    i = tl.arange(0, 64)
    y = tl.load(x + i)
    while tl.max(y, 0) > 1:
        y *= 0.5
    tl.store(x + i, y)


# A branch in a loop updates the loop's buffer, and its other arm does nothing.
# CHECK-LABEL: @sometimes
# CHECK: %[[X:\w+]] = "mtia.alloc"() {carried = true}
# CHECK-NOT: carried
# CHECK: scf.if
# CHECK: "mtia.copy"(%[[X]],
# CHECK-NOT: "mtia.copy"
# CHECK: return
@mtiac.jit
def sometimes(out: F32, n: tl.int32):
    x = tl.zeros([64], tl.float32)
    for step in range(n):
        if step % 3 == 0:
            x = tl.exp(x)
    tl.store(out + tl.arange(0, 64), x)
