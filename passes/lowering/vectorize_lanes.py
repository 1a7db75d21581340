from dataclasses import dataclass

import numpy as np

from mtiac.dialects import mtia
from mtiac.ir import build
from mtiac.ir.control import loops, strips
from mtiac.ir.edit import before, inline, recreate
from mtiac.ir.ints import Int, ints
from mtiac.ir.locations import unnamed
from mtiac.ir.mlir import arith, func, ir, vector
from mtiac.ir.query import constant_of, dialect_of, ops_in, walk
from mtiac.ir.types import bytes_of, integer, types_of
from mtiac.passes.base import Pass

# Registers to a group. Short bodies have few values alive, so they can afford the largest groups.
GROUP, SHORT_BODY_GROUP, SHORT_BODY = 4, 8, 6
# The last dimension is the contiguous one, and so the best to vectorise unless it is shorter than this.
SHORTEST_ROW = 8
FEWEST_LANES = 4  # for fewer, setting up the vector unit costs more than a scalar loop


@dataclass(frozen=True)
class VectorizeLanes(Pass):
    """Turns `mtia.lanes` into loops over vectors. Values that all lanes share, and addresses that step, stay scalars.

    Before:
        mtia.lanes %n { ^bb(%i): mtia.store %y + %i * 4, arith.muli (mtia.load %x + %i * 4), %k }
    After:
        scf.for %i = 0 to %n step 128 {
            %v = mtia.vector_load %x + %i * 4, min(%n - %i, 128) {stride = 4} : vector<128xi32>
            mtia.vector_store %y + %i * 4, arith.muli %v, broadcast(%k) {stride = 4}
        }

    A body with atomics, commands or control flow becomes a scalar loop.
    """

    def run(self, function: func.FuncOp) -> None:
        for op in walk(function, mtia.Lanes):
            shape, sizes, body = op.shape, ints(op.sizes), op.body
            with before(op):
                if max(shape, default=1) >= FEWEST_LANES and all(map(_can_widen, ops_in(body)[:-1])):
                    self._vectorize(body, shape, sizes)
                else:
                    with loops(sizes) as index:
                        inline(body, [each.value for each in index])
            op.erase()

    def _vectorize(self, body: ir.Block, shape: tuple[int, ...], sizes: list[Int]) -> None:
        axis = len(shape) - 1 if shape[-1] >= SHORTEST_ROW else shape.index(max(shape))
        steps = _steps(body, axis)
        vectors = [op for op in ops_in(body)[:-1] if _needs_vectors(op, steps)]
        widest = max((_vector_bytes(op, steps) for op in vectors), default=1)
        group = SHORT_BODY_GROUP if len(vectors) <= SHORT_BODY else GROUP
        width = min(shape[axis], group * self.machine.vector.register_bytes // widest)
        with (
            loops(sizes[:axis] + sizes[axis + 1 :]) as outer,
            strips(sizes[axis], shape[axis], width) as (start, count),
        ):
            widener = _Widener(steps, width, count)
            index = [*outer[:axis], start, *outer[axis:]]
            widener.first.update(zip(body.arguments, (each.value for each in index), strict=True))
            for op in ops_in(body)[:-1]:
                with unnamed(op.location):
                    widener.emit(op)


def _can_widen(op: ir.OpView) -> bool:
    return (isinstance(op, mtia.Load | mtia.Store) and not op.is_pinned) or dialect_of(op) in ("arith", "math")


# How much a value grows from lane to lane, modulo its width. None: irregularly. Absent: not at all.
Steps = dict[ir.Value, int | None]


def _steps(body: ir.Block, axis: int) -> Steps:
    steps: Steps = {body.arguments[axis]: 1}
    for op in ops_in(body):
        if any(each in steps for each in op.operands):
            steps.update(dict.fromkeys(op.results, _step(op, [steps.get(each, 0) for each in op.operands])))
    return steps


def _step(op: ir.OpView, of_operands: list[int | None]) -> int | None:
    first, last = of_operands[0], of_operands[-1]
    if first is None or last is None:
        return None
    if isinstance(op, arith.MulIOp) and (factor := constant_of(op.rhs)) is not None:
        return int(first * factor)
    return {arith.AddIOp: first + last, arith.SubIOp: first - last, arith.TruncIOp: first}.get(type(op))


def _needs_vectors(op: ir.OpView, steps: Steps) -> bool:
    return any(each in steps for each in op.operands) and all(steps[each] is None for each in op.results)


def _is_strided(op: ir.OpView, steps: Steps) -> bool:
    return isinstance(op, mtia.Access) and steps.get(op.address, 0) is not None


def _vector_bytes(op: ir.OpView, steps: Steps) -> int:
    if _is_strided(op, steps):  # its address stays a scalar
        return bytes_of((op.out if isinstance(op, mtia.Load) else op.value).type)
    return max(bytes_of(each.type) for each in (*op.operands, *op.results))


class _Widener:
    def __init__(self, steps: Steps, width: int, count: Int) -> None:
        self.steps, self.width, self.count = steps, width, count.value
        self.first: dict[ir.Value, ir.Value] = {}  # the first lane of each value that is kept as a scalar
        self.vectors: dict[ir.Value, ir.Value] = {}

    def emit(self, op: ir.OpView) -> None:
        if not _needs_vectors(op, self.steps):
            scalar = recreate(op, [self.first.get(x, x) for x in op.operands], types_of(op.results))
            self.first.update(zip(op.results, scalar.results, strict=True))
        elif isinstance(op, mtia.Load | mtia.Store):
            self._access(op)
        else:
            wide = recreate(op, list(map(self._vector, op.operands)), [self._type(each) for each in op.results])
            self.vectors.update(zip(op.results, wide.results, strict=True))

    def _access(self, op: mtia.Load | mtia.Store) -> None:
        stride = self.steps.get(op.address, 0)
        address = self._vector(op.address) if stride is None else self.first.get(op.address, op.address)
        if isinstance(op, mtia.Store):
            value, mask = self._vector(op.value), self._vector(op.mask)
            mtia.VectorStore(address=address, value=value, mask=mask, count=self.count, stride=stride)
        else:
            mask, other = self._vector(op.mask), self._vector(op.other)
            loaded = mtia.VectorLoad(address=address, mask=mask, count=self.count, stride=stride, out=other.type).out
            self.vectors[op.out] = arith.select(mask, loaded, other)

    def _type(self, value: ir.Value) -> ir.Type:
        return ir.VectorType.get([self.width], value.type)

    def _vector(self, value: ir.Value) -> ir.Value:
        if value not in self.vectors:
            type_ = self._type(value)
            lanes = vector.broadcast(type_, self.first.get(value, value))
            if step := self.steps.get(value):
                wide = ir.VectorType.get([self.width], integer(64))
                numbers = ir.DenseElementsAttr.get(np.arange(self.width, dtype=np.int64), type=wide)
                index = build.constant_from(numbers)
                index = index if index.type == type_ else arith.trunci(type_, index)
                lanes = arith.addi(lanes, arith.muli(index, build.constant(step, type_)))
            self.vectors[value] = lanes
        return self.vectors[value]
