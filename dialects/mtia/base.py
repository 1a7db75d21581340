"""The dialect, and the notes that its passes leave on upstream's operations."""

from enum import IntEnum

from mtiac.ir.attributes import Note
from mtiac.ir.definition import Op
from mtiac.ir.mlir import ext
from mtiac.target.registers import SCALAR_CORE, VECTOR_CORE

PROGRAMS: Note[str | None] = Note("programs", None)  # on the loop over a PE's programs: how they are dealt
RUNS = "runs"  # in place of that, on the loop inside it that cuts merged programs into runs that are alike
PROGRAM_AXIS: Note[int | None] = Note("program_axis", None)  # on what gives a program's id
BATCHES = Note("batches", False)  # on a loop whose body is some turns, at least one, of the loop in it
IN_RANGE = Note("in_range", False)  # on a conversion of floats to bytes that surely hold them
AT_MOST: Note[int | None] = Note("at_most", None)  # on one of floats that are whole, and between zero and this
# On a function:
KERNEL: Note[str | None] = Note("mtia.kernel", None)  # whose share it is, once each core has its own
FUNCTION_CORE = Note("mtia.core", VECTOR_CORE)
MERGED = Note("mtia.merged", 1)  # how many programs its tensors have room for
LOCAL_BYTES = Note("mtia.local_bytes", 0)
SPILL_BYTES = Note("mtia.spill_bytes", 0)
# On the module, once it is lowered: what a launch needs, as JSON.
METADATA = Note("mtia.metadata", "")


class Mtia(ext.Dialect, name="mtia"):
    pass


class Core(IntEnum):
    SCALAR = SCALAR_CORE
    VECTOR = VECTOR_CORE


class MtiaOp(Op, dialect=Mtia):
    pass


class OnCore(MtiaOp):
    """An effect that one core has. Each core repeats the scalar work that its effects need."""

    core: Core = Core.VECTOR
