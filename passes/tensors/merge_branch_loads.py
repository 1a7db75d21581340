from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import before, replace
from mtiac.ir.flow import passed_by
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import (
    block_around,
    blocks_of,
    constant_of,
    dialect_of,
    is_a,
    ops_in,
    producer,
    terminator_of,
    users,
    walk,
)
from mtiac.ir.types import is_tensor, shape_of
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import splat

_DIVISIONS = (arith.DivSIOp, arith.DivUIOp, arith.RemSIOp, arith.RemUIOp)


class MergeBranchLoads(Pass):
    """Makes one load of a branch that only chooses between a masked load and the same load without the mask.

    GPU kernels do that to spare whole blocks their masks, which cost DMA nothing. Out of the branch, it can run ahead.
    So it can where the other arm gives the constant that the load pads with.

    Before:
        %x = scf.if %edge { mtia.load %p, %mask, 0 } else { mtia.load %p, true }
    After:
        %x = mtia.load %p, splat(not %edge) | %mask, 0
    """

    def run(self, function: func.FuncOp) -> None:
        for branch in walk(function, scf.IfOp):
            if len(branch.results) and all(map(is_tensor, branch.results)) and _only_differs_by_masks(branch):
                _merge(branch)
            elif (load := _sole_load(branch)) is not None:
                _mask_by_condition(load, branch)


def _pairs(branch: scf.IfOp) -> list[tuple[mtia.Load | None, ...]]:
    arms = (passed_by(terminator_of(block)) for block in blocks_of(branch))
    return [tuple(producer(each, mtia.Load) for each in values) for values in zip(*arms, strict=True)]


def _only_differs_by_masks(branch: scf.IfOp) -> bool:
    pairs, inside = _pairs(branch), [op for block in blocks_of(branch) for op in ops_in(block)[:-1]]
    loads = [op for op in inside if isinstance(op, mtia.Load)]
    yielded = [load for pair in pairs for load in pair]
    if set(loads) != set(yielded) or len(loads) != len(yielded) or any(load.is_pinned for load in loads):
        return False
    if any(len(users(load.out)) > 1 for load in loads):
        return False
    if not all(op in loads or _may_run_anyway(op) for op in inside):
        return False
    return all(
        _same(first.address, second.address, 8) and 1 in (constant_of(first.mask), constant_of(second.mask))
        for first, second in pairs
        if first is not None and second is not None
    )


def _sole_load(branch: scf.IfOp) -> mtia.Load | None:
    """The load of a branch that does nothing else, and otherwise gives its `other`."""
    if len(branch.results) != 1 or not is_tensor(branch.result):
        return None
    match [op for block in blocks_of(branch) for op in ops_in(block)[:-1] if not _may_run_anyway(op)]:
        case [mtia.Load(is_pinned=False) as load] if len(users(load.out)) == 1:
            arms = [passed_by(terminator_of(block))[0] for block in blocks_of(branch)]
            padding = [repr(constant_of(each)) for each in (load.other, *arms) if each != load.out]
            return load if len(padding) == 2 and padding[0] == padding[1] != "None" else None
    return None


def _mask_by_condition(load: mtia.Load, branch: scf.IfOp) -> None:
    with before(load):
        flag, is_then = branch.condition, block_around(load) == branch.then_block
        flag = flag if is_then else arith.xori(flag, build.constant(True, flag.type))
        load.mask = arith.andi(splat(flag, shape_of(load.mask.type)), load.mask)
    for op in (op for block in blocks_of(branch) for op in ops_in(block)[:-1]):
        op.move_before(branch)
    replace(branch, [load.out])


def _may_run_anyway(op: ir.OpView) -> bool:
    return is_a(op, tt.Rearrangement, tt.MakeRange) or _is_safe(op)


def _is_safe(op: ir.OpView) -> bool:
    return dialect_of(op) == "arith" and (not isinstance(op, _DIVISIONS) or bool(constant_of(op.rhs)))


def _same(first: ir.Value, second: ir.Value, depth: int) -> bool:
    """Whether two values are plainly one formula, which each arm may have spelled for itself."""
    a, b = producer(first), producer(second)
    if first == second or a is None or b is None or not depth:
        return bool(first == second)
    plain = isinstance(a, arith.AddIOp | arith.SubIOp | arith.MulIOp | arith.ExtSIOp | tt.Splat | tt.Broadcast)
    alike = type(a) is type(b) and first.type == second.type
    if alike and isinstance(a, tt.ExpandDims):
        plain = a.axis == b.axis
    return alike and plain and all(_same(x, y, depth - 1) for x, y in zip(a.operands, b.operands, strict=True))


def _merge(branch: scf.IfOp) -> None:
    pairs, merged = _pairs(branch), []
    for block in blocks_of(branch):
        for op in ops_in(block)[:-1]:
            op.move_before(branch)
    for first, second in pairs:
        assert first is not None and second is not None
        masked, whole = (first, second) if constant_of(second.mask) == 1 else (second, first)
        with before(masked):
            flag = branch.condition
            flag = arith.xori(flag, build.constant(True, flag.type)) if masked == first else flag
            masked.mask = arith.ori(splat(flag, shape_of(masked.mask.type)), masked.mask)
        merged.append((masked, whole))
    replace(branch, [masked.out for masked, _ in merged])
    for _, whole in merged:
        whole.erase()
