"""Scalars that stay in local memory. A core that read one would have to wait for it, and fall behind the units."""

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import branch, when
from mtiac.ir.ints import Int, both, flag_of
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import closure, loop_depth, producer, users
from mtiac.ir.types import integer
from mtiac.passes.analysis.units import EXACT, is_scalar_step, is_se_float, is_table_function, sure_se_form
from mtiac.passes.building import commands
from mtiac.passes.building.views import View
from mtiac.passes.convert.converter import Converter
from mtiac.passes.convert.division import divide
from mtiac.passes.convert.placement import counted
from mtiac.passes.convert.recasts import as_integers
from mtiac.passes.convert.simd import se_result


def convert_scalar(converter: Converter, op: ir.OpView) -> bool:
    """Gives a scalar operation to a unit if that spares the core a wait. Says whether it did."""
    on_se = any(each in converter.views for each in op.operands) and is_scalar_step(op) and _stays_local(op)
    match op:
        case mtia.Store(value=value) if value in converter.views and is_se_float(value.type):
            with when(flag_of(op.mask)):
                mtia.DmaOut(source=converter.views[value], address=op.address, sizes=[], strides=[], groups=op.groups)
        case mtia.Store() if converter.resident_scalars and (position := _position(converter, op.value)) is not None:
            _store_position(op, *position)
        case mtia.Load() if converter.resident_scalars and _is_loaded_for_se(op):
            _load(converter, op)
        case arith.DivFOp() if on_se:
            divide(converter, op)
        case _ if on_se or is_table_function(op):
            function, operands = sure_se_form(op)
            converter.define(op.result, se_result(function, op.result.type, list(map(converter.source, operands)), []))
        case _:
            return False
    return True


def _position(converter: Converter, value: ir.Value) -> tuple[View, int, ir.Value] | None:
    """For a count that the SE made, plus an integer: where it is, the most it can be, and that integer."""
    if (widened := producer(value, arith.ExtSIOp)) is not None and producer(widened.in_, arith.AddIOp):
        value = widened.in_
    total = producer(value, arith.AddIOp)
    for count, start in [(value, None)] if total is None else [(total.lhs, total.rhs), (total.rhs, total.lhs)]:
        if (found := counted(count)) is not None and found[0] in converter.views:
            return converter.views[found[0]], found[1], build.constant(0, value.type) if start is None else start
    return None


def _store_position(op: mtia.Store, count: View, most: int, start: ir.Value) -> None:
    """The result of an argmax, say. The core waits for it only if the sum might be too large for the SE."""

    def by_dma() -> None:
        total = as_integers(count, op.value.type, [], Int.of(start).cast(integer(32)))
        mtia.DmaOut(source=total, address=op.address, sizes=[], strides=[], groups=op.groups)

    def by_core() -> None:
        total = arith.addi(start, arith.fptosi(start.type, count.read([])))
        op.like(value=Int.of(total).cast(op.value.type))

    with when(flag_of(op.mask)):
        branch(both(Int.of(start) >= 0, Int.of(start) <= EXACT - most), by_dma, by_core)


def _stays_local(op: ir.OpView) -> bool:
    """Whether a result only ever ends up in tensors and stores, so that no core needs it."""
    reached = closure(users(op.result), lambda each: users(each.result) if is_scalar_step(each) else [])
    flags = [each for each in (op, *reached) if isinstance(each, arith.CmpFOp)]
    ends_there = all(isinstance(each, tt.Splat | mtia.Store) or is_scalar_step(each) for each in reached)
    return ends_there and all(is_scalar_step(user) for each in flags for user in users(each.result))


def _is_loaded_for_se(load: mtia.Load) -> bool:
    return loop_depth(load) > 0 and not load.volatile and is_se_float(load.out.type) and _stays_local(load)


def _load(converter: Converter, op: mtia.Load) -> None:
    out = View.new([], op.out.type)

    def fetch() -> None:
        mtia.DmaIn(out=out, address=op.address, sizes=[], strides=[], groups=op.groups)

    def pad() -> None:
        commands.copy(out, op.other, [])

    branch(flag_of(op.mask), fetch, pad)
    converter.define(op.out, out)
