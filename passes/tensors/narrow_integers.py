from dataclasses import dataclass
from functools import cache
from math import prod

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import before, next_to, recreate, redirect
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import constant_of, is_a, owner_of, predicate_of, producer, walk
from mtiac.ir.types import bits_of, element_of, integer, is_bool, is_integer, is_tensor, shape_of, with_element
from mtiac.passes.analysis.intervals import Interval, Intervals
from mtiac.passes.analysis.layout import is_formula, is_uniform, look_through
from mtiac.passes.analysis.units import EXACT, FEWEST_SE_LANES, is_fp32, is_se_float, sole_combiner
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import scalar_of, splat

_EXTENSIONS = (arith.ExtSIOp, arith.ExtUIOp)
_MODULAR = (arith.AddIOp, arith.SubIOp, arith.MulIOp, arith.AndIOp, arith.OrIOp, arith.XOrIOp)
_FOR_FLOATS = {
    **{arith.AddIOp: arith.addf, arith.SubIOp: arith.subf, arith.MulIOp: arith.mulf},
    **dict.fromkeys((arith.MinSIOp, arith.MinUIOp), arith.minnumf),
    **dict.fromkeys((arith.MaxSIOp, arith.MaxUIOp), arith.maxnumf),
}
_FOR_BOOLEANS = {arith.AndIOp: arith.minnumf, arith.OrIOp: arith.maxnumf}


@dataclass(frozen=True)
class NarrowIntegers(Pass):
    """Computes on small integers where that is cheapest: as floats on the SE, or in narrow lanes of the vector core.

    FP32 is exact up to 2**24, so counts, positions and quantised values come out the same. The SE works on as many
    floats in a cycle as the vector core does on bytes.

    Before:
        %count = tt.reduce addi (arith.extui %mask : i32)
        %w = arith.sitofp (arith.andi (arith.extui %bytes : i32), 15) : f16
    After:
        %count = arith.fptosi (tt.reduce addf (arith.uitofp %mask : f32))
        %w = arith.truncf (arith.sitofp (arith.andi %bytes, 15 : i8) : f32) : f16
    """

    def run(self, function: func.FuncOp) -> None:
        forms = _Forms()
        for op in walk(function, tt.Combining, arith.SIToFPOp, arith.UIToFPOp, arith.TruncIOp, arith.CmpIOp):
            source = next(iter(op.operands))
            if is_tensor(source) and is_integer(source.type) and prod(shape_of(source.type)) >= FEWEST_SE_LANES:
                with before(op):
                    found = _rewritten(op, forms)
                if found is not None:
                    # Erasing it is left to `canonicalize`, since the tables may still refer to it.
                    redirect(op.result, found)


def _rewritten(op: ir.OpView, forms: "_Forms") -> ir.Value | None:
    match op:
        case tt.Combining():
            return _combined_as_floats(op, forms)
        case arith.CmpIOp():
            return _compared_as_bytes(op, forms)
        case arith.TruncIOp():
            return forms.narrow(op.in_, bits_of(op.out.type)) if is_integer(op.out.type, 8, 16) else None
    signed, known = isinstance(op, arith.SIToFPOp), forms.intervals[op.in_]
    if is_bool(op.in_.type) or not is_se_float(op.out.type):
        return None
    if not signed and known.low < 0:
        floats = forms.of_unsigned_bytes(op.in_) if is_integer(op.in_.type, 8) else None
    else:
        floats = forms.floats(op.in_) if known.largest <= EXACT else None
    return floats if floats is None or is_fp32(op.out.type) else arith.truncf(op.out.type, floats)


def _combined_as_floats(op: tt.Combining, forms: "_Forms") -> ir.Value | None:
    source, kind = op.sources[0], type(sole_combiner(op))
    combine, known = (_FOR_BOOLEANS if is_bool(source.type) else _FOR_FLOATS).get(kind), forms.intervals[source]
    if kind is arith.AddIOp:
        count = shape_of(source.type)[op.axis]
        known |= Interval(known.low * count, known.high * count)
    is_unsigned = kind in (arith.MinUIOp, arith.MaxUIOp)
    if combine in (None, arith.mulf, arith.subf) or known.largest > EXACT or (is_unsigned and known.low < 0):
        return None
    if not (is_bool(source.type) or known.fits(bits_of(source.type))):
        return None
    floats = recreate(op, [forms.floats(source)], [_fp32(op.result)])
    floats.combine_by(lambda left, right: [combine(left, right)])
    if is_bool(source.type):
        return build.compare("une", floats.result, build.constant(0, floats.result.type))
    result = arith.fptosi(op.result.type, floats.result)
    if known.low >= 0:
        mtia.AT_MOST.put(owner_of(result), int(known.high))
    forms.intervals[result], forms.known_floats[result] = known, floats.result
    return result


