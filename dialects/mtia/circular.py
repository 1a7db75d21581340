"""Circular buffers. They go by number, as on the chip, since the two cores' functions share them."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Annotated, TypeAlias

from mtiac.dialects.mtia.base import MtiaOp, OnCore
from mtiac.dialects.mtia.buffers import Place, accesses_of, buffer_bytes
from mtiac.ir.definition import InvalidError, Op
from mtiac.ir.fields import below
from mtiac.ir.mlir import ir
from mtiac.ir.query import ancestor_in, blocks_within, function_of, parent_of, walk
from mtiac.target.registers import AMOUNT

Number: TypeAlias = Annotated[int, below(2 ** dict(AMOUNT.fields)["cb"])]


class DefineCb(MtiaOp, name="define_cb"):
    """Places a circular buffer of `slots` slots in local memory. It stands in the function's own block."""

    cb: Number
    offset: int
    slots: int
    slot_bytes: int

    @property
    def bytes(self) -> int:
        return self.slots * self.slot_bytes

    def check(self) -> None:
        function = function_of(self)
        self.require(self.offset >= 0 and self.slots > 0 and self.slot_bytes > 0, "needs a place and at least one slot")
        self.require(parent_of(self) == function, "cannot be inside a loop or a branch")
        for other in _definitions_before(self):
            self.require(other.cb != self.cb, f"defines CB {self.cb} again")
            apart = other.offset + other.bytes <= self.offset or self.offset + self.bytes <= other.offset
            self.require(apart, f"overlaps CB {other.cb}")
        for block in blocks_within(function):
            self._check_slots(block)
        moves = [op for op in walk(parent_of(function), Advance) if self._is_named_by(op)]
        if moves and not any(isinstance(op, Push) for op in moves):
            raise InvalidError(moves[0], f"would wait for ever, since nothing pushes CB {self.cb}")

    def _is_named_by(self, op: Op) -> bool:
        """`op` may not have been verified yet."""
        return "cb" in op.attributes and bool(op.attributes["cb"] == self.attributes["cb"])

    def _check_slots(self, block: ir.Block) -> None:
        held: list[Slot] = []
        for op in block.operations:
            if isinstance(op, Slot) and self._is_named_by(op) and len(op.results):
                held.append(op)
            elif isinstance(op, Advance) and self._is_named_by(op):
                ended = [each for each in held if isinstance(each, Back) == isinstance(op, Push)]
                held = [each for each in held if each not in ended]
                for access in (each for slot in ended for each in accesses_of(slot.out)):
                    if (holder := ancestor_in(block, access)) is not None and op.is_before_in_block(holder):
                        verb = "pushed" if isinstance(op, Push) else "popped"
                        raise InvalidError(access, f"uses a slot of CB {self.cb} that has been {verb}")


def _definitions_before(op: Op) -> Iterator[DefineCb]:
    entry = function_of(op).entry_block
    holder = ancestor_in(entry, op)
    return (each for each in takewhile(lambda each: each != holder, entry.operations) if isinstance(each, DefineCb))


def _definition(op: "Slot | Advance") -> DefineCb:
    found = next((each for each in _definitions_before(op) if each.cb == op.cb), None)
    if found is None:
        raise InvalidError(op, f"uses CB {op.cb}, which no mtia.define_cb before it defines")
    return found


class Slot(Place):
    cb: Number

    def check(self) -> None:
        size, most = buffer_bytes(self.out), _definition(self).slot_bytes
        self.require(size <= most, f"gives {size} bytes, and a slot of CB {self.cb} has {most}")


class Back(Slot, name="back"):
    """The slot at a circular buffer's write pointer, until the next push."""


class Front(Slot, name="front"):
    """The slot at a circular buffer's read pointer, until the next pop."""


class Advance(OnCore):
    cb: Number
    bytes: int

    def check(self) -> None:
        size = _definition(self).slot_bytes
        self.require(self.bytes == size, f"moves by {self.bytes} bytes, and a slot of CB {self.cb} has {size}")


class Push(Advance, name="push"):
    """Hands the slot at the back over to the consumer."""


class Pop(Advance, name="pop"):
    """Frees the slot at the front."""
