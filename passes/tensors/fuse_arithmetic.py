from dataclasses import dataclass

from mtiac.dialects import build
from mtiac.dialects.edit import before, replace
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import constant_of, is_tensor, producer, users, walk
from mtiac.passes.analysis.layout import is_uniform
from mtiac.passes.base import Pass


@dataclass(frozen=True)
class FuseArithmetic(Pass):
    """Adds inside the product that comes before, as GPUs do: one command instead of two.

    Before:
        %acc = arith.addf %acc, (tt.dot %a, %b, zeros)
        %y = arith.addf (arith.mulf %x, %w), %bias
    After:
        %acc = tt.dot %a, %b, %acc
        %y = math.fma %x, %w, %bias

    `a * b - c` is fused too where c is a row or a scalar; such an addend is not fused into a matrix product. A multiply
    that gives a matrix product its initial value moves down to it.
    """

    def run(self, function: ir.Operation) -> None:
        for op in walk(function, "arith.addf", "arith.addi", "arith.subf"):
            if is_tensor(op.result):
                with before(op):
                    fused = _subtract(op) if op.name == "arith.subf" else _add(op)
                if fused is not None:
                    replace(op, [fused])
        for dot in walk(function, "tt.dot"):
            # Rescaling a running sum waits for the last product, and would hold up the SE's other work behind it.
            if (rescale := _only_feeds(dot.operands[2], "arith.mulf", dot)) is not None:
                rescale.move_before(dot)


def _only_feeds(value: ir.Value, name: str, user: ir.Operation) -> ir.Operation | None:
    op = producer(value, name)
    return op if op is not None and op.block == user.block and len(users(value)) == 1 else None


def _add(op: ir.Operation) -> ir.Value | None:
    pairs = (tuple(op.operands), tuple(op.operands)[::-1])
    for product, addend in pairs:
        dot = _only_feeds(product, "tt.dot", op)
        # A row or a scalar is cheaper to add afterwards than to spread over the accumulators first.
        spread = producer(addend, "tt.broadcast") is not None or is_uniform(addend)
        if dot is not None and constant_of(dot.operands[2]) == 0 and not spread:
            dot.operands[2] = addend
            dot.move_before(op)
            return product
    for product, addend in pairs:
        if (multiply := _only_feeds(product, "arith.mulf", op)) is not None:
            return build.value("math.fma", [*multiply.operands, addend])
    return None


def _subtract(op: ir.Operation) -> ir.Value | None:
    """a * b - c = fma(a, b, -c), which pays when c has fewer lanes to negate."""
    multiply, subtrahend = _only_feeds(op.operands[0], "arith.mulf", op), op.operands[1]
    if multiply is None or not (is_uniform(subtrahend) or producer(subtrahend, "tt.broadcast")):
        return None
    return build.value("math.fma", [*multiply.operands, build.value("arith.negf", [subtrahend])])
