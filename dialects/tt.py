"""The `tt` dialect: Triton's operations, under Triton's names and with its meaning.

A kernel is one `func.func` over `tt`, `arith`, `math` and `scf`, with every call inlined. Its arguments may carry
`tt.name`, `tt.type` (as in a signature), `tt.divisibility`, `tt.equals` and `tt.alias_group`.
"""

from collections.abc import Sequence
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
    return PointerType(type_).params[0].value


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
    """Operands, all of one shape: pointers, then optionally a mask, then optionally the value of masked-off lanes.

    Masked-off lanes are otherwise zero. `volatile = true` keeps it in place. Booleans are loaded and stored as i8.
    """

    inputs: Sequence[Operand]
    out: Result


class Store(Triton.Operation, name="store"):
    """Operands, all of one shape: pointers, values, then optionally a mask."""

    inputs: Sequence[Operand]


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


class Reduce(Triton.Operation, name="reduce", traits=[ext.Pure]):
    """Reduces tensors of one shape along `axis`; tensors of one dimension give scalars.

    The region takes one scalar for each source from the left, then as many from the right. It has no side effects.
    """

    sources: Sequence[Operand]
    axis: ir.IntegerAttr
    outs: Sequence[Result]
    combine: ext.Region


class ReduceReturn(Triton.Operation, name="reduce_return", traits=[ir.IsTerminatorTrait, ext.Pure]):
    values: Sequence[Operand]


class Scan(Triton.Operation, name="scan", traits=[ext.Pure]):
    """An inclusive scan. Its region is like `tt.reduce`'s, with the running values as the left ones."""

    sources: Sequence[Operand]
    axis: ir.IntegerAttr
    reverse: ir.IntegerAttr
    outs: Sequence[Result]
    combine: ext.Region


class ScanReturn(Triton.Operation, name="scan_return", traits=[ir.IsTerminatorTrait, ext.Pure]):
    values: Sequence[Operand]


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
    """Prints a line for each lane of its operands, which have one shape; one line if there are none.

    `template` is a `str.format` template with a field for each operand, and `types` gives their signature types.
    """

    values: Sequence[Operand]
    template: ir.StringAttr
    types: Any


class Assert(Triton.Operation, name="assert"):
    """Stops the launch with `message` unless every lane is true."""

    condition: Operand
    message: ir.StringAttr
