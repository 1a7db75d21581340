"""The rule for a block of atomics: strided pieces if `plan-atomics` gave its array locks, and else lane by lane."""

from mtiac.dialects import mtia
from mtiac.ir import build
from mtiac.ir.edit import recreate
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith
from mtiac.ir.types import element_of, shape_of
from mtiac.passes.analysis.atomics import plan_update
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.layout import is_uniform
from mtiac.passes.analysis.plans import Plan
from mtiac.passes.analysis.strides import Term
from mtiac.passes.building import commands
from mtiac.passes.building.tensors import extents, scalar_of
from mtiac.passes.building.views import View
from mtiac.passes.convert.consecutive import walk_pieces
from mtiac.passes.convert.converter import Converter, rule
from mtiac.passes.convert.pieces import Piece
from mtiac.passes.convert.simd import fill_outside, readable_with


@rule(mtia.Atomic)
def _atomic(converter: Converter, op: mtia.Atomic) -> None:
    shape, element = shape_of(op.out.type), element_of(op.out.type)
    live = split_mask(op.mask)[0] if isinstance(op, mtia.AtomicRmw) else ()
    sizes, plan = extents(live, shape), plan_update(op) if op.locked else op.why or "block_atomics is off"
    if isinstance(plan, str):
        old = View.new(shape, element)
        with commands.lanes(sizes, shape) as index:
            lanes = converter.lane_builder()
            lane = recreate(op, [lanes.at(each, index) for each in op.operands], [element])
            lane.why = plan
            old.write(index, lane.result)
    else:
        assert isinstance(op, mtia.AtomicRmw)
        old = View.new(shape, element, [*(each for each in range(len(shape)) if each not in plan.order), *plan.order])
        _in_pieces(converter, op, plan, sizes, old)
    fill_outside(old, live, (), build.constant(0, element))
    converter.views[op.out] = old


def _in_pieces(converter: Converter, op: mtia.AtomicRmw, plan: Plan, sizes: list[Int], old: View) -> None:
    values = readable_with(old, converter.source(op.value), sizes)

    def move(piece: Piece, address: Int, strides: list[Int]) -> None:
        mtia.Update(
            address=address,
            out=old.at(piece.start).pick(plan.order),
            value=values.at(piece.start).pick(plan.order) if isinstance(values, View) else values,
            sizes=[piece.sizes[each] for each in plan.order],
            strides=strides,
            pitch=_pitch(plan.address, plan.single) if plan.single else [0, *strides][-2],
            kind=op.kind,
            sem=op.sem,
            groups=op.groups,
            locked=True,
            gathered=bool(plan.single),
        )

    def skip(piece: Piece) -> None:
        commands.copy(old.at(piece.start), build.constant(0, old.element), piece.sizes)

    walk_pieces(converter, op, plan, sizes, move, skip)


def _pitch(address: Term, gathered: frozenset[int]) -> Int:
    """What the index of a gathered row is multiplied by."""
    match address.op, [each for each in address.inputs if each.depends & gathered]:
        case arith.MulIOp(), [index] if is_uniform(factor := address.inputs[address.inputs[0] is index].value):
            return _pitch(index, gathered) * Int.of(scalar_of(factor))
        case arith.AddIOp() | arith.ExtSIOp() | arith.ExtUIOp(), [index]:
            return _pitch(index, gathered)
    return Int(1)
