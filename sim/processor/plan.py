"""A plan is a decoded command, less its addresses: all that one set of forms and sizes decides.

Kernels issue the same few plans over and over, on every PE. So ordinary Python checks and costs each once, in its
`__init__`, and the subset does only what each command needs.
"""

from collections.abc import Collection, Mapping, Sequence
from math import prod
from typing import NamedTuple

from mtiac.sim.basics.walk import Walk
from mtiac.sim.memory.local import LocalMemory
from mtiac.sim.native.language import Bytes, Opaque, Record, Refusal, outline
from mtiac.sim.native.primitives import prefetch
from mtiac.target import commands
from mtiac.target.commands import Unit
from mtiac.target.machine import Machine
from mtiac.target.registers import FORM, Element, Register, Space

LOCAL_SPACES = (Space.SCRATCH, Space.FRONT, Space.BACK)
_MAX_ELEMENTS = 2**26  # only repeated rows can be more than local memory holds; this many are a mistake
_FAR = 2**62  # a count of bytes stops here, far beyond what any command that is accepted can have


class Form(NamedTuple):
    """An operand's form register, unpacked."""

    name: str
    cb: int
    space: Space
    element: Element
    flag: bool
    pitch: int


class Operand(Record):
    """How an operand lies in memory, wherever it starts."""

    name: str
    space: Space
    cb: int
    element: Element
    size: int  # of an element
    written: bool
    shape: Opaque[tuple[int, ...]]
    rows: int  # these four are of its last two dimensions
    columns: int
    pitch: int
    step: int
    extent: int  # from its first byte to its last; zero if it is not in memory
    traffic: int
    walk: Walk

    def __init__(self, form: Form, shape: Sequence[int], strides: Sequence[int]) -> None:
        self.name, self.space, self.cb, self.element = form.name, form.space, form.cb, form.element
        self.size, self.written, self.shape = form.element.bytes, form.name == "out", tuple(shape)
        (*_, self.rows, self.columns), (*_, self.pitch, self.step) = (1, *shape), (0, *strides)
        stored = (form.space in LOCAL_SPACES or form.space is Space.BANKS) and all(shape)
        last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        self.extent = min(last + self.size, _FAR) if stored else 0
        distinct = prod(size for size, stride in zip(shape, strides, strict=True) if stride)
        self.traffic = distinct * self.size if stored and form.space is not Space.BANKS else 0
        self.traffic = min(self.traffic, _FAR // 4)
        self.walk = Walk(self.size, shape, strides)

    def start(self, local: LocalMemory, at: int) -> int:
        return at + local.bytes if self.space == Space.BANKS else at

    @outline
    def bytes(self, local: LocalMemory, at: int) -> Bytes:
        data = local.span(self.start(local, at) if self.extent else 0, self.extent)
        if self.extent <= 2 * self.traffic:  # the other PEs have pushed it out of the host's cache
            prefetch(data, 0, self.extent)
        return data

    @outline
    def is_skipped(self, local: LocalMemory, at: int) -> bool:
        first = self.start(local, at)
        if self.extent and local.is_skipped(first, self.extent):
            for start in self.walk.starts():
                if local.is_skipped(first + start, self.walk.run):
                    return True
        return False

    @outline
    def mark(self, local: LocalMemory, at: int, is_skipped: bool) -> None:
        if self.extent and local.skipped and not local.skipped.is_all(self.start(local, at), self.extent, is_skipped):
            for start in self.walk.starts():
                local.mark(self.start(local, at) + start, self.walk.run, is_skipped)


def matrix(form: Form, rows: int, columns: int) -> Operand:
    return Operand(form, (rows, columns), (form.pitch, form.element.bytes))


class Fields:
    """Reads the registers of one command, and refuses values that it cannot have."""

    def __init__(self, command: commands.Command, values: Mapping[Register, int], machine: Machine) -> None:
        self.command, self.values, self.machine = command, values, machine

    def sizes(self, count: int) -> list[int]:
        """SIZE0 and those after it."""
        sizes = [self.values[register] for register in commands.SIZES[:count]]
        if min(sizes) < 0:
            raise Refusal(f"SIZE{sizes.index(min(sizes))} is {min(sizes)}, and a size cannot be negative")
        if prod(sizes) > _MAX_ELEMENTS and self.command.unit is not Unit.DPE:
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


class Plan(Record):
    """Each unit has its own kinds of plan."""

    name: str
    unit: Unit
    operands: list[Operand]  # in the order of the command's table entry
    cycles: float  # of its unit's own work
    traffic: int  # bytes of local memory read and written
    fills: tuple[int, int]  # the bytes of the RE's banks that it writes: from, and up to
    adds_to_banks: bool  # whether it reads those bytes too
    terms: str  # what the PEs that carry out a command together must agree on, besides its global address
    registers: list[int]  # the values that it was made from

    def __init__(self, fields: Fields, operands: Sequence[Operand], cycles: float) -> None:
        self.name, self.unit, self.operands = fields.command.name, fields.command.unit, list(operands)
        self.cycles = max(cycles, fields.machine.commands.min_cycles)
        self.traffic = sum(operand.traffic for operand in operands)
        self.registers = list(fields.values.values())

    def reads_skipped(self, local: LocalMemory, offsets: list[int]) -> bool:
        for index, operand in enumerate(self.operands):
            if not operand.written and operand.is_skipped(local, offsets[index]):
                return True
        return False

    def mark_results(self, local: LocalMemory, offsets: list[int], are_skipped: bool) -> None:
        self.operands[0].mark(local, offsets[0], are_skipped)
