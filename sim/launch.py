"""The simulator's entry point."""

from collections.abc import Sequence

from mtiac.sim.interface import Buffer, FindBuffer, Report, Settings
from mtiac.target.machine import Machine


def simulate(
    elf: bytes,
    grid: tuple[int, int, int],
    arguments: Sequence[int],
    buffers: Sequence[Buffer],
    machine: Machine | None = None,
    settings: Settings | None = None,
    find_buffer: FindBuffer | None = None,
) -> Report:
    """Runs an ELF on every PE. `arguments` are the raw bits of the launch block's argument slots.

    `find_buffer` is asked about any global address that is in none of `buffers`.
    """
    raise NotImplementedError
