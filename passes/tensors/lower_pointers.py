import dataclasses

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.definition import Trait
from mtiac.ir.edit import before, match_arguments, replace
from mtiac.ir.flow import flows_into
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import closure, is_a, producer, values_of, walk
from mtiac.ir.types import bits_of, bytes_of, integer, with_element
from mtiac.passes.analysis.aliases import ANYWHERE
from mtiac.passes.base import Pass

_ACCESSES: dict[type[tt.Access], type[mtia.Access]] = {
    tt.Load: mtia.Load,
    tt.Store: mtia.Store,
    tt.AtomicRmw: mtia.AtomicRmw,
    tt.AtomicCas: mtia.AtomicCas,
}
_RENAMED = {"address": "pointers", "value": "values"}  # fields that Triton names otherwise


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

    def run(self, function: func.FuncOp) -> None:
        arguments = dict(zip(function.arguments, tt.arguments_of(function), strict=True))
        group = {each: _group_of(facts) for each, facts in arguments.items() if _is_pointer(each)}
        groups: dict[tt.Access, tuple[int, ...]] = {}
        for access in walk(function, tt.Access):
            origins = [each for each in closure([access.pointers], _pointers_behind) if not _pointers_behind(each)]
            groups[access] = tuple(sorted({group.get(each, ANYWHERE) for each in origins}))
            if is_a(access, Trait.STORES):
                for each in origins if all(each in group for each in origins) else group:
                    arguments[each] = dataclasses.replace(arguments[each], written=True)
        tt.describe_arguments(function, list(arguments.values()))

        ops = walk(function)
        sizes = {op: _pointee_bytes(op.out) for op in ops if isinstance(op, tt.AddPtr)}
        for op in ops:
            for value in filter(_is_pointer, values_of(op)):
                value.set_type(with_element(value.type, integer(64)))
        match_arguments(function)
        for op in ops:
            if isinstance(op, tt.PointerCast):
                replace(op, [op.source])
            elif isinstance(op, tt.AddPtr | tt.Access):
                with before(op):
                    lowered = [_add(op, sizes[op])] if isinstance(op, tt.AddPtr) else _access(op, groups[op]).results
                replace(op, list(lowered))


def _is_pointer(value: ir.Value) -> bool:
    return tt.is_pointer(value.type)


def _group_of(argument: tt.Argument) -> int:
    return ANYWHERE if argument.alias_group is None else argument.alias_group


def _pointers_behind(value: ir.Value) -> list[ir.Value]:
    op = producer(value)
    if (passed := flows_into(value)) is not None:
        return passed
    return [] if op is None or isinstance(op, tt.Access) else [each for each in op.operands if _is_pointer(each)]


def _pointee_bytes(pointers: ir.Value) -> int:
    pointee = tt.pointee_of(pointers.type)
    return 8 if tt.is_pointer(pointee) else bytes_of(pointee)


def _access(op: tt.Access, groups: tuple[int, ...]) -> mtia.Access:
    kind = _ACCESSES[type(op)]
    shared = {name: getattr(op, theirs) for name in kind.fields if (theirs := _RENAMED.get(name, name)) in op.fields}
    result = {"out": op.result.type} if len(op.results) else {}
    return kind(**shared | result, groups=groups)


def _add(op: tt.AddPtr, element_bytes: int) -> ir.Value:
    type_ = op.base.type
    offset = arith.extsi(type_, op.offset) if bits_of(op.offset.type) < 64 else op.offset
    return arith.addi(op.base, arith.muli(offset, build.constant(element_bytes, type_)))
