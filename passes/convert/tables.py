"""The rule that fetches a table. Once a constant one is whole, the core no longer waits to learn what is needed."""

from mtiac.dialects import mtia
from mtiac.ir import build
from mtiac.ir.control import when
from mtiac.ir.edit import before
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import function_of, ops_in
from mtiac.ir.types import element_of, integer, shape_of
from mtiac.passes.building import commands
from mtiac.passes.building.views import View
from mtiac.passes.convert.converter import Converter, rule
from mtiac.passes.convert.placement import counted


@rule(mtia.Table)
def _table(converter: Converter, op: mtia.Table) -> None:
    (size,), element, i64 = shape_of(op.out.type), element_of(op.out.type), integer(64)
    with before(ops_in(function_of(op).entry_block)[0] if op.is_constant else op):
        table = commands.copy(View.new([size], element), build.constant(0, element), [size])
        missing = View.new([], i64)
        missing.write([], Int(1).value)
    converter.views[op.out] = table
    with when(Int(missing.read([])) > 0):
        least, greatest = (_read_here(converter, each) for each in (op.least, op.greatest))
        address, count = Int.of(op.address) + least * table.element_bytes, (greatest + 1 - least).max(0)
        mtia.DmaIn(
            out=table.at([least.min(size - 1)]),
            address=address,
            sizes=[count],
            strides=[table.element_bytes],
            groups=op.groups,
        )
        missing.write([], (Int(size) - count).value)


def _read_here(converter: Converter, number: ir.Value) -> Int:
    found = counted(number)
    if found is None or found[0] not in converter.views:
        return Int.of(number)
    return Int.of(arith.fptosi(number.type, converter.views[found[0]].read([])))
