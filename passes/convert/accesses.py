"""Rules for global memory: DMA where an access is piecewise strided, and the vector core otherwise."""

from dataclasses import replace

from mtiac.dialects import build, commands, mtia
from mtiac.dialects.build import element_of, shape_of
from mtiac.dialects.diagnostics import error_at
from mtiac.dialects.edit import recreate
from mtiac.dialects.ints import Int
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import bytes_of
from mtiac.dialects.views import View
from mtiac.passes.analysis.boxes import extents, intersect, split_mask
from mtiac.passes.analysis.layout import scalar_of
from mtiac.passes.analysis.strides import Plan, plan_access
from mtiac.passes.convert.converter import Converter, rule
from mtiac.passes.convert.pieces import Piece, PieceWalker
from mtiac.passes.convert.simd import fill_outside


@rule("mtia.load")
def _load(converter: Converter, op: ir.Operation) -> None:
    address, mask, other = op.operands
    shape, element = shape_of(op.result.type), element_of(op.result.type)
    wanted, live = converter.demand.get(op.result, ()), converter.demand.accessed(op)
    sizes, padding = extents(live, shape), scalar_of(other)
    plan = "it is volatile" if "volatile" in op.attributes else plan_access(address, mask, bytes_of(element))
    if isinstance(plan, str) and "direction" in op.attributes:
        raise error_at(
            op, f"this load cannot be broadcast, since {plan}", "broadcast a strided block, or drop direction="
        )
    if isinstance(plan, str):
        out = View.new(shape, element)
        _lane_by_lane(converter, op, sizes, out, why=plan)
    else:
        # Along a dimension that nothing depends on and no fill tells apart, one lane serves for all.
        distinct = plan.depends | {axis for axis, count in live if (axis, count) not in wanted or mtia.is_pinned(op)}
        order = [*(each for each in range(len(shape)) if each not in plan.order), *plan.order]
        out = View.new([size if each in distinct else 1 for each, size in enumerate(shape)], element, order)
        sizes = [size if each in distinct else size.min(1) for each, size in enumerate(sizes)]
        _by_dma(converter, op, plan, sizes, out, padding)
    fill_outside(out, intersect(live, wanted), wanted, padding)
    converter.views[op.result] = out.broadcast(shape)


@rule("mtia.store")
def _store(converter: Converter, op: ir.Operation) -> None:
    address, value, mask = op.operands
    shape = shape_of(value.type)
    sizes, plan = extents(converter.demand.accessed(op), shape), plan_access(address, mask, bytes_of(value.type))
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


@rule("mtia.atomic_rmw", "mtia.atomic_cas")
def _atomic(converter: Converter, op: ir.Operation) -> None:
    out = converter.views[op.result] = View.new(shape_of(op.result.type), element_of(op.result.type))
    live = split_mask(op.operands[2])[0] if op.name == "mtia.atomic_rmw" else ()
    _lane_by_lane(converter, op, extents(live, out.shape), out, why="it is atomic")
    fill_outside(out, live, (), build.constant(0, out.element))


def _lane_by_lane(converter: Converter, op: ir.Operation, sizes: list[Int], out: View | None, why: str) -> None:
    with commands.lanes(sizes, shape_of(op.operands[0].type)) as index:
        lanes = converter.lane_builder()
        access = recreate(op, [lanes.at(each, index) for each in op.operands], [] if out is None else [out.element])
        access.attributes["why"] = build.attribute(why)
        if out is not None:
            out.write(index, access.result)


def _by_dma(
    converter: Converter, op: ir.Operation, plan: Plan, sizes: list[Int], local: View, padding: ir.Value | None = None
) -> None:
    attributes = {name: op.attributes[name] for name in ("groups", "direction") if name in op.attributes}

    def move(piece: Piece, address: Int, strides: list[Int]) -> None:
        name = "mtia.dma_in" if op.name == "mtia.load" else "mtia.dma_out"
        block = [address, *(piece.sizes[each] for each in plan.order), *strides]
        commands.command(name, [local.at(piece.start).pick(plan.order)], block, **attributes)

    def skip(piece: Piece) -> None:
        if padding is not None:
            commands.copy(local.at(piece.start), padding, piece.sizes)

    PieceWalker(plan, converter.lane_builder(see_through_integers=True), sizes).walk(move, skip)
