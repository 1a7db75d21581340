import struct
from collections.abc import Callable

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import branch, new_while
from mtiac.ir.definition import Trait
from mtiac.ir.edit import before, match_arguments, recreate, replace
from mtiac.ir.mlir import arith, func, ir, math, scf
from mtiac.ir.query import constant_of, values_of, walk
from mtiac.ir.rules import Patterns
from mtiac.ir.types import bits_of, integer
from mtiac.passes.base import Pass
from mtiac.passes.building.updates import BY_SIGN

_QUIET_NAN = 0x7FC0

_missing, _on_bf16 = Patterns(), Patterns()


class LegalizeArithmetic(Pass):
    """Rewrites the scalar operations that the cores lack, or that LLVM leaves undefined and GPUs do not.

    The cores carry BF16 as 16-bit integers and compute on it in FP32; an atomic 16-bit addition becomes a loop of
    swaps. An integer division by zero gives -1, and its remainder the dividend.

    Before:
        %z = arith.addf %x, %y : bf16
    After:
        %z = round_to_i16(arith.addf (bitcast(%x << 16), bitcast(%y << 16)) : f32)
    """

    def run(self, function: func.FuncOp) -> None:
        _missing.rewrite(function)
        _on_bf16.rewrite(function)
        _retype(function)


def _is_bf16(value: ir.Value) -> bool:
    return isinstance(value.type, ir.BF16Type)


@_missing(tt.Elementwise)
def _expanded(op: tt.Elementwise) -> ir.Value | None:
    """f(x) = what its definition says"""
    return op.expand()


@_missing(arith.DivSIOp, arith.DivUIOp, arith.RemSIOp, arith.RemUIOp)
def _divided_safely(op: ir.OpView) -> ir.Value | None:
    """a / b = select(b == 0, -1, a / select(b == 0, 1, b))

    Masked-off lanes often divide by zero. LLVM would take that as licence to assume that their mask is true.
    """
    if constant_of(op.rhs):
        return None
    type_ = op.rhs.type
    by_zero = build.compare("eq", op.rhs, build.constant(0, type_))
    result = type(op)(op.lhs, arith.select(by_zero, build.constant(1, type_), op.rhs)).result
    as_on_gpus = op.lhs if isinstance(op, arith.RemSIOp | arith.RemUIOp) else build.constant(-1, type_)
    return arith.select(by_zero, as_on_gpus, result)


@_missing(mtia.AtomicRmw)
def _extremum_by_sign(op: mtia.AtomicRmw) -> ir.Value | None:
    """fmax(p, x) = x < 0 ? umin(p, x) : max(p, x), since encodings order like signed integers or against unsigned"""
    if op.kind not in BY_SIGN:
        return None
    negative = build.compare("slt", op.value, build.constant(0, op.value.type))
    if_negative, if_not = BY_SIGN[op.kind]
    arms = (lambda: [op.like(kind=if_negative).out]), (lambda: [op.like(kind=if_not).out])
    return branch(negative, *arms, [op.out.type])[0]


@_missing(mtia.AtomicRmw)
def _added_by_swapping(op: mtia.AtomicRmw) -> ir.Value | None:
    """atomic_add(p, x) = guess the old bits, and swap in the sum until the guess is right; for 16-bit floats

    LLVM's own loop would start by reading the whole word, which may reach past the end of the array.
    """
    i16, type_ = integer(16), op.out.type
    if op.kind is not tt.AtomicKind.FADD or bits_of(type_) != 16:
        return None
    retry, attempt, again = new_while([build.constant(0, i16)])
    with ir.InsertionPoint(attempt):
        (guess,) = attempt.arguments
        total = arith.bitcast(i16, arith.addf(arith.bitcast(type_, guess), op.value))

        def swap() -> list[ir.Value]:
            relaxed = tt.Ordering.RELAXED
            return [mtia.AtomicCas(address=op.address, expected=guess, value=total, sem=relaxed, out=i16).out]

        (found,) = branch(op.mask, swap, lambda: [guess], [i16])
        scf.condition(build.compare("ne", found, guess), [found])
    with ir.InsertionPoint(again):
        scf.yield_(list(again.arguments))
    return arith.bitcast(type_, retry.result)


