"""Rules for the operations that hand the chip's own features to a kernel's author."""

from mtiac.dialects import commands
from mtiac.dialects.build import shape_of
from mtiac.dialects.ints import Int
from mtiac.dialects.mlir import ir
from mtiac.dialects.views import View
from mtiac.passes.convert.converter import Converter, rule


@rule("tt.extract_slice")
def _extract_slice(converter: Converter, op: ir.Operation) -> None:
    """Always a view: a buffer is only reused once its last reader, through any view, is done."""
    whole, shape = converter.view(op.operands[0]), shape_of(op.result.type)
    converter.views[op.result] = whole.at([Int.of(each) for each in list(op.operands)[1:]], shape)


@rule("tt.copy")
def _copy(converter: Converter, op: ir.Operation) -> None:
    converter.views[op.result] = converter.copy_of(op.operands[0])


@rule("tt.re_reduce")
def _re_reduce(converter: Converter, op: ir.Operation) -> None:
    """Whole and dense, since the neighbours may each need other lanes, and hold theirs in other layouts."""
    source = converter.source(op.operands[0])
    source = source if isinstance(source, View) and source.is_dense() else converter.copy_of(op.operands[0])
    out = converter.views[op.result] = View.new(source.shape, source.element)
    commands.command("mtia.re_reduce", [out, source], out.shape, direction=op.attributes["direction"])
