from dataclasses import replace
from functools import reduce

from mtiac.dialects import mtia
from mtiac.dialects.mtia import accesses_of, buffer_of
from mtiac.ir import build
from mtiac.ir.control import branch, when
from mtiac.ir.edit import after, before, set_operands
from mtiac.ir.ints import Int, both, ints
from mtiac.ir.locations import pass_name
from mtiac.ir.mlir import func, ir, scf
from mtiac.ir.query import constant_of, parent_of, walk
from mtiac.passes.analysis.buffers import holders_of, writes_to
from mtiac.passes.base import Pass
from mtiac.passes.building import commands
from mtiac.passes.building.views import Source, View, source_of


class AccumulateInRe(Pass):
    """Starts a loop's sum of matrix products from nothing instead of filling zeros, and keeps it in the RE if it fits.

    Before:
        mtia.unary %acc, 0.0 {function = "fill"}
        scf.for %k { mtia.matmul %acc, %a, %b, %acc }
        mtia.unary %y, %acc {function = "convert"}
    After:
        scf.for %k { scf.if first { mtia.matmul %banks, %a, %b, 0.0 } else { mtia.matmul %banks, %a, %b, %banks } }
        mtia.unary %y, %banks {function = "convert"}

    The banks serve only a kernel's sole matrix product, since any other would need them too.
    """

    def run(self, function: func.FuncOp) -> None:
        products = walk(function, mtia.Matmul)
        for product in products:
            if (fill := _zero_fill(product)) is not None:
                tile, (rows, columns) = self.machine.dpe.tile, product.shape
                fits = -(-rows // tile) * -(-columns // tile) <= self.machine.re.banks
                _rewrite(fill, product, tile if fits and len(products) == 1 else None)


def _loops_around(product: mtia.Matmul) -> list[ir.OpView]:
    """Its own, and the loop over the batches that `batch-loads` may have cut that into."""
    loop = parent_of(product)
    return [loop, outer] if isinstance(loop, scf.ForOp) and mtia.BATCHES.of(outer := parent_of(loop)) else [loop]


def _zero_fill(product: mtia.Matmul) -> mtia.Unary | None:
    """The fill in front of the loop in which `product` accumulates, if nothing else in the loop sees the sum first."""
    loop, out = _loops_around(product)[-1], View.of(product.out)
    if not (isinstance(loop, scf.ForOp) and out == source_of(product.c) and out.is_dense()):
        return None
    fill, *later = holders_of(out.buffer)
    if later[:1] != [loop] or not commands.is_fill(fill):
        return None
    inside = set(accesses_of(out.buffer))
    first = next(op for op in walk(loop) if op in inside)
    return fill if first == product and View.of(fill.out) == out and repr(constant_of(fill.a)) in ("0", "0.0") else None


def _rewrite(fill: mtia.Unary, product: mtia.Matmul, tile: int | None) -> None:
    """With a `tile`, the sum may stay in the banks."""
    loop, zero, extents = _loops_around(product)[-1], fill.a, ints(fill.sizes)
    total, a, b, sizes = View.of(product.out), View.of(product.a), View.of(product.b), ints(product.sizes)
    kept = total
    alone = set(walk(loop)).intersection(accesses_of(total.buffer)) == {product}
    with before(loop):
        if tile is not None and alone and extents == sizes[:2]:
            type_ = ir.MemRefType.get([total.shape[0], -(-total.shape[1] // tile) * tile], total.element)
            kept = replace(View.of(mtia.Banks(columns=sizes[1], tile=tile, out=type_).out), shape=total.shape)
            pass_name(total.buffer, kept.buffer)
        with when(build.compare("sge", loop.lowerBound, loop.upperBound)):
            if kept == total:
                commands.copy(total, zero, extents)
            else:
                _without_factors(kept, zero, a.element, extents)
    with before(product):

        def add_to(start: Source) -> None:
            product.like(out=kept, a=a, b=b, c=start, sizes=sizes)

        firsts = [build.compare("eq", each.induction_variable, each.lowerBound) for each in _loops_around(product)]
        branch(reduce(both, firsts), lambda: add_to(zero), lambda: add_to(kept))
    fill.erase()
    product.erase()
    if kept != total and not _feed_epilogue(total, kept):
        with after(loop):
            _without_factors(total, kept, a.element, extents)


def _without_factors(out: View, start: Source, factor: ir.Type, extents: list[Int]) -> None:
    """out = start, as a product with K = 0: the DPE's way to clear the banks, and to drain them."""
    nothing, (rows, columns) = View.new([1, 1], factor), out.shape
    a, b = replace(nothing, shape=(rows, 1)), replace(nothing, shape=(1, columns))
    mtia.Matmul(out=out, a=a, b=b, c=start, sizes=[*extents, 0])


def _feed_epilogue(total: View, banks: View) -> bool:
    """Lets the SE read the banks, if one command of its own is all that wants the sum."""
    match holders_of(total.buffer):
        case [mtia.SeCommand() as reader, *later] if not later or writes_to(reader, total.buffer):
            reads = [each for each in reader.read if buffer_of(each) == total.buffer]
        case _:
            return False
    if any(View.of(each) != total for each in reads):
        return False
    out, *sources = reader.data
    with before(reader):
        set_operands(reader, [out, *(banks.value if each in reads else each for each in sources)])
    return True
