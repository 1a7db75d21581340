from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from pathlib import PurePath

from mtiac.dialects import tt
from mtiac.ir import build
from mtiac.ir.definition import Trait
from mtiac.ir.edit import before, recreate, replace
from mtiac.ir.flow import carried_into, deciding, depends_on, passed_by
from mtiac.ir.locations import positions_of
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import (
    CONTROL_FLOW,
    blocks_of,
    body_of,
    closure,
    is_a,
    ops_in,
    producer,
    terminator_of,
    values_of,
    walk,
)
from mtiac.ir.types import is_bool, shape_of, tensor, types_of
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import splat

_MOST_LOADS = 2048  # that f16 tells apart; later ones go by the last number


class CheckMaskedLoads(Pass):
    """Stops the launch where a masked-off lane of a load without `other` reaches a store, an address or a branch.

    Each value that such a load can reach gets a shadow, which holds the load's number in the lanes that depend on a
    masked-off one, and zero in the rest.

    Before:
        %x = tt.load %p, %live, 0 {implicit_other}
        tt.store %q, exp(%x), %all
    After:
        %x = tt.load %p, %live, 0 {implicit_other}
        tt.assert max(select(%all, select(%live, 0, 1), 0)) < 1
        tt.store %q, exp(%x), %all
    """

    def run(self, function: func.FuncOp) -> None:
        if loads := [op for op in walk(function, tt.Load) if op.implicit_other]:
            _Shadows(function, loads).follow(function.entry_block)


def _shadow_type(type_: ir.Type) -> ir.Type:
    return tensor(shape_of(type_), ir.F16Type.get())


def _clean(like: ir.Value) -> ir.Value:
    return build.constant(0, _shadow_type(like.type))


def _worse(*shadows: ir.Value) -> ir.Value:
    return reduce(arith.maxnumf, shadows)


def _stretch(shadow: ir.Value, like: ir.Value) -> ir.Value:
    return shadow if shape_of(shadow.type) else splat(shadow, shape_of(like.type))


def _keeping_worst(op: tt.Combining) -> ir.Value:
    op.combine_by(lambda *pair: [_worse(*pair)])
    return op.result


def _along(shadow: ir.Value, axis: int) -> ir.Value:
    shape = shape_of(shadow.type)
    type_ = tensor(shape[:axis] + shape[axis + 1 :], ir.F16Type.get())
    return _keeping_worst(tt.Reduce(sources=[shadow], axis=axis, outs=[type_]))


def _worst(shadow: ir.Value) -> ir.Value:
    while shape := shape_of(shadow.type):
        shadow = _along(shadow, len(shape) - 1)
    return shadow


def _spread(shadow: ir.Value, axis: int, like: ir.Value) -> ir.Value:
    """The worst along an axis, repeated along it to the shape of `like`."""
    shape = list(shape_of(shadow.type))
    shape[axis] = 1
    line = tt.ExpandDims(source=_along(shadow, axis), axis=axis, out=tensor(shape, ir.F16Type.get())).out
    return tt.Broadcast(source=line, out=_shadow_type(like.type)).out


def _conjuncts(mask: ir.Value) -> set[ir.Value]:
    def halves(value: ir.Value) -> list[ir.Value]:
        both = producer(value, arith.AndIOp)
        return [] if both is None else [both.lhs, both.rhs]

    return {each for each in closure([mask], halves) if not halves(each)}


