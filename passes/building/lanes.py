"""The scalar code for one lane of a tensor."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import recreate
from mtiac.ir.ints import Int
from mtiac.ir.mlir import ir
from mtiac.ir.query import producer
from mtiac.ir.types import element_of, integer
from mtiac.passes.analysis.layout import follow, is_uniform, look_through
from mtiac.passes.building.tensors import scalar_of

Index = tuple[Int, ...]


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

    @contextmanager
    def in_a_branch(self) -> Iterator[None]:
        """What is built within is forgotten afterwards."""
        outside = dict(self.built)
        yield
        self.built = outside

    def compute(self, op: ir.OpView, index: Sequence[Int]) -> ir.Value:
        i32 = integer(32)
        match op:
            case tt.MakeRange():
                return (index[0] + op.start).cast(i32)
            case mtia.Prefix():
                return build.compare("slt", index[op.axis].cast(i32), Int.of(op.count).cast(i32))
        return recreate(op, [self.at(each, index) for each in op.operands], [element_of(op.result.type)]).result
