"""The `tt` dialect: Triton's operations, under Triton's names and with its meaning.

A kernel is one `func.func` over `tt`, `arith`, `math` and `scf`, with every call inlined. Its arguments may carry
`tt.name`, `tt.type` (as in a signature), `tt.divisibility`, `tt.equals` and `tt.alias_group`.
"""

# mypy: disable-error-code="attr-defined"

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from mtiac.dialects.build import element_of, integer, shape_of, tensor, with_element
from mtiac.dialects.mlir import ext, ir
from mtiac.dialects.verify import has_axis, one_of, require

Operand, Result = ext.Operand[Any], ext.Result[Any]

ACCESS_OPS = ("tt.load", "tt.store", "tt.atomic_rmw", "tt.atomic_cas")
POINTER_CASTS = ("tt.ptr_to_int", "tt.int_to_ptr", "tt.bitcast")

ATOMIC_KINDS = ("and", "or", "xor", "add", "fadd", "max", "min", "umax", "umin", "exch")
ORDERINGS = ("relaxed", "acquire", "release", "acq_rel")
DIRECTIONS = ("down", "right")


class Triton(ext.Dialect, name="tt"):
    pass


class PointerType(Triton.Type, name="ptr"):
    """A global address of an element."""

    pointee: ir.TypeAttr


def pointer(pointee: ir.Type) -> ir.Type:
    return PointerType.get(pointee)


def pointee_of(type_: ir.Type) -> ir.Type:
    return ir.TypeAttr(PointerType(type_).params[0]).value


def _types(op: ir.OpView) -> list[ir.Type]:
    """Of the operands, then of the results."""
    return [each.type for each in (*op.operands, *op.results)]


def _expect(op: ir.OpView, *expected: ir.Type) -> bool:
    found = _types(op)
    if found == list(expected):
        return True
    return require(op, False, f"needs types {', '.join(map(str, expected))}, not {', '.join(map(str, found))}")


def may_broadcast(op: ir.OpView) -> bool:
    """Verifies the `direction` of a read that has one."""
    return "direction" not in op.attributes or one_of(op, "direction", DIRECTIONS)


def _holds(op: ir.OpView, type_: ir.Type, kind: type, what: str) -> bool:
    return require(op, isinstance(element_of(type_), kind), f"needs {what}, not {type_}")


def _is_pointers(op: ir.OpView, type_: ir.Type) -> bool:
    return _holds(op, type_, PointerType, "pointers")


def _keeps_element(op: ir.OpView) -> bool:
    source, out = _types(op)
    return _expect(op, source, with_element(out, element_of(source)))


def _keeps_tensor(op: ir.OpView) -> bool:
    source, _ = _types(op)
    return require(op, bool(shape_of(source)), "needs a tensor") and _expect(op, source, source)


def _region_fits(op: ir.OpView, takes: list[ir.Type], gives: list[ir.Type]) -> bool:
    """Whether it is one block of these types, which ends in the operation's own terminator."""
    blocks = list(op.regions[0].blocks)
    if len(blocks) != 1 or not len(blocks[0].operations):
        return False
    end, arguments = blocks[0].operations[-1], [each.type for each in blocks[0].arguments]
    return end.name == f"{op.OPERATION_NAME}_return" and (arguments, _types(end)) == (takes, gives)


def _data(pointers: ir.Type) -> ir.Type:
    return with_element(pointers, pointee_of(element_of(pointers)))


def _mask(type_: ir.Type) -> ir.Type:
    return with_element(type_, integer(1))


def _without(shape: Sequence[int], axis: int) -> list[int]:
    return [size for index, size in enumerate(shape) if index != axis]


class GetProgramId(Triton.Operation, name="get_program_id", traits=[ext.Pure]):
    """The running program's place along an axis of the grid."""

    axis: ir.IntegerAttr
    out: Result

    def verify_invariants(self) -> bool:
        return has_axis(self, 3) and _expect(self, integer(32))


class GetNumPrograms(Triton.Operation, name="get_num_programs", traits=[ext.Pure]):
    """The grid's size along an axis."""

    axis: ir.IntegerAttr
    out: Result

    def verify_invariants(self) -> bool:
        return has_axis(self, 3) and _expect(self, integer(32))


class MakeRange(Triton.Operation, name="make_range", traits=[ext.Pure]):
    """The integers from `start` up to but without `end`."""

    start: ir.IntegerAttr
    end: ir.IntegerAttr
    out: Result

    def verify_invariants(self) -> bool:
        size = self.end.value - self.start.value
        return require(self, size > 0, "needs `start` below `end`") and _expect(self, tensor([size], integer(32)))


