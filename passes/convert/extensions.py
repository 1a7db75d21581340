"""Rules for the operations that hand the chip's own features to a kernel's author."""

from mtiac.dialects import mtia, tt
from mtiac.ir.ints import ints
from mtiac.ir.types import shape_of
from mtiac.passes.building.views import View
from mtiac.passes.convert.converter import Converter, rule


@rule(tt.ExtractSlice)
def _extract_slice(converter: Converter, op: tt.ExtractSlice) -> None:
    """Always a view: a buffer is only reused once its last reader, through any view, is done."""
    converter.views[op.out] = converter.view(op.source).at(ints(op.offsets), shape_of(op.out.type))


@rule(tt.Copy)
def _copy(converter: Converter, op: tt.Copy) -> None:
    converter.views[op.out] = converter.copy_of(op.source)


@rule(tt.ReReduce)
def _re_reduce(converter: Converter, op: tt.ReReduce) -> None:
    """Whole and dense, since the neighbours may each need other lanes, and hold theirs in other layouts."""
    source = converter.source(op.source)
    source = source if isinstance(source, View) and source.is_dense() else converter.copy_of(op.source)
    out = converter.views[op.out] = View.new(source.shape, source.element)
    mtia.ReReduce(out=out, source=source, sizes=out.shape, direction=op.direction)
