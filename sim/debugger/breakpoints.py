"""Breakpoints, and the instructions that each stands for in a kernel."""

from dataclasses import dataclass
from pathlib import PurePath

from mtiac.sim.debugger.values import address
from mtiac.sim.image import Image
from mtiac.target.registers import CODE_BASE

Line = tuple[str, int]  # a file and a line's number


def lines_of(image: Image) -> dict[int, Line]:
    """The source line of each instruction that has one."""
    positions = {pc: image.position(pc) for pc in range(CODE_BASE, CODE_BASE + len(image.code), 4)}
    return {pc: (position.file, position.line) for pc, position in positions.items() if position}


@dataclass(frozen=True)
class Breakpoint:
    """One on a line holds in every kernel, and one on an address only in the kernel that it was set in."""

    any_pe: bool
    line: Line | None = None  # its file may be just the end of a path
    pc: int | None = None
    code: bytes = b""

    def __str__(self) -> str:
        place = f"{PurePath(self.line[0]).name}:{self.line[1]}" if self.line else address(self.pc or 0)
        return f"{place}, on {'any' if self.any_pe else 'the chosen'} PE"

    def addresses(self, image: Image, lines: dict[int, Line]) -> list[int]:
        if not self.line:
            return [self.pc] if self.pc and image.code == self.code else []
        end = PurePath(self.line[0]).parts
        return [pc for pc, (file, line) in lines.items() if line == self.line[1] and _ends_with(file, end)]


def _ends_with(file: str, end: tuple[str, ...]) -> bool:
    return PurePath(file).parts[-len(end) :] == end
