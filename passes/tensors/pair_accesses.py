from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import before, recreate, replace
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import blocks_within, is_a, is_pinned, ops_in, walk
from mtiac.ir.types import bytes_of, element_of, is_tensor, shape_of, tensor
from mtiac.passes.analysis.aliases import ORDERED, conflict
from mtiac.passes.analysis.indices import accesses_indexed_by
from mtiac.passes.analysis.layout import own_axes
from mtiac.passes.analysis.offsets import Sums
from mtiac.passes.analysis.plans import Plan, plan_access
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import iota, placed

FURTHEST = 8  # accesses that may lie between the two of a pair


class PairAccesses(Pass):
    """Makes one access of two that take the even and the odd elements, each of which would pay for all the bytes.

    Before:
        %re = mtia.load %base + range(0, 64) * 8
        %im = mtia.load %base + range(0, 64) * 8 + 4
    After:
        %re, %im = tt.split (mtia.load %base + range(0, 64)[:, None] * 8 + range(0, 2) * 4)
    """

    def run(self, function: func.FuncOp) -> None:
        for block in blocks_within(function):
            sums = Sums()
            recent: list[ir.OpView] = []  # the last accesses, and what holds any
            for op in ops_in(block):
                if not (is_a(op, *ORDERED) or (len(op.regions) and walk(op, *ORDERED))):
                    continue
                for place, other in enumerate(recent) if _kind(op) is not None else ():
                    joined = _pair(other, op, recent[place + 1 :], sums) if _kind(other) == _kind(op) else None
                    if joined is not None:
                        del recent[place]
                        recent.insert(place if isinstance(joined, mtia.Load) else len(recent), joined)
                        sums = Sums()  # it held the values that were replaced
                        break
                else:
                    recent = [*recent[-FURTHEST:], op]


def _kind(op: ir.OpView) -> object:
    """What the two of a pair have in common."""
    if not isinstance(op, mtia.Load | mtia.Store) or not is_tensor(op.address) or is_pinned(op):
        return None
    return type(op), op.mask, op.groups, (op.other if isinstance(op, mtia.Load) else op.value.type)


def _pair(first: ir.OpView, second: ir.OpView, between: list[ir.OpView], sums: Sums) -> ir.OpView | None:
    is_load = isinstance(first, mtia.Load)
    type_ = first.out.type if is_load else first.value.type
    size, (a, b) = bytes_of(type_), (sums[each.address, own_axes(each.address)] for each in (first, second))
    if a.terms != b.terms or abs(apart := b.constant - a.constant) != size:
        return None
    if conflict(second if is_load else first, [each for op in between for each in walk(op, *ORDERED)]):
        return None
    plan = plan_access(first.address, first.mask, size)
    if not isinstance(plan, Plan) or plan.address.slopes.get(len(shape_of(type_)) - 1) != 2 * size:
        return None
    if is_load and (accesses_indexed_by(first.out) or accesses_indexed_by(second.out)):
        return None
    shape, (even, odd) = [*shape_of(type_), 2], (first, second) if apart > 0 else (second, first)
    pairs = tensor(shape, element_of(type_))

    def twice(value: ir.Value) -> ir.Value:
        return placed(value, own_axes(value), shape)

    with before(first if is_load else second):
        wide = tensor(shape, element_of(first.address.type))
        within = arith.muli(arith.extsi(wide, iota(len(shape) - 1, shape)), build.constant(size, wide))
        address = arith.addi(twice(first.address), arith.addi(within, build.constant(min(apart, 0), wide)))
        if is_load:
            joined = recreate(first, [address, twice(first.mask), twice(first.other)], [pairs])
            halves = tt.Split(source=joined.out, left=type_, right=type_)
        else:
            value = tt.Join(left=even.value, right=odd.value, out=pairs).out
            joined = recreate(first, [address, value, twice(first.mask)], [])
    replace(even, [halves.left] if is_load else [])
    replace(odd, [halves.right] if is_load else [])
    return joined
