"""The rectangle of PEs that a launch runs on. PEs go by their numbers on the chip, which count row by row."""

from collections.abc import Iterable

from mtiac.sim.basics.lists import bisect
from mtiac.sim.interface import Settings
from mtiac.sim.native.language import Record
from mtiac.target.errors import LaunchError
from mtiac.target.machine import Chip


class Tile(Record):
    """Ordinary Python makes one."""

    height: int
    width: int
    pes: list[int]

    def __init__(self, chip: Chip, settings: Settings) -> None:
        if not 0 <= settings.base_pe < chip.pes:
            raise LaunchError(f"base_pe is {settings.base_pe}, and the chip's PEs are 0 to {chip.pes - 1}")
        top, left = divmod(settings.base_pe, chip.columns)
        self.height = _length("tile_height", settings.tile_height, chip.rows - top, settings.base_pe)
        self.width = _length("tile_width", settings.tile_width, chip.columns - left, settings.base_pe)
        self.pes = [
            (top + row) * chip.columns + left + column for row in range(self.height) for column in range(self.width)
        ]

    def line(self, pe: int, is_row: bool) -> list[int]:
        """The PEs of its row, west first, or of its column, north first."""
        place = bisect(self.pes, pe)
        first, step = (place - place % self.width, 1) if is_row else (place % self.width, self.width)
        line = [pe] * (self.width if is_row else self.height)
        for index in range(len(line)):
            line[index] = self.pes[first + index * step]
        return line


def _length(name: str, asked: int | None, room: int, base_pe: int) -> int:
    if asked is not None and not 1 <= asked <= room:
        raise LaunchError(f"{name} is {asked}, and must be from 1 to {room} for a tile that starts at PE {base_pe}")
    return room if asked is None else asked


def name_pes(pes: Iterable[int]) -> str:
    """As in "PE 3" or "PEs 0, 2 to 7"."""
    numbers = sorted(pes)
    firsts = [each for each in numbers if each - 1 not in numbers]
    lasts = [each for each in numbers if each + 1 not in numbers]
    runs = [f"{first} to {last}" if last > first else str(first) for first, last in zip(firsts, lasts, strict=True)]
    return f"PE{'s' * (len(numbers) > 1)} {', '.join(runs)}"
