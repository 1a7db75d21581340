"""The `tt` dialect: Triton's operations, under Triton's names and with its meaning.

A kernel is one `func.func` over `tt`, `arith`, `math` and `scf`, with every call inlined. Its arguments may carry
`tt.name`, `tt.type` (as in a signature), `tt.divisibility`, `tt.equals` and `tt.alias_group`.
"""

from mtiac.dialects.tt.arguments import Argument, arguments_of, describe_arguments
from mtiac.dialects.tt.arithmetic import Dot, Elementwise, MulHiUi, PreciseDivF, Precision, Symbol, Table
from mtiac.dialects.tt.base import (
    ANY_LANE,
    ON_FP8,
    Direction,
    PointerType,
    Triton,
    TritonOp,
    is_pointer,
    pointee_of,
    pointer,
)
from mtiac.dialects.tt.extensions import Copy, ExtractSlice, PidMapping, PidMappingReturn, ReReduce
from mtiac.dialects.tt.memory import (
    Access,
    AddPtr,
    AtomicCas,
    AtomicKind,
    AtomicRmw,
    Bitcast,
    IntToPtr,
    Load,
    Ordering,
    PointerCast,
    PtrToInt,
    Store,
)
from mtiac.dialects.tt.programs import Assert, Barrier, GetNumPrograms, GetProgramId, GridQuery, Print
from mtiac.dialects.tt.reductions import Combined, Combining, Histogram, Reduce, ReduceReturn, Scan, ScanReturn
from mtiac.dialects.tt.shapes import (
    Broadcast,
    ExpandDims,
    Gather,
    Join,
    MakeRange,
    Move,
    Rearrangement,
    Reshape,
    Splat,
    Split,
    Trans,
    Unsplat,
)
