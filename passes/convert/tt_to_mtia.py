from dataclasses import dataclass

from mtiac.dialects import mtia, tt
from mtiac.ir.edit import before, poison, replace
from mtiac.ir.locations import error_at, pass_name
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import CONTROL_FLOW, blocks_of, dialect_of, name_of, ops_in, values_of, walk
from mtiac.ir.types import is_tensor
from mtiac.passes.analysis.demand import Demand
from mtiac.passes.analysis.layout import is_formula
from mtiac.passes.analysis.units import is_table_function, sure_se_form
from mtiac.passes.base import Pass
from mtiac.passes.building import commands
from mtiac.passes.building.views import View
from mtiac.passes.convert import (  # noqa: F401 - their rules
    accesses,
    atomics,
    combining,
    control_flow,
    division,
    extensions,
    messages,
    reductions,
    tables,
    unpacking,
)
from mtiac.passes.convert.converter import Converter, rule
from mtiac.passes.convert.elementwise import convert_formula
from mtiac.passes.convert.scalars import convert_scalar


@dataclass(frozen=True)
class ConvertTtToMtia(Pass):
    """Gives every tensor a buffer and every operation a unit, working only on the lanes that matter.

    Before:
        %x = mtia.load %base + range * 4, prefix(%n), zeros : tensor<1024xf32>
        %y = math.exp %x
        mtia.store %out + range * 4, %y, prefix(%n)
    After:
        mtia.dma_in %x, %base, %n, 4
        mtia.unary %y, %x, %n {function = "exp"}
        mtia.dma_out %y, %out, %n, 4

    What no unit can do becomes an `mtia.lanes` loop.
    """

    effective_shapes: bool = True
    resident_scalars: bool = True
    merge_pieces: bool = True
    share_with_se: bool = True
    walk_windows: bool = True

    def run(self, function: func.FuncOp) -> None:
        for prefix in walk(function, mtia.Prefix):
            pass_name(prefix.out, prefix.count)  # the length is all that will be left of the mask
        demand = Demand(function, whole=not self.effective_shapes)
        converter = Converter(
            demand, self.machine, self.resident_scalars, self.merge_pieces, self.share_with_se, self.walk_windows
        )
        converted = _convert_block(converter, function.entry_block)
        for value, view in converter.views.items():
            pass_name(value, view.buffer)
        for op in reversed(converted):
            poison(op.results, op)
            op.erase()
        for op in walk(function, *CONTROL_FLOW):
            if any(map(is_tensor, values_of(op))):
                control_flow.drop_tensors(op)
        for op in walk(function):
            if is_table_function(op):
                _look_up_scalar(op)


def _convert_block(converter: Converter, block: ir.Block) -> list[ir.OpView]:
    """Gives the operations that now have a replacement in front of them, or need none."""
    converted = []
    for op in ops_in(block):
        is_control = dialect_of(op) == "scf"
        on_tensors = any(map(is_tensor, (*op.operands, *op.results)))
        if not (is_control or on_tensors or isinstance(op, tt.Print | tt.Assert | mtia.Program)):
            with before(op):
                if convert_scalar(converter, op):
                    converted.append(op)
            continue
        if is_control or not converter.demand.is_dead(op):
            convert = rule.first_for(op) or (convert_formula if is_formula(op) else None)
            if convert is None:
                raise error_at(op, f"{name_of(op)} cannot be compiled for MTIA", "write it with other operations")
            with before(op):
                convert(converter, op)
        if is_control:
            for inner in blocks_of(op):
                converted += _convert_block(converter, inner)
        else:
            converted.append(op)
    return converted


def _look_up_scalar(op: ir.OpView) -> None:
    """Even inside a combiner, the tables are in the SE."""
    function, operands = sure_se_form(op)
    with before(op):
        result = commands.se(function, View.new([], op.result.type), operands, []).read([])
    replace(op, [result])
