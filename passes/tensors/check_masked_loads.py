from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import PurePath

from mtiac.dialects import build, tt
from mtiac.dialects.build import shape_of, tensor
from mtiac.dialects.control import new_block
from mtiac.dialects.diagnostics import positions_of
from mtiac.dialects.edit import before, recreate, replace
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import (
    CONTROL_FLOW,
    attribute_of,
    attributes_of,
    blocks_of,
    body_of,
    closure,
    depends_on,
    is_bool,
    is_elementwise,
    ops_in,
    producer,
    terminator_of,
    values_of,
    walk,
)
from mtiac.passes.analysis.layout import splat
from mtiac.passes.base import Pass

_LANEWISE = ("tt.addptr", *tt.POINTER_CASTS)
_MOVES = ("splat", "unsplat", "expand_dims", "broadcast", "reshape", "trans", "join", "split", "copy")
_MOST_LOADS = 2048  # that f16 tells apart; later ones go by the last number


@dataclass(frozen=True)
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

    def run(self, function: ir.Operation) -> None:
        loads = [op for op in walk(function, "tt.load") if attribute_of(op, "implicit_other", False)]
        if loads:
            _Shadows(function, loads).follow(body_of(function))


def _shadow_type(type_: ir.Type) -> ir.Type:
    return tensor(shape_of(type_), ir.F16Type.get())


def _clean(like: ir.Value) -> ir.Value:
    return build.constant(0, _shadow_type(like.type))


def _worse(*shadows: ir.Value) -> ir.Value:
    return reduce(lambda left, right: build.value("arith.maxnumf", [left, right]), shadows)


def _better(left: ir.Value, right: ir.Value) -> ir.Value:
    return build.value("arith.minnumf", [left, right])


def _select(condition: ir.Value, if_true: ir.Value, if_false: ir.Value) -> ir.Value:
    return build.value("arith.select", [condition, if_true, if_false])


def _stretch(shadow: ir.Value, like: ir.Value) -> ir.Value:
    return shadow if shape_of(shadow.type) else splat(shadow, shape_of(like.type))


def _combine(name: str, shadow: ir.Value, shape: Sequence[int], **attributes: int) -> ir.Value:
    """A reduction or a scan that keeps the largest."""
    element = ir.F16Type.get()
    sizes = tt.segments([element])
    segments = {"operandSegmentSizes": sizes, "resultSegmentSizes": sizes}
    op = build.create(name, [shadow], [tensor(shape, element)], 1, **attributes, **segments)
    with ir.InsertionPoint(block := new_block(op, 0, [element] * 2)):
        build.create(f"{name}_return", [_worse(*block.arguments)], operandSegmentSizes=sizes)
    return op.result


def _along(shadow: ir.Value, axis: int) -> ir.Value:
    shape = shape_of(shadow.type)
    return _combine("tt.reduce", shadow, shape[:axis] + shape[axis + 1 :], axis=axis)


def _worst(shadow: ir.Value) -> ir.Value:
    while shape := shape_of(shadow.type):
        shadow = _along(shadow, len(shape) - 1)
    return shadow


def _spread(shadow: ir.Value, axis: int, like: ir.Value) -> ir.Value:
    """The worst along an axis, repeated along it to the shape of `like`."""
    shape = list(shape_of(shadow.type))
    shape[axis] = 1
    line = build.value("tt.expand_dims", [_along(shadow, axis)], tensor(shape, ir.F16Type.get()), axis=axis)
    return build.value("tt.broadcast", [line], _shadow_type(like.type))


def _conjuncts(mask: ir.Value) -> set[ir.Value]:
    both = producer(mask, "arith.andi")
    return {mask} if both is None else _conjuncts(both.operands[0]) | _conjuncts(both.operands[1])