def _compared_as_bytes(op: arith.CmpIOp, forms: "_Forms") -> ir.Value | None:
    if bits_of(op.lhs.type) <= 8 or not any(map(forms.is_from_bytes, op.operands)):
        return None
    known, predicate = forms.intervals[op.lhs] | forms.intervals[op.rhs], predicate_of(op)
    if not (known.fits(8) or known.fits(8, signed=False)) or not all(forms.is_narrow(x, 8) for x in op.operands):
        return None
    predicate = predicate if known.fits(8) else predicate.replace("s", "u")
    return build.compare(predicate, forms.narrow(op.lhs, 8), forms.narrow(op.rhs, 8))


def _fp32(like: ir.Value) -> ir.Type:
    return with_element(like.type, ir.F32Type.get())


class _Forms:
    """Other forms of integer tensors. Each is built once, next to the operation that it stands in for."""

    def __init__(self) -> None:
        self.intervals = Intervals()
        self.known_floats: dict[ir.Value, ir.Value] = {}
        self.narrow, self.is_narrow = cache(self._narrow), cache(self._is_narrow)
        self.is_from_bytes, self._needs_core = cache(self._is_from_bytes), cache(self._needs_the_core)

    def _narrow(self, value: ir.Value, bits: int) -> ir.Value:
        """The low bits."""
        type_, op = with_element(value.type, integer(bits)), producer(value)
        if bits_of(value.type) == bits:
            return value
        with next_to(value):
            if is_uniform(value):
                return splat(arith.trunci(integer(bits), scalar_of(value)), shape_of(type_))
            if isinstance(op, (*_EXTENSIONS, arith.TruncIOp)):
                return self.narrow(op.in_, bits) if bits_of(op.in_.type) >= bits else type(op)(type_, op.in_).result
            if isinstance(op, arith.FPToSIOp) and self.intervals[op.in_].within(-128, 128 - 2**-8):
                return arith.fptosi(type_, op.in_)
            if isinstance(op, tt.Split):
                halves = tt.Split(source=self.narrow(op.source, bits), left=type_, right=type_)
                return halves.left if value == op.left else halves.right
            wide = self._operands_to_narrow(value, bits)
            # Cutting two operands short would cost more than the narrow operation saves.
            if wide is None or (sum(not self.is_narrow(x, bits) for x in set(wide)) > 1 and not is_a(op, tt.Move)):
                return arith.trunci(type_, value)
            operands = [self.narrow(each, bits) if each in wide else each for each in op.operands]
            if isinstance(op, arith.ShRSIOp | arith.ShRUIOp):
                return (arith.shrui if self.intervals[op.lhs].low >= 0 else arith.shrsi)(*operands)
            return recreate(op, operands, [type_]).result

    def _operands_to_narrow(self, value: ir.Value, bits: int) -> list[ir.Value] | None:
        """Those whose low bits decide the low bits of `value`; None if that takes more."""
        op, known = producer(value), self.intervals
        match op:
            case arith.SelectOp():
                return [op.true_value, op.false_value]
            case arith.ShLIOp() | arith.ShRSIOp() | arith.ShRUIOp():
                signed = isinstance(op, arith.ShRSIOp) and known[op.lhs].fits(bits)
                whole = isinstance(op, arith.ShLIOp) or signed or known[op.lhs].fits(bits, signed=False)
                narrows = whole and known[op.rhs].within(0, bits - 1)
            case arith.MinSIOp() | arith.MaxSIOp():
                narrows = (known[op.lhs] | known[op.rhs]).fits(bits)
            case _:
                narrows = is_a(op, *_MODULAR, tt.Rearrangement, tt.Join)
        return list(op.operands) if op is not None and narrows else None

    def _is_narrow(self, value: ir.Value, bits: int) -> bool:
        """Whether its low bits can be had with no wide tensor of its size to cut short."""
        op = producer(value)
        if is_uniform(value) or bits_of(value.type) <= bits or isinstance(op, tt.Broadcast | tt.Split):
            return True
        operands = [op.in_] if is_a(op, *_EXTENSIONS, arith.TruncIOp) else self._operands_to_narrow(value, bits)
        return operands is not None and all(self.is_narrow(each, bits) for each in operands)

    def _is_from_bytes(self, value: ir.Value) -> bool:
        """Comparisons of indices stay as they are, for the passes that read masks."""
        if isinstance(op := producer(value), _EXTENSIONS):
            return is_integer(op.in_.type, 8)
        return not is_uniform(value) and any(map(self.is_from_bytes, self._operands_to_narrow(value, 8) or ()))

    def floats(self, value: ir.Value) -> ir.Value:
        """The same numbers in FP32, which must hold them."""
        if value not in self.known_floats:
            with next_to(value):
                self.known_floats[value] = self._as_floats(value)
        return self.known_floats[value]

    def _as_floats(self, value: ir.Value) -> ir.Value:
        type_, op, known = _fp32(value), producer(value), self.intervals[value]
        convert = arith.uitofp if is_bool(value.type) else arith.sitofp
        if is_uniform(value):
            number = constant_of(scalar := scalar_of(value))
            if number is not None:
                return build.constant(number, type_)
            return splat(convert(element_of(type_), scalar), shape_of(type_))
        if look_through(value)[0] != value:
            return recreate(op, [self.floats(op.source)], [type_]).result
        if isinstance(op, _EXTENSIONS) and known == self.intervals[op.in_]:
            return self.floats(op.in_)
        if self._is_exact(op) and not (self._needs_core(value) and known.fits(8) and self.is_narrow(value, 8)):
            if isinstance(op, arith.SelectOp):
                return arith.select(op.condition, self.floats(op.true_value), self.floats(op.false_value))
            return _FOR_FLOATS[type(op)](self.floats(op.lhs), self.floats(op.rhs))
        if is_bool(value.type) or (is_integer(value.type, 32) and not is_formula(op) and not is_a(op, tt.Move)):
            return convert(type_, value)
        if known.fits(8):
            return convert(type_, self.narrow(value, 8))
        if known.fits(8, signed=False) and self.is_narrow(value, 8):
            return self.of_unsigned_bytes(self.narrow(value, 8))
        words = with_element(type_, integer(32))
        return convert(type_, self.narrow(value, 32) if bits_of(value.type) >= 32 else arith.extsi(words, value))

    def of_unsigned_bytes(self, unsigned: ir.Value) -> ir.Value:
        """The SE's bytes are signed."""
        type_ = _fp32(unsigned)
        signed = arith.sitofp(type_, unsigned)
        wrapped = arith.uitofp(type_, build.compare("olt", signed, build.constant(0, type_)))
        return arith.addf(arith.mulf(wrapped, build.constant(256, type_)), signed)

    def _is_exact(self, op: ir.OpView | None) -> bool:
        """Whether the same operation on floats gives the same number, and never a negative zero."""
        if isinstance(op, arith.SelectOp):
            return not is_bool(op.result.type)
        if op is None or type(op) not in _FOR_FLOATS or is_bool(op.result.type):
            return False
        a, b = self.intervals[op.lhs], self.intervals[op.rhs]
        if isinstance(op, arith.MulIOp):
            most, alike = max(a.largest * b.largest, a.largest, b.largest), (a | b).low >= 0 or max(a.low, b.low) > 0
        else:
            most, alike = a.largest + b.largest, (a | b).low >= 0 or not is_a(op, arith.MinUIOp, arith.MaxUIOp)
        return alike and most <= min(EXACT, 2 ** (bits_of(op.result.type) - 1) - 1)

    def _needs_the_core(self, value: ir.Value) -> bool:
        """Whether the vector core has to compute one tensor of this size for it, which only scalars then change."""
        op = producer(value)
        if isinstance(op, _EXTENSIONS):
            return not is_bool(op.in_.type) and self._needs_core(op.in_)
        if op is not None and self._is_exact(op):
            varying = [each for each in op.operands if not is_uniform(each)]
            return len(varying) == 1 and self._needs_core(varying[0])
        return is_a(op, *_MODULAR, arith.ShLIOp, arith.ShRSIOp, arith.ShRUIOp, arith.TruncIOp)
