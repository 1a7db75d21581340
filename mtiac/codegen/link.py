"""Links LLVM's objects into one executable at the cores' code address."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from mtiac.codegen.relocations import relocate
from mtiac.target import elf
from mtiac.target.elf import Object, Section, Symbol
from mtiac.target.errors import CompileError
from mtiac.target.metadata import SECTION, Metadata
from mtiac.target.registers import CODE_BASE, LAUNCH_BASE

ARCHITECTURE = "rv64i2p1_m2p0_a2p1_f2p2_d2p2_v1p0_zicsr2p0_zfh1p0_zvfh1p0"
_TRAP = bytes.fromhex("731000c0")  # `unimp`

Placement = dict[Section, tuple[Section, int]]  # for each input section: its output section, and its offset there


class UndefinedError(CompileError):
    def __init__(self, kernel: str, names: Collection[str]) -> None:
        super().__init__(f"{kernel} needs {', '.join(sorted(names))}, which the cores' runtime lacks")
        self.names = names


def check_size(size: int) -> None:
    if size > (room := LAUNCH_BASE - CODE_BASE):
        hint = "pass a large table as an argument"
        raise CompileError(f"the code and its constants take {size:,} bytes, and may take {room:,}", hint=hint)


def undefined_names(objects: Sequence[Object]) -> set[str]:
    symbols = [symbol for each in objects for symbol in each.symbols if symbol.binding != elf.STB_LOCAL]
    return {symbol.name for symbol in symbols} - {symbol.name for symbol in symbols if symbol.section}


def link(objects: Sequence[Object], metadata: Metadata) -> bytes:
    if missing := undefined_names(objects):
        raise UndefinedError(metadata.kernel, missing)
    sections, placement = _merge_sections(objects)
    symbols = [[_moved(symbol, placement) for symbol in each.symbols] for each in objects]
    defined = [symbol for table in symbols for symbol in table if symbol.section]
    exported = {symbol.name: symbol for symbol in defined if symbol.binding != elf.STB_LOCAL}

    def address(symbol: Symbol) -> int:
        return symbol.section.address + symbol.offset if symbol.section else address(exported[symbol.name])

    for each, table in zip(objects, symbols, strict=True):
        for section in filter(placement.__contains__, each.sections):
            for relocation in section.relocations:
                relocate(*placement[section], relocation, address(table[relocation.symbol]))

    sections += [elf.attributes_section(ARCHITECTURE), Section(SECTION, bytearray(metadata.to_json().encode()))]
    named = [
        symbol for symbol in defined if symbol.kind in (elf.STT_FUNC, elf.STT_OBJECT) and symbol.section in sections
    ]
    return elf.write_executable(sections, named, entry=address(exported[metadata.entries[0].symbol]))


def _merge_sections(objects: Sequence[Object]) -> tuple[list[Section], Placement]:
    """Join the objects' code, constants and debug sections, and give the first two their addresses."""
    outputs = {
        ".text": Section(".text", flags=elf.SHF_ALLOC | elf.SHF_EXECINSTR),
        ".rodata": Section(".rodata", flags=elf.SHF_ALLOC),
    }
    placement: Placement = {}
    for section in (section for each in objects for section in each.sections):
        if name := _output_name(section):
            output = outputs.setdefault(name, Section(name))
            output.alignment = max(output.alignment, section.alignment)
            start = elf.align(len(output.data), section.alignment)
            check_size(start + len(section.data) + section.alignment)
            # A function that cannot be reached has no code, and must not run on into the next.
            output.data = output.data.ljust(start, b"\0") + (section.data or _TRAP * (name == ".text"))
            placement[section] = output, start
    code, constants = outputs[".text"], outputs[".rodata"]
    code.address = CODE_BASE
    constants.address = elf.align(CODE_BASE + len(code.data), constants.alignment)
    return [section for section in outputs.values() if section.data], placement


def _output_name(section: Section) -> str | None:
    """An empty section is placed too, since a symbol may be in it."""
    if section.data and section.flags & elf.SHF_WRITE:
        raise CompileError("a kernel cannot have writable globals: all PEs share one read-only copy of the code")
    if section.flags & elf.SHF_ALLOC:
        return ".text" if section.flags & elf.SHF_EXECINSTR else ".rodata"
    return section.name if section.name.startswith(".debug_") else None


def _moved(symbol: Symbol, placement: Placement) -> Symbol:
    if symbol.section is None or symbol.section not in placement:
        return replace(symbol, section=None)
    output, start = placement[symbol.section]
    return replace(symbol, section=output, offset=start + symbol.offset)