class _Shadows:
    def __init__(self, function: ir.Operation, loads: list[ir.Operation]) -> None:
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
                if op.name in CONTROL_FLOW:
                    self._control_flow(op)
                    continue
                if any(each in self._shadows for each in op.operands):
                    self._check_operands(op)
                    self._shadows.update(zip(op.results, self._propagate(op), strict=False))
                if op in self._loads:
                    _, mask, _ = op.operands
                    number = build.constant(self._origins[op.result][-1], _shadow_type(mask.type))
                    self._shadows[op.result] = _select(mask, _clean(mask), number)
                    self._clean_under[op.result] = _conjuncts(mask)

    def _check_operands(self, op: ir.Operation) -> None:
        operands = list(op.operands)
        if op.name == "tt.extract_slice":
            self._require_clean(operands[1:], "an address")
        elif op.name in tt.ACCESS_OPS:
            mask = None if op.name == "tt.atomic_cas" else operands.pop(1 if op.name == "tt.load" else 2)
            self._require_clean([] if mask is None else [mask], "a mask")
            self._require_clean(operands[:1], "an address", mask)
            if op.name != "tt.load":
                self._require_clean(operands[1:], "a store", mask)

    def _require_clean(self, values: Sequence[ir.Value], use: str, mask: ir.Value | None = None) -> None:
        live = set() if mask is None else _conjuncts(mask)
        for value in values:
            if value not in self._shadows or (value in self._clean_under and self._clean_under[value] <= live):
                continue
            shadow = self._shadows[value]
            worst = _worst(shadow if mask is None else _select(mask, shadow, _clean(value)))
            for number in reversed(self._origins[value]):
                places = positions_of(self._loads[number - 1].location)[:1]
                load = "".join(f" at {PurePath(place.file).name}:{place.line}" for place in places)
                message = (
                    f"a masked-off lane of the load{load} reaches {use}. That load has no `other`, so the lane is "
                    "zero on a GPU and undefined on the real chip; give it `other=0`"
                )
                holds = build.compare("olt", worst, build.constant(number, worst.type))
                build.create("tt.assert", [holds], message=message)

    def _propagate(self, op: ir.Operation) -> Sequence[ir.Value]:
        """The shadows of its results, unless they are clean."""
        name, operands = op.name.removeprefix("tt."), list(op.operands)
        if not op.results or "any_lane" in op.attributes:  # that only saves work on lanes that do not need it
            return []
        shadows, result = [self._of(each) for each in operands], op.results[0]
        if is_elementwise(op) or op.name in _LANEWISE:
            return [self._lanewise(op, shadows)]
        types = [_shadow_type(each.type) for each in op.results]
        if name in _MOVES:
            return list(recreate(op, shadows, types).results)
        match name:
            case "load":
                return [_select(operands[1], _clean(result), shadows[2])] if operands[2] in self._shadows else []
            case "extract_slice":
                return [recreate(op, [shadows[0], *operands[1:]], types).result]
            case "gather":
                return [_worse(recreate(op, [shadows[0], operands[1]], types).result, shadows[1])]
            case "reduce":
                return [_along(_worse(*shadows), attribute_of(op, "axis"))] * len(types)
            case "scan":
                order = {key: attribute_of(op, key) for key in ("axis", "reverse")}
                return [_combine("tt.scan", _worse(*shadows), shape_of(result.type), **order)] * len(types)
            case "dot":
                last = len(shape_of(result.type)) - 1
                return [_worse(_spread(shadows[0], last, result), _spread(shadows[1], last - 1, result), shadows[2])]
            case "histogram":
                counted = _select(operands[1], shadows[0], _clean(operands[0]))
                return [_stretch(_worst(_worse(counted, shadows[1])), result)]
            case "re_reduce":
                wide = build.value("arith.extf", shadows, tensor(shape_of(result.type), ir.F32Type.get()))
                return [build.value("arith.truncf", [recreate(op, [wide], [wide.type]).result], types[0])]
        return []  # an atomic gives what was in memory

    def _lanewise(self, op: ir.Operation, shadows: list[ir.Value]) -> ir.Value:
        operands, result = list(op.operands), op.result
        suspects = [each for each in operands if each in self._shadows]
        if all(each in self._clean_under and shape_of(each.type) == shape_of(result.type) for each in suspects):
            self._clean_under[result] = set().union(*(self._clean_under[each] for each in suspects))
        if op.name == "arith.select":
            return _worse(_stretch(shadows[0], result), _select(operands[0], *shadows[1:]))
        shadow = _worse(*(self._shadows[each] for each in suspects))
        if op.name in ("arith.andi", "arith.muli") or (op.name == "arith.ori" and is_bool(result.type)):
            # One clean side can settle it. Not so for floats, where zero times NaN is NaN.
            settling = build.constant(op.name == "arith.ori", result.type)
            for side, own in zip(operands, shadows, strict=True):
                shadow = _select(build.compare("eq", side, settling), _better(own, shadow), shadow)
        return shadow

    def _control_flow(self, op: ir.Operation) -> None:
        """Rebuilds a loop or a branch to carry the shadows of what it carries, after all that it had."""
        operands, blocks = list(op.operands), blocks_of(op)
        deciding = {"scf.for": 3, "scf.if": 1, "scf.while": 0}[op.name]
        self._require_clean(operands[:deciding], "a branch or a loop's bounds")
        # A while loop has one list of values into its test, and another out of it.
        taken = list(blocks[0].arguments)[op.name == "scf.for" :]
        into = [index for index, each in enumerate(taken) if each in self._origins]
        out = [index for index, each in enumerate(op.results) if each in self._origins]

        starts = [self._of(operands[deciding + index]) for index in into]
        types = [each.type for each in op.results] + [_shadow_type(op.results[index].type) for index in out]
        new = build.create(op.name, operands + starts, types, len(op.regions), **attributes_of(op))
        for region, block in enumerate(blocks):
            block.append_to(new.regions[region])
            arguments = taken if region == 0 else list(block.arguments)
            for index in (into if region == 0 else out) if arguments else ():
                self._shadows[arguments[index]] = block.add_argument(_shadow_type(arguments[index].type), op.location)
            self.follow(block)
            self._pass_on(terminator_of(block), into if op.name == "scf.while" and region else out)

        results = list(new.results)
        for index, shadow in zip(out, results[len(op.results) :], strict=True):
            self._shadows[results[index]], self._origins[results[index]] = shadow, self._origins[op.results[index]]
        for each in op.results:
            self._origins.pop(each, None)  # a new value may come to have its address
        replace(op, results[: len(op.results)])

    def _pass_on(self, terminator: ir.Operation, carried: list[int]) -> None:
        operands, first = list(terminator.operands), terminator.name == "scf.condition"
        with before(terminator):
            self._require_clean(operands[:first], "a loop's condition")
            recreate(terminator, operands + [self._of(operands[first + index]) for index in carried], [])
        terminator.erase()
