"""Rules for global memory: DMA where an access is piecewise strided, and the vector core otherwise."""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce
from itertools import product

from mtiac.dialects import mtia
from mtiac.ir.control import advancing, when
from mtiac.ir.edit import recreate, redirect
from mtiac.ir.ints import Flag, Int, both, flag_value
from mtiac.ir.locations import error_at
from mtiac.ir.mlir import arith
from mtiac.ir.query import closure
from mtiac.ir.types import bytes_of, element_of, shape_of
from mtiac.passes.analysis.boxes import intersect, split_mask
from mtiac.passes.analysis.layout import follow, look_through
from mtiac.passes.analysis.plans import Plan, plan_access
from mtiac.passes.analysis.strides import Kind
from mtiac.passes.building import commands
from mtiac.passes.building.tensors import extents, scalar_of
from mtiac.passes.building.views import Source, View
from mtiac.passes.convert.consecutive import walk_pieces
from mtiac.passes.convert.converter import Converter, rule
from mtiac.passes.convert.pieces import Piece
from mtiac.passes.convert.simd import fill_outside


@rule(mtia.Load)
def _load(converter: Converter, op: mtia.Load) -> None:
    shape, element = shape_of(op.out.type), element_of(op.out.type)
    wanted, live = converter.demand.get(op.out, ()), converter.demand.accessed(op)
    sizes, padding = extents(live, shape), scalar_of(op.other)
    merge = converter.merge_pieces and op.direction is None
    plan = "it is volatile" if op.volatile else plan_access(op.address, op.mask, bytes_of(element), merge)
    if isinstance(plan, str) and op.direction is not None:
        raise error_at(
            op, f"this load cannot be broadcast, since {plan}", "broadcast a strided block, or drop direction="
        )
    if isinstance(plan, str):
        out = View.new(shape, element)
        _lane_by_lane(converter, op, sizes, out, why=plan)
    else:
        # Along a dimension that nothing depends on and no fill tells apart, one lane serves for all.
        distinct = {axis for axis, count in live if (axis, count) not in wanted or op.is_pinned}
        distinct |= plan.depends | plan.periods.keys()
        out = View.new([size if each in distinct else 1 for each, size in enumerate(shape)], element, _layout(plan))
        sizes = [size if each in distinct else size.min(1) for each, size in enumerate(sizes)]
        if (axis := _interleaved_axis(plan)) is None:
            _load_pieces(converter, op, plan, sizes, _split(out, plan), merge)
        else:
            shared = {axis} - plan.depends
            staged = _staging(_split(out, plan), plan, shared)
            _load_pieces(converter, op, plan, sizes, staged, merge)
            _copy_periods(_split(out, plan), staged.broadcast(plan.shape), plan, sizes)
    fill_outside(out, intersect(live, wanted), wanted, padding)
    converter.views[op.out] = out.broadcast(shape)


@rule(mtia.Fetched)
def _fetched(converter: Converter, op: mtia.Fetched) -> None:
    rank = len(shape_of(op.out.type))
    converter.views[op.out] = converter.view(op.batch).at([Int.of(op.turn), *[0] * rank]).pick(range(1, rank + 1))


@rule(mtia.DeadTail)
def _dead_tail(converter: Converter, op: mtia.DeadTail) -> None:
    shape = shape_of(op.mask.type)

    def is_dead(passed: Int) -> Flag:
        lane = (Int(max(shape) - 1) - passed).max(0)
        live = converter.lane_builder().at(op.mask, [lane if size > 1 else Int(0) for size in shape])
        return both(passed < max(shape), arith.xori(live, flag_value(True)))

    with advancing(is_dead) as dead:
        dead.position += 1
    redirect(op.out, dead.position.value)


@rule(mtia.Store)
def _store(converter: Converter, op: mtia.Store) -> None:
    value = op.value
    shape = shape_of(value.type)
    sizes = extents(converter.demand.accessed(op), shape)
    plan = plan_access(op.address, op.mask, bytes_of(value.type), converter.merge_pieces)
    if isinstance(plan, str):
        _lane_by_lane(converter, op, sizes, None, why=plan)
        return
    source, inner = converter.source(value), _layout(plan)[-1]
    if not isinstance(source, View) or source.strides[inner] != 1:
        # DMA needs contiguous rows, but can send the same one many times.
        varying = [*source.varying, inner] if isinstance(source, View) else [inner]
        kept = [size if each in varying else 1 for each, size in enumerate(shape)]
        rows = View.new(kept, element_of(value.type), _layout(plan))
        part = replace(source, shape=rows.shape) if isinstance(source, View) else source
        source = commands.copy(rows, part, commands.distinct_sizes(rows, sizes)).broadcast(shape)
    local = _split(source, plan)
    if _interleaved_axis(plan) is not None:
        _copy_periods(staged := _staging(local, plan), local, plan, sizes)
        local = staged

    def move(piece: Piece, address: Int, strides: list[Int]) -> None:
        view, sizes = local.at(piece.start).pick(plan.order), [piece.sizes[each] for each in plan.order]
        mtia.DmaOut(source=view, address=address, sizes=sizes, strides=strides, groups=op.groups)

    walk_pieces(converter, op, plan, sizes, move, lambda _: None)


