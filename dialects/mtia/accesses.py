"""Accesses by address: of tensors before conversion, and a core's own after it."""

from collections.abc import Sequence

from mtiac.dialects.mtia.base import MtiaOp
from mtiac.dialects.tt.base import Direction, mask_for
from mtiac.dialects.tt.memory import AtomicKind, Ordering
from mtiac.ir.definition import Trait
from mtiac.ir.fields import Integer, Operand, ReadOrScalar, Result, Written
from mtiac.ir.mlir import ir
from mtiac.ir.types import integer, shape_of, with_element


class Access(MtiaOp):
    """`groups` lists the alias groups that it may touch, and `why` says why it is not DMA."""

    address: Operand
    groups: tuple[int, ...] | None = None
    why: str | None = None

    def _types(self, data: ir.Value) -> tuple[ir.Type, ir.Type, ir.Type]:
        """Of the addresses, of the data and of a mask."""
        shapes = {shape_of(each.type) for each in (*self.operands, *self.results)}
        self.require(len(shapes) == 1, "needs values of one shape")
        return with_element(data.type, integer(64)), data.type, mask_for(data.type)


class Load(Access, name="load", traits=Trait.LOADS | Trait.READ_ONLY):
    """`tt.load` on integer addresses."""

    mask: Operand
    other: Operand
    out: Result
    volatile: bool = False
    implicit_other: bool = False
    direction: Direction | None = None

    @property
    def is_pinned(self) -> bool:
        return self.volatile or self.direction is not None

    def check(self) -> None:
        at, data, mask = self._types(self.out)
        self.require_types(at, mask, data, data)


class Store(Access, name="store", traits=Trait.STORES):
    """`tt.store`, likewise."""

    value: Operand
    mask: Operand

    def check(self) -> None:
        self.require_types(*self._types(self.value))


class Atomic(Access, traits=Trait.LOADS | Trait.STORES):
    """One that is `locked` has yet to be put under the locks of its array.

    Arrays of up to `copied` elements may be updated in each PE's own copy instead.
    """

    sem: Ordering
    out: Result
    locked: bool = False
    copied: int = 0


class AtomicRmw(Atomic, name="atomic_rmw"):
    """`tt.atomic_rmw`, likewise."""

    value: Operand
    mask: Operand
    kind: AtomicKind

    def check(self) -> None:
        at, data, mask = self._types(self.out)
        self.require_types(at, data, mask, data)


class AtomicCas(Atomic, name="atomic_cas"):
    """`tt.atomic_cas`, likewise."""

    expected: Operand
    value: Operand

    def check(self) -> None:
        at, data, _ = self._types(self.out)
        self.require_types(at, data, data, data)


class Update(Atomic, name="update"):
    """`mtia.atomic_rmw` on a strided block, as of a DMA, with the old values in `out`.

    It is one piece of a tensor, whose rows may be `gathered`; `pitch` is a guess at the bytes between those of the
    array. It has finished after the loops over the pieces, which stand in the block that makes the buffer of `out`.
    """

    out: Written
    value: ReadOrScalar
    pitch: Integer
    sizes: Sequence[Integer]
    strides: Sequence[Integer]
    kind: AtomicKind
    gathered: bool = False

    def check(self) -> None:
        self.require(len(self.sizes) == len(shape_of(self.out.type)) > 0, "needs a size for each dimension of `out`")


class VectorAccess(MtiaOp):
    address: Operand
    mask: Operand
    count: Integer
    stride: int | None = None


class VectorLoad(VectorAccess, name="vector_load", traits=Trait.LOADS | Trait.READ_ONLY):
    """Reads the first `count` lanes where `mask` is true, from a vector of addresses or from one and a `stride`."""

    out: Result


class VectorStore(VectorAccess, name="vector_store", traits=Trait.STORES):
    """The store that matches `mtia.vector_load`."""

    value: Operand
    mask: Operand
    count: Integer


class MaskBits(MtiaOp, name="mask_bits", traits=Trait.PURE):
    """A vector of 64 booleans as one integer, with the first lane lowest. A lane never loaded may be either."""

    mask: Operand
    out: Result
