"""The ELF64 container: reading objects and executables, and writing an executable."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELOCATION = struct.Struct("<QIIq")

IDENTITY = b"\x7fELF\x02\x01\x01"  # 64 bits, little-endian, version 1
ET_EXEC, EM_RISCV, EF_RISCV_FLOAT_ABI_DOUBLE = 2, 243, 4
PT_LOAD, PF_X, PF_R = 1, 1, 4
SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_RELA, SHT_RISCV_ATTRIBUTES = 1, 2, 3, 4, 0x70000003
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR = 1, 2, 4
STB_LOCAL, STT_OBJECT, STT_FUNC = 0, 1, 2
ADDRESS_MASK = 2**64 - 1


@dataclass(frozen=True)
class Relocation:
    offset: int
    kind: int
    symbol: int  # an index into the object's symbols
    addend: int


@dataclass(eq=False)
class Section:
    name: str
    data: bytearray = field(default_factory=bytearray)
    kind: int = SHT_PROGBITS
    flags: int = 0
    alignment: int = 1
    address: int = 0
    link: int = 0
    info: int = 0
    entry_bytes: int = 0
    relocations: list[Relocation] = field(default_factory=list)


@dataclass(frozen=True)
class Symbol:
    name: str
    binding: int
    kind: int
    section: Section | None  # None if undefined
    offset: int
    size: int


@dataclass(frozen=True)
class Object:
    sections: list[Section]
    symbols: list[Symbol]


def align(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


def read_object(image: bytes) -> Object:
    _, _, _, _, _, _, start, _, _, _, _, size, count, names_index = HEADER.unpack_from(image)
    headers = [SECTION_HEADER.unpack_from(image, start + size * index) for index in range(count)]

    def string(table: int, offset: int) -> str:
        first = headers[table][4] + offset
        return image[first : image.index(0, first)].decode(errors="replace")

    sections = [
        Section(string(names_index, name), bytearray(image[at : at + size]), kind, flags, alignment or 1, 0, link, info)
        for name, kind, flags, _, at, size, link, info, alignment, _ in headers
    ]
    for section in sections:
        if section.kind == SHT_RELA:
            sections[section.info].relocations = [Relocation(*row) for row in RELOCATION.iter_unpack(section.data)]
    symbols = [
        Symbol(string(table.link, name), info >> 4, info & 15, sections[at] if 0 < at < count else None, offset, size)
        for table in sections
        if table.kind == SHT_SYMTAB
        for name, info, _, at, offset, size in SYMBOL.iter_unpack(table.data)
    ]
    return Object(sections, symbols)


def read_segments(image: bytes) -> list[tuple[int, int, bytes]]:
    """Of each that is loaded: its address, its size in memory, and the bytes that it starts with."""
    _, _, _, _, _, start, _, _, _, size, count, *_ = HEADER.unpack_from(image)
    headers = [PROGRAM_HEADER.unpack_from(image, start + size * index) for index in range(count)]
    return [(to, whole, image[at : at + stored]) for kind, _, at, to, _, stored, whole, _ in headers if kind == PT_LOAD]


def attributes_section(architecture: str) -> Section:
    """The section that tells a disassembler which extensions the code uses."""
    architecture_tag, file_tag = b"\x05", b"\x01"
    attributes = architecture_tag + architecture.encode() + b"\0"
    vendor = b"riscv\0" + file_tag + struct.pack("<I", 5 + len(attributes)) + attributes
    data = b"A" + struct.pack("<I", 4 + len(vendor)) + vendor
    return Section(".riscv.attributes", bytearray(data), SHT_RISCV_ATTRIBUTES)


def write_executable(sections: Sequence[Section], symbols: Sequence[Symbol], entry: int) -> bytes:
    """An executable with a segment for each allocated section, at the address that the section gives."""
    strings = Section(".strtab", bytearray(1), SHT_STRTAB)
    every = [*sections, _symbol_table(sections, symbols, strings), strings]
    names = [_add_string(strings, section.name) for section in every]
    segments = sum(bool(section.flags & SHF_ALLOC) for section in sections)

    image = bytearray(HEADER.size + segments * PROGRAM_HEADER.size)
    program_headers, section_headers = b"", bytes(SECTION_HEADER.size)
    for name, section in zip(names, every, strict=True):
        at, size, address = align(len(image), section.alignment), len(section.data), section.address & ADDRESS_MASK
        image = image.ljust(at, b"\0") + section.data
        section_headers += SECTION_HEADER.pack(
            *(name, section.kind, section.flags, address, at, size),
            *(section.link, section.info, section.alignment, section.entry_bytes),
        )
        if section.flags & SHF_ALLOC:
            access = PF_R | PF_X if section.flags & SHF_EXECINSTR else PF_R
            program_headers += PROGRAM_HEADER.pack(PT_LOAD, access, at, address, address, size, size, section.alignment)

    image = image.ljust(align(len(image), 8), b"\0")
    header = HEADER.pack(
        *(IDENTITY, ET_EXEC, EM_RISCV, 1, entry & ADDRESS_MASK, HEADER.size, len(image), EF_RISCV_FLOAT_ABI_DOUBLE),
        *(HEADER.size, PROGRAM_HEADER.size, segments, SECTION_HEADER.size, len(every) + 1, len(every)),
    )
    image[: len(header) + len(program_headers)] = header + program_headers
    return bytes(image + section_headers)


def _symbol_table(sections: Sequence[Section], symbols: Sequence[Symbol], strings: Section) -> Section:
    """The table that follows `sections` in the file, and is itself followed by `strings`."""
    table = Section(".symtab", bytearray(SYMBOL.size), SHT_SYMTAB, alignment=8, entry_bytes=SYMBOL.size)
    table.link = len(sections) + 2
    table.info = 1 + sum(symbol.binding == STB_LOCAL for symbol in symbols)  # the first that is not local
    for symbol in sorted(symbols, key=lambda symbol: symbol.binding != STB_LOCAL):
        assert symbol.section is not None
        name, info = _add_string(strings, symbol.name), symbol.binding << 4 | symbol.kind
        address = (symbol.section.address + symbol.offset) & ADDRESS_MASK
        table.data += SYMBOL.pack(name, info, 0, sections.index(symbol.section) + 1, address, symbol.size)
    return table


def _add_string(table: Section, text: str) -> int:
    offset = len(table.data)
    table.data += text.encode() + b"\0"
    return offset
