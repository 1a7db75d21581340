from mtiac.dialects import mtia, tt
from mtiac.ir.edit import after, before
from mtiac.ir.flow import carried_into, deciding, depends_on, flows_into, pass_on, passed_by
from mtiac.ir.locations import pass_name
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import blocks_of, body_of, closure, ops_in, owner_of, parent_of, producer, terminator_of, walk
from mtiac.ir.types import is_tensor, tensor
from mtiac.passes.analysis.units import is_scalar_step, is_se_float, is_table_function
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import splat


class CarryScalars(Pass):
    """Carries through a loop, in local memory, the running maxima and sums that only the SE needs.

    A core that held one would wait for the SE in every iteration.

    Before:
        scf.for ... iter_args(%top : f32) { scf.yield max(%top, mtia.fold %x) }
    After:
        scf.for ... iter_args(%top : tensor<1xf32>) { scf.yield splat(max(tt.unsplat %top, mtia.fold %x)) }
    """

    def run(self, function: func.FuncOp) -> None:
        chosen: dict[tuple[ir.OpView, int], None] = {}
        for loop in walk(function, scf.ForOp):
            for index, argument in enumerate(loop.inner_iter_args):
                if not is_tensor(argument) and is_se_float(argument.type) and (loop, index) not in chosen:
                    chosen |= dict.fromkeys(_stays_on_se(argument, loop))
        for op, index in chosen:
            _carry(op, index)


def _stays_on_se(argument: ir.Value, loop: scf.ForOp) -> list[tuple[ir.OpView, int]]:
    """The places where it and what is made of it pass through control flow; none if a core needs it in the loop."""
    places: list[tuple[ir.OpView, int]] = []
    on_core: list[ir.OpView] = []

    def reached(value: ir.Value) -> list[ir.Value]:
        found: list[ir.Value] = []
        for use in () if value in list(loop.results) else value.uses:
            op, owner = use.owner, parent_of(use.owner) if isinstance(use.owner, scf.YieldOp) else use.owner
            if isinstance(owner, scf.ForOp | scf.IfOp) and (index := use.operand_number - len(deciding(op))) >= 0:
                places.append((owner, index))
                found += [owner.results[index], *carried_into(body_of(owner))[index : index + 1]]
            elif is_scalar_step(op) and not isinstance(op, arith.DivFOp):  # a core scales the divisor
                found.append(op.result)
            elif not isinstance(op, tt.Splat | mtia.Store):
                on_core.append(op)
        return found

    def sources(value: ir.Value) -> list[ir.Value]:
        return flows_into(value) or (depends_on(value) if is_scalar_step(producer(value)) else [])

    made = map(owner_of, closure([argument], sources))
    comes_from_se = any(isinstance(op, mtia.Fold) or is_table_function(op) for op in made)
    closure([argument], reached)
    return places if comes_from_se and not on_core else []


def _carry(op: ir.OpView, index: int) -> None:
    is_loop = isinstance(op, scf.ForOp)
    for source in [*map(terminator_of, blocks_of(op)), *[op] * is_loop]:
        with before(source):
            pass_on(source, index, splat(passed_by(source)[index], [1]))
    for carried in [op.results[index], *carried_into(body_of(op))[index : index + 1]]:
        element, uses = carried.type, [(use.owner, use.operand_number) for use in carried.uses]
        carried.set_type(tensor([1], element))
        with after(op) if producer(carried) is not None else before(ops_in(carried.owner)[0]):
            scalar = tt.Unsplat(source=carried, out=element).out
        pass_name(carried, scalar)
        for user, position in uses:
            user.operands[position] = scalar
