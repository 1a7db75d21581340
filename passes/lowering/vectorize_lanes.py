from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np

from mtiac.dialects import mtia
from mtiac.ir import build
from mtiac.ir.control import advancing, branch, loops, new_while, strips, when
from mtiac.ir.edit import before, inline, recreate
from mtiac.ir.ints import Flag, Int, flag_value, ints
from mtiac.ir.locations import unnamed
from mtiac.ir.mlir import arith, func, ir, math, scf, vector
from mtiac.ir.query import block_around, closure, constant_of, dialect_of, ops_in, producer, walk
from mtiac.ir.types import bytes_of, integer, types_of
from mtiac.passes.base import Pass

# Registers to a group. Short bodies have few values alive, so they can afford the largest groups.
GROUP, SHORT_BODY_GROUP, SHORT_BODY = 4, 8, 6
# The last dimension is the contiguous one, and so the best to vectorise unless it is shorter than this.
SHORTEST_ROW = 8
FEWEST_LANES = 4  # for fewer, setting up the vector unit costs more than a scalar loop
# Longer rows gain too little from being joined to pay for a second loop, for when a mask cuts them short.
LONGEST_TESTED_ROW = 128
# A scatter looks at this many lanes of its mask at a time, and goes lane by lane if no more than that are alive.
MASK_BITS, MOST_SPARSE, SHORTEST_SPARSE_ROW = 64, 5, 512
DENSE_STRETCH = 1024  # otherwise it takes this many as vectors, before it looks again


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

    A body with atomics, commands or control flow becomes a scalar loop. Rows that follow one another in every buffer
    are run as one. A scatter skips the stretches that its mask leaves empty, and goes lane by lane through sparse ones.
    """

    flatten: bool = True
    sparse_stores: bool = True

    def run(self, function: func.FuncOp) -> None:
        for op in walk(function, mtia.Lanes):
            shape, sizes, body = list(op.shape), ints(op.sizes), op.body
            with before(op):
                if prod(shape) >= FEWEST_LANES and all(map(_can_widen, ops_in(body)[:-1])):
                    self._flatten(body, shape, sizes, max(axis for axis, size in enumerate(shape) if size > 1))
                else:
                    _run_in_turn(body, sizes)
            op.erase()

    def _flatten(self, body: ir.Block, shape: list[int], sizes: list[Int], inner: int) -> None:
        """Joins whole rows into one, if each starts where the one before it ends."""
        outer = max((axis for axis in range(inner) if shape[axis] > 1), default=None)
        is_short = sizes[inner].known is not None or shape[inner] <= LONGEST_TESTED_ROW
        if outer is None or not (self.flatten and is_short and _runs_on(body, outer, inner, shape[inner])):
            self._vectorize(body, shape, sizes, inner)
            return
        flat_shape, flat_sizes = shape.copy(), sizes.copy()
        flat_shape[outer], flat_shape[inner] = 1, shape[outer] * shape[inner]
        flat_sizes[outer], flat_sizes[inner] = Int(1), sizes[outer] * shape[inner]
        branch(
            sizes[inner].equals(shape[inner]),
            lambda: self._flatten(body, flat_shape, flat_sizes, inner),
            lambda: self._vectorize(body, shape, sizes, inner),
        )

    def _vectorize(self, body: ir.Block, shape: list[int], sizes: list[Int], inner: int) -> None:
        axis = inner if shape[inner] >= SHORTEST_ROW else shape.index(max(shape))
        if shape[axis] < FEWEST_LANES:
            _run_in_turn(body, sizes)
            return
        steps, ops = _steps(body, axis), ops_in(body)[:-1]
        vectors = [op for op in ops if _needs_vectors(op, steps)]
        widest = max((_vector_bytes(op, steps) for op in vectors), default=1)
        group = SHORT_BODY_GROUP if len(vectors) <= SHORT_BODY else GROUP
        width = min(shape[axis], group * self.machine.vector.register_bytes // widest)
        scatter = _sole_scatter(ops, steps) if self.sparse_stores and shape[axis] >= SHORTEST_SPARSE_ROW else None
        # A row of one strip has no loop that would skip, when it is empty, an access that all its lanes share.
        shares = any(isinstance(op, mtia.Access) and not _needs_vectors(op, steps) for op in ops)
        with (
            when(not shares or shape[axis] > width or sizes[axis] > 0),
            loops(sizes[:axis] + sizes[axis + 1 :]) as outer,
        ):

            def index(position: Int) -> list[ir.Value]:
                return [each.value for each in (*outer[:axis], position, *outer[axis:])]

            def run_vectors(first: Int, size: Int, most: int) -> None:
                is_even = (sizes[axis].known or 1) % MASK_BITS == 0 and MASK_BITS % width == 0 and scatter is not None
                with strips(size, most, width) as (start, count):
                    count = Int(width) if is_even else count
                    _Widener(steps, min(width, most), count).emit_all(body, index(first + start), ops)

            if scatter is None:
                run_vectors(Int(0), sizes[axis], shape[axis])
                return
            with advancing(lambda first: first < sizes[axis]) as cursor:
                first, left = cursor.position, sizes[axis] - cursor.position
                cursor.position += _scatter_strip(
                    scatter,
                    steps,
                    lambda lane: index(first + lane),
                    left >= MASK_BITS,
                    lambda: run_vectors(first, left.min(DENSE_STRETCH), DENSE_STRETCH),
                )


def _scatter_strip(
    scatter: mtia.Store,
    steps: "Steps",
    index: Callable[[Int], list[ir.Value]],
    is_whole: Flag,
    all_at_once: Callable[[], None],
) -> Int:
    """Gives the number of lanes that it has dealt with."""
    body = block_around(scatter)
    ops = [op for op in ops_in(body)[:-1] if op != scatter]

    def mask_bits() -> list[ir.Value]:
        masks = _Widener(steps, MASK_BITS, Int(MASK_BITS))
        masks.emit_all(body, index(Int(0)), _needed_for(scatter.mask, ops))
        return [mtia.MaskBits(mask=masks.vector(scatter.mask), out=integer(64)).out]

    def visit(lane: Int) -> None:
        alive = _Widener({}, 1, Int(1))
        alive.emit_all(body, index(lane), ops)
        address, value = (alive.first.get(each, each) for each in (scatter.address, scatter.value))
        scatter.like(address=address, value=value, mask=flag_value(True))

    # The last strip, if it is short, counts as a dense one.
    live = Int(branch(is_whole, mask_bits, lambda: [Int(-1).value], [integer(64)])[0])

    def one_by_one() -> list[ir.Value]:
        _each_set_bit(live, visit)
        return [Int(MASK_BITS).value]

    def stretch() -> list[ir.Value]:
        all_at_once()
        return [Int(DENSE_STRETCH).value]

    def some() -> list[ir.Value]:
        rest = reduce(lambda bits, _: bits & (bits - 1), range(MOST_SPARSE), live)
        return branch(rest.equals(0), one_by_one, stretch, [integer(64)])

    return Int(branch(live.equals(0), lambda: [Int(MASK_BITS).value], some, [integer(64)])[0])


def _run_in_turn(body: ir.Block, sizes: list[Int]) -> None:
    with loops(sizes) as index:
        inline(body, [each.value for each in index])


def _each_set_bit(bits: Int, visit: Callable[[Int], object]) -> None:
    _, test, step = new_while([bits.value])
    with ir.InsertionPoint(test):
        scf.condition(build.compare("ne", test.arguments[0], Int(0).value), list(test.arguments))
    with ir.InsertionPoint(step):
        left = Int(step.arguments[0])
        visit(Int(math.cttz(left.value)))
        scf.yield_([(left & (left - 1)).value])


def _sole_scatter(ops: list[ir.OpView], steps: "Steps") -> mtia.Store | None:
    """The body's one effect, if that is a scatter under a mask, and no lane has to wait for global memory."""
    match [op for op in ops if isinstance(op, mtia.Store) or (isinstance(op, mtia.Load) and op.why is not None)]:
        case [mtia.Store() as store] if not _is_strided(store, steps) and steps.get(store.mask, 0) is None:
            return store
    return None


