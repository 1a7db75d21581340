"""A plan is a decoded command, less its addresses: all that one set of forms and sizes decides.

Kernels issue the same few plans over and over, on every PE, so each is checked and costed once.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from mtiac.sim.errors import Refusal
from mtiac.sim.memory.bandwidth import Leftovers
from mtiac.sim.numerics import BITS, DTYPES, Array
from mtiac.target import commands
from mtiac.target.machine import Machine
from mtiac.target.registers import FORM, Element, Register, Space

if TYPE_CHECKING:
    from mtiac.sim.processor.command import Command

LOCAL_SPACES = (Space.SCRATCH, Space.FRONT, Space.BACK)
ACCUMULATOR_BYTES = 4
_MAX_ELEMENTS = 2**26  # only repeated rows can be more than local memory holds; this many are a mistake


def bank_bytes(machine: Machine) -> int:
    return machine.dpe.tile**2 * ACCUMULATOR_BYTES


class LocalMemory:
    """A PE's local memory and RE banks. They start as 0xFF bytes, which are NaNs in every float type."""

    def __init__(self, machine: Machine) -> None:
        self.data = bytearray(b"\xff") * machine.local.bytes
        self.banks = bytearray(b"\xff") * (machine.re.banks * bank_bytes(machine))
        self.bandwidth = Leftovers(machine.local.bytes_per_cycle)


@dataclass(frozen=True)
class Form:
    """An operand's form register, unpacked."""

    name: str
    cb: int
    space: Space
    element: Element
    flag: bool
    pitch: int


class Operand:
    """How an operand lies in memory, wherever it starts."""

    def __init__(self, form: Form, shape: Sequence[int], strides: Sequence[int], *, bits: bool = False) -> None:
        self.name, self.space, self.cb = form.name, form.space, form.cb
        self.written = form.name == "out"
        self.in_cb = form.space in (Space.FRONT, Space.BACK)
        self.back = form.space is Space.BACK
        self.in_banks = form.space is Space.BANKS
        self.immediate = form.space is Space.IMMEDIATE
        self.dtype: np.dtype[Any] = (BITS if bits else DTYPES)[form.element]
        self.shape, self.strides = tuple(shape), tuple(strides)
        stored = (form.space in LOCAL_SPACES or self.in_banks) and all(shape)
        last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        self.extent = last + form.element.bytes if stored else 0  # from its first byte to its last
        distinct = prod(size for size, stride in zip(shape, strides, strict=True) if stride)
        self.traffic = distinct * form.element.bytes if stored and not self.in_banks else 0

    def view(self, local: LocalMemory, at: int) -> Array:
        if self.immediate:
            return np.ndarray((), self.dtype, at.to_bytes(8, "little", signed=True))
        return np.ndarray(self.shape, self.dtype, local.banks if self.in_banks else local.data, at, self.strides)


def matrix(form: Form, rows: int, columns: int, *, bits: bool = False) -> Operand:
    return Operand(form, (rows, columns), (form.pitch, form.element.bytes), bits=bits)


class Fields:
    """Reads the registers of one command, and refuses values that it cannot have."""

    def __init__(self, command: commands.Command, values: Mapping[Register, int], machine: Machine) -> None:
        self.command, self.values, self.machine = command, values, machine

    def sizes(self, count: int) -> list[int]:
        """SIZE0 and those after it."""
        sizes = [self.values[register] for register in commands.SIZES[:count]]
        if min(sizes) < 0:
            raise Refusal(f"SIZE{sizes.index(min(sizes))} is {min(sizes)}, and a size cannot be negative")
        if prod(sizes) > _MAX_ELEMENTS and self.command.unit is not commands.Unit.DPE:
            raise Refusal(
                f"its sizes, {' x '.join(map(str, reversed(sizes)))}, make more than {_MAX_ELEMENTS} elements"
            )
        return sizes

    def form(
        self,
        name: str,
        spaces: Collection[Space] = LOCAL_SPACES,
        elements: Collection[Element] = tuple(Element),
        *,
        may_flag: bool = False,
    ) -> Form:
        cb, space, element, flag, pitch = FORM.unpack(self.values[commands.OPERAND_REGISTERS[name][1]])
        if space not in spaces:
            raise Refusal(f"the space of {name} is {_name(Space, space)}, and must be {_either(spaces)}")
        if space == Space.NONE:
            return Form(name, 0, Space.NONE, Element.INT8, False, 0)
        if element not in elements:
            raise Refusal(f"the element type of {name} is {_name(Element, element)}, and must be {_either(elements)}")
        if flag and not may_flag:
            raise Refusal(f"the flag of {name} is set, and means nothing there")
        return Form(name, cb, Space(space), Element(element), bool(flag), pitch)


def _name(kind: type[Space] | type[Element], value: int) -> str:
    return next((member.name for member in kind if member == value), str(value))


def _either(members: Collection[Space] | Collection[Element]) -> str:
    return " or ".join(member.name for member in members)


class Plan:
    """Each unit has its own kinds of plan."""

    def __init__(self, fields: Fields, operands: Sequence[Operand], cycles: float) -> None:
        self.name, self.unit = fields.command.name, fields.command.unit
        self.operands = tuple(operands)  # in the order of the command's table entry
        self.cycles = max(cycles, fields.machine.commands.min_cycles)  # of its unit's own work
        self.traffic = sum(operand.traffic for operand in operands)  # bytes of local memory read and written
        self.fills: tuple[int, int] | None = None  # the bytes of the RE's banks that it writes
        self.adds_to_banks = False  # whether it reads those bytes too

    def terms(self, command: "Command") -> str:
        """What the PEs that carry out a command together must agree on."""
        raise NotImplementedError

    def apply(self, local: LocalMemory, offsets: Sequence[int]) -> None:
        """Has its effect, on operands that start at these offsets."""
        raise NotImplementedError
