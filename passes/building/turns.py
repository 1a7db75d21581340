"""What a loop computes in each of its next turns, as one tensor with a new first dimension."""

from mtiac.dialects import tt
from mtiac.ir.edit import recreate
from mtiac.ir.flow import passed_by
from mtiac.ir.ints import Int, choose
from mtiac.ir.mlir import arith, ir, scf
from mtiac.ir.query import constant_of, is_a, is_available, is_elementwise, owner_of, producer, terminator_of
from mtiac.ir.types import element_of, integer, is_float, is_tensor, shape_of, tensor
from mtiac.passes.analysis.layout import is_uniform, look_through, own_axes, source_axes
from mtiac.passes.building.tensors import placed, scalar_of, splat


class Foresight(dict[ir.Value, bool]):
    """Whether a value is a formula of what a loop starts with and of the number of its turn."""

    def __init__(self, loop: scf.ForOp) -> None:
        self.loop = loop
        # What the counter, and each integer that the loop only adds to, grows by in a turn.
        self.steps = {loop.induction_variable: [loop.step]}
        for carried, passed in zip(loop.inner_iter_args, passed_by(terminator_of(loop.body)), strict=True):
            if not is_tensor(carried) and (steps := self._steps_to(passed, carried)) is not None:
                self.steps[carried] = steps
        self.clear()

    def _steps_to(self, value: ir.Value, carried: ir.Value) -> list[ir.Value] | None:
        steps = []
        while value != carried and (added := producer(value, arith.AddIOp)) is not None:
            step, value = (added.lhs, added.rhs) if self._is_fixed(added.lhs) else (added.rhs, added.lhs)
            steps.append(step)
        return steps if steps and value == carried and all(map(self._is_fixed, steps)) else None

    def _is_fixed(self, value: ir.Value, depth: int = 8) -> bool:
        op = owner_of(value)
        if is_available(value, self.loop):
            return True
        return depth > 0 and _is_formula(op) and all(self._is_fixed(each, depth - 1) for each in op.operands)

    def __missing__(self, value: ir.Value) -> bool:
        op = owner_of(value)
        known = value in self.steps or is_available(value, self.loop)
        return self.setdefault(value, known or (_is_formula(op) and all(self[each] for each in op.operands)))


def _is_formula(op: ir.OpView) -> bool:
    if is_a(op, tt.MakeRange, arith.ConstantOp) or source_axes(op) is not None:
        return True
    return is_elementwise(op) and not any(is_float(each.type) for each in (op.result, *op.operands))


def trips_of(loop: scf.ForOp) -> Int:
    """How many turns a loop with a constant step takes."""
    lowest, beyond, step = Int.of(loop.lowerBound), Int.of(loop.upperBound), constant_of(loop.step)
    return choose(lowest < beyond, beyond - lowest if step == 1 else (beyond - lowest - 1) // step + 1, 0)


def in_first_turn(root: ir.Value, loop: scf.ForOp) -> ir.Value:
    """Builds such a formula for the first turn alone."""
    built = dict(zip(loop.body.arguments, [loop.lowerBound, *passed_by(loop)], strict=True))

    def first(value: ir.Value) -> ir.Value:
        if value not in built and not is_available(value, loop):
            built[value] = recreate(op := owner_of(value), list(map(first, op.operands)), [value.type]).result
        return built.get(value, value)

    return first(root)


class Turns:
    """Builds such formulas for `width` turns, given the counter and the carried integers of the first."""

    def __init__(self, foresight: Foresight, firsts: dict[ir.Value, ir.Value], width: int) -> None:
        self._foresight, self._firsts, self._width = foresight, firsts, width
        # Each with whether it has the new dimension.
        self._built: dict[ir.Value, tuple[ir.Value, bool]] = {}

    def __call__(self, value: ir.Value) -> ir.Value:
        built, is_wide = self._build(value)
        shape = [self._width, *shape_of(value.type)]
        if is_wide:
            return built
        return splat(scalar_of(built), shape) if is_uniform(built) else placed(built, _behind(own_axes(built)), shape)

    def changes(self, value: ir.Value) -> bool:
        return self._build(value)[1]

    def _build(self, value: ir.Value) -> tuple[ir.Value, bool]:
        if value not in self._built:
            self._built[value] = self._make(value)
        return self._built[value]

    def _make(self, value: ir.Value) -> tuple[ir.Value, bool]:
        op, shape = producer(value), [self._width, *shape_of(value.type)]
        if value in self._foresight.steps:
            return self._counting(value), True
        if op is None or is_available(value, self._foresight.loop):
            return value, False
        if not any([self.changes(each) for each in op.operands]):  # noqa: C419 - all must be built
            return recreate(op, [self._build(each)[0] for each in op.operands], [value.type]).result, False
        if isinstance(op, tt.Rearrangement):
            source, axes = look_through(value)
            return placed(self(source), (0, *_behind(axes)), shape), True
        operands = [self(each) for each in op.operands]
        # A select may have one flag for whole tensors.
        operands = [each if len(shape_of(each.type)) == len(shape) else placed(each, (0,), shape) for each in operands]
        return recreate(op, operands, [tensor(shape, element_of(value.type))]).result, True

    def _counting(self, value: ir.Value) -> ir.Value:
        shape, wide = [self._width], tensor([self._width], value.type)
        turns = tt.MakeRange(start=0, end=self._width, out=tensor(shape, integer(32))).out
        turns = turns if turns.type == wide else (arith.extsi if value.type.width > 32 else arith.trunci)(wide, turns)
        total = splat(self._firsts[value], shape)
        for step in self._foresight.steps[value]:
            total = arith.addi(arith.muli(turns, self(step)), total)
        return total


def _behind(axes: tuple[int | None, ...]) -> tuple[int | None, ...]:
    return tuple(None if axis is None else axis + 1 for axis in axes)
