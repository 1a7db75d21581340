"""Integer tensors that rise evenly along one axis."""

from dataclasses import dataclass

from mtiac.dialects import tt
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, producer
from mtiac.ir.types import shape_of
from mtiac.passes.analysis.layout import Axes, is_uniform, look_through
from mtiac.passes.analysis.ranges import Ranges
from mtiac.passes.building.lanes import LaneBuilder


@dataclass(frozen=True)
class Ramp:
    """Lanes that rise by `slope` along `axis`, modulo their width. A uniform value has no axis."""

    axis: int | None
    slope: int = 0


class Ramps(dict[tuple[ir.Value, Axes], Ramp | None]):
    def __init__(self) -> None:
        self.ranges = Ranges()

    def __missing__(self, key: tuple[ir.Value, Axes]) -> Ramp | None:
        return self.setdefault(key, Ramp(None) if is_uniform(key[0]) else self._find(*look_through(*key)))

    def _find(self, value: ir.Value, axes: Axes) -> Ramp | None:
        match op := producer(value):
            case tt.MakeRange():
                return Ramp(axes[0], int(axes[0] is not None))
            case arith.ExtSIOp():
                narrow = self[op.in_, axes]
                if narrow is None or narrow.axis is None:
                    return narrow
                rise = narrow.slope * (shape_of(value.type)[axes.index(narrow.axis)] - 1)
                return narrow if self.ranges.can_rise(first_lane(op.in_), rise) else None
            case arith.AddIOp() | arith.SubIOp() | arith.MulIOp():
                return _combined(op, self[op.lhs, axes], self[op.rhs, axes])
        return None


def _combined(op: ir.OpView, left: Ramp | None, right: Ramp | None) -> Ramp | None:
    if left is None or right is None or (right.axis is not None and not isinstance(op, arith.AddIOp)):
        return None
    if isinstance(op, arith.MulIOp) and left.axis is not None:
        factor = constant_of(op.rhs)
        return Ramp(left.axis, left.slope * factor) if factor is not None and factor > 0 else None
    if None not in (left.axis, right.axis) and left.axis != right.axis:
        return None
    return Ramp(right.axis if left.axis is None else left.axis, left.slope + right.slope)


def first_lane(value: ir.Value) -> ir.Value:
    return LaneBuilder().at(value, [Int(0)] * len(shape_of(value.type)))
