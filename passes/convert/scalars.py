"""Scalars that stay in local memory. A core that read one would have to wait for it, and fall behind the units."""

from mtiac.dialects import commands
from mtiac.dialects.control import branch, when
from mtiac.dialects.ints import flag_of
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import closure, is_elementwise, is_tensor, loop_depth, users
from mtiac.dialects.views import View
from mtiac.passes.analysis.aliases import groups_of
from mtiac.passes.analysis.units import is_se_float, is_table_function, se_form, sure_se_form
from mtiac.passes.convert.converter import Converter
from mtiac.passes.convert.division import divide
from mtiac.passes.convert.simd import se_result


def convert_scalar(converter: Converter, op: ir.Operation) -> bool:
    """Gives a scalar operation to a unit if that spares the core a wait. Says whether it did."""
    on_se = any(each in converter.views for each in op.operands) and _is_scalar_step(op) and _stays_local(op)
    if op.name == "mtia.store" and op.operands[1] in converter.views and is_se_float(op.operands[1].type):
        address, value, mask = op.operands
        with when(flag_of(mask)):
            commands.command("mtia.dma_out", [converter.views[value]], [address], groups=sorted(groups_of(op)))
    elif op.name == "mtia.load" and converter.resident_scalars and _is_loaded_for_se(op):
        _load(converter, op)
    elif on_se and op.name == "arith.divf":
        divide(converter, op)
    elif on_se or is_table_function(op):
        function, operands = sure_se_form(op)
        converter.define(op.result, se_result(function, op.result.type, list(map(converter.source, operands)), []))
    else:
        return False
    return True


def _is_scalar_step(op: ir.Operation) -> bool:
    """Whether `op` is floating-point arithmetic on scalars that the SE can do."""
    if not is_elementwise(op) or is_tensor(op.result) or not is_se_float(op.result.type):
        return False
    return se_form(op) is not None or (op.name == "arith.divf" and isinstance(op.result.type, ir.F32Type))


def _stays_local(op: ir.Operation) -> bool:
    """Whether a result only ever ends up in tensors and stores, so that no core needs it."""
    reached = closure(users(op.result), lambda each: users(each.result) if _is_scalar_step(each) else [])
    return all(each.name in ("tt.splat", "mtia.store") or _is_scalar_step(each) for each in reached)


def _is_loaded_for_se(load: ir.Operation) -> bool:
    repeated = loop_depth(load) > 0 and "volatile" not in load.attributes
    return repeated and is_se_float(load.result.type) and _stays_local(load)


def _load(converter: Converter, op: ir.Operation) -> None:
    (address, mask, other), out = op.operands, View.new([], op.result.type)

    def fetch() -> None:
        commands.command("mtia.dma_in", [out], [address], groups=sorted(groups_of(op)))

    def pad() -> None:
        commands.copy(out, other, [])

    branch(flag_of(mask), fetch, pad)
    converter.define(op.result, out)