class _Shadows:
    def __init__(self, function: func.FuncOp, loads: list[tt.Load]) -> None:
        self._loads = loads
        self._shadows: dict[ir.Value, ir.Value] = {}
        # Lanes in which all these masks are true are clean. It spares most kernels any work at run time.
        self._clean_under: dict[ir.Value, set[ir.Value]] = {}

        feeds: defaultdict[ir.Value, list[ir.Value]] = defaultdict(list)
        for op in walk(function):
            for value in values_of(op):
                for source in depends_on(value):
                    feeds[source].append(value)
        self._origins: dict[ir.Value, list[int]] = {}  # the loads that may reach a value, counted from 1
        for number, load in enumerate(loads, 1):
            for value in closure([load.result], feeds.__getitem__):
                self._origins.setdefault(value, []).append(min(number, _MOST_LOADS))

    def _of(self, value: ir.Value) -> ir.Value:
        return self._shadows[value] if value in self._shadows else _clean(value)

    def follow(self, block: ir.Block) -> None:
        for op in ops_in(block):
            with before(op):
                if isinstance(op, CONTROL_FLOW):
                    self._control_flow(op)
                    continue
                if any(each in self._shadows for each in op.operands):
                    self._check_operands(op)
                    self._shadows.update(zip(op.results, self._propagate(op), strict=False))
                if isinstance(op, tt.Load) and op.implicit_other:
                    number = build.constant(self._origins[op.out][-1], _shadow_type(op.mask.type))
                    self._shadows[op.out] = arith.select(op.mask, _clean(op.mask), number)
                    self._clean_under[op.out] = _conjuncts(op.mask)

    def _check_operands(self, op: ir.OpView) -> None:
        match op:
            case tt.ExtractSlice():
                self._require_clean(op.offsets, "an address")
            case tt.AtomicCas():
                self._require_clean([op.pointers], "an address")
                self._require_clean([op.expected, op.values], "a store")
            case tt.Load() | tt.Store() | tt.AtomicRmw():
                self._require_clean([op.mask], "a mask")
                self._require_clean([op.pointers], "an address", op.mask)
                self._require_clean([] if isinstance(op, tt.Load) else [op.values], "a store", op.mask)

    def _require_clean(self, values: Sequence[ir.Value], use: str, mask: ir.Value | None = None) -> None:
        live = set() if mask is None else _conjuncts(mask)
        for value in values:
            if value not in self._shadows or (value in self._clean_under and self._clean_under[value] <= live):
                continue
            shadow = self._shadows[value]
            worst = _worst(shadow if mask is None else arith.select(mask, shadow, _clean(value)))
            for number in reversed(self._origins[value]):
                places = positions_of(self._loads[number - 1].location)[:1]
                load = "".join(f" at {PurePath(place.file).name}:{place.line}" for place in places)
                message = (
                    f"a masked-off lane of the load{load} reaches {use}. That load has no `other`, so the lane is "
                    "zero on a GPU and undefined on the real chip; give it `other=0`"
                )
                tt.Assert(condition=build.compare("olt", worst, build.constant(number, worst.type)), message=message)

    def _propagate(self, op: ir.OpView) -> Sequence[ir.Value]:
        """The shadows of its results, unless they are clean."""
        if not op.results or tt.ANY_LANE.of(op):
            return []
        shadows, result = {each: self._of(each) for each in op.operands}, op.results[0]
        if is_a(op, Trait.ELEMENTWISE, tt.AddPtr, tt.PointerCast):
            return [self._lanewise(op, shadows)]
        types = [_shadow_type(each.type) for each in op.results]
        match op:
            case tt.Move():
                return list(recreate(op, [shadows[each] for each in op.operands], types).results)
            case tt.Load() if op.other in self._shadows:
                return [arith.select(op.mask, _clean(result), shadows[op.other])]
            case tt.ExtractSlice():
                return [op.like(source=shadows[op.source], out=types[0]).out]
            case tt.Gather():
                return [_worse(op.like(source=shadows[op.source], out=types[0]).out, shadows[op.indices])]
            case tt.Reduce():
                return [_along(_worse(*shadows.values()), op.axis)] * len(types)
            case tt.Scan():
                return [_keeping_worst(op.like(sources=[_worse(*shadows.values())], outs=types[:1]))] * len(types)
            case tt.Dot():
                last = len(shape_of(result.type)) - 1
                factors = _spread(shadows[op.a], last, result), _spread(shadows[op.b], last - 1, result)
                return [_worse(*factors, shadows[op.c])]
            case tt.Histogram():
                counted = arith.select(op.mask, shadows[op.source], _clean(op.source))
                return [_stretch(_worst(_worse(counted, shadows[op.mask])), result)]
            case tt.ReReduce():
                wide = arith.extf(tensor(shape_of(result.type), ir.F32Type.get()), shadows[op.source])
                return [arith.truncf(types[0], op.like(source=wide, out=wide.type).out)]
        return []  # an atomic gives what was in memory

    def _lanewise(self, op: ir.OpView, shadows: dict[ir.Value, ir.Value]) -> ir.Value:
        suspects, result = [each for each in op.operands if each in self._shadows], op.result
        if all(each in self._clean_under and shape_of(each.type) == shape_of(result.type) for each in suspects):
            self._clean_under[result] = set().union(*(self._clean_under[each] for each in suspects))
        if isinstance(op, arith.SelectOp):
            of_condition = _stretch(shadows[op.condition], result)
            return _worse(of_condition, arith.select(op.condition, shadows[op.true_value], shadows[op.false_value]))
        shadow = _worse(*(shadows[each] for each in suspects))
        if isinstance(op, arith.AndIOp | arith.MulIOp) or (isinstance(op, arith.OrIOp) and is_bool(result.type)):
            # One clean side can settle it. Not so for floats, where zero times NaN is NaN.
            settling = build.constant(isinstance(op, arith.OrIOp), result.type)
            for side in op.operands:
                shadow = arith.select(build.compare("eq", side, settling), arith.minnumf(shadows[side], shadow), shadow)
        return shadow

    def _control_flow(self, op: ir.OpView) -> None:
        """Rebuilds a loop or a branch to carry the shadows of what it carries, after all that it had."""
        blocks = blocks_of(op)
        self._require_clean(deciding(op), "a branch or a loop's bounds")
        # A while loop has one list of values into its test, and another out of it.
        into = [index for index, each in enumerate(carried_into(blocks[0])) if each in self._origins]
        out = [index for index, each in enumerate(op.results) if each in self._origins]

        starts = [self._of(passed_by(op)[index]) for index in into]
        types = types_of(op.results) + [_shadow_type(op.results[index].type) for index in out]
        new = recreate(op, [*op.operands, *starts], types)
        for region, block in enumerate(blocks):
            block.append_to(new.regions[region])
            arguments = carried_into(body_of(new, region))
            for index in (into if region == 0 else out) if arguments else ():
                self._shadows[arguments[index]] = block.add_argument(_shadow_type(arguments[index].type), op.location)
            self.follow(body_of(new, region))
            self._pass_on(terminator_of(block), into if isinstance(op, scf.WhileOp) and region else out)

        results = list(new.results)
        for index, shadow in zip(out, results[len(op.results) :], strict=True):
            self._shadows[results[index]], self._origins[results[index]] = shadow, self._origins[op.results[index]]
        for each in op.results:
            self._origins.pop(each, None)  # a new value may come to have its address
        replace(op, results[: len(op.results)])

    def _pass_on(self, terminator: ir.OpView, carried: list[int]) -> None:
        with before(terminator):
            self._require_clean(deciding(terminator), "a loop's condition")
            passed = passed_by(terminator)
            recreate(terminator, [*terminator.operands, *(self._of(passed[index]) for index in carried)], [])
        terminator.erase()
