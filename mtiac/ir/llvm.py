"""Building the few operations of upstream's `llvm` dialect that we emit ourselves. Addresses are i64."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from mtiac.ir import build
from mtiac.ir.mlir import ir
from mtiac.ir.types import bytes_of, integer, with_element

# The numbers of LLVM's enumerations.
_MONOTONIC, _SEQ_CST = 2, 7
_ATOMIC_KINDS = {
    "exch": 0,
    "add": 1,
    "and": 3,
    "or": 5,
    "xor": 6,
    "max": 7,
    "min": 8,
    "umax": 9,
    "umin": 10,
    "fadd": 11,
}


def _value(name: str, operands: Sequence[ir.Value], result: ir.Type, **attributes: Any) -> ir.Value:
    return build.create(f"llvm.{name}", operands, [result], **attributes).result


def opaque_bitcast(bits: ir.Value, type_: ir.Type) -> ir.Value:
    """One that MLIR does not fold."""
    return _value("bitcast", [_value("freeze", [bits], bits.type)], type_)


def pointer(address: ir.Value) -> ir.Value:
    return _value("inttoptr", [address], with_element(address.type, ir.Type.parse("!llvm.ptr")))


def offset_pointers(base: ir.Value, offsets: ir.Value) -> ir.Value:
    """A vector of pointers, so many bytes from one address."""
    start, from_operand = pointer(base), ir.DenseI32ArrayAttr.get([-(2**31)])
    type_ = with_element(offsets.type, start.type)
    return _value("getelementptr", [start, offsets], type_, elem_type=integer(8), rawConstantIndices=from_operand)


def _manner(type_: ir.Type, volatile: bool) -> dict[str, Any]:
    # Left to itself LLVM aligns i64 to four bytes, and would write a register in two halves.
    return {"alignment": bytes_of(type_)} | ({"volatile_": ir.UnitAttr.get()} if volatile else {})


def load(address: ir.Value, type_: ir.Type, volatile: bool = False) -> ir.Value:
    return _value("load", [pointer(address)], type_, **_manner(type_, volatile))


def store(address: ir.Value, value: ir.Value, volatile: bool = False) -> None:
    build.create("llvm.store", [value, pointer(address)], **_manner(value.type, volatile))


def fence() -> None:
    """Binds the compiler only: a core does its accesses in order anyway."""
    build.create("llvm.fence", ordering=_SEQ_CST, syncscope="singlethread")


@contextmanager
def fenced() -> Iterator[None]:
    fence()
    yield
    fence()


def atomic(kind: str, address: ir.Value, value: ir.Value) -> ir.Value:
    return _value("atomicrmw", [pointer(address), value], value.type, bin_op=_ATOMIC_KINDS[kind], ordering=_MONOTONIC)


def compare_and_swap(address: ir.Value, expected: ir.Value, value: ir.Value) -> ir.Value:
    pair = ir.Type.parse(f"!llvm.struct<({value.type}, i1)>")
    orderings = {"success_ordering": _MONOTONIC, "failure_ordering": _MONOTONIC}
    outcome = _value("cmpxchg", [pointer(address), expected, value], pair, **orderings)
    return _value("extractvalue", [outcome], value.type, position=[0])


def intrinsic(
    name: str, operands: Sequence[ir.Value], results: Sequence[ir.Type], aligned: Mapping[int, int] | None = None
) -> list[ir.Value]:
    """`aligned` gives the alignment of pointer operands, by position."""
    alignments = [{"llvm.align": aligned[n]} if aligned and n in aligned else {} for n in range(len(operands))]
    attributes = {
        "intrin": f"llvm.{name}",
        "arg_attrs": alignments,
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([len(operands), 0]),
        "op_bundle_sizes": ir.DenseI32ArrayAttr.get([]),
    }
    return list(build.create("llvm.call_intrinsic", operands, results, **attributes).results)
