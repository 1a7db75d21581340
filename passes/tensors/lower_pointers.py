from dataclasses import dataclass

from mtiac.dialects import build, tt
from mtiac.dialects.build import element_of, with_element
from mtiac.dialects.edit import before, match_arguments, replace
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import (
    argument_attributes,
    attributes_of,
    bits_of,
    body_of,
    bytes_of,
    closure,
    flows_into,
    producer,
    values_of,
    walk,
)
from mtiac.passes.analysis.aliases import ANYWHERE
from mtiac.passes.base import Pass


@dataclass(frozen=True)
class LowerPointers(Pass):
    """Turns pointers into i64 addresses, after noting on each access the alias groups that it may touch.

    Before:
        %q = tt.addptr %p, %i : !tt.ptr<f32>, i32
        %x = tt.load %q, ...
    After:
        %q = %p + extsi(%i) * 4
        %x = mtia.load %q, ... {groups = [0]}

    Arguments that may be stored through get `mtia.written`.
    """

    def run(self, function: ir.Operation) -> None:
        arguments, attributes = list(body_of(function).arguments), argument_attributes(function)
        group = {
            each: attributes[n].get("tt.alias_group", ANYWHERE) for n, each in enumerate(arguments) if _is_pointer(each)
        }
        written: set[ir.Value] = set()
        for op in walk(function, *tt.ACCESS_OPS):
            origins = [each for each in closure([op.operands[0]], _pointers_behind) if not _pointers_behind(each)]
            groups = sorted({group.get(each, ANYWHERE) for each in origins})
            op.attributes["groups"] = build.attribute(groups)
            if op.name != "tt.load":
                written.update(origins if all(each in group for each in origins) else group)
        for argument, each in zip(arguments, attributes, strict=True):
            each |= {"mtia.written": True} if argument in written else {}
        function.attributes["arg_attrs"] = ir.ArrayAttr.get([build.attribute(each) for each in attributes])

        ops = walk(function)
        sizes = {op: _pointee_bytes(op.result) for op in ops if op.name == "tt.addptr"}
        for op in ops:
            for value in values_of(op):
                if _is_pointer(value):
                    value.set_type(with_element(value.type, build.integer(64)))
        match_arguments(function)
        for op in ops:
            if op.name in ("tt.addptr", *tt.POINTER_CASTS, *tt.ACCESS_OPS):
                with before(op):
                    lowered = _lower(op, sizes.get(op, 1))
                replace(op, lowered)


def _is_pointer(value: ir.Value) -> bool:
    return isinstance(element_of(value.type), tt.PointerType)


def _pointers_behind(value: ir.Value) -> list[ir.Value]:
    op = producer(value)
    if (passed := flows_into(value)) is not None:
        return passed
    return [] if op is None or op.name in tt.ACCESS_OPS else [each for each in op.operands if _is_pointer(each)]


def _pointee_bytes(pointers: ir.Value) -> int:
    pointee = tt.pointee_of(element_of(pointers.type))
    return 8 if isinstance(pointee, tt.PointerType) else bytes_of(pointee)


def _lower(op: ir.Operation, element_bytes: int) -> list[ir.Value]:
    operands = list(op.operands)
    if op.name in tt.POINTER_CASTS:
        return operands
    if op.name in tt.ACCESS_OPS:
        name = op.name.replace("tt.", "mtia.")
        return list(build.create(name, operands, [each.type for each in op.results], **attributes_of(op)).results)
    base, offset = operands
    if bits_of(offset.type) < 64:
        offset = build.value("arith.extsi", [offset], base.type)
    scaled = build.value("arith.muli", [offset, build.constant(element_bytes, base.type)])
    return [build.value("arith.addi", [base, scaled])]