class Splat(Triton.Operation, name="splat", traits=[ext.Pure]):
    """A scalar in every lane."""

    source: Operand
    out: Result

    def verify_invariants(self) -> bool:
        out = self.out.type
        return require(self, bool(shape_of(out)), "gives a tensor") and _expect(self, element_of(out), out)


class Unsplat(Triton.Operation, name="unsplat", traits=[ext.Pure]):
    """The element of a tensor that has only one."""

    source: Operand
    out: Result

    def verify_invariants(self) -> bool:
        source = self.source.type
        single = set(shape_of(source)) == {1}
        return require(self, single, "needs a tensor of one element") and _expect(self, source, element_of(source))


class ExpandDims(Triton.Operation, name="expand_dims", traits=[ext.Pure]):
    """Adds a dimension of size one at `axis`."""

    source: Operand
    axis: ir.IntegerAttr
    out: Result

    def verify_invariants(self) -> bool:
        source, shape, axis = self.source.type, shape_of(self.source.type), self.axis.value
        wider = tensor([*shape[:axis], 1, *shape[axis:]], element_of(source))
        return has_axis(self, len(shape) + 1) and _expect(self, source, wider)


class Broadcast(Triton.Operation, name="broadcast", traits=[ext.Pure]):
    """Repeats dimensions of size one; the rank stays."""

    source: Operand
    out: Result

    def verify_invariants(self) -> bool:
        source, out = _types(self)
        old, new = shape_of(source), shape_of(out)
        fits = len(old) == len(new) and all(a in (1, b) for a, b in zip(old, new, strict=True))
        return require(self, fits, "only repeats dimensions of size one") and _keeps_element(self)


class Reshape(Triton.Operation, name="reshape", traits=[ext.Pure]):
    """The same elements in the same order, in another shape."""

    source: Operand
    out: Result

    def verify_invariants(self) -> bool:
        old, new = (math.prod(shape_of(each)) for each in _types(self))
        return require(self, old == new, "keeps the number of elements") and _keeps_element(self)


class Trans(Triton.Operation, name="trans", traits=[ext.Pure]):
    """Dimension i of the result is dimension `order[i]` of the source."""

    source: Operand
    order: Any
    out: Result

    def verify_invariants(self) -> bool:
        source, shape, order = self.source.type, shape_of(self.source.type), list(self.order)
        valid = require(self, sorted(order) == list(range(len(shape))), "needs a permutation of the dimensions")
        return valid and _expect(self, source, tensor([shape[each] for each in order], element_of(source)))


class Join(Triton.Operation, name="join", traits=[ext.Pure]):
    """Stacks two tensors along a new last dimension."""

    left: Operand
    right: Operand
    out: Result

    def verify_invariants(self) -> bool:
        half = self.left.type
        return _expect(self, half, half, tensor([*shape_of(half), 2], element_of(half)))


class Split(Triton.Operation, name="split", traits=[ext.Pure]):
    """Undoes `tt.join`."""

    source: Operand
    left: Result
    right: Result

    def verify_invariants(self) -> bool:
        half = self.left.type
        return _expect(self, tensor([*shape_of(half), 2], element_of(half)), half, half)


class AddPtr(Triton.Operation, name="addptr", traits=[ext.Pure]):
    """Adds a signed number of elements, of any integer width above one, to each pointer."""

    base: Operand
    offset: Operand
    out: Result

    def verify_invariants(self) -> bool:
        base, offset = self.base.type, element_of(self.offset.type)
        wide = require(self, isinstance(offset, ir.IntegerType) and offset.width > 1, "needs integer offsets")
        return wide and _is_pointers(self, base) and _expect(self, base, with_element(base, offset), base)


class PtrToInt(Triton.Operation, name="ptr_to_int", traits=[ext.Pure]):
    """The addresses, as i64."""

    source: Operand
    out: Result

    def verify_invariants(self) -> bool:
        source = self.source.type
        return _is_pointers(self, source) and _expect(self, source, with_element(source, integer(64)))


class IntToPtr(Triton.Operation, name="int_to_ptr", traits=[ext.Pure]):
    """Pointers to these addresses, which may lie in any array."""

    source: Operand
    out: Result

    def verify_invariants(self) -> bool:
        out = self.out.type
        return _is_pointers(self, out) and _expect(self, with_element(out, integer(64)), out)


class Bitcast(Triton.Operation, name="bitcast", traits=[ext.Pure]):
    """Changes what pointers point to."""

    source: Operand
    out: Result

    def verify_invariants(self) -> bool:
        source, out = _types(self)
        pointers = _is_pointers(self, source) and _is_pointers(self, out)
        return pointers and _expect(self, source, with_element(source, element_of(out)))


