"""Rules for tensors that pass through `scf` operations. Each gets one buffer, which every way in copies to."""

from collections.abc import Iterable, Sequence
from functools import reduce

from mtiac.dialects import build, commands
from mtiac.dialects.build import element_of, shape_of
from mtiac.dialects.edit import before, poison
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import blocks_of, body_of, is_tensor, owner_of, terminator_of, values_of
from mtiac.dialects.views import View
from mtiac.passes.analysis.boxes import cover, extents
from mtiac.passes.convert.converter import Converter, rule


def _give_buffers(converter: Converter, *sharing: Sequence[ir.Value]) -> None:
    """One buffer for the values at each position of these lists."""
    for values in zip(*sharing, strict=True):
        if any(each in converter.demand for each in values):
            known = next((converter.views[each] for each in values if each in converter.views), None)
            view = known or View.new(shape_of(values[0].type), element_of(values[0].type))
            owner_of(view.buffer).attributes["carried"] = ir.UnitAttr.get()
            converter.views.update(dict.fromkeys(values, view))


def _pass_on(converter: Converter, values: Sequence[ir.Value], targets: Sequence[ir.Value]) -> None:
    """Copies as if all at once: a value that lives in another target's buffer is saved first."""
    moves = []
    needed = [(value, target) for value, target in zip(values, targets, strict=True) if target in converter.demand]
    overwritten = [converter.views[target].buffer for _, target in needed]
    for value, target in needed:
        source, sizes = converter.source(value), converter.sizes(target)
        if isinstance(source, View) and source == converter.views[target]:
            continue
        if isinstance(source, View) and source.buffer in overwritten:
            source = commands.copy(View.new(source.shape, source.element), source, sizes)
        moves.append((converter.views[target], source, sizes))
    for out, source, sizes in moves:
        commands.copy(out, source, sizes)


@rule("scf.for")
def _for(converter: Converter, op: ir.Operation) -> None:
    carried = list(body_of(op).arguments)[1:]
    _give_buffers(converter, carried, list(op.results))
    _pass_on(converter, list(op.operands)[3:], carried)


@rule("scf.if")
def _if(converter: Converter, op: ir.Operation) -> None:
    _give_buffers(converter, list(op.results))


@rule("scf.while")
def _while(converter: Converter, op: ir.Operation) -> None:
    tested, passed = list(body_of(op).arguments), list(terminator_of(body_of(op)).operands)[1:]
    _give_buffers(converter, tested)
    for value, result in zip(passed, op.results, strict=True):
        if value in tested and value in converter.views:
            converter.views[result] = converter.views[value]
    _give_buffers(converter, list(op.results), list(body_of(op, 1).arguments))
    _pass_on(converter, list(op.operands), tested)


@rule("scf.yield")
def _yield(converter: Converter, op: ir.Operation) -> None:
    parent = op.parent
    targets = list(parent.results if parent.name == "scf.if" else body_of(parent).arguments)
    _pass_on(converter, list(op.operands), targets[1:] if parent.name == "scf.for" else targets)


@rule("scf.condition")
def _condition(converter: Converter, op: ir.Operation) -> None:
    pairs = zip(op.parent.results, body_of(op.parent, 1).arguments, strict=True)
    for value, (result, argument) in zip(list(op.operands)[1:], pairs, strict=True):
        boxes = [converter.demand[each] for each in (result, argument) if each in converter.demand]
        if boxes and value not in list(op.block.arguments):
            out = converter.views[result]
            commands.copy(out, converter.source(value), extents(reduce(cover, boxes), out.shape))


def drop_tensors(op: ir.Operation) -> None:
    """Rebuilds a converted `scf` operation to carry only its scalars."""

    def scalars(values: Iterable[ir.Value]) -> list[ir.Value]:
        return [each for each in values if not is_tensor(each)]

    poison(filter(is_tensor, values_of(op)), op)
    with before(op):
        rebuilt = build.create(
            op.name, scalars(op.operands), [each.type for each in scalars(op.results)], len(op.regions)
        )
    for block, region in zip(blocks_of(op), rebuilt.regions, strict=False):
        block.append_to(region)
        for argument in reversed([each for each in block.arguments if is_tensor(each)]):
            block.erase_argument(argument.arg_number)
        with before(end := terminator_of(block)):
            build.create(end.name, scalars(end.operands))
        end.erase()
    for old, new in zip(scalars(op.results), rebuilt.results, strict=True):
        old.replace_all_uses_with(new)
    op.erase()
