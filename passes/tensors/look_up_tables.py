import operator
from collections.abc import Callable, Sequence
from functools import cache, reduce
from math import prod

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import branch
from mtiac.ir.edit import before, redirect
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import (
    closure,
    constant_of,
    owner_of,
    predicate_of,
    producer,
    users,
    walk,
)
from mtiac.ir.types import bits_of, bytes_of, element_of, integer, is_bool, is_tensor, shape_of, tensor, with_element
from mtiac.passes.analysis.aliases import reads_constant_memory, written_groups
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.demand import Demand
from mtiac.passes.analysis.intervals import Intervals
from mtiac.passes.analysis.layout import look_through
from mtiac.passes.analysis.tables import MOST_SELECTED, is_selected, lookup_of
from mtiac.passes.base import Pass
from mtiac.passes.building.launch import array_bytes
from mtiac.passes.building.tensors import reduced_to_scalar, scalar_of

# Fewer lanes do not repay a table, nor do fewer for each entry one that is fetched again and again.
FEWEST_LANES, FEWEST_USES = 256, 2
SHORTEST_CHAIN = 5

_TESTS: dict[str, Callable[[int, int], bool]] = {"eq": operator.eq, "ne": operator.ne}
_TESTS |= {sign + name: getattr(operator, name) for sign in "su" for name in ("lt", "le", "gt", "ge")}


class LookUpTables(Pass):
    """Looks up small tables by a tree of selects on the index's bits, and larger ones in local memory.

    A table is a load whose index is data of a small range, a gather from a few lanes, or a chain of selects among
    scalars. A table in global memory is fetched once if it is an argument with an entry for every index. Of any other,
    only the part between the least and the greatest index is.

    Before:
        %w = mtia.load %codes + (%bytes & 3) * 4
    After:
        %t = mtia.table %codes, min(%bytes & 3), max(%bytes & 3) : tensor<4xf32>
        %w = select(%bytes & 2, select(%bytes & 1, %t[3], %t[2]), select(%bytes & 1, %t[1], %t[0]))
    """

    def run(self, function: func.FuncOp) -> None:
        intervals, written = Intervals(), written_groups(function)
        demand = cache(lambda: Demand(function))
        for op in walk(function, mtia.Load, tt.Gather, arith.SelectOp):
            if prod(shape_of(op.result.type)) >= FEWEST_LANES and not is_bool(op.result.type):
                with before(op):
                    if isinstance(op, mtia.Load):
                        found = _fetched(op, intervals, demand, reads_constant_memory(op, written))
                    else:
                        found = _gathered(op) if isinstance(op, tt.Gather) else _unchained(op, intervals)
                if found is not None:
                    redirect(op.result, found)


def _bits_of(index: ir.Value, size: int) -> list[ir.Value]:
    """Whether each bit is set, lowest first."""
    low = index if bits_of(index.type) == 8 else arith.trunci(with_element(index.type, integer(8)), index)
    bits = [arith.andi(low, build.constant(2**each, low.type)) for each in range(size.bit_length() - 1)]
    return [build.compare("ne", each, build.constant(0, low.type)) for each in bits]


def _picked(tests: Sequence[ir.Value], entries: Sequence[ir.Value]) -> ir.Value:
    """`entries` are tensors like the result, a power of two of them."""

    def among(part: Sequence[ir.Value]) -> ir.Value:  # depth first, so that few are alive at once
        if len(set(part)) == 1:
            return part[0]
        half = len(part) // 2
        return arith.select(tests[half.bit_length() - 1], among(part[half:]), among(part[:half]))

    return among(entries)


def _gathered_from(table: ir.Value, index: ir.Value) -> ir.Value:
    """A table of one dimension."""
    shape, element = shape_of(index.type), element_of(table.type)
    flat = tt.Reshape(source=index, out=tensor([prod(shape)], element_of(index.type))).out
    lanes = tt.Gather(source=table, indices=flat, axis=0, out=with_element(flat.type, element)).out
    return tt.Reshape(source=lanes, out=tensor(shape, element)).out


def _selected_from(table: ir.Value, tests: Sequence[ir.Value]) -> ir.Value:
    (size,), shape, element = shape_of(table.type), shape_of(tests[0].type), element_of(table.type)

    def entry(number: int) -> ir.Value:
        lane = tt.ExtractSlice(source=table, offsets=[number], out=tensor([1], element)).out
        lane = tt.Reshape(source=lane, out=tensor([1] * len(shape), element)).out
        return tt.Broadcast(source=lane, out=tensor(shape, element)).out

    return _picked(tests, [entry(each) for each in range(size)])


