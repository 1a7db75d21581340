"""Rules for device prints and asserts."""

from mtiac.dialects import build, commands
from mtiac.dialects.build import shape_of
from mtiac.dialects.control import loops, when
from mtiac.dialects.ints import Int
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of
from mtiac.passes.convert.converter import Converter, rule


@rule("mtia.program")
def _program(converter: Converter, op: ir.Operation) -> None:
    converter.program_ids = [Int.of(each) for each in op.operands]


@rule("tt.print")
def _print(converter: Converter, op: ir.Operation) -> None:
    with loops(shape_of(op.operands[0].type) if len(op.operands) else ()) as index:
        lanes, ids = converter.lane_builder(), converter.program_ids
        place = f"pid ({', '.join(['{}'] * len(ids))}) idx ({', '.join(['{}'] * len(index))})"
        values = [*ids, *index, *(commands.bits(lanes.at(each, index)) for each in op.operands)]
        types = ["i64"] * len(ids + index) + list(attribute_of(op, "types"))
        commands.message(f"{place} {attribute_of(op, 'template').lstrip()}", values, types, trap=False)


@rule("tt.assert")
def _assert(converter: Converter, op: ir.Operation) -> None:
    text = attribute_of(op, "message").replace("{", "{{").replace("}", "}}")
    with loops(shape_of(op.operands[0].type)) as index:
        holds = converter.lane_builder().at(op.operands[0], index)
        with when(build.compare("eq", holds, build.constant(0, holds.type))):
            commands.message(f"device assertion failed: {text}", trap=True)
