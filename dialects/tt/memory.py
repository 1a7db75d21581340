"""Pointers, and accesses to global memory through them."""

from enum import StrEnum, auto

from mtiac.dialects.tt.base import Direction, TritonOp, is_pointer, mask_for, pointee_of
from mtiac.ir.definition import Op, Trait
from mtiac.ir.fields import Operand, Result
from mtiac.ir.mlir import ir
from mtiac.ir.types import element_of, integer, is_bool, is_integer, with_element


class AtomicKind(StrEnum):
    AND = auto()
    OR = auto()
    XOR = auto()
    ADD = auto()
    FADD = auto()
    MAX = auto()
    MIN = auto()
    UMAX = auto()
    UMIN = auto()
    EXCH = auto()
    FMAX = auto()
    FMIN = auto()


class Ordering(StrEnum):
    RELAXED = auto()
    ACQUIRE = auto()
    RELEASE = auto()
    ACQ_REL = auto()


def _pointers(op: Op, value: ir.Value) -> ir.Type:
    op.require(is_pointer(value.type), f"needs pointers, not {value.type}")
    return value.type


class AddPtr(TritonOp, name="addptr", traits=Trait.PURE):
    """Adds a signed number of elements, of any integer width above one, to each pointer."""

    base: Operand
    offset: Operand
    out: Result

    def check(self) -> None:
        offset = element_of(self.offset.type)
        self.require(is_integer(offset) and not is_bool(offset), "needs integer offsets")
        base = _pointers(self, self.base)
        self.require_types(base, with_element(base, offset), base)


class PointerCast(TritonOp, traits=Trait.PURE):
    """The addresses stay as they are."""

    source: Operand
    out: Result


class PtrToInt(PointerCast, name="ptr_to_int"):
    """The addresses, as i64."""

    def check(self) -> None:
        source = _pointers(self, self.source)
        self.require_types(source, with_element(source, integer(64)))


class IntToPtr(PointerCast, name="int_to_ptr"):
    """Pointers to these addresses, which may lie in any array."""

    def check(self) -> None:
        out = _pointers(self, self.out)
        self.require_types(with_element(out, integer(64)), out)


class Bitcast(PointerCast, name="bitcast"):
    """Changes what pointers point to."""

    def check(self) -> None:
        source, out = _pointers(self, self.source), _pointers(self, self.out)
        self.require_types(source, with_element(source, element_of(out)))


class Access(TritonOp):
    pointers: Operand

    def _types(self) -> tuple[ir.Type, ir.Type, ir.Type]:
        """Of the pointers, of the data and of a mask."""
        at = _pointers(self, self.pointers)
        return at, with_element(at, pointee_of(at)), mask_for(at)


class Load(Access, name="load", traits=Trait.LOADS):
    """Reads the lanes whose mask is true and takes the rest from `other`. Booleans are loaded and stored as i8.

    `implicit_other` says that the kernel gave a mask and no `other`. With a `direction`, it is one read for a whole
    row or column of PEs.
    """

    mask: Operand
    other: Operand
    out: Result
    volatile: bool = False
    implicit_other: bool = False
    direction: Direction | None = None

    def check(self) -> None:
        at, data, mask = self._types()
        self.require_types(at, mask, data, data)


class Store(Access, name="store", traits=Trait.STORES):
    """Writes the lanes whose mask is true."""

    values: Operand
    mask: Operand

    def check(self) -> None:
        self.require_types(*self._types())


class AtomicRmw(Access, name="atomic_rmw", traits=Trait.LOADS | Trait.STORES):
    """Gives the old values, and zero in masked-off lanes. `fmax` and `fmin` take integers that encode floats."""

    values: Operand
    mask: Operand
    kind: AtomicKind
    sem: Ordering
    out: Result

    def check(self) -> None:
        at, data, mask = self._types()
        self.require_types(at, data, mask, data)


class AtomicCas(Access, name="atomic_cas", traits=Trait.LOADS | Trait.STORES):
    """Compare and swap, on integers. Gives the old values."""

    expected: Operand
    values: Operand
    sem: Ordering
    out: Result

    def check(self) -> None:
        at, data, _ = self._types()
        self.require(is_integer(data), f"needs integers, not {data}")
        self.require_types(at, data, data, data)
