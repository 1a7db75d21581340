"""The `tt` dialect: Triton's operations, under Triton's names and with its meaning.

A kernel is one `func.func` over `tt`, `arith`, `math` and `scf`, with every call inlined. Its arguments may carry
`tt.name`, `tt.type` (as in a signature), `tt.divisibility`, `tt.equals` and `tt.alias_group`.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from mtiac.dialects.mlir import ext, ir

Operand, Result = ext.Operand[Any], ext.Result[Any]


class Triton(ext.Dialect, name="tt"):
    pass


class PointerType(Triton.Type, name="ptr"):
    """A global address of an element."""

    pointee: ir.TypeAttr


def pointer(pointee: ir.Type) -> ir.Type:
    return PointerType.get(pointee)


def pointee_of(type_: ir.Type) -> ir.Type:
    return ir.TypeAttr(PointerType(type_).params[0]).value


class GetProgramId(Triton.Operation, name="get_program_id", traits=[ext.Pure]):
    axis: ir.IntegerAttr
    out: Result


class GetNumPrograms(Triton.Operation, name="get_num_programs", traits=[ext.Pure]):
    axis: ir.IntegerAttr
    out: Result


class MakeRange(Triton.Operation, name="make_range", traits=[ext.Pure]):
    start: ir.IntegerAttr
    end: ir.IntegerAttr
    out: Result


class Splat(Triton.Operation, name="splat", traits=[ext.Pure]):
    source: Operand
    out: Result


class Unsplat(Triton.Operation, name="unsplat", traits=[ext.Pure]):
    """The element of a tensor that has only one."""

    source: Operand
    out: Result


class ExpandDims(Triton.Operation, name="expand_dims", traits=[ext.Pure]):
    source: Operand
    axis: ir.IntegerAttr
    out: Result


class Broadcast(Triton.Operation, name="broadcast", traits=[ext.Pure]):
    """Repeats dimensions of size one; the rank stays."""

    source: Operand
    out: Result


class Reshape(Triton.Operation, name="reshape", traits=[ext.Pure]):
    source: Operand
    out: Result


class Trans(Triton.Operation, name="trans", traits=[ext.Pure]):
    """Dimension i of the result is dimension `order[i]` of the source."""

    source: Operand
    order: Any
    out: Result


class Join(Triton.Operation, name="join", traits=[ext.Pure]):
    """Stacks two tensors along a new last dimension."""

    left: Operand
    right: Operand
    out: Result


class Split(Triton.Operation, name="split", traits=[ext.Pure]):
    """Undoes `tt.join`."""

    source: Operand
    left: Result
    right: Result


class AddPtr(Triton.Operation, name="addptr", traits=[ext.Pure]):
    """Adds a signed number of elements, of any integer width above one, to each pointer."""

    base: Operand
    offset: Operand
    out: Result


class PtrToInt(Triton.Operation, name="ptr_to_int", traits=[ext.Pure]):
    source: Operand
    out: Result


class IntToPtr(Triton.Operation, name="int_to_ptr", traits=[ext.Pure]):
    source: Operand
    out: Result


class Bitcast(Triton.Operation, name="bitcast", traits=[ext.Pure]):
    """Changes what pointers point to."""

    source: Operand
    out: Result


class Load(Triton.Operation, name="load"):
    """Reads the lanes whose mask is true and takes the rest from `other`. Booleans are loaded and stored as i8.

    It may carry `volatile = true`, and `implicit_other = true` when the kernel gave a mask and no `other`.
    """

    pointers: Operand
    mask: Operand
    other: Operand
    out: Result


class Store(Triton.Operation, name="store"):
    pointers: Operand
    values: Operand
    mask: Operand


class AtomicRmw(Triton.Operation, name="atomic_rmw"):
    """Gives the old values, and zero in masked-off lanes.

    `kind` is and, or, xor, add, fadd, max, min, umax, umin or exch; `sem` is relaxed, acquire, release or acq_rel.
    """

    pointers: Operand
    values: Operand
    mask: Operand
    kind: ir.StringAttr
    sem: ir.StringAttr
    out: Result


class AtomicCas(Triton.Operation, name="atomic_cas"):
    """Compare and swap, on integers. Gives the old values."""

    pointers: Operand
    expected: Operand
    values: Operand
    sem: ir.StringAttr
    out: Result


class Barrier(Triton.Operation, name="barrier"):
    """The program's earlier global accesses finish before its later ones start."""


