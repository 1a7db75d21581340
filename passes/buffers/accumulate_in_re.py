from dataclasses import dataclass, replace

from mtiac.dialects import build, commands, mtia
from mtiac.dialects.control import branch, when
from mtiac.dialects.edit import after, before
from mtiac.dialects.ints import Int
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, body_of, constant_of, walk
from mtiac.dialects.views import Source, View, accesses_of, holders_of, is_memory, writes_to
from mtiac.passes.base import Pass


@dataclass(frozen=True)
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

    def run(self, function: ir.Operation) -> None:
        products = walk(function, "mtia.matmul")
        for product in products:
            if (fill := _zero_fill(product)) is not None:
                tile, (rows, columns) = self.machine.dpe.tile, build.shape_of(product.operands[0].type)
                fits = -(-rows // tile) * -(-columns // tile) <= self.machine.re.banks
                _rewrite(fill, product, tile if fits and len(products) == 1 else None)


def _zero_fill(product: ir.Operation) -> ir.Operation | None:
    """The fill in front of the loop in which `product` accumulates, if nothing else in the loop sees the sum first."""
    loop, (out, *_, start) = product.parent, commands.operands_of(product)[0]
    if loop.name != "scf.for" or not (isinstance(out, View) and out == start and out.is_dense()):
        return None
    holders = holders_of(out.buffer)
    if holders[1:2] != [loop] or attribute_of(holders[0], "function") != "fill":
        return None
    inside = set(accesses_of(out.buffer))
    first = next(op for op in walk(loop) if op in inside)
    whole = View.of(holders[0].operands[0]) == out
    return (
        holders[0] if first == product and whole and repr(constant_of(holders[0].operands[1])) in ("0", "0.0") else None
    )


def _rewrite(fill: ir.Operation, product: ir.Operation, tile: int | None) -> None:
    """With a `tile`, the sum may stay in the banks."""
    loop, zero = product.parent, fill.operands[1]
    (total, a, b, _), sizes = commands.operands_of(product)
    assert isinstance(total, View)
    kept, extents = total, commands.operands_of(fill)[1]
    alone = set(walk(loop)).intersection(accesses_of(total.buffer)) == {product}
    with before(loop):
        if tile is not None and alone and extents == sizes[:2]:
            banks = ir.MemRefType.get([total.shape[0], -(-total.shape[1] // tile) * tile], total.element)
            kept = replace(View.of(build.value("mtia.banks", [sizes[1].value], banks, tile=tile)), shape=total.shape)
        with when(build.compare("sge", loop.operands[0], loop.operands[1])):
            if kept == total:
                commands.copy(total, zero, extents)
            else:
                _without_factors(kept, zero, a, extents)
    with before(product):

        def add_to(start: Source) -> None:
            commands.like(product, [kept, a, b, start], sizes)

        first = build.compare("eq", body_of(loop).arguments[0], loop.operands[0])
        branch(first, lambda: add_to(zero), lambda: add_to(kept))
    fill.erase()
    product.erase()
    if kept != total and not _feed_epilogue(loop, total, kept):
        with after(loop):
            _without_factors(total, kept, a, extents)


def _without_factors(out: View, start: Source, factor: Source, extents: list[Int]) -> None:
    """out = start, as a product with K = 0: the DPE's way to clear the banks, and to drain them."""
    assert isinstance(factor, View)
    nothing = View.new([1, 1], factor.element)
    rows, columns = out.shape
    factors = [replace(nothing, shape=(rows, 1)), replace(nothing, shape=(1, columns))]
    commands.command("mtia.matmul", [out, *factors, start], [*extents, 0])


def _feed_epilogue(loop: ir.Operation, total: View, banks: View) -> bool:
    """Lets the SE read the banks, if one command of its own is all that wants the sum."""
    reader, *later = holders_of(total.buffer) or [loop]
    if reader.name not in mtia.SE_OPS or (later and not writes_to(reader, total.buffer)):
        return False
    views = {n: View.of(each) for n, each in enumerate(reader.operands) if n and is_memory(each)}
    reads = {n: view for n, view in views.items() if view.buffer == total.buffer}
    if any(view != total for view in reads.values()):
        return False
    with before(reader):
        for position in reads:
            reader.operands[position] = banks.value
    return True