def _lane_by_lane(converter: Converter, op: mtia.Access, sizes: list[Int], out: View | None, why: str) -> None:
    with commands.lanes(sizes, shape_of(op.address.type)) as index:
        lanes = converter.lane_builder()
        if isinstance(op, mtia.Load | mtia.Store):  # the loop keeps within the mask's box
            conditions = (lanes.at(term, follow(axes, index, Int(0))) for term, axes in split_mask(op.mask)[1])
            live = flag_value(reduce(both, conditions, True))
            # The address and the value of a dead lane do not matter, so they may take the mask to be true.
            mask, axes = look_through(op.mask)
            lanes.built[mask, follow(axes, index, Int(0))] = flag_value(True)
            operands = [live if each == op.mask else lanes.at(each, index) for each in op.operands]
        else:
            operands = [lanes.at(each, index) for each in op.operands]
        access = recreate(op, operands, [] if out is None else [out.element])
        access.why = why
        if out is not None:
            out.write(index, access.result)


def _load_pieces(converter: Converter, op: mtia.Load, plan: Plan, sizes: list[Int], local: View, merge: bool) -> None:
    # A fill and a DMA whose rows alternate wait for each other, so one fill for all comes first.
    padding, filled = scalar_of(op.other), merge and _is_chequered(plan)
    if filled:
        _copy_periods(local, padding, plan, sizes)
    # Rows that a piece repeats are fetched once, and copied.
    repeated = [x for x in plan.order[:-1] if merge and x not in plan.single and x not in plan.address.slopes]

    def move(piece: Piece, address: Int, strides: list[Int]) -> None:
        view, sizes = local.at(piece.start), commands.distinct_sizes(local, piece.sizes)
        fetched = [sizes[each].min(1) if each in repeated else sizes[each] for each in plan.order]
        out = view.pick(plan.order)
        mtia.DmaIn(out=out, address=address, sizes=fetched, strides=strides, groups=op.groups, direction=op.direction)
        done = [size.min(1) if each in repeated else size for each, size in enumerate(sizes)]
        for each in (each for each in repeated if local.shape[each] > 1):
            first = replace(view, strides=tuple(0 if x == each else stride for x, stride in enumerate(view.strides)))
            done[each] = (sizes[each] - 1).max(0)
            commands.copy(view.at([int(x == each) for x in range(len(sizes))]), first, done)
            done[each] = sizes[each]

    def skip(piece: Piece) -> None:
        if not filled:
            shape = [1 if each in plan.single else most for each, most in enumerate(local.shape)]
            commands.copy(local.at(piece.start, shape), padding, commands.distinct_sizes(local, piece.sizes))

    walk_pieces(converter, op, plan, sizes, move, skip)


def _is_chequered(plan: Plan) -> bool:
    """Whether the mask turns on and off many times within each row."""
    terms = closure(plan.conditions, lambda term: term.inputs)
    steps = {each for term in terms if term.kind in (Kind.QUOTIENT, Kind.REMAINDER) for each in term.jumps}
    return not steps.isdisjoint(plan.order[1:])


def _layout(plan: Plan) -> list[int]:
    """The tensor's axes, from outermost to innermost in local memory."""
    axes = range(len(plan.shape) - len(plan.periods))
    return [*(each for each in axes if each not in plan.order), *(each for each in plan.order if each in axes)]


def _split(view: View, plan: Plan) -> View:
    """With the plan's dimensions."""
    shape = [plan.periods.get(axis, size) for axis, size in enumerate(view.shape)]
    outer = (view.strides[axis] * period for axis, period in plan.periods.items())
    return replace(view, shape=(*shape, *plan.shape[len(shape) :]), strides=(*view.strides, *outer))


def _interleaved_axis(plan: Plan) -> int | None:
    """The split axis whose periods, and not the lanes within one, are what DMA moves as a row."""
    return next((axis for axis, outer in plan.outer.items() if outer == plan.order[-1]), None)


def _staging(like: View, plan: Plan, shared: Collection[int] = ()) -> View:
    """A buffer in the plan's own order, with one lane along the `shared` dimensions."""
    order = [*(each for each in range(len(plan.shape)) if each not in plan.order), *plan.order]
    return View.new([1 if each in shared else size for each, size in enumerate(like.shape)], like.element, order)


def _copy_periods(out: View, source: Source, plan: Plan, extents: list[Int]) -> None:
    """Along each split axis, the whole periods and then the lanes that are left over."""
    for left_over in product((False, True), repeat=len(plan.periods)):
        start, sizes = [Int(0)] * len(plan.shape), [*extents, *[Int(1)] * len(plan.periods)]
        for (axis, outer), is_left_over in zip(plan.outer.items(), left_over, strict=True):
            whole, sizes[axis] = extents[axis] // plan.periods[axis], Int(plan.periods[axis])
            if is_left_over:
                start[outer], sizes[axis] = whole, extents[axis] % plan.periods[axis]
            else:
                sizes[outer] = whole
        short = [sizes[axis] > 0 for axis, is_left_over in zip(plan.periods, left_over, strict=True) if is_left_over]
        if (needed := reduce(both, short, True)) is not False:
            with when(needed):
                part = replace(source.at(start), shape=out.shape) if isinstance(source, View) else source
                commands.copy(out.at(start), part, commands.distinct_sizes(out, sizes))