@_on_bf16(Trait.ELEMENTWISE)
def _in_fp32(op: ir.OpView) -> ir.Value | None:
    """f(x) = round(f(widen(x)))"""
    if isinstance(op, arith.SelectOp | arith.BitcastOp) or not any(map(_is_bf16, (*op.operands, *op.results))):
        return None
    operands = [_widen(each) if _is_bf16(each) else each for each in op.operands]
    first, type_ = operands[0], ir.F32Type.get() if _is_bf16(op.result) else op.result.type
    match op:
        case arith.ExtFOp() | arith.TruncFOp() if first.type == type_:
            wide = first
        case arith.TruncFOp() if bits_of(first.type) > 16:
            wide = _round_to_odd(first)
        case arith.SIToFPOp() | arith.UIToFPOp() if bits_of(first.type) > 16:
            wide = _round_to_odd(_integer_as_fp64(op, first))
        case _:
            wide = recreate(op, operands, [type_]).result
    return _round(wide) if _is_bf16(op.result) else wide


def _by(emit: Callable[..., ir.Value], value: ir.Value, number: int) -> ir.Value:
    return emit(value, build.constant(number, value.type))


def _widen(value: ir.Value) -> ir.Value:
    bits = arith.extui(integer(32), arith.bitcast(integer(16), value))
    return arith.bitcast(ir.F32Type.get(), _by(arith.shli, bits, 16))


def _integer_as_fp64(conversion: ir.OpView, value: ir.Value) -> ir.Value:
    """Rounded to odd: where FP64 would lose some of the low 11 bits, the bit above remembers them."""
    if bits_of(value.type) == 64:
        sticky = _by(arith.addi, _by(arith.andi, value, 0x7FF), 0x7FF)
        odd = _by(arith.andi, arith.ori(value, sticky), ~0x7FF)
        size = math.absi(value) if isinstance(conversion, arith.SIToFPOp) else value
        value = arith.select(build.compare("ult", size, build.constant(2**53, value.type)), value, odd)
    return recreate(conversion, [value], [ir.F64Type.get()]).result


def _round_to_odd(exact: ir.Value) -> ir.Value:
    """An FP32 whose last bit remembers that some were lost, so that rounding it again is as good as rounding once."""
    i32, nearest = integer(32), arith.truncf(ir.F32Type.get(), exact)
    got, wanted = map(math.absf, (arith.extf(exact.type, nearest), exact))
    over, off = (arith.extui(i32, build.compare(each, got, wanted)) for each in ("ogt", "one"))
    return arith.bitcast(nearest.type, arith.ori(arith.subi(arith.bitcast(i32, nearest), over), off))


def _round(value: ir.Value) -> ir.Value:
    """To nearest, ties to even."""
    bits = arith.bitcast(integer(32), value)
    nudge = _by(arith.addi, _by(arith.andi, _by(arith.shrui, bits, 16), 1), 0x7FFF)
    top = arith.trunci(integer(16), _by(arith.shrui, arith.addi(bits, nudge), 16))
    kept = arith.select(build.compare("uno", value, value), build.constant(_QUIET_NAN, top.type), top)
    return arith.bitcast(ir.BF16Type.get(), kept)


def _retype(function: func.FuncOp) -> None:
    """By now BF16 values are only made, moved and reinterpreted."""
    i16 = integer(16)
    for op in walk(function, arith.ConstantOp):
        if _is_bf16(op.result):
            with before(op):
                bits = build.constant(struct.unpack("<I", struct.pack("<f", constant_of(op.result)))[0] >> 16, i16)
            replace(op, [bits])
    for op in walk(function):
        for value in filter(_is_bf16, values_of(op)):
            value.set_type(i16)
    match_arguments(function)
