import operator
from collections.abc import Callable, Sequence
from functools import cache, reduce
from math import prod

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import before, redirect
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import (
    closure,
    constant_of,
    is_a,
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
from mtiac.passes.analysis.layout import is_uniform, look_through
from mtiac.passes.analysis.strides import is_integer_formula
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import reduced_to_scalar, scalar_of

# The SE picks among this many sooner than the vector core gathers; more are gathered from local memory.
MOST_SELECTED, MOST_ENTRIES = 16, 1024
# Fewer lanes, or fewer for each entry, do not repay fetching a table.
FEWEST_LANES, FEWEST_USES = 256, 2
SHORTEST_CHAIN = 5

_TESTS: dict[str, Callable[[int, int], bool]] = {"eq": operator.eq, "ne": operator.ne}
_TESTS |= {sign + name: getattr(operator, name) for sign in "su" for name in ("lt", "le", "gt", "ge")}


class LookUpTables(Pass):
    """Looks up small tables by a tree of selects on the index's bits, and larger ones in local memory.

    A table is a load whose index is data of a small range, a gather from a few lanes, or a chain of selects among
    scalars. Of a table in global memory, only the part between the least and the greatest index is fetched.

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


def _is_selected(size: int, element: ir.Type) -> bool:
    return 1 < size <= MOST_SELECTED and size & size - 1 == 0 and bits_of(element) <= 32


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
    if {*axes} - {None} != {op.axis} or not _is_selected(size, table.type):
        return None
    line = tt.Reshape(source=table, out=tensor([size], element_of(table.type))).out
    return _selected_from(line, _bits_of(op.indices, size))


def _fetched(op: mtia.Load, intervals: Intervals, demand: Callable[[], Demand], is_unwritten: bool) -> ir.Value | None:
    found = None if op.is_pinned else _indexing(op.address, bytes_of(op.out.type))
    if found is None or not is_uniform(op.other):
        return None
    base, index = found
    known, lanes = intervals[index], prod(shape_of(index.type))
    size = 2 ** int(known.high).bit_length()
    if known.low < 0 or not 1 < size <= min(MOST_ENTRIES, lanes // FEWEST_USES) or not _is_data(index):
        return None
    index, element = index if bits_of(index.type) == 32 else _as_i32(index), element_of(op.out.type)
    # Lanes that nothing uses may point beyond the table, or have their indices beyond an array's end.
    unused = [bound for bound in demand().get(op.out, ()) if bound not in split_mask(op.mask)[0]]
    bounds = (mtia.Prefix(count=count, axis=axis, out=op.mask.type).out for axis, count in unused)
    live = reduce(arith.andi, bounds, op.mask)
    least, greatest = (
        reduced_to_scalar(arith.select(live, index, build.constant(otherwise, index.type)), pick)
        for pick, otherwise in ((arith.minsi, size), (arith.maxsi, 0))
    )
    is_constant = is_unwritten and isinstance(owner_of(base), func.FuncOp)
    table = mtia.Table(
        address=base,
        least=least,
        greatest=greatest,
        out=tensor([size], element),
        groups=op.groups,
        is_constant=is_constant,
    ).out
    lanes = (
        _selected_from(table, _bits_of(index, size)) if _is_selected(size, element) else _gathered_from(table, index)
    )
    return arith.select(op.mask, lanes, op.other)


def _as_i32(index: ir.Value) -> ir.Value:
    return (arith.trunci if bits_of(index.type) > 32 else arith.extui)(with_element(index.type, integer(32)), index)


def _indexing(address: ir.Value, size: int) -> tuple[ir.Value, ir.Value] | None:
    """base + index * size, with a scalar base"""
    total = producer(address, arith.AddIOp)
    for base, offset in () if total is None else ((total.lhs, total.rhs), (total.rhs, total.lhs)):
        product = producer(offset, arith.MulIOp)
        if is_uniform(base) and (size == 1 or (product is not None and constant_of(product.rhs) == size)):
            return scalar_of(base), offset if product is None or size == 1 else product.lhs
    return None


def _is_data(index: ir.Value) -> bool:
    """Whether it comes from a whole tensor of data. DMA does better with rows, and with what ranges make."""

    def sources(value: ir.Value) -> list[ir.Value]:
        return list(op.operands) if is_integer_formula(op := owner_of(value)) else []

    leaves = (each for each in closure([index], sources) if is_tensor(each) and not sources(each))
    return any(not is_uniform(x) and not is_a(producer(x), tt.Broadcast, tt.MakeRange, mtia.Prefix) for x in leaves)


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
