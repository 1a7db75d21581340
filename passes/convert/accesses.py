"""Rules for global memory: DMA where an access is piecewise strided, and the vector core otherwise."""

from dataclasses import replace

from mtiac.dialects import mtia
from mtiac.ir.edit import recreate
from mtiac.ir.ints import Int
from mtiac.ir.locations import error_at
from mtiac.ir.mlir import ir
from mtiac.ir.types import bytes_of, element_of, shape_of
from mtiac.passes.analysis.boxes import intersect
from mtiac.passes.analysis.strides import Plan, plan_access
from mtiac.passes.building import commands
from mtiac.passes.building.tensors import extents, scalar_of
from mtiac.passes.building.views import View
from mtiac.passes.convert.converter import Converter, rule
from mtiac.passes.convert.pieces import Piece, PieceWalker
from mtiac.passes.convert.simd import fill_outside


@rule(mtia.Load)
def _load(converter: Converter, op: mtia.Load) -> None:
    shape, element = shape_of(op.out.type), element_of(op.out.type)
    wanted, live = converter.demand.get(op.out, ()), converter.demand.accessed(op)
    sizes, padding = extents(live, shape), scalar_of(op.other)
    plan = "it is volatile" if op.volatile else plan_access(op.address, op.mask, bytes_of(element))
    if isinstance(plan, str) and op.direction is not None:
        raise error_at(
            op, f"this load cannot be broadcast, since {plan}", "broadcast a strided block, or drop direction="
        )
    if isinstance(plan, str):
        out = View.new(shape, element)
        _lane_by_lane(converter, op, sizes, out, why=plan)
    else:
        # Along a dimension that nothing depends on and no fill tells apart, one lane serves for all.
        distinct = plan.depends | {axis for axis, count in live if (axis, count) not in wanted or op.is_pinned}
        order = [*(each for each in range(len(shape)) if each not in plan.order), *plan.order]
        out = View.new([size if each in distinct else 1 for each, size in enumerate(shape)], element, order)
        sizes = [size if each in distinct else size.min(1) for each, size in enumerate(sizes)]
        _by_dma(converter, op, plan, sizes, out, padding)
    fill_outside(out, intersect(live, wanted), wanted, padding)
    converter.views[op.out] = out.broadcast(shape)


@rule(mtia.Store)
def _store(converter: Converter, op: mtia.Store) -> None:
    value = op.value
    shape = shape_of(value.type)
    sizes, plan = extents(converter.demand.accessed(op), shape), plan_access(op.address, op.mask, bytes_of(value.type))
    if isinstance(plan, str):
        _lane_by_lane(converter, op, sizes, None, why=plan)
        return
    source, inner = converter.source(value), plan.order[-1]
    if not isinstance(source, View) or source.strides[inner] != 1:
        # DMA needs contiguous rows, but can send the same one many times.
        varying = [*source.varying, inner] if isinstance(source, View) else [inner]
        order = sorted(range(len(shape)), key=lambda each: each == inner)
        rows = View.new(
            [size if each in varying else 1 for each, size in enumerate(shape)], element_of(value.type), order
        )
        part = replace(source, shape=rows.shape) if isinstance(source, View) else source
        source = commands.copy(rows, part, commands.distinct_sizes(rows, sizes)).broadcast(shape)
    _by_dma(converter, op, plan, sizes, source)


def _lane_by_lane(converter: Converter, op: mtia.Access, sizes: list[Int], out: View | None, why: str) -> None:
    with commands.lanes(sizes, shape_of(op.address.type)) as index:
        lanes = converter.lane_builder()
        access = recreate(op, [lanes.at(each, index) for each in op.operands], [] if out is None else [out.element])
        access.why = why
        if out is not None:
            out.write(index, access.result)


def _by_dma(
    converter: Converter, op: mtia.Access, plan: Plan, sizes: list[Int], local: View, padding: ir.Value | None = None
) -> None:
    def move(piece: Piece, address: Int, strides: list[Int]) -> None:
        view, sizes = local.at(piece.start).pick(plan.order), [piece.sizes[each] for each in plan.order]
        if isinstance(op, mtia.Load):
            mtia.DmaIn(
                out=view, address=address, sizes=sizes, strides=strides, groups=op.groups, direction=op.direction
            )
        else:
            mtia.DmaOut(source=view, address=address, sizes=sizes, strides=strides, groups=op.groups)

    def skip(piece: Piece) -> None:
        if padding is not None:
            commands.copy(local.at(piece.start), padding, piece.sizes)

    PieceWalker(plan, converter.lane_builder(see_through_integers=True), sizes).walk(move, skip)
