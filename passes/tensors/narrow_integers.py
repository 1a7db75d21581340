from math import prod

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import branch
from mtiac.ir.edit import before, recreate, redirect
from mtiac.ir.ints import Flag, both
from mtiac.ir.mlir import arith, func, ir, math
from mtiac.ir.query import owner_of, predicate_of, producer, walk
from mtiac.ir.types import bits_of, is_bool, is_integer, is_tensor, shape_of
from mtiac.passes.analysis.intervals import Interval
from mtiac.passes.analysis.units import EXACT, FEWEST_SE_LANES, is_fp32, is_se_float, sole_combiner
from mtiac.passes.base import Pass
from mtiac.passes.building.integer_forms import FOR_FLOATS, Forms, in_fp32
from mtiac.passes.building.tensors import reduced_to_scalar

FEWEST_TESTED = 512  # lanes; the vector core sums fewer before the SE could say that they are small
_FOR_BOOLEANS = {arith.AndIOp: arith.minnumf, arith.OrIOp: arith.maxnumf}


class NarrowIntegers(Pass):
    """Computes on small integers where that is cheapest: as floats on the SE, or in narrow lanes of the vector core.

    FP32 is exact up to 2**24, so counts, positions and quantised values come out the same. Sums of other integers take
    that way if a test at run time allows. The SE works on as many floats in a cycle as the vector core does on bytes.

    Before:
        %count = tt.reduce addi (arith.extui %mask : i32)
        %w = arith.sitofp (arith.andi (arith.extui %bytes : i32), 15) : f16
    After:
        %count = arith.fptosi (tt.reduce addf (arith.uitofp %mask : f32))
        %w = arith.truncf (arith.sitofp (arith.andi %bytes, 15 : i8) : f32) : f16
    """

    def run(self, function: func.FuncOp) -> None:
        forms = Forms()
        for op in walk(function, tt.Combining, arith.SIToFPOp, arith.UIToFPOp, arith.TruncIOp, arith.CmpIOp):
            source = next(iter(op.operands))
            if is_tensor(source) and is_integer(source.type) and prod(shape_of(source.type)) >= FEWEST_SE_LANES:
                with before(op):
                    found = _rewritten(op, forms)
                if found is not None:
                    # Erasing it is left to `canonicalize`, since the tables may still refer to it.
                    redirect(op.result, found)


def _rewritten(op: ir.OpView, forms: Forms) -> ir.Value | None:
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


def _combined_as_floats(op: tt.Combining, forms: Forms) -> ir.Value | None:
    source, kind = op.sources[0], type(sole_combiner(op))
    combine, known = (_FOR_BOOLEANS if is_bool(source.type) else FOR_FLOATS).get(kind), forms.intervals[source]
    if kind is arith.AddIOp:
        count = shape_of(source.type)[op.axis]
        known |= Interval(known.low * count, known.high * count)
        if known.largest > EXACT:
            return _summed_if_small(op)
    is_unsigned = kind in (arith.MinUIOp, arith.MaxUIOp)
    if combine in (None, arith.mulf, arith.subf) or known.largest > EXACT or (is_unsigned and known.low < 0):
        return None
    if not (is_bool(source.type) or known.fits(bits_of(source.type))):
        return None
    floats = recreate(op, [forms.floats(source)], [in_fp32(op.result)])
    floats.combine_by(lambda left, right: [combine(left, right)])
    if is_bool(source.type):
        return build.compare("une", floats.result, build.constant(0, floats.result.type))
    result = arith.fptosi(op.result.type, floats.result)
    if known.low >= 0:
        mtia.AT_MOST.put(owner_of(result), int(known.high))
    forms.intervals[result], forms.known_floats[result] = known, floats.result
    return result


def _summed_if_small(op: ir.OpView) -> ir.Value | None:
    """Most sums of integers are of counts. The SE sees to that in a fraction of the time that the vector core takes."""
    source = words = op.sources[0]
    if (widened := producer(source, arith.ExtSIOp)) is not None:
        words = widened.in_
    if not is_integer(words.type, 32) or prod(shape_of(words.type)) < FEWEST_TESTED:
        return None
    floats = arith.sitofp(in_fp32(words), words)
    # The SE can write a scan's integers itself if none is negative.
    counts = isinstance(op, tt.Scan)
    total = reduced_to_scalar(floats if counts else math.absf(floats), arith.addf)
    is_small: Flag = build.compare("olt", total, build.constant(EXACT, total.type))
    if counts:
        least = reduced_to_scalar(floats, arith.minnumf)
        is_small = both(is_small, build.compare("oge", least, build.constant(0, least.type)))

    def on_se() -> list[ir.Value]:
        sums = recreate(op, [floats], [in_fp32(op.result)])
        sums.combine_by(lambda left, right: [arith.addf(left, right)])
        whole = arith.FPToSIOp(op.result.type, sums.result)
        if counts:
            mtia.AT_MOST.put(whole, EXACT)
        return [whole.result]

    return branch(is_small, on_se, lambda: [op.clone().result], [op.result.type])[0]


def _compared_as_bytes(op: arith.CmpIOp, forms: Forms) -> ir.Value | None:
    if bits_of(op.lhs.type) <= 8 or not any(map(forms.is_from_bytes, op.operands)):
        return None
    known, predicate = forms.intervals[op.lhs] | forms.intervals[op.rhs], predicate_of(op)
    if not (known.fits(8) or known.fits(8, signed=False)) or not all(forms.is_narrow(x, 8) for x in op.operands):
        return None
    predicate = predicate if known.fits(8) else predicate.replace("s", "u")
    return build.compare(predicate, forms.narrow(op.lhs, 8), forms.narrow(op.rhs, 8))