class Load(Triton.Operation, name="load"):
    """Reads the lanes whose mask is true and takes the rest from `other`. Booleans are loaded and stored as i8.

    It may carry `volatile = true`, and `implicit_other = true` when the kernel gave a mask and no `other`.
    """

    pointers: Operand
    mask: Operand
    other: Operand
    out: Result

    def verify_invariants(self) -> bool:
        at = self.pointers.type
        typed = _is_pointers(self, at) and _expect(self, at, _mask(at), _data(at), _data(at))
        return typed and may_broadcast(self)


class Store(Triton.Operation, name="store"):
    """Writes the lanes whose mask is true."""

    pointers: Operand
    values: Operand
    mask: Operand

    def verify_invariants(self) -> bool:
        at = self.pointers.type
        return _is_pointers(self, at) and _expect(self, at, _data(at), _mask(at))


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

    def verify_invariants(self) -> bool:
        at = self.pointers.type
        return (
            one_of(self, "kind", ATOMIC_KINDS)
            and one_of(self, "sem", ORDERINGS)
            and _is_pointers(self, at)
            and _expect(self, at, _data(at), _mask(at), _data(at))
        )


class AtomicCas(Triton.Operation, name="atomic_cas"):
    """Compare and swap, on integers. Gives the old values."""

    pointers: Operand
    expected: Operand
    values: Operand
    sem: ir.StringAttr
    out: Result

    def verify_invariants(self) -> bool:
        at = self.pointers.type
        return (
            one_of(self, "sem", ORDERINGS)
            and _is_pointers(self, at)
            and _holds(self, _data(at), ir.IntegerType, "integers")
            and _expect(self, at, *[_data(at)] * 3)
        )


class Barrier(Triton.Operation, name="barrier"):
    """The program's earlier global accesses finish before its later ones start. With `all_pes`, on every PE."""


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

    def verify_invariants(self) -> bool:
        a, b, c, _ = _types(self)
        element, left, right = element_of(a), shape_of(a), shape_of(b)
        sums = {"f16": "f32", "bf16": "f32", "f32": "f32", "f64": "f64", "i8": "i32"}.get(str(element))
        return (
            one_of(self, "precision", ("tf32", "tf32x3", "bf16x3", "bf16x6", "ieee"))
            and require(self, len(left) in (2, 3) and bool(right), "needs two or three dimensions")
            and require(self, sums == str(element_of(c)), f"cannot sum products of {element} in {element_of(c)}")
            and _expect(
                self,
                a,
                tensor([*left[:-2], left[-1], right[-1]], element),
                *[tensor([*left[:-1], right[-1]], element_of(c))] * 2,
            )
        )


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


def _verify_combining(op: ir.OpView, keeps_axis: bool) -> bool:
    sources = [each.type for each in op.operands]
    if not (require(op, bool(sources), "needs a source") and has_axis(op, len(shape_of(sources[0])))):
        return False
    shape, scalars = shape_of(sources[0]), [element_of(each) for each in sources]
    result_shape = shape if keeps_axis else _without(shape, op.attributes["axis"].value)
    if not _expect(op, *(tensor(each, scalar) for each in (shape, result_shape) for scalar in scalars)):
        return False
    fits = _region_fits(op, scalars * 2, scalars)
    return require(op, fits, "needs a region that takes two scalars for each source and returns one")


class Reduce(MixedValues, name="reduce", traits=[ext.Pure]):
    """Reduces tensors of one shape along `axis`; tensors of one dimension give scalars.

    The region takes one scalar for each source from the left, then as many from the right. It has no side effects.
    """

    axis: ir.IntegerAttr
    combine: ext.Region

    def verify_invariants(self) -> bool:
        return _verify_combining(self, keeps_axis=False)


class ReduceReturn(MixedOperands, name="reduce_return", traits=[ir.IsTerminatorTrait, ext.Pure]):
    """Gives a reduction's combined values."""


class Scan(MixedValues, name="scan", traits=[ext.Pure]):
    """An inclusive scan. Its region is like `tt.reduce`'s, with the running values as the left ones."""

    axis: ir.IntegerAttr
    reverse: ir.IntegerAttr
    combine: ext.Region

    def verify_invariants(self) -> bool:
        return _verify_combining(self, keeps_axis=True)


class ScanReturn(MixedOperands, name="scan_return", traits=[ir.IsTerminatorTrait, ext.Pure]):
    """Gives a scan's combined values."""


class Gather(Triton.Operation, name="gather", traits=[ext.Pure]):
    """out[i, j] = source[indices[i, j], j] for axis 0, and so on."""

    source: Operand
    indices: Operand
    axis: ir.IntegerAttr
    out: Result

    def verify_invariants(self) -> bool:
        source, indices, _ = _types(self)
        old, new, axis = shape_of(source), shape_of(indices), self.axis.value
        fits = len(old) == len(new) and _without(old, axis) == _without(new, axis)
        return (
            has_axis(self, len(old))
            and _holds(self, indices, ir.IntegerType, "integer indices")
            and require(self, fits, "needs shapes that differ only along its axis")
            and _expect(self, source, indices, with_element(indices, element_of(source)))
        )


