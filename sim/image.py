"""Reads a kernel's ELF."""

import io
from bisect import bisect_right
from functools import cached_property
from json import JSONDecodeError
from pathlib import PurePath
from typing import Any

from mtiac.sim.basics.words import wrap
from mtiac.target.elf import EM_RISCV, HEADER, IDENTITY, Object, read_object, read_segments
from mtiac.target.errors import MtiacError, SourcePosition
from mtiac.target.metadata import SECTION, Metadata
from mtiac.target.registers import CODE_BASE, LAUNCH_BASE

_CLASS_AND_ORDER = 6  # the bytes of an ELF's identity up to and with those
_DAMAGED = "it is damaged or cut short; compile it again"


class Image:
    """What is mapped at CODE_BASE, where each core starts, and the launch metadata. Addresses are signed."""

    def __init__(self, elf: bytes) -> None:
        try:
            if not elf.startswith(b"\x7fELF"):
                raise ValueError("it is some other kind of file; `mtiac compile` writes an ELF unless given --emit")
            self._elf, parts = elf, _parse(elf)
            self.metadata = _read_metadata(parts)
            self.code = _read_segments(elf)
            self.starts = {entry.core: _address_of(entry.symbol, parts) for entry in self.metadata.entries}
            if sorted(entry.core for entry in self.metadata.entries) not in ([0], [1], [0, 1]):
                raise ValueError("it must have an entry for one core, or one for each of the two")
        except Exception as error:  # damaged bytes lead to errors of every kind
            raise MtiacError(f"cannot load the ELF: {error if type(error) is ValueError else _DAMAGED}") from error

    def position(self, pc: int) -> SourcePosition | None:
        """The kernel source that the instruction at `pc` came from."""
        index = bisect_right(self._line_table, pc, key=lambda row: row[0])
        return self._line_table[index - 1][1] if index else None

    @cached_property
    def _line_table(self) -> list[tuple[int, SourcePosition | None]]:
        from elftools.elf.elffile import ELFFile  # it is slow to load, and most launches ask for no line

        rows: list[tuple[int, SourcePosition | None]] = []
        try:
            file = ELFFile(io.BytesIO(self._elf))
            if not file.get_section_by_name(".debug_line"):
                return []
            dwarf = file.get_dwarf_info(relocate_dwarf_sections=False)
            for unit in dwarf.iter_CUs():
                if program := dwarf.line_program_for_CU(unit):
                    directory = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
                    rows += _rows(program, directory.value if directory else b"")
        except Exception:
            return []  # the fault being reported matters more than its line
        return sorted(rows, key=lambda row: (row[0], row[1] is not None))


def _parse(elf: bytes) -> Object:
    identity, _, machine, *_ = HEADER.unpack_from(elf)
    if machine != EM_RISCV or identity[:_CLASS_AND_ORDER] != IDENTITY[:_CLASS_AND_ORDER]:
        raise ValueError("it is not for RV64")
    try:
        return read_object(elf)
    except ValueError as error:
        raise ValueError(_DAMAGED) from error


def _read_metadata(parts: Object) -> Metadata:
    section = next((each for each in parts.sections if each.name == SECTION), None)
    if section is None:
        raise ValueError(f"it has no {SECTION} section, so mtiac did not make it")
    try:
        return Metadata.from_json(section.data.rstrip(b"\0").decode())
    except (KeyError, TypeError, AttributeError, JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"its {SECTION} section is damaged; compile it again") from error


def _read_segments(elf: bytes) -> bytes:
    code = bytearray()
    for address, size, data in read_segments(elf):
        start = wrap(address) - CODE_BASE
        stop = start + max(size, len(data))
        if start < 0 or stop > LAUNCH_BASE - CODE_BASE:
            raise ValueError(f"its segment at {address:#x} is outside the code's address range")
        code.extend(bytes(max(stop - len(code), 0)))
        code[start : start + len(data)] = data
    return bytes(code)


def _address_of(name: str, parts: Object) -> int:
    for symbol in parts.symbols:
        if symbol.name == name:
            return wrap(symbol.offset)
    raise ValueError(f"it does not define its entry symbol '{name}'")


def _rows(program: Any, compile_directory: bytes) -> list[tuple[int, SourcePosition | None]]:
    """A line program's rows. Code of no line counts towards the line before it."""
    states = [entry.state for entry in program.get_entries() if entry.state]
    modern = program["version"] >= 5  # which counts files and directories from 0, not 1
    directories = list(program["include_directory"]) if modern else [b"", *program["include_directory"]]
    files = [
        str(PurePath(*(part.decode() for part in (compile_directory, directories[file.dir_index], file.name))))
        for file in program["file_entry"]
    ]
    return [
        (
            wrap(state.address),
            None if state.end_sequence else SourcePosition(files[state.file - (not modern)], state.line, state.column),
        )
        for state in states
        if state.line or state.end_sequence
    ]
