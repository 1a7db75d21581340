"""What an ELF says about its launch, kept as JSON in its `.mtiac` section."""

import json
import re
import reprlib
from dataclasses import asdict, dataclass, is_dataclass
from enum import IntEnum
from typing import TypeVar, get_args, get_origin, get_type_hints

from mtiac.target.machine import COMPILER_KEYS
from mtiac.target.registers import SCALAR_CORE, VECTOR_CORE

FORMAT = 2  # which added `machine`
SECTION = ".mtiac"
STACK_ALIGNMENT = 16
STACK_BYTES = {VECTOR_CORE: 12 * 1024, SCALAR_CORE: 4 * 1024}  # compiled code's, at the start of local memory


class LaunchSlot(IntEnum):
    """The 8-byte slots of the launch block. A core starts with the block's address in a0 and its PE's number in a1."""

    GRID_X = 0
    GRID_Y = 1
    GRID_Z = 2
    PE_ROWS = 3
    PE_COLUMNS = 4
    SPILL = 5  # global address of `spill_bytes` for each PE, one after another
    # Then one slot for each parameter, its bits in the low bytes; then another for each, with the bytes from a pointer
    # to the end of its array.
    FIRST_ARGUMENT = 8


@dataclass(frozen=True)
class Parameter:
    """A run-time parameter, and what the code assumes of its argument. A launch checks the assumptions."""

    name: str
    type: str  # as in a signature: "*fp32", "i64"
    written: bool = False  # the kernel may store through it
    divisor: int = 1  # an integer argument is a multiple of this
    equals: int | None = None  # an integer argument has this value
    alias_group: int | None = None  # a written array shares no memory with arrays of other groups


@dataclass(frozen=True)
class Entry:
    """Where one core of every PE starts. It ends by returning."""

    core: int
    symbol: str
    stack_offset: int  # the stack's lowest byte in local memory
    stack_bytes: int


@dataclass(frozen=True)
class Message:
    """Text for the PRINT and TRAP registers: a `str.format` template, and the signature type of each value."""

    template: str
    types: tuple[str, ...] = ()


@dataclass(frozen=True)
class Assumption:
    """The value of one of the machine's keys that the code was made for."""

    key: str
    value: int


@dataclass(frozen=True)
class Metadata:
    kernel: str
    parameters: tuple[Parameter, ...]
    entries: tuple[Entry, ...]
    local_bytes: int  # how much local memory the code uses, stacks included
    spill_bytes: int = 0
    messages: tuple[Message, ...] = ()
    own_mapping: bool = False  # the author deals the programs, so a launch that announces none has run none
    machine: tuple[Assumption, ...] = ()

    def to_json(self) -> str:
        """In the oldest format that holds it."""
        data = {"format": FORMAT if self.machine else 1, **asdict(self)}
        return json.dumps({key: value for key, value in data.items() if key != "machine" or value})

    @staticmethod
    def from_json(text: str) -> "Metadata":
        data = json.loads(text)
        if (version := data.pop("format")) not in range(1, FORMAT + 1):
            raise ValueError(f"its format is {version} and this mtiac reads up to {FORMAT}; upgrade mtiac")
        data["parameters"] = tuple(Parameter(**parameter) for parameter in data["parameters"])
        data["entries"] = tuple(Entry(**entry) for entry in data["entries"])
        data["messages"] = tuple(Message(each["template"], tuple(each["types"])) for each in data["messages"])
        data["machine"] = tuple(Assumption(**each) for each in data.get("machine", ()))
        metadata = _validated(Metadata(**data))
        if len({each.name for each in metadata.parameters}) < len(metadata.parameters):
            raise ValueError(f"its {SECTION} section is damaged: two parameters have one name")
        return metadata


_TYPE = re.compile(r"\*[*k]{0,64}\w+|\w+")  # as a signature spells it
LEAST = {"divisor": 1, "equals": -(2**63)}  # other numbers are not negative
T = TypeVar("T")


def _is_in_range(name: str, value: object) -> bool:
    if isinstance(value, int):
        return LEAST.get(name, 0) <= value < 2**64
    if name == "key":
        return value in COMPILER_KEYS
    return name not in ("type", "types") or bool(_TYPE.fullmatch(str(value)))


def _validated(record: T) -> T:
    """Refuses a field of the wrong type or out of range."""
    for name, kind in get_type_hints(type(record)).items():
        field = getattr(record, name)
        is_list = get_origin(kind) is tuple
        for value in field if is_list else [field]:
            if not (isinstance(value, get_args(kind)[0] if is_list else kind) and _is_in_range(name, value)):
                raise ValueError(f"its {SECTION} section is damaged: {name} cannot be {reprlib.repr(value)}")
            if is_dataclass(value):
                _validated(value)
    return record
