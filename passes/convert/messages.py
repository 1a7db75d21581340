"""Rules for device prints and asserts."""

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import loops, when
from mtiac.ir.ints import ints
from mtiac.ir.types import shape_of
from mtiac.passes.building import commands
from mtiac.passes.convert.converter import Converter, rule


@rule(mtia.Program)
def _program(converter: Converter, op: mtia.Program) -> None:
    converter.program_ids = ints(op.ids)


@rule(tt.Print)
def _print(converter: Converter, op: tt.Print) -> None:
    with loops(shape_of(op.values[0].type) if op.values else ()) as index:
        lanes, ids = converter.lane_builder(), converter.program_ids
        place = f"pid ({', '.join(['{}'] * len(ids))}) idx ({', '.join(['{}'] * len(index))})"
        values = [*ids, *index, *(commands.bits(lanes.at(each, index)) for each in op.values)]
        types = ("i64",) * len(ids + index) + op.types
        mtia.Message(values=values, template=f"{place} {op.template.lstrip()}", types=types, trap=False)


@rule(tt.Assert)
def _assert(converter: Converter, op: tt.Assert) -> None:
    text = op.message.replace("{", "{{").replace("}", "}}")
    with loops(shape_of(op.condition.type)) as index:
        holds = converter.lane_builder().at(op.condition, index)
        with when(build.compare("eq", holds, build.constant(0, holds.type))):
            commands.trap(f"device assertion failed: {text}")
