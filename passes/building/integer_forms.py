"""An integer tensor in narrower lanes, or as floats."""

from functools import cache

from mtiac.dialects import tt
from mtiac.ir import build
from mtiac.ir.edit import next_to, recreate
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, is_a, owner_of, producer
from mtiac.ir.types import bits_of, element_of, integer, is_bool, is_integer, shape_of, with_element
from mtiac.passes.analysis.intervals import Intervals
from mtiac.passes.analysis.layout import is_formula, is_uniform, look_through
from mtiac.passes.analysis.units import EXACT
from mtiac.passes.building.tensors import scalar_of, splat

_EXTENSIONS = (arith.ExtSIOp, arith.ExtUIOp)
_MODULAR = (arith.AddIOp, arith.SubIOp, arith.MulIOp, arith.AndIOp, arith.OrIOp, arith.XOrIOp)
FOR_FLOATS = {
    **{arith.AddIOp: arith.addf, arith.SubIOp: arith.subf, arith.MulIOp: arith.mulf},
    **dict.fromkeys((arith.MinSIOp, arith.MinUIOp), arith.minnumf),
    **dict.fromkeys((arith.MaxSIOp, arith.MaxUIOp), arith.maxnumf),
}


def in_fp32(like: ir.Value) -> ir.Type:
    return with_element(like.type, ir.F32Type.get())


class Forms:
    """Other forms of integer tensors. Each is built once, next to the operation that it stands in for."""

    def __init__(self) -> None:
        self.intervals = Intervals()
        self.known_floats: dict[ir.Value, ir.Value] = {}
        self.narrow, self.is_narrow = cache(self._narrow), cache(self._is_narrow)
        self.is_from_bytes, self._needs_core = cache(self._is_from_bytes), cache(self._needs_the_core)

    def _narrow(self, value: ir.Value, bits: int) -> ir.Value:
        """The low bits."""
        type_, op = with_element(value.type, integer(bits)), owner_of(value)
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
        op = owner_of(value)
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
        type_, op, known = in_fp32(value), owner_of(value), self.intervals[value]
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
            return FOR_FLOATS[type(op)](self.floats(op.lhs), self.floats(op.rhs))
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
        type_ = in_fp32(unsigned)
        signed = arith.sitofp(type_, unsigned)
        wrapped = arith.uitofp(type_, build.compare("olt", signed, build.constant(0, type_)))
        return arith.addf(arith.mulf(wrapped, build.constant(256, type_)), signed)

    def _is_exact(self, op: ir.OpView | None) -> bool:
        """Whether the same operation on floats gives the same number, and never a negative zero."""
        if isinstance(op, arith.SelectOp):
            return not is_bool(op.result.type)
        if op is None or type(op) not in FOR_FLOATS or is_bool(op.result.type):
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