def _gathered(op: tt.Gather) -> ir.Value | None:
    table, axes = look_through(op.source)
    size = shape_of(op.source.type)[op.axis]
    if {*axes} - {None} != {op.axis} or not is_selected(size, table.type):
        return None
    line = tt.Reshape(source=table, out=tensor([size], element_of(table.type))).out
    return _selected_from(line, _bits_of(op.indices, size))


def _fetched(op: mtia.Load, intervals: Intervals, demand: Callable[[], Demand], is_unwritten: bool) -> ir.Value | None:
    if (found := lookup_of(op, intervals)) is None:
        return None
    base, size, element = scalar_of(found.base), found.size, element_of(op.out.type)
    is_constant = is_unwritten and isinstance(owner_of(base), func.FuncOp)
    if not is_constant and size * FEWEST_USES > prod(shape_of(op.out.type)):
        return None
    index = found.index if bits_of(found.index.type) == 32 else _as_i32(found.index)
    # Lanes that nothing uses may point beyond the table, or have their indices beyond an array's end.
    unused = [bound for bound in demand().get(op.out, ()) if bound not in split_mask(op.mask)[0]]

    def used_part() -> list[ir.Value]:
        bounds = (mtia.Prefix(count=count, axis=axis, out=op.mask.type).out for axis, count in unused)
        live = reduce(arith.andi, bounds, op.mask)
        return [
            reduced_to_scalar(arith.select(live, index, build.constant(otherwise, index.type)), pick)
            for pick, otherwise in ((arith.minsi, size), (arith.maxsi, 0))
        ]

    is_whole = is_constant and array_bytes(ir.BlockArgument(base)) >= size * bytes_of(element)
    whole = [build.constant(each, integer(32)) for each in (0, size - 1)]
    least, greatest = branch(is_whole, lambda: whole, used_part, [integer(32)] * 2)
    table = mtia.Table(
        address=base,
        least=least,
        greatest=greatest,
        out=tensor([size], element),
        groups=op.groups,
        is_constant=is_constant,
    ).out
    lanes = _selected_from(table, _bits_of(index, size)) if is_selected(size, element) else _gathered_from(table, index)
    return arith.select(op.mask, lanes, op.other)


def _as_i32(index: ir.Value) -> ir.Value:
    return (arith.trunci if bits_of(index.type) > 32 else arith.extui)(with_element(index.type, integer(32)), index)


def _tested(value: ir.Value) -> tuple[ir.Value, Callable[[int], bool]] | None:
    """For a select by a comparison with a constant: what it compares, and for which numbers it holds."""
    select = producer(value, arith.SelectOp)
    test = None if select is None else producer(select.condition, arith.CmpIOp)
    if test is None or (number := constant_of(test.rhs)) is None or number < 0 or is_bool(test.lhs.type):
        return None
    return test.lhs, lambda each: _TESTS[predicate_of(test)](each, number)


def _unchained(op: arith.SelectOp, intervals: Intervals) -> ir.Value | None:
    """A chain tests its index once for each entry, and the tree once for each bit."""
    if (first := _tested(op.result)) is None or not is_tensor(index := first[0]) or bits_of(op.result.type) > 32:
        return None

    @cache
    def holds(value: ir.Value) -> Callable[[int], bool] | None:
        return found[1] if (found := _tested(value)) is not None and found[0] == index else None

    def chosen(value: ir.Value, number: int) -> ir.Value:
        return value if (test := holds(value)) is None else chosen(_choices(value.owner)[not test(number)], number)

    if any(isinstance(each, arith.SelectOp) and holds(each.result) for each in users(op.result)):
        return None
    links, known = closure([op.result], lambda each: filter(holds, _choices(each.owner))), intervals[index]
    size = 2 ** int(known.high).bit_length()
    if len(links) < SHORTEST_CHAIN or known.low < 0 or size > min(MOST_SELECTED, 2 * len(links) - 1):
        return None
    return _picked(_bits_of(index, size), [chosen(op.result, each) for each in range(size)])


def _choices(link: arith.SelectOp) -> tuple[ir.Value, ir.Value]:
    return link.true_value, link.false_value
