"""Scalars that stay in local memory. A core that read one would have to wait for it, and fall behind the units."""

from mtiac.dialects import commands
from mtiac.dialects.control import branch, when
from mtiac.dialects.ints import flag_of
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import closure, is_elementwise, loop_depth, users
from mtiac.dialects.views import View
from mtiac.passes.analysis.units import is_se_float, is_table_function, se_form
from mtiac.passes.convert.converter import Converter
from mtiac.passes.convert.division import divide
from mtiac.passes.convert.simd import se_result


def convert_scalar(converter: Converter, op: ir.Operation) -> bool:
    """Gives a scalar operation to a unit if that spares the core a wait. Says whether it did."""
    resident = any(each in converter.views for each in op.operands)
    if op.name == "mtia.store" and op.operands[1] in converter.views and is_se_float(op.operands[1].type):
        address, value, mask = op.operands
        with when(flag_of(mask)):
            commands.command("mtia.dma_out", [converter.views[value]], [address], groups=op.attributes["groups"])
    elif op.name == "mtia.load" and converter.resident_scalars and _is_loaded_for_se(op):
        _load(converter, op)
    elif op.name == "arith.divf" and resident and _suits_se(op):
        divide(converter, op)
    elif is_table_function(op) or (resident and _suits_se(op)):
        function, operands = se_form(op) or ("", [])
        converter.define(op.result, se_result(function, op.result.type, list(map(converter.source, operands)), []))
    else:
        return False
    return True


def _suits_se(op: ir.Operation) -> bool:
    if not is_elementwise(op) or not is_se_float(op.result.type):
        return False
    return se_form(op) is not None or (op.name == "arith.divf" and isinstance(op.result.type, ir.F32Type))


def _is_loaded_for_se(load: ir.Operation) -> bool:
    """Whether a scalar that is loaded again and again only ever ends up in tensors."""
    if "volatile" in load.attributes or not is_se_float(load.result.type) or not loop_depth(load):
        return False
    reached = closure(users(load.result), lambda op: users(op.result) if _is_scalar_step(op) else [])
    return all(op.name == "tt.splat" or _is_scalar_step(op) for op in reached)


def _is_scalar_step(op: ir.Operation) -> bool:
    return _suits_se(op) and not isinstance(op.result.type, ir.ShapedType)


def _load(converter: Converter, op: ir.Operation) -> None:
    (address, mask, other), out = op.operands, View.new([], op.result.type)

    def fetch() -> None:
        commands.command("mtia.dma_in", [out], [address], groups=op.attributes["groups"])

    def pad() -> None:
        commands.copy(out, other, [])

    branch(flag_of(mask), fetch, pad)
    converter.define(op.result, out)