class Histogram(Triton.Operation, name="histogram", traits=[ext.Pure]):
    """Counts, as i32, how often each bin's number occurs among the live lanes of a vector of i32."""

    source: Operand
    mask: Operand
    out: Result

    def verify_invariants(self) -> bool:
        source, _, out = _types(self)
        vectors = require(self, len(shape_of(source)) == len(shape_of(out)) == 1, "works on vectors")
        return vectors and _expect(
            self, with_element(source, integer(32)), _mask(source), with_element(out, integer(32))
        )


class MulHiUi(Triton.Operation, name="mulhiui", traits=[ext.Pure]):
    """The high half of an unsigned product."""

    left: Operand
    right: Operand
    out: Result

    def verify_invariants(self) -> bool:
        return _holds(self, self.out.type, ir.IntegerType, "integers") and _expect(self, *[self.out.type] * 3)


class PreciseDivF(Triton.Operation, name="precise_divf", traits=[ext.Pure]):
    """Correctly rounded, where `arith.divf` on f32 may be off by two units in the last place."""

    left: Operand
    right: Operand
    out: Result

    def verify_invariants(self) -> bool:
        return _holds(self, self.out.type, ir.FloatType, "floats") and _expect(self, *[self.out.type] * 3)


class Table(Triton.Operation, name="extern_elementwise", traits=[ext.Pure]):
    """A function of f32 that the SE has and `math` lacks: `symbol` is sigmoid or gelu."""

    source: Operand
    symbol: ir.StringAttr
    out: Result

    def verify_invariants(self) -> bool:
        floats = with_element(self.source.type, ir.F32Type.get())
        return one_of(self, "symbol", ("sigmoid", "gelu")) and _expect(self, floats, floats)


class Print(Triton.Operation, name="print"):
    """Prints a line for each lane of its operands, which have one type; one line if there are none.

    `template` is a `str.format` template with a field for each operand, and `types` gives their signature types.
    """

    values: Sequence[Operand]
    template: ir.StringAttr
    types: Any

    def verify_invariants(self) -> bool:
        return require(self, len(self.types) == len(self.operands), "needs a signature type for each operand")


class Assert(Triton.Operation, name="assert"):
    """Stops the launch with `message` unless every lane is true."""

    condition: Operand
    message: ir.StringAttr

    def verify_invariants(self) -> bool:
        return _expect(self, _mask(self.condition.type))


# The MTIA extensions. A `tt.load` with `direction` (right or down) is one read for a whole row or column of PEs.


class ExtractSlice(Triton.Operation, name="extract_slice", traits=[ext.Pure]):
    """The part of `source` with the result's shape that starts at `offsets`, which are i64 and keep it inside."""

    source: Operand
    offsets: Sequence[Operand]
    out: Result

    def verify_invariants(self) -> bool:
        source, *_, out = _types(self)
        old, new = shape_of(source), shape_of(out)
        fits = len(old) == len(new) > 0 and all(part <= whole for part, whole in zip(new, old, strict=True))
        return require(self, fits, "needs a result that fits in its source") and _expect(
            self, source, *[integer(64)] * len(old), with_element(out, element_of(source))
        )


class Copy(Triton.Operation, name="copy", traits=[ext.Pure]):
    """The same values in a buffer of their own."""

    source: Operand
    out: Result

    def verify_invariants(self) -> bool:
        return _keeps_tensor(self)


class ReReduce(Triton.Operation, name="re_reduce"):
    """The sum of an f32 or i32 tensor over this PE and those before it in `direction`: right or down."""

    source: Operand
    direction: ir.StringAttr
    out: Result

    def verify_invariants(self) -> bool:
        summable = str(element_of(self.source.type)) in ("f32", "i32")
        return (
            one_of(self, "direction", DIRECTIONS) and require(self, summable, "sums f32 or i32") and _keeps_tensor(self)
        )


class PidMapping(Triton.Operation, name="pid_mapping"):
    """The author's own deal of programs to PEs, first in the kernel.

    The region takes a PE's number, its turn from zero, the number of PEs and the number of programs, all i64. It gives
    that turn's program as an i64; the PE is done at the first that is not in the grid.
    """

    deal: ext.Region

    def verify_invariants(self) -> bool:
        fits = _region_fits(self, [integer(64)] * 4, [integer(64)])
        return require(self, fits, "needs a region that takes four i64 and returns one")


class PidMappingReturn(Triton.Operation, name="pid_mapping_return", traits=[ir.IsTerminatorTrait, ext.Pure]):
    """Gives the program of a turn."""

    program: Operand
