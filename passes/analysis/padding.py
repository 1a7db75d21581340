"""What a tensor holds beyond a mask's bound, where loads supplied `other` and selects their second value."""

from mtiac.dialects import build
from mtiac.dialects.build import element_of, shape_of
from mtiac.dialects.edit import after, recreate
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import constant_of, is_elementwise, is_tensor, producer
from mtiac.passes.analysis.boxes import Bound, Box, intersect, project, split_mask
from mtiac.passes.analysis.layout import is_uniform, look_through, scalar_of, source_axes, splat

MOST_CANDIDATES = 4
_CASTS = ("arith.extf", "arith.truncf", "arith.extsi", "arith.extui", "arith.trunci", "arith.sitofp", "arith.uitofp")


def _masked_value(op: ir.Operation, bound: Bound) -> ir.Value | None:
    """The operand that a load or a select gives beyond `bound`, if its mask is false there."""
    mask = {"mtia.load": 1, "arith.select": 0}.get(op.name)
    return op.operands[2] if mask is not None and bound in split_mask(op.operands[mask])[0] else None


def pads_with_zero(value: ir.Value, bound: Bound) -> bool:
    value, axes = look_through(value)
    inner, op = project((bound,), axes), producer(value)
    if constant_of(value) is not None or not inner or op is None:
        return bool(constant_of(value) == 0)
    padding = op.operands[0] if op.name in _CASTS else _masked_value(op, inner[0])
    return padding is not None and pads_with_zero(padding, inner[0])


class Padding:
    """Builds the lanes beyond a bound as a tensor with one lane along its axis, if they are all alike along it."""

    def __init__(self) -> None:
        self._built: dict[tuple[ir.Value, Bound], ir.Value | None] = {}
        self._candidates: dict[tuple[ir.Value, int], Box] = {}

    def candidates(self, value: ir.Value, axis: int) -> Box:
        """The bounds along `axis` of the masks that lead to `value`."""
        if (value, axis) not in self._candidates:
            op = producer(value) if is_tensor(value) else None
            self._candidates[value, axis] = () if op is None else self._find_candidates(op, axis)[:MOST_CANDIDATES]
        return self._candidates[value, axis]

    def _find_candidates(self, op: ir.Operation, axis: int) -> Box:
        if op.name == "mtia.prefix":
            return tuple(bound for bound in split_mask(op.result)[0] if bound[0] == axis)
        if (axes := source_axes(op)) is not None:
            inner = self.candidates(op.operands[0], axes.index(axis)) if axis in axes else ()
            return tuple((axis, count) for _, count in inner)
        operands = [op.operands[1]] if op.name == "mtia.load" else op.operands if is_elementwise(op) else []
        return intersect(*(self.candidates(each, axis) for each in operands))

    def of(self, value: ir.Value, bound: Bound) -> ir.Value | None:
        if (value, bound) not in self._built:
            op = producer(value)
            self._built[value, bound] = None if op is None else self._build(op, value, bound)
        return self._built[value, bound]

    def _build(self, op: ir.Operation, value: ir.Value, bound: Bound) -> ir.Value | None:
        shape = [1 if axis == bound[0] else size for axis, size in enumerate(shape_of(value.type))]
        type_ = build.tensor(shape, element_of(value.type))
        if (masked := _masked_value(op, bound)) is not None:
            return self.of(masked, bound)
        operands: list[ir.Value | None] = []
        if (axes := source_axes(op)) is not None:
            inner = project((bound,), axes)
            operands = [self.of(op.operands[0], inner[0]) if inner else op.operands[0]]
        elif is_elementwise(op):
            operands = [self.of(each, bound) if is_tensor(each) else each for each in op.operands]
        elif op.name != "mtia.prefix" and not is_uniform(value):
            return None
        # Next to the operation it mirrors, it runs while that one's result is on its way.
        with after(op):
            if op.name == "mtia.prefix":
                return build.constant(0, type_) if bound in split_mask(value)[0] else None
            if is_uniform(value):
                return splat(scalar_of(value), shape)
            return None if any(each is None for each in operands) else recreate(op, operands, [type_]).result
