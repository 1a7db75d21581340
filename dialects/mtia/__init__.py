"""The `mtia` dialect: the chip's buffers, commands and registers.

Addresses, offsets and sizes are i64, and offsets count bytes. A command's operands are views, or scalars where the SE
takes an immediate. Its `sizes` say how much of each dimension it works on.

`groups` lists the alias groups that a global access may touch, and `why` says why it is not DMA. `core = 0` gives an
effect to the scalar core; the rest are the vector core's, and each core repeats the scalar work that it needs. On
upstream's operations, `programs` marks the loop over a PE's programs, and `program_axis` a program's id.
"""

from mtiac.dialects.mtia.accesses import (
    Access,
    Atomic,
    AtomicCas,
    AtomicRmw,
    Load,
    MaskBits,
    Store,
    Update,
    VectorAccess,
    VectorLoad,
    VectorStore,
)
from mtiac.dialects.mtia.base import (
    AT_MOST,
    BATCHES,
    FUNCTION_CORE,
    IN_RANGE,
    KERNEL,
    LOCAL_BYTES,
    MERGED,
    METADATA,
    PROGRAM_AXIS,
    PROGRAMS,
    RUNS,
    SPILL_BYTES,
    Core,
    Mtia,
    MtiaOp,
    OnCore,
)
from mtiac.dialects.mtia.buffers import (
    Alloc,
    Banks,
    Lanes,
    Place,
    Read,
    Scratch,
    Spill,
    View,
    Wait,
    Write,
    Yield,
    accesses_of,
    buffer_bytes,
    buffer_of,
)
from mtiac.dialects.mtia.circular import Advance, Back, DefineCb, Front, Pop, Push, Slot
from mtiac.dialects.mtia.commands import (
    Binary,
    Command,
    Compute,
    Copy,
    Dma,
    DmaIn,
    DmaOut,
    Drain,
    Matmul,
    Prefetch,
    Reduce,
    ReReduce,
    SeCommand,
    SeFunction,
    Ternary,
    Unary,
)
from mtiac.dialects.mtia.launch import BeginProgram, LaunchValue, Message, PeId
from mtiac.dialects.mtia.registers import Issue, ReadControl, Set, WriteControl
from mtiac.dialects.mtia.tensors import (
    Concat,
    DeadTail,
    Dot,
    Fetched,
    Fold,
    Prefix,
    Program,
    Reduction,
    RunLength,
    SelectWithin,
    Table,
    Unpack,
)
