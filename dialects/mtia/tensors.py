"""Operations on tensors, which say where a mask ends. Conversion removes them."""

from collections.abc import Sequence
from enum import StrEnum, auto

from mtiac.dialects.mtia.base import MtiaOp
from mtiac.dialects.tt.arithmetic import Precision, product_types
from mtiac.dialects.tt.base import mask_for
from mtiac.ir.definition import Trait
from mtiac.ir.fields import Integer, IntegerResult, Operand, Result
from mtiac.ir.types import bits_of, element_of, integer, is_bool, shape_of, tensor


class Reduction(StrEnum):
    SUM = auto()
    MIN = auto()
    MAX = auto()


class Prefix(MtiaOp, name="prefix", traits=Trait.PURE):
    """A mask that is true in the first `count` lanes along `axis`, which is between zero and all of them."""

    count: Integer
    axis: int
    out: Result

    def check(self) -> None:
        self.require_axis(self.axis, len(shape_of(self.out.type)))
        self.require(is_bool(self.out.type), "gives a mask")


class SelectWithin(MtiaOp, name="select_within", traits=Trait.PURE):
    """`arith.select`, with its condition taken as `outside` but for the lanes from `start` up to `stop` on `axis`."""

    condition: Operand
    true_value: Operand
    false_value: Operand
    start: Integer
    stop: Integer
    axis: int
    outside: bool
    out: Result

    def check(self) -> None:
        out = self.out.type
        self.require_axis(self.axis, len(shape_of(out)))
        self.require_types(mask_for(out), out, out, integer(64), integer(64), out)


class Concat(MtiaOp, name="concat", traits=Trait.PURE):
    """Tensors of one type, one after another along `axis`."""

    parts: Sequence[Operand]
    axis: int
    out: Result

    def check(self) -> None:
        self.require(bool(self.parts), "needs a part")
        part, shape = self.parts[0].type, list(shape_of(self.parts[0].type))
        self.require_axis(self.axis, len(shape))
        shape[self.axis] *= len(self.parts)
        self.require_types(*[part] * len(self.parts), tensor(shape, element_of(part)))


class DeadTail(MtiaOp, name="dead_tail", traits=Trait.PURE):
    """How many lanes of a mask, which has one dimension longer than 1, come after its last true one."""

    mask: Operand
    out: Result


class Fetched(MtiaOp, name="fetched", traits=Trait.PURE):
    """What `mtia.load` gives for `address`, `mask` and `other`, which `batch` holds at `turn` along its first axis."""

    batch: Operand
    turn: Integer
    address: Operand
    mask: Operand
    other: Operand
    out: Result

    def check(self) -> None:
        self.require(shape_of(self.batch.type)[1:] == shape_of(self.out.type), "needs a batch of what it gives")


class Fold(MtiaOp, name="fold", traits=Trait.PURE):
    """The sum, min or max of the first `count` lanes along `axis` and of `seed`, one lane of FP32."""

    source: Operand
    seed: Operand
    count: Integer
    kind: Reduction
    axis: int
    out: Result

    def check(self) -> None:
        self.require_axis(self.axis, len(shape_of(self.source.type)))


class Dot(MtiaOp, name="dot", traits=Trait.PURE):
    """`tt.dot` over the first `count` steps of K."""

    a: Operand
    b: Operand
    c: Operand
    count: Integer
    precision: Precision
    out: Result

    def check(self) -> None:
        a, b, c = product_types(self, self.a.type, self.b.type, self.c.type)
        self.require_types(a, b, c, integer(64), c)


class Unpack(MtiaOp, name="unpack", traits=Trait.PURE):
    """Fields of so many `bits`, as bytes. Along `axis`, each word of the source gives one for each of the `shifts`.

    No field crosses from one byte of its word to the next.
    """

    source: Operand
    axis: int
    shifts: tuple[int, ...]
    bits: int
    out: Result

    def check(self) -> None:
        shape, width = list(shape_of(self.source.type)), bits_of(self.source.type)
        self.require_axis(self.axis, len(shape))
        shape[self.axis] *= len(self.shifts)
        self.require_types(self.source.type, tensor(shape, integer(8)))
        fits = all(0 <= each < width and each % 8 + self.bits <= 8 for each in self.shifts)
        self.require(fits, "needs fields that lie within one byte")


class RunLength(MtiaOp, name="run_length", traits=Trait.PURE):
    """How many programs along `axis`, from the running one on, the kernel stands for: `width` at most.

    Unless it `is_fixed`, runs are shorter where that spreads the grid over more PEs.
    """

    axis: int
    width: int
    is_fixed: bool
    out: IntegerResult


class Table(MtiaOp, name="table", traits=Trait.LOADS | Trait.READ_ONLY):
    """The elements from `address` on. Only those from number `least` to `greatest` need exist, or are of any use."""

    address: Integer
    least: Operand
    greatest: Operand
    out: Result
    groups: tuple[int, ...] | None = None
    is_constant: bool = False  # at one address and unchanged throughout the launch


class Program(MtiaOp, name="program"):
    """Gives the running program's three ids to the prints that follow."""

    ids: Sequence[Integer]