class Dot(Triton.Operation, name="dot", traits=[ext.Pure]):
    """c + a @ b, in two dimensions or batched in three.

    a and b are both f16, bf16 or f32 with c in f32; i8 with c in i32; or f64 with c in f64.
    `precision` (tf32, tf32x3, bf16x3, bf16x6 or ieee) is the least accuracy owed to f32 operands.
    """

    a: Operand
    b: Operand
    c: Operand
    precision: ir.StringAttr
    out: Result


# IRDL gives all the values of one variadic group the same type, so a list of mixed types is cut into several groups.
MIXED_GROUPS = 6


def _groups(name: str, kind: Any) -> dict[str, Any]:
    return {"__annotations__": {f"{name}{group}": Sequence[kind] for group in range(MIXED_GROUPS)}}


MixedOperands: Any = type("MixedOperands", (Triton.Operation,), _groups("sources", Operand))
MixedValues: Any = type("MixedValues", (MixedOperands,), _groups("outs", Result))


def segments(types: Sequence[ir.Type]) -> ir.Attribute:
    """The `operandSegmentSizes` or `resultSegmentSizes` of a reduction, a scan or their terminators."""
    sizes = [len(list(run)) for _, run in groupby(types)]
    return ir.DenseI32ArrayAttr.get(sizes + [0] * (MIXED_GROUPS - len(sizes)))


class Reduce(MixedValues, name="reduce", traits=[ext.Pure]):
    """Reduces tensors of one shape along `axis`; tensors of one dimension give scalars.

    The region takes one scalar for each source from the left, then as many from the right. It has no side effects.
    """

    axis: ir.IntegerAttr
    combine: ext.Region


class ReduceReturn(MixedOperands, name="reduce_return", traits=[ir.IsTerminatorTrait, ext.Pure]):
    pass


class Scan(MixedValues, name="scan", traits=[ext.Pure]):
    """An inclusive scan. Its region is like `tt.reduce`'s, with the running values as the left ones."""

    axis: ir.IntegerAttr
    reverse: ir.IntegerAttr
    combine: ext.Region


class ScanReturn(MixedOperands, name="scan_return", traits=[ir.IsTerminatorTrait, ext.Pure]):
    pass


class Gather(Triton.Operation, name="gather", traits=[ext.Pure]):
    """out[i, j] = source[indices[i, j], j] for axis 0, and so on."""

    source: Operand
    indices: Operand
    axis: ir.IntegerAttr
    out: Result


class Histogram(Triton.Operation, name="histogram", traits=[ext.Pure]):
    """Counts, as i32, how often each bin's number occurs among the live lanes of a vector of i32."""

    source: Operand
    mask: Operand
    out: Result


class MulHiUi(Triton.Operation, name="mulhiui", traits=[ext.Pure]):
    left: Operand
    right: Operand
    out: Result


class PreciseDivF(Triton.Operation, name="precise_divf", traits=[ext.Pure]):
    """Correctly rounded, where `arith.divf` on f32 may be off by two units in the last place."""

    left: Operand
    right: Operand
    out: Result


class Table(Triton.Operation, name="extern_elementwise", traits=[ext.Pure]):
    """A function of f32 that the SE has and `math` lacks: `symbol` is sigmoid or gelu."""

    source: Operand
    symbol: ir.StringAttr
    out: Result


class Print(Triton.Operation, name="print"):
    """Prints a line for each lane of its operands, which have one type; one line if there are none.

    `template` is a `str.format` template with a field for each operand, and `types` gives their signature types.
    """

    values: Sequence[Operand]
    template: ir.StringAttr
    types: Any


class Assert(Triton.Operation, name="assert"):
    """Stops the launch with `message` unless every lane is true."""

    condition: Operand
    message: ir.StringAttr
