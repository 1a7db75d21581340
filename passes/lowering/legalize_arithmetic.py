import struct
from dataclasses import dataclass

from mtiac.dialects import build
from mtiac.dialects.control import branch, new_block
from mtiac.dialects.edit import before, match_arguments, recreate, replace
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import bits_of, constant_of, is_elementwise, values_of, walk
from mtiac.passes.base import Pass

_MOVES_BITS = ("arith.select", "arith.bitcast")
_DIVISIONS = ("arith.divsi", "arith.divui", "arith.remsi", "arith.remui")
_QUIET_NAN = 0x7FC0


@dataclass(frozen=True)
class LegalizeArithmetic(Pass):
    """Rewrites the scalar operations that the cores lack, or that LLVM leaves undefined and GPUs do not.

    The cores carry BF16 as 16-bit integers and compute on it in FP32; an atomic 16-bit addition becomes a loop of
    swaps. An integer division by zero gives -1, and its remainder the dividend.

    Before:
        %z = arith.addf %x, %y : bf16
    After:
        %z = round_to_i16(arith.addf (bitcast(%x << 16), bitcast(%y << 16)) : f32)
    """

    def run(self, function: ir.Operation) -> None:
        for op in walk(function, "tt.mulhiui", "tt.precise_divf", "mtia.atomic_rmw", *_DIVISIONS):
            with before(op):
                lowered = _lower(op)
            if lowered is not None:
                replace(op, [lowered])
        for op in walk(function):
            computes = is_elementwise(op) and op.name not in _MOVES_BITS
            if computes and any(map(_is_bf16, (*op.operands, *op.results))):
                with before(op):
                    widened = _in_fp32(op)
                replace(op, [widened])
        _retype(function)


def _is_bf16(value: ir.Value) -> bool:
    return isinstance(value.type, ir.BF16Type)


def _lower(op: ir.Operation) -> ir.Value | None:
    if op.name == "tt.mulhiui":
        return build.create("arith.mului_extended", list(op.operands), [op.result.type] * 2).results[1]
    if op.name == "tt.precise_divf":
        return build.value("arith.divf", list(op.operands))
    if op.name in _DIVISIONS:
        return None if constant_of(op.operands[1]) else _divide_safely(op)
    return _add_by_swapping(op) if bits_of(op.result.type) == 16 and op.attributes["kind"].value == "fadd" else None


def _divide_safely(op: ir.Operation) -> ir.Value:
    """Masked-off lanes often divide by zero. LLVM would take that as licence to assume that their mask is true."""
    dividend, divisor = op.operands
    by_zero = build.compare("eq", divisor, build.constant(0, divisor.type))
    result = build.value(
        op.name, [dividend, build.value("arith.select", [by_zero, build.constant(1, divisor.type), divisor])]
    )
    as_on_gpus = dividend if "rem" in op.name else build.constant(-1, divisor.type)
    return build.value("arith.select", [by_zero, as_on_gpus, result])


def _add_by_swapping(op: ir.Operation) -> ir.Value:
    """An atomic 16-bit addition: guess the old bits, and swap in the sum until the guess is right.

    LLVM's own loop would start by reading the whole word, which may reach past the end of the array.
    """
    address, addend, mask = op.operands
    i16 = build.integer(16)
    retry = build.create("scf.while", [build.constant(0, i16)], [i16], 2)
    attempt, again = new_block(retry, 0, [i16]), new_block(retry, 1, [i16])
    with ir.InsertionPoint(attempt):
        (guess,) = attempt.arguments
        total = build.value("arith.addf", [build.value("arith.bitcast", [guess], addend.type), addend])
        swap = [address, guess, build.value("arith.bitcast", [total], i16)]
        (found,) = branch(mask, lambda: [build.value("mtia.atomic_cas", swap, sem="relaxed")], lambda: [guess], [i16])
        build.create("scf.condition", [build.compare("ne", found, guess), found])
    with ir.InsertionPoint(again):
        build.create("scf.yield", list(again.arguments))
    return build.value("arith.bitcast", [retry.result], addend.type)


def _in_fp32(op: ir.Operation) -> ir.Value:
    f32 = ir.F32Type.get()
    operands = [_widen(each) if _is_bf16(each) else each for each in op.operands]
    type_ = f32 if _is_bf16(op.result) else op.result.type
    if op.name in ("arith.extf", "arith.truncf") and operands[0].type == type_:
        wide = operands[0]
    elif op.name in ("arith.truncf", "arith.sitofp", "arith.uitofp") and bits_of(operands[0].type) > 16:
        wide = _round_to_odd(
            operands[0] if op.name == "arith.truncf" else build.value(op.name, operands, ir.F64Type.get())
        )
    else:
        wide = recreate(op, operands, [type_]).result
    return _round(wide) if _is_bf16(op.result) else wide


def _integer(name: str, value: ir.Value, number: int) -> ir.Value:
    return build.value(f"arith.{name}", [value, build.constant(number, value.type)])


def _widen(value: ir.Value) -> ir.Value:
    bits = build.value("arith.extui", [build.value("arith.bitcast", [value], build.integer(16))], build.integer(32))
    return build.value("arith.bitcast", [_integer("shli", bits, 16)], ir.F32Type.get())


def _round_to_odd(exact: ir.Value) -> ir.Value:
    """An FP32 whose last bit remembers that some were lost, so that rounding it again is as good as rounding once."""
    i32, nearest = build.integer(32), build.value("arith.truncf", [exact], ir.F32Type.get())
    got, wanted = (
        build.value("math.absf", [each]) for each in (build.value("arith.extf", [nearest], exact.type), exact)
    )
    over, off = (build.value("arith.extui", [build.compare(each, got, wanted)], i32) for each in ("ogt", "one"))
    truncated = build.value("arith.subi", [build.value("arith.bitcast", [nearest], i32), over])
    return build.value("arith.bitcast", [build.value("arith.ori", [truncated, off])], nearest.type)


def _round(value: ir.Value) -> ir.Value:
    """To nearest, ties to even."""
    bits = build.value("arith.bitcast", [value], build.integer(32))
    nudge = _integer("addi", _integer("andi", _integer("shrui", bits, 16), 1), 0x7FFF)
    top = build.value(
        "arith.trunci", [_integer("shrui", build.value("arith.addi", [bits, nudge]), 16)], build.integer(16)
    )
    kept = build.value("arith.select", [build.compare("uno", value, value), build.constant(_QUIET_NAN, top.type), top])
    return build.value("arith.bitcast", [kept], ir.BF16Type.get())


def _retype(function: ir.Operation) -> None:
    """By now BF16 values are only made, moved and reinterpreted."""
    i16 = build.integer(16)
    for op in walk(function, "arith.constant"):
        if _is_bf16(op.result):
            bits = struct.unpack("<I", struct.pack("<f", op.attributes["value"].value))[0] >> 16
            with before(op):
                integer = build.constant(bits, i16)
            replace(op, [integer])
    for op in walk(function):
        for value in filter(_is_bf16, values_of(op)):
            value.set_type(i16)
    match_arguments(function)
