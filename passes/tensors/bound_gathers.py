from mtiac.dialects import mtia, tt
from mtiac.ir.edit import after, before
from mtiac.ir.flow import depends_on
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import closure, is_available, owner_of, producer, walk
from mtiac.ir.types import integer, is_tensor, shape_of
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.strides import is_integer_formula
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import hoist_scalar


class BoundGathers(Pass):
    """Stops a matrix product at the last row that a mask of loaded indices lets be stored.

    Blocks of routed tokens are padded at their end, and the DPE then skips the padding's tiles.

    Before:
        %live = arith.cmpi slt, (mtia.load %tokens), splat(%n); ...; mtia.store %p, (tt.dot ...), %live[:, None]
    After:
        %count = 128 - mtia.dead_tail %live
        ...; mtia.store %p, (tt.dot ...), %live[:, None] & prefix(%count)
    """

    def run(self, function: func.FuncOp) -> None:
        if not walk(function, tt.Dot):
            return
        counts: dict[ir.Value, ir.Value] = {}
        hoisted: set[ir.Value] = set()
        for store in walk(function, mtia.Store, mtia.AtomicRmw):
            box, rest = split_mask(store.mask)
            for condition, axes in rest:
                along = [axis for axis in axes if axis is not None]
                is_long = len(along) == 1 and max(shape_of(condition.type)) > self.machine.dpe.tile
                if not (is_long and (indices := _indices_tested(condition))):
                    continue
                # The search reads every index, and those that only the store's box leaves out may not exist.
                if along[0] in dict(box) and not all(split_mask(each.mask)[0] for each in indices):
                    continue
                hoist_scalar(condition, hoisted)
                if _precedes_a_product(condition, store.value):
                    if condition not in counts:
                        with after(owner_of(condition)):
                            dead = Int(mtia.DeadTail(mask=condition, out=integer(64)).out)
                            counts[condition] = (Int(max(shape_of(condition.type))) - dead).value
                    with before(store):
                        bound = mtia.Prefix(count=counts[condition], axis=along[0], out=store.mask.type).out
                        store.mask = arith.andi(bound, store.mask)


def _indices_tested(condition: ir.Value) -> list[mtia.Load]:
    def parts(value: ir.Value) -> list[ir.Value]:
        op = owner_of(value)
        is_plain = is_integer_formula(op) or isinstance(op, tt.Rearrangement)
        return [each for each in op.operands if is_tensor(each)] if is_plain else []

    sources = closure([condition], parts) if producer(condition, arith.CmpIOp) is not None else []
    return [load for each in sources if (load := producer(each, mtia.Load)) is not None]


def _precedes_a_product(condition: ir.Value, stored: ir.Value) -> bool:
    sources = closure([stored], lambda each: [x for x in depends_on(each) if is_tensor(x)])
    return any((dot := producer(each, tt.Dot)) is not None and is_available(condition, dot) for each in sources)
