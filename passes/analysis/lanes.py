"""The scalar code for one lane of a tensor."""

from collections.abc import Callable, Sequence

from mtiac.dialects import build
from mtiac.dialects.build import element_of
from mtiac.dialects.edit import recreate
from mtiac.dialects.ints import Int
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, is_elementwise, producer
from mtiac.passes.analysis.layout import follow, is_uniform, look_through, scalar_of

Index = tuple[Int, ...]


def is_formula(op: ir.Operation | None) -> bool:
    """Whether `LaneBuilder` can compute a lane of the result from lanes of the operands."""
    return op is not None and (is_elementwise(op) or op.name in ("tt.make_range", "mtia.prefix"))


class LaneBuilder:
    """Recomputes lanes from the operations that define them. `fetch` supplies a lane instead, or declines with None."""

    def __init__(self, fetch: Callable[[ir.Value, Index], ir.Value | None] = lambda *_: None) -> None:
        self._fetch = fetch
        self.built: dict[tuple[ir.Value, Index], ir.Value] = {}

    def at(self, value: ir.Value, index: Sequence[Int]) -> ir.Value:
        if is_uniform(value):
            return scalar_of(value)
        value, axes = look_through(value)
        key = value, follow(axes, index, Int(0))
        if key not in self.built:
            fetched = self._fetch(*key)
            self.built[key] = self.compute(producer(value), key[1]) if fetched is None else fetched
        return self.built[key]

    def compute(self, op: ir.Operation, index: Sequence[Int]) -> ir.Value:
        i32 = build.integer(32)
        if op.name == "tt.make_range":
            return (index[0] + attribute_of(op, "start")).cast(i32)
        if op.name == "mtia.prefix":
            return build.compare("slt", index[attribute_of(op, "axis")].cast(i32), Int.of(op.operands[0]).cast(i32))
        return recreate(op, [self.at(each, index) for each in op.operands], [element_of(op.result.type)]).result