def _needed_for(value: ir.Value, ops: list[ir.OpView]) -> list[ir.OpView]:
    inside = set(ops)
    needed = set(closure([producer(value)], lambda op: [x for x in map(producer, op.operands) if x in inside]))
    return [op for op in ops if op in needed]


def _runs_on(body: ir.Block, outer: int, inner: int, length: int) -> bool:
    """Whether a step along `outer` is, for all that the body does, as `length` steps along `inner`."""
    far, near = _steps(body, outer), _steps(body, inner)

    def agrees(value: ir.Value) -> bool:
        long, short = far.get(value, 0), near.get(value, 0)
        return long is short is None or (short is not None and long == short * length)

    ends = [op for op in ops_in(body) if _needs_vectors(op, far) or _needs_vectors(op, near)]
    return all(agrees(each) for op in ends for each in op.operands)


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

    def emit_all(self, body: ir.Block, index: list[ir.Value], ops: list[ir.OpView]) -> None:
        """`index` is that of the first lane."""
        self.first.update(zip(body.arguments, index, strict=True))
        for op in ops:
            with unnamed(op.location):
                self._emit(op)

    def _emit(self, op: ir.OpView) -> None:
        if not _needs_vectors(op, self.steps):
            scalar = recreate(op, [self.first.get(x, x) for x in op.operands], types_of(op.results))
            self.first.update(zip(op.results, scalar.results, strict=True))
        elif isinstance(op, mtia.Load | mtia.Store):
            self._access(op)
        else:
            wide = recreate(op, list(map(self.vector, op.operands)), [self._type(each) for each in op.results])
            self.vectors.update(zip(op.results, wide.results, strict=True))

    def _access(self, op: mtia.Load | mtia.Store) -> None:
        stride = self.steps.get(op.address, 0)
        address = self.vector(op.address) if stride is None else self.first.get(op.address, op.address)
        if isinstance(op, mtia.Store):
            value, mask = self.vector(op.value), self.vector(op.mask)
            mtia.VectorStore(address=address, value=value, mask=mask, count=self.count, stride=stride)
        else:
            mask, other = self.vector(op.mask), self.vector(op.other)
            loaded = mtia.VectorLoad(address=address, mask=mask, count=self.count, stride=stride, out=other.type).out
            self.vectors[op.out] = arith.select(mask, loaded, other)

    def _type(self, value: ir.Value) -> ir.Type:
        return ir.VectorType.get([self.width], value.type)

    def vector(self, value: ir.Value) -> ir.Value:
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
