# RUN: %lower %s steal-programs | FileCheck %s

import mtiac
import mtiac.language as tl

F32, I32 = tl.pointer_type(tl.float32), tl.pointer_type(tl.int32)


# The scalar core claims each program and sends its number, and at the end -1. The vector core follows.
# CHECK-LABEL: @ragged.scalar_core
# CHECK: scf.while
# CHECK: "mtia.atomic_rmw"{{.*}}kind = "and"
# CHECK: "mtia.push"() {bytes = 32 : i64, cb = [[#CB:]] : i64}
# CHECK: "mtia.begin_program"
# CHECK: programs = "round_robin, and stolen
# CHECK: "mtia.write"(%{{\w+}}, %c0_i64, %c-1_i64)
# CHECK-LABEL: @ragged.vector_core
# CHECK: scf.while
# CHECK-NEXT: "mtia.front"() {cb = [[#CB]] : i64}
# CHECK-NOT: atomic
# CHECK: return
@mtiac.jit
def ragged(x: F32, lengths: I32):
    i = tl.arange(0, 1024)
    for row in range(tl.load(lengths + tl.program_id(0))):
        tl.store(x + (tl.program_id(0) * 64 + row) * 1024 + i, tl.load(lengths + row * 1024 + i) * 2.0)


# CHECK-LABEL: @even.scalar_core
# CHECK-NOT: atomic
@mtiac.jit
def even(x: F32, lengths: I32):
    i = tl.arange(0, 1024)
    for row in range(tl.load(lengths)):
        tl.store(x + (tl.program_id(0) * 64 + row) * 1024 + i, tl.load(lengths + row * 1024 + i) * 2.0)


# A thief might take the very program that it is waiting for.
# CHECK-LABEL: @polling.scalar_core
# CHECK-NOT: atomic
@mtiac.jit
def polling(x: F32, lengths: I32, turn: I32):
    i = tl.arange(0, 1024)
    for row in range(tl.load(lengths + tl.program_id(0))):
        tl.store(x + (tl.program_id(0) * 64 + row) * 1024 + i, tl.load(lengths + row * 1024 + i) * 2.0)
    tries = 0
    while tl.load(turn) != tl.program_id(0):
        tries += 1
    tl.store(turn + 1, tries)
    tl.store(turn, tl.program_id(0) + 1)
